//! Where a budget's account is kept.

use std::collections::HashMap;
use std::ops::Add;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::{BoxError, Cost, Spend, lock};

/// The account of one [`Budget`](super::Budget). Keep it in a database to share it between processes.
///
/// Each call has 30 seconds. If a balance or a reservation fails, the request is not sent. A
/// process that dies never settles its holds, so a ledger that outlives it should in time count
/// them as spent.
///
/// ```
/// use std::collections::HashMap;
/// use harness_core::budget::{Amount, Balance, Hold, Ledger};
/// use harness_core::{BoxError, async_trait};
///
/// struct Account(tokio::sync::Mutex<(Amount, HashMap<String, Amount>)>);
///
/// fn balance((spent, holds): &(Amount, HashMap<String, Amount>)) -> Balance {
///     Balance::new(*spent, holds.values().fold(Amount::default(), |sum, held| sum + *held))
/// }
///
/// #[async_trait]
/// impl Ledger for Account {
///     async fn balance(&self) -> Result<Balance, BoxError> {
///         Ok(balance(&*self.0.lock().await))
///     }
///     async fn reserve(&self, hold: &Hold) -> Result<bool, BoxError> {
///         let mut account = self.0.lock().await;
///         let fits = hold.fits(&balance(&account));
///         account.1.extend(fits.then(|| (hold.id().into(), hold.amount())));
///         Ok(fits)
///     }
///     async fn settle(&self, hold: &Hold, used: Amount) -> Result<(), BoxError> {
///         let mut account = self.0.lock().await;
///         account.1.remove(hold.id());
///         account.0 = account.0 + used;
///         Ok(())
///     }
/// }
/// ```
#[async_trait]
pub trait Ledger: Send + Sync + 'static {
    /// What is spent and what is reserved.
    async fn balance(&self) -> Result<Balance, BoxError>;

    /// As one atomic step, keeps `hold` if it [fits](Hold::fits), and says whether it did.
    async fn reserve(&self, hold: &Hold) -> Result<bool, BoxError>;

    /// As one atomic step, forgets `hold` and adds `used` to what is spent. The hold may be
    /// unknown: that is how spend that was never reserved is added.
    async fn settle(&self, hold: &Hold, used: Amount) -> Result<(), BoxError>;
}

#[async_trait]
impl<T: Ledger + ?Sized> Ledger for Arc<T> {
    async fn balance(&self) -> Result<Balance, BoxError> {
        (**self).balance().await
    }

    async fn reserve(&self, hold: &Hold) -> Result<bool, BoxError> {
        (**self).reserve(hold).await
    }

    async fn settle(&self, hold: &Hold, used: Amount) -> Result<(), BoxError> {
        (**self).settle(hold, used).await
    }
}

/// Tokens and money.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Amount {
    /// Input and output, cached or not.
    pub tokens: u64,
    /// The cost of those that have a price.
    pub cost: Cost,
}

impl Amount {
    /// So many tokens and so much money.
    pub fn new(tokens: u64, cost: Cost) -> Self {
        Self { tokens, cost }
    }

    pub(super) fn of(spend: Spend) -> Self {
        Self::new(spend.usage.total(), spend.cost.unwrap_or_default())
    }

    pub(super) fn is_within(self, limit: Self) -> bool {
        self.tokens <= limit.tokens && self.cost <= limit.cost
    }
}

/// Saturates.
impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.tokens.saturating_add(other.tokens), self.cost + other.cost)
    }
}

/// The state of an account.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Balance {
    /// What is gone.
    pub spent: Amount,
    /// The sum of the holds that are not settled yet.
    pub reserved: Amount,
}

impl Balance {
    /// So much spent and so much reserved.
    pub fn new(spent: Amount, reserved: Amount) -> Self {
        Self { spent, reserved }
    }
}

/// The worst case of one attempt, set aside while it is under way.
#[derive(Clone, Debug)]
pub struct Hold {
    id: String,
    amount: Amount,
    limit: Amount,
}

impl Hold {
    pub(super) fn new(amount: Amount, limit: Amount) -> Self {
        Self { id: uuid::Uuid::new_v4().to_string(), amount, limit }
    }

    /// A UUID that no other hold has.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What it sets aside.
    pub fn amount(&self) -> Amount {
        self.amount
    }

    /// Whether it stays within the budget's limit on top of `balance`.
    pub fn fits(&self, balance: &Balance) -> bool {
        (balance.spent + balance.reserved + self.amount).is_within(self.limit)
    }
}

/// The default ledger, which lasts as long as the process. Clones share the account.
#[derive(Clone, Debug, Default)]
pub struct MemoryLedger(Arc<Mutex<Account>>);

#[derive(Debug, Default)]
struct Account {
    spent: Amount,
    holds: HashMap<String, Amount>,
    /// The holds' tokens and billionths of a dollar, in sums too wide to overflow.
    reserved: (u128, u128),
}

impl Account {
    fn balance(&self) -> Balance {
        let narrow = |sum| u64::try_from(sum).unwrap_or(u64::MAX);
        let (tokens, cost) = (narrow(self.reserved.0), narrow(self.reserved.1));
        Balance::new(self.spent, Amount::new(tokens, Cost::from_nano_usd(cost)))
    }

    fn hold(&mut self, Hold { id, amount, .. }: &Hold) {
        self.release(id);
        self.holds.insert(id.clone(), *amount);
        self.reserved.0 += u128::from(amount.tokens);
        self.reserved.1 += u128::from(amount.cost.as_nano_usd());
    }

    fn release(&mut self, id: &str) {
        let amount = self.holds.remove(id).unwrap_or_default();
        self.reserved.0 -= u128::from(amount.tokens);
        self.reserved.1 -= u128::from(amount.cost.as_nano_usd());
    }
}

impl MemoryLedger {
    /// An account with nothing spent.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn spent_at_least(&self, floor: Amount) {
        let spent = &mut lock(&self.0).spent;
        *spent = Amount::new(spent.tokens.max(floor.tokens), spent.cost.max(floor.cost));
    }
}

#[async_trait]
impl Ledger for MemoryLedger {
    async fn balance(&self) -> Result<Balance, BoxError> {
        Ok(lock(&self.0).balance())
    }

    async fn reserve(&self, hold: &Hold) -> Result<bool, BoxError> {
        let mut account = lock(&self.0);
        let fits = hold.fits(&account.balance());
        if fits {
            account.hold(hold);
        }
        Ok(fits)
    }

    async fn settle(&self, hold: &Hold, used: Amount) -> Result<(), BoxError> {
        let mut account = lock(&self.0);
        account.release(&hold.id);
        account.spent = account.spent + used;
        Ok(())
    }
}
