//! The warnings that only the figures of a run can give.

use indexmap::IndexSet;

use super::diagnostic::{Code, Diagnostic};
use super::pitfalls::outlasts_horizon;
use crate::analysis::{Patience, SAMPLES};
use crate::judge::{Row, full_name};
use crate::metrics::Metric;
use crate::scenario::Plan;
use crate::units::counted;

pub(crate) fn of_figures(plan: &Plan, rows: &[Row]) -> Vec<Diagnostic> {
    let mut found = Vec::from_iter(unhealthy_start(plan, rows));
    let mut policies = IndexSet::new();
    for row in rows {
        if row.mean(Metric::Unfinished) > 0.0 && policies.insert(&row.policy) {
            found.extend(horizon_to_set(plan, row));
        }
    }
    found
}

/// For a row with unfinished calls, if their own waits can be the cause.
fn horizon_to_set(plan: &Plan, row: &Row) -> Option<Diagnostic> {
    let document = plan.at(&row.point).ok()?;
    let model = plan.model(&document, &row.point, &row.policy).ok()?;
    let pitfall = outlasts_horizon(&model, &Patience::of(&model, SAMPLES).ok()?)?;
    Some(
        pitfall
            .diagnostic(&row.policy)
            .in_row(full_name(&row.policy, &row.point)),
    )
}

fn unhealthy_start(plan: &Plan, rows: &[Row]) -> Option<Diagnostic> {
    let mut unhealthy = rows.iter().filter_map(|row| {
        let health = row.get(Metric::HealthBefore)?.min;
        plan.document
            .recovery
            .is_down(health)
            .then_some((row, health))
    });
    let (row, health) = unhealthy.next()?;
    let others = match unhealthy.count() {
        0 => String::new(),
        others => format!(", as in {}", counted(others as u64, "other row")),
    };
    let message = format!(
        "it was unhealthy before the fault or phase, with as few as {:.0}% of calls succeeding{others}; \
         a trial that starts below `collapsed_below` is judged against full health",
        health * 100.0
    );
    let diagnostic = Diagnostic::new(Code::UnhealthyStart, "recovery.collapsed_below", message);
    Some(diagnostic.in_row(full_name(&row.policy, &row.point)))
}
