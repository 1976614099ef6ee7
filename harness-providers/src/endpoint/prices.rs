//! What a reply costs, by the tier that served it and by how long its cache is kept.

use std::time::Duration;

use harness_core::model::ServiceTier;
use harness_core::{Cost, Price, Usage};

use crate::Catalogue;

pub(crate) const HOUR: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Prices {
    /// With the cache life that the model was built with.
    standard: Option<Price>,
    flex: Option<Price>,
    priority: Option<Price>,
    /// The catalogue's prices for a cache write of the usual life, and of an hour.
    writes: Option<(Cost, Cost)>,
    is_users_own: bool,
}

impl Prices {
    /// A `users_own` price is the standard tier's. The others are then as much dearer or cheaper as
    /// the catalogue's are.
    pub(crate) fn new(
        catalogue: &Catalogue,
        model: &str,
        life: Duration,
        users_own: Option<Price>,
    ) -> Self {
        let listed = |tier, life| catalogue.price_on(model, tier, life);
        let users_own = users_own.map(|mut price| {
            price.cache_write = if life.is_zero() { price.cache_write } else { long_write(price) };
            price
        });
        let on = |tier| match users_own {
            None => listed(tier, life),
            Some(users_own) => {
                Some(scaled(users_own, listed(tier, life)?, listed("standard", life)?))
            }
        };
        let write = |life| Some(listed("standard", life)?.cache_write);
        Self {
            standard: users_own.or(listed("standard", life)),
            flex: on("flex"),
            priority: on("priority"),
            writes: write(Duration::ZERO).zip(write(HOUR)).filter(|_| users_own.is_none()),
            is_users_own: users_own.is_some(),
        }
    }

    /// Flex is never dearer than the standard tier, which so stands in where its own is not known.
    pub(crate) fn on(&self, tier: ServiceTier) -> Option<Price> {
        match tier {
            ServiceTier::Flex => self.flex.or(self.standard),
            ServiceTier::Priority => self.priority,
            _ => self.standard,
        }
    }

    /// A server that does not say which tier served is taken to have used the dearest that it
    /// could.
    pub(crate) fn of_reply(
        &self,
        asked: Option<ServiceTier>,
        served: Option<ServiceTier>,
    ) -> Option<Price> {
        match (asked, served) {
            // The account or a body field chose the tier, and whoever gave a price knew that.
            (None, Some(served)) if !self.is_users_own => self.on(served).or(self.standard),
            (Some(_), Some(served)) => self.on(served),
            (Some(ServiceTier::Priority), None) => self.priority,
            _ => self.standard,
        }
    }

    /// `hour_writes` says how many of the tokens that were written are kept for an hour, if the
    /// server does.
    pub(crate) fn cost(&self, price: Price, usage: Usage, hour_writes: Option<u64>) -> Cost {
        let Some(hour_writes) = hour_writes.map(|tokens| tokens.min(usage.cache_write)) else {
            return price.cost(&usage);
        };
        let (usual, hour) = match self.writes.zip(self.standard) {
            Some(((usual, hour), standard)) => {
                let on_this_tier = |write| times(write, price.cache_write, standard.cache_write);
                (on_this_tier(usual), on_this_tier(hour))
            }
            None => (price.cache_write, long_write(price)),
        };
        let all_at = |write| {
            let mut price = price;
            price.cache_write = write;
            u128::from(price.cost(&usage).as_nano_usd())
        };
        let extra = all_at(hour).saturating_sub(all_at(usual)) * u128::from(hour_writes);
        let total = all_at(usual) + extra.div_ceil(usage.cache_write.max(1).into());
        Cost::from_nano_usd(total.try_into().unwrap_or(u64::MAX))
    }
}

/// Where no price is listed for a longer life, a write is twice the input, the least that any is.
fn long_write(price: Price) -> Cost {
    price.cache_write.max(price.input + price.input)
}

fn scaled(mut price: Price, tier: Price, standard: Price) -> Price {
    price.input = times(price.input, tier.input, standard.input);
    price.output = times(price.output, tier.output, standard.output);
    price.cache_read = times(price.cache_read, tier.cache_read, standard.cache_read);
    price.cache_write = times(price.cache_write, tier.cache_write, standard.cache_write);
    price
}

fn times(rate: Cost, over: Cost, under: Cost) -> Cost {
    let [rate, over, under] = [rate, over, under].map(|cost| u128::from(cost.as_nano_usd()));
    let scaled = (rate * over).checked_div(under).unwrap_or(rate);
    Cost::from_nano_usd(scaled.try_into().unwrap_or(u64::MAX))
}
