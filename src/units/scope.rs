//! Who shares a counter.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Listed from the narrowest to the widest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(inline, description = "")]
pub(crate) enum Scope {
    #[default]
    Client,
    Key,
    Shared,
}

/// A client, and the API key or address that it uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    pub client: u32,
    pub key: u32,
}

impl Scope {
    pub fn shared() -> Self {
        Self::Shared
    }

    /// Which of this scope's counters `who` uses.
    #[inline]
    pub fn index(self, who: Identity) -> usize {
        match self {
            Self::Client => who.client as usize,
            Self::Key => who.key as usize,
            Self::Shared => 0,
        }
    }

    /// How many counters this scope needs.
    pub fn count(self, clients: u64, keys: u64) -> u64 {
        match self {
            Self::Client => clients,
            Self::Key => keys,
            Self::Shared => 1,
        }
    }

    /// For descriptions, with a leading space.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Client => " per client",
            Self::Key => " per key",
            Self::Shared => "",
        }
    }
}
