//! `[workload.class.NAME]`: one kind of call in a mix.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::{Checked, Under, ensure};
use crate::units::{Amount, Draw, Share, Unit};

/// Shares such as 70%, 20% and 10% do not add up exactly as floats.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Class")]
pub(crate) struct CallClass {
    /// Its share of the calls. Classes that leave it out split the rest; with none such, the rest have no class.
    pub share: Option<Share>,
    /// The higher goes first in a queue with `order = "priority"`, and its losses count first in the verdict.
    pub priority: i32,
    /// Whether its calls are writes. As the workload's if left out.
    pub write: Option<bool>,
    /// Its costs, where they differ from the workload's.
    pub cost: IndexMap<String, Draw<Amount>>,
}

pub(super) fn check(classes: &IndexMap<String, CallClass>) -> Checked {
    for (name, class) in classes {
        ensure(!name.is_empty(), name, "a class needs a name")?;
        ensure(
            !class.cost.contains_key(Unit::DEFAULT_NAME),
            "cost",
            "`requests` is always 1",
        )
        .under(&[name])?;
    }
    let total = given_total(classes);
    if total > 1.0 + ROUNDING {
        return Err(format!("the shares add up to {}, which is over 100%", Share(total)).into());
    }
    Ok(())
}

/// Each class's share, in order.
pub(super) fn shares(classes: &IndexMap<String, CallClass>) -> Vec<f64> {
    let open = classes
        .values()
        .filter(|class| class.share.is_none())
        .count();
    let rest = (1.0 - given_total(classes)).max(0.0);
    classes
        .values()
        .map(|class| class.share.map_or(rest / open as f64, |share| share.0))
        .collect()
}

/// The share of calls that are in no class.
pub(super) fn unclassed_share(classes: &IndexMap<String, CallClass>) -> f64 {
    let rest = 1.0 - shares(classes).iter().sum::<f64>();
    if rest > ROUNDING { rest } else { 0.0 }
}

fn given_total(classes: &IndexMap<String, CallClass>) -> f64 {
    classes
        .values()
        .filter_map(|class| class.share)
        .map(|share| share.0)
        .sum()
}
