use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rule::{Account, BudgetRule};
use crate::protocol::{ByStatus, Status};
use crate::settings::{Checked, ensure, read, setting, write};
use crate::units::{Nanos, Number, Share};

/// A store of tokens that retries spend and calls earn, as in botocore and gRPC.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tokens {
    /// The capacity. It starts full.
    tokens: Number,
    /// What a retry costs.
    #[serde(default = "one_token")]
    retry_cost: ByStatus<Number>,
    /// Taken for each failed attempt, retried or not.
    #[serde(default)]
    failure_cost: Number,
    /// Retries need more than this many tokens, or than this percentage of `tokens`.
    reserve: Option<TokenReserve>,
    /// Earned when a call starts.
    #[serde(default)]
    per_call: Number,
    /// Earned when a call succeeds.
    #[serde(default)]
    per_success: Number,
    /// A call that succeeds after retrying earns back its last retry's cost instead of `per_success`.
    #[serde(default)]
    refund: bool,
}

#[derive(Clone, Copy, Debug)]
enum TokenReserve {
    Tokens(Number),
    Share(Share),
}

impl TokenReserve {
    fn read(value: &Value) -> Checked<Self> {
        if value.is_string() {
            read(value).map(Self::Share)
        } else {
            read(value).map(Self::Tokens)
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::Tokens(tokens) => write(tokens),
            Self::Share(share) => share.to_string().into(),
        }
    }
}

setting!(TokenReserve, |_| { "title": "number or percentage", "type": ["number", "string"] });

impl Tokens {
    fn reserve(&self) -> Option<Number> {
        self.reserve.map(|reserve| match reserve {
            TokenReserve::Tokens(tokens) => tokens,
            TokenReserve::Share(share) => Number(share.0 * self.tokens.0),
        })
    }
}

fn one_token() -> ByStatus<Number> {
    Number(1.0).into()
}

/// In whole millionths, ten deposits of 0.1 make exactly one token.
#[inline]
fn millionths(amount: Number) -> u64 {
    (amount.0 * 1e6 + 0.5) as u64
}

impl BudgetRule for Tokens {
    fn open(&self) -> Box<dyn Account + '_> {
        Box::new(TokenBalance {
            rule: self,
            held: millionths(self.tokens),
        })
    }

    fn describe(&self) -> String {
        let plural = if self.tokens.0 == 1.0 { "" } else { "s" };
        format!("{} token{plural}", self.tokens.0)
    }

    fn fresh_retries(&self) -> f64 {
        let dearest = self
            .retry_cost
            .values()
            .fold(0.0, |most, cost| cost.0.max(most));
        ((self.tokens.0 - self.reserve().unwrap_or_default().0) / (dearest + self.failure_cost.0))
            .floor()
    }

    fn reserve_unlike_grpcs(&self) -> Option<String> {
        let Some(TokenReserve::Tokens(Number(reserve))) = self.reserve else {
            return None;
        };
        let is_grpcs_throttle =
            self.failure_cost.0 > 0.0 && self.retry_cost.values().all(|cost| cost.0 == 0.0);
        let message = format!(
            "is {reserve} of {} tokens, where gRPC stops retrying at half; write `reserve = \"50%\"`, or the percentage that you mean",
            self.tokens.0
        );
        (is_grpcs_throttle && 2.0 * reserve != self.tokens.0).then_some(message)
    }

    fn check(&self) -> Checked {
        ensure(
            self.reserve().is_none_or(|reserve| reserve < self.tokens),
            "reserve",
            "`reserve` must be below `tokens`",
        )
    }
}

struct TokenBalance<'a> {
    rule: &'a Tokens,
    held: u64,
}

impl TokenBalance<'_> {
    fn earn(&mut self, amount: Number) {
        self.held = (self.held + millionths(amount)).min(millionths(self.rule.tokens));
    }
}

impl Account for TokenBalance<'_> {
    fn call_started(&mut self, _: Nanos) {
        self.earn(self.rule.per_call);
    }

    fn attempt_failed(&mut self) {
        self.held = self.held.saturating_sub(millionths(self.rule.failure_cost));
    }

    fn pay(&mut self, _: Nanos, status: Status) -> bool {
        let cost = millionths(self.rule.retry_cost.get(status));
        let affordable = self.held >= cost
            && self
                .rule
                .reserve()
                .is_none_or(|reserve| self.held > millionths(reserve));
        if affordable {
            self.held -= cost;
        }
        affordable
    }

    fn call_ended(&mut self, _: Nanos, succeeded: bool, last_retry: Option<Status>) {
        if succeeded {
            let refund = last_retry
                .filter(|_| self.rule.refund)
                .map(|status| self.rule.retry_cost.get(status));
            self.earn(refund.unwrap_or(self.rule.per_success));
        }
    }
}
