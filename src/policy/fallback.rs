//! `[policy.NAME.fallback]`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::{Status, Statuses};
use crate::settings::{Checked, Several, ensure};
use crate::units::{Nanos, Scope};

const LONGEST_CHAIN: usize = 8;

/// Where a call goes on when its policy gives up. A list of these tables is a chain.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fallback {
    /// The `[service.NAME]` at which the call goes on, or several to try in turn.
    pub to: Several<String>,
    /// The last answers after which it does.
    #[serde(default = "Fallback::usual_answers")]
    pub on: Statuses,
    /// For this long afterwards, new calls go straight there.
    #[serde(default)]
    pub cool_for: Nanos,
    /// Who shares one cool-down.
    #[serde(default)]
    pub scope: Scope,
    /// The policy there, a name or a table. If left out, this one, with pacers, budgets and breakers of its own.
    #[serde(default)]
    #[schemars(schema_with = "crate::settings::policy_reference")]
    pub policy: Option<Value>,
}

/// One step along a chain of providers.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub service: &'a str,
    pub rule: &'a Fallback,
}

impl Fallback {
    fn usual_answers() -> Statuses {
        Statuses::of([429..=429, Status::SERVER_ERRORS, 0..=0, 1..=1])
    }

    /// Every step of these fallbacks, in the order in which a call takes them.
    pub fn chain(fallbacks: &[Self]) -> Vec<Link<'_>> {
        let mut chain = Vec::new();
        for rule in fallbacks {
            chain.extend(rule.to.iter().map(|service| Link { service, rule }));
        }
        chain
    }

    pub(super) fn check(fallbacks: &[Self]) -> Checked {
        for fallback in fallbacks {
            ensure(!fallback.to.is_empty(), "to", "names no service")?;
            ensure(!fallback.on.is_empty(), "on", "names no answer")?;
        }
        ensure(
            Self::chain(fallbacks).len() <= LONGEST_CHAIN,
            "to",
            "is past the limit of 8 services in a chain",
        )
    }

    pub fn describe(&self) -> String {
        let mut text = format!("after {}, to {}", self.on, self.to.join(", then "));
        if !self.cool_for.is_zero() {
            text += &format!(
                ", where new calls go straight for {}{}",
                self.cool_for,
                self.scope.suffix()
            );
        }
        text
    }
}
