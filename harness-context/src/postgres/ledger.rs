//! A budget that many processes share.

use std::fmt;
use std::sync::Arc;

use harness_core::budget::{Amount, Balance, Hold, Ledger};
use harness_core::{BoxError, Cost, async_trait};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::PostgresError;
use super::database::Database;
use super::pool::get;

// Amounts travel as text, since Postgres has no unsigned integers.
const BALANCE: &str = "
    SELECT (budget.tokens - held.tokens)::text AS spent_tokens,
        (budget.nano_usd - held.nano_usd)::text AS spent_nano_usd,
        held.tokens::text AS held_tokens, held.nano_usd::text AS held_nano_usd
    FROM harness_budgets AS budget, (
        SELECT coalesce(sum(tokens), 0) AS tokens, coalesce(sum(nano_usd), 0) AS nano_usd
        FROM harness_holds WHERE budget = $1 AND NOT settled AND until >= now()
    ) AS held
    WHERE name = $1";

/// Sent a second time, it finds its hold, or else breaks the holds' key and so changes nothing.
const RESERVE: &str = "
    WITH taken AS (
        INSERT INTO harness_budgets AS old VALUES ($1, $3::text::numeric, $4::text::numeric)
        ON CONFLICT (name) DO UPDATE
        SET tokens = old.tokens + excluded.tokens, nano_usd = old.nano_usd + excluded.nano_usd
        WHERE least(old.tokens, 18446744073709551615) <= $5::text::numeric
            AND least(old.nano_usd, 18446744073709551615) <= $6::text::numeric
        RETURNING name
    ), held AS (
        INSERT INTO harness_holds
        SELECT $2::text, name, $3::numeric, $4::numeric, false, now() + make_interval(secs => $7)
        FROM taken RETURNING id
    )
    SELECT id FROM held UNION ALL SELECT id FROM harness_holds WHERE id = $2";

const SETTLE: &str = "
    WITH released AS (
        INSERT INTO harness_holds AS old VALUES ($2, $1, 0, 0, true, now())
        ON CONFLICT (id) DO UPDATE SET settled = true, until = now() WHERE NOT old.settled
        RETURNING tokens, nano_usd
    ), swept AS (
        DELETE FROM harness_holds WHERE id = ANY (ARRAY(
            SELECT id FROM harness_holds
            WHERE budget = $1 AND settled AND until < now() - interval '1 hour' AND id <> $2
            ORDER BY until LIMIT 16 FOR UPDATE SKIP LOCKED
        ))
    )
    INSERT INTO harness_budgets AS old
    SELECT $1, $3::text::numeric - tokens, $4::text::numeric - nano_usd FROM released
    ON CONFLICT (name) DO UPDATE
    SET tokens = old.tokens + excluded.tokens, nano_usd = old.nano_usd + excluded.nano_usd";

/// The account of one [`Budget`](harness_core::Budget), shared by every process that uses its
/// name. [`PostgresStore::ledger`](super::PostgresStore::ledger) makes one.
///
/// What a dead process had reserved counts as spent once its lease time is over, since the request
/// may have been billed. If the process was only cut off, its settlement puts that right.
#[derive(Clone)]
pub struct PostgresLedger {
    pub(super) database: Arc<Database>,
    pub(super) name: String,
}

#[async_trait]
impl Ledger for PostgresLedger {
    async fn balance(&self) -> Result<Balance, BoxError> {
        let rows = self.database.pool.query(BALANCE, &[&self.name.as_bytes()]).await?;
        let Some(row) = rows.first() else { return Ok(Balance::default()) };
        let number = |column| -> Result<u64, BoxError> {
            Ok(get::<&str>(row, column)?.parse::<i128>()?.clamp(0, u64::MAX.into()) as u64)
        };
        let spent = amount(number("spent_tokens")?, number("spent_nano_usd")?);
        Ok(Balance::new(spent, amount(number("held_tokens")?, number("held_nano_usd")?)))
    }

    async fn reserve(&self, hold: &Hold) -> Result<bool, BoxError> {
        let Some(most) = most_in_use(hold) else { return Ok(false) };
        let ([tokens, cost], [most_tokens, most_cost]) = (text(hold.amount()), text(most));
        let Database { pool, lease_seconds, .. } = &*self.database;
        let (name, id) = (self.name.as_bytes(), hold.id());
        let values: [&(dyn ToSql + Sync); _] =
            [&name, &id, &tokens, &cost, &most_tokens, &most_cost, lease_seconds];
        let is_held = match pool.query(RESERVE, &values).await {
            Err(error) if is_duplicate(&error) => true,
            outcome => !outcome?.is_empty(),
        };
        if is_held {
            self.database.claims().holds.insert(id.to_owned());
        }
        Ok(is_held)
    }

    async fn settle(&self, hold: &Hold, used: Amount) -> Result<(), BoxError> {
        self.database.claims().holds.remove(hold.id());
        let (name, [tokens, cost]) = (self.name.as_bytes(), text(used));
        self.database.pool.query(SETTLE, &[&name, &hold.id(), &tokens, &cost]).await?;
        Ok(())
    }
}

impl fmt::Debug for PostgresLedger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresLedger").field(&self.name).finish()
    }
}

/// The most that may be spent and reserved for `hold` still to fit. Knowing it, the server decides
/// alone, and no lock waits on a round trip.
fn most_in_use(hold: &Hold) -> Option<Amount> {
    let fits = |tokens, cost| hold.fits(&Balance::new(amount(tokens, cost), Amount::default()));
    let largest = |fits: &dyn Fn(u64) -> bool| {
        (0..u64::BITS).rev().fold(0, |n, bit| if fits(n | 1 << bit) { n | 1 << bit } else { n })
    };
    fits(0, 0).then(|| amount(largest(&|tokens| fits(tokens, 0)), largest(&|cost| fits(0, cost))))
}

fn amount(tokens: u64, nano_usd: u64) -> Amount {
    Amount::new(tokens, Cost::from_nano_usd(nano_usd))
}

fn text(amount: Amount) -> [String; 2] {
    [amount.tokens, amount.cost.as_nano_usd()].map(|number| number.to_string())
}

fn is_duplicate(error: &PostgresError) -> bool {
    let PostgresError::Database { source } = error else { return false };
    source.downcast_ref().and_then(tokio_postgres::Error::code) == Some(&SqlState::UNIQUE_VIOLATION)
}
