//! The load balancers. To add one, declare its file below and name it in [`Balance`].

mod interface;
mod least_loaded;
mod random;
mod round_robin;
mod sticky;
mod two_choices;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use interface::{Balancer, Candidates};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub(crate) enum Balance {
    #[default]
    Random,
    RoundRobin,
    Sticky,
    LeastLoaded,
    TwoChoices,
}

impl Balance {
    pub(super) fn balancer(self) -> Box<dyn Balancer> {
        match self {
            Self::Random => Box::new(random::AtRandom),
            Self::RoundRobin => Box::new(round_robin::RoundRobin::default()),
            Self::Sticky => Box::new(sticky::Sticky),
            Self::LeastLoaded => Box::new(least_loaded::LeastLoaded::default()),
            Self::TwoChoices => Box::new(two_choices::TwoChoices),
        }
    }

    pub(super) fn reads_load(self) -> bool {
        matches!(self, Self::LeastLoaded | Self::TwoChoices)
    }
}
