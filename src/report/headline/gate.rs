//! PASS or FAIL.

use crate::judge::{FEW_TRIALS, Row};
use crate::report::context::Context;
use crate::report::guesses;
use crate::report::requirements::{conditions, first_failure};
use crate::scenario::RequireAt;
use crate::units::counted;

/// `None` without requirements.
pub(super) fn sentence(context: &Context) -> Option<String> {
    let results = context.results;
    let checks = &results.rows[0].requirements;
    let required = match checks.len() {
        0 => return None,
        1 | 2 => conditions(checks),
        count => format!("the {count} requirements"),
    };
    let names = context.names();
    let (passing, failing): (Vec<&Row>, Vec<&Row>) = context
        .rows
        .iter()
        .partition(|row| row.meets_requirements());
    let passes = results.meets_requirements() && results.runaway().is_none();
    let reason = match (&passing[..], &failing[..]) {
        ([only], []) => format!("{} meets {required}", names.of(only)),
        ([_, _], []) => format!("both rows meet {required}"),
        (_, []) => format!("all {} rows meet {required}", passing.len()),
        _ if passes => format!(
            "one point has to meet {required}, and that holds at {} of {}",
            results
                .by_point()
                .filter(|rows| rows.iter().all(Row::meets_requirements))
                .count(),
            results.by_point().count()
        ),
        (_, [only]) => format!(
            "{} {}",
            names.of(only),
            first_failure(only, &context.setup.requirements)
        ),
        ([], [_, _]) => format!("neither row meets {required}"),
        ([], _) => format!("none of the {} rows meets {required}", failing.len()),
        _ if failing.len() <= 3 => format!("{} do not meet {required}", names.list(&failing)),
        _ => format!(
            "{} of {} rows do not meet {required}",
            failing.len(),
            context.rows.len()
        ),
    };
    let reason = match passing[..] {
        _ if passes => reason,
        [only] => format!("{reason}; {} passes", names.of(only)),
        [_, _] | [_, _, _] => format!("{reason}; {} pass", names.list(&passing)),
        _ => reason,
    };
    // One shard cannot tell what the others hold.
    Some(match results.shard() {
        Some(shard) => format!("In shard {shard}, {reason}."),
        None => format!(
            "{}: {reason}{}.",
            pass_or_fail(context, passes),
            depends_on(context)
        ),
    })
}

/// ", but that depends on" a guess, if PASS or FAIL changes within its range.
pub(crate) fn depends_on(context: &Context) -> String {
    guesses::that_change_the_verdict(context).map_or(String::new(), |keys| {
        format!(", but that depends on {keys}")
    })
}

/// The word itself, and a caution if more trials could change it.
pub(crate) fn pass_or_fail(context: &Context, passes: bool) -> String {
    let results = context.results;
    let surely =
        |row: &Row, meets: bool| row.meets_requirements() == meets && !row.is_near_a_bound();
    let point_is_sure = |rows: &[Row]| {
        if passes {
            rows.iter().all(|row| surely(row, true))
        } else {
            rows.iter().any(|row| surely(row, false))
        }
    };
    let is_sure = if passes == (results.require_at() == RequireAt::Any) {
        results.by_point().any(point_is_sure)
    } else {
        results.by_point().all(point_is_sure)
    };
    let word = if passes { "PASS" } else { "FAIL" };
    if is_sure || results.runaway().is_some() {
        word.into()
    } else if context.setup.trials < FEW_TRIALS {
        format!("{word}, on only {}", counted(context.setup.trials, "trial"))
    } else {
        format!("{word}, but more trials could change that")
    }
}
