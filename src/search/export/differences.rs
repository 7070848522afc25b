//! Where the policy that a target carries out is not the one that was asked for.

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::interop::Answers;
use crate::policy::Policy;
use crate::protocol::Status;
use crate::search::changes::Change;
use crate::search::sites::{Site, without_description};
use crate::settings::{Checked, read, write};
use crate::trial::{Layer, Model};

/// The blocks that act alike in a layer that never retries, and in the layer around it.
const OF_EACH_ATTEMPT: [&str; 5] = ["timeout", "pace", "concurrency", "breaker", "pool"];

/// The same as [`differences`], for a config. That takes the place of any inner layers too.
pub(in crate::search) fn differences_in_a_config(
    site: &Site,
    layer: &Layer,
    model: &Model,
    mut carried: Value,
) -> Checked<Vec<Change>> {
    let mut of_each_attempt = json!({ "attempts": 1, "retry_on": carried["retry_on"] });
    let nested = carried
        .as_object_mut()
        .and_then(|table| table.shift_remove("wraps"))
        .unwrap_or_default();
    let inner = model.stack(model.index_of(layer)).nth(1);
    let kept_inner = inner.filter(|inner| inner.policy.most_attempts().0 == 1);
    let of_inner = write(&kept_inner.map(|inner| &inner.policy));
    // Each goes to the layer that has it in the scenario, so that only real differences are named.
    for key in OF_EACH_ATTEMPT {
        let own = carried
            .as_object_mut()
            .and_then(|table| table.shift_remove(key));
        let is_inner = kept_inner.is_some()
            && (key == "pool"
                || of_inner
                    .get(key)
                    .is_some_and(|block| !block.is_null() && *block != json!([])));
        if let Some(block) = nested.get(key).cloned().or(own) {
            *if is_inner {
                &mut of_each_attempt[key]
            } else {
                &mut carried[key]
            } = block;
        }
    }
    if of_each_attempt["retry_on"].is_null() {
        of_each_attempt["retry_on"] = json!([]);
    }
    let mut changes = differences(site, layer, model, &carried)?;
    match kept_inner {
        Some(inner) => changes.extend(differences(&site.inner(), inner, model, &of_each_attempt)?),
        None => changes.extend(inner.map(|_| Change {
            old: write(&layer.policy.wraps),
            ..site.change("wraps", Value::Null)
        })),
    }
    Ok(changes)
}

/// A change for each key in which the policy `carried` would act otherwise than that of `layer`. Any inner layer stays as it is.
pub(in crate::search) fn differences(
    site: &Site,
    layer: &Layer,
    model: &Model,
    carried: &Value,
) -> Checked<Vec<Change>> {
    let carried: Policy = read(carried)?;
    let [own, other] = [&layer.policy, &carried].map(|policy| without_description(write(policy)));
    let site = Site {
        keys: own.clone(),
        ..site.clone()
    };
    let keys: IndexSet<_> = [&own, &other]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|table| table.keys())
        .collect();
    let differing = keys
        .into_iter()
        .filter(|key| own[*key] != other[*key] && matters(key, layer, model, &carried));
    Ok(differing
        .map(|key| site.change(key, other[key].clone()))
        .collect())
}

fn matters(key: &str, layer: &Layer, model: &Model, carried: &Policy) -> bool {
    let own = &layer.policy;
    let retries = own.most_attempts().0 > 1 || carried.most_attempts().0 > 1;
    match key {
        "wraps" => false,
        "retry_on" | "never_retry" => {
            let can_happen = |answer: Status| match answer {
                Status::TIMEOUT => own.timeout.is_some() || own.wraps.is_some(),
                Status::REFUSED => own.pool.is_some() || own.wraps.is_some(),
                _ => true,
            };
            let [one, other] = [own, carried].map(Answers::retried_by);
            (retries || own.breaker.is_some())
                && !Answers::such_that(|answer| {
                    can_happen(answer) && one.has(answer) != other.has(answer)
                })
                .is_empty()
        }
        // Only a cost in some other unit than requests can be too large.
        "retry_too_large" => retries && model.units.len() > 1,
        "deadline_check" => carried.deadline.is_some(),
        "backoff" | "hint" | "budget" | "retry_elsewhere" => retries,
        _ => true,
    }
}
