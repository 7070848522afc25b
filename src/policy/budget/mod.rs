//! The kinds of retry budget.

mod concurrent;
mod ratio;
mod rule;
mod tokens;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use rule::Account;
use rule::BudgetRule;

use crate::settings::kinds;
use crate::units::Scope;

kinds!(BudgetKind: BudgetRule {
    "tokens" => Tokens(tokens::Tokens),
    "ratio" => Ratio(ratio::Ratio),
    "concurrent" => Concurrent(concurrent::Concurrent),
});

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Budget {
    #[serde(flatten)]
    pub rule: BudgetKind,
    /// Who shares one budget.
    #[serde(default)]
    pub scope: Scope,
}
