//! The load balancers. To add one, declare its file below and name it in [`Balance`].

mod interface;
mod random;
mod round_robin;
mod sticky;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use interface::Balancer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub(crate) enum Balance {
    #[default]
    Random,
    RoundRobin,
    Sticky,
}

impl Balance {
    pub(super) fn balancer(self) -> Box<dyn Balancer> {
        match self {
            Self::Random => Box::new(random::AtRandom),
            Self::RoundRobin => Box::new(round_robin::RoundRobin::default()),
            Self::Sticky => Box::new(sticky::Sticky),
        }
    }
}
