//! The two or three sentences that open a report. They put what [`Score`](crate::judge::Score) finds into words.

mod contest;
mod gate;
mod sweep;

use super::clauses::{outcome, texts};
use super::context::Context;
use super::figures::joined;
use super::names::Names;
use crate::judge::Row;
use crate::metrics::Metric;

pub(super) use gate::{depends_on, pass_or_fail};

pub(crate) fn headline(context: &Context) -> Vec<String> {
    let (results, setup) = (context.results, context.setup);
    if context.is_live() {
        return vec![observed(&results.rows[0])];
    }
    let mut sentences = Vec::from_iter(gate::sentence(context));
    let contest = results.contest(setup, &results.hardest_case(setup));
    let mut text = contest::ContestText::new(context, &contest);
    let cases = results.cases(setup);
    let along_a_scale = setup
        .layout
        .scale
        .as_ref()
        .and_then(|scale| sweep::sentence(context, scale));
    let has_one_case = cases.len() == 1;
    match along_a_scale {
        Some(sentence) => sentences.push(sentence),
        None if has_one_case => sentences.push(format!("With {}.", text.first_row())),
        None => sentences.push(worst_case(context, &cases, &contest.rows, &mut text)),
    }
    let room = 3 - sentences.len();
    sentences.extend(text.best_row(has_one_case, room));
    sentences
}

/// Cases are not rivals, so they are only listed, by their first rows.
fn worst_case(
    context: &Context,
    cases: &[Vec<usize>],
    hardest: &[&Row],
    text: &mut contest::ContestText,
) -> String {
    let firsts: Vec<&Row> = cases
        .iter()
        .map(|case| &context.results.rows[case[0]])
        .collect();
    let names = Names::among(context, &firsts);
    let mut others = context.setup.best_first(&firsts);
    others.retain(|row| !std::ptr::eq(*row, hardest[0]));
    others.reverse();
    let score = |row: &Row| context.setup.score(row);
    let is_clearly_worst = score(others[0])
        .contrast(&score(hardest[0]))
        .is_some_and(|contrast| contrast.is_sure);
    let worst = format!(
        "{} {}: with {}",
        if is_clearly_worst {
            "The worst case is"
        } else {
            "No case is clearly the worst. One of the worst is"
        },
        names.of(hardest[0]),
        text.first_row(),
    );
    let (healthy, failing): (Vec<&Row>, Vec<&Row>) = others.iter().partition(|row| {
        row.runaway.is_none() && row.collapses() == 0 && row.failed_calls() == 0.0
    });
    let in_case = |row: &&Row| {
        format!(
            "in {}, {}",
            names.of(row),
            outcome(row, context.model())[0].text
        )
    };
    let mut rest: Vec<_> = failing.iter().take(3).map(in_case).collect();
    if failing.len() > 3 {
        rest.push(format!("calls also fail in {}", names.list(&failing[3..])));
    }
    if !healthy.is_empty() {
        rest.push(format!("in {}, no call fails", names.list(&healthy)));
    }
    format!("{worst}; {}.", rest.join("; "))
}

/// What a live server saw. It knows of calls only if the requests name them.
fn observed(row: &Row) -> String {
    let count = |metric: Metric| metric.unit().show(row.mean(metric));
    format!(
        "Of {} attempts, {} succeeded and {} were rejected by a limit.",
        count(Metric::Attempts),
        Metric::Attempts.unit().show(
            row.mean(Metric::Attempts)
                - [Metric::Rejected, Metric::Errors, Metric::Timeouts]
                    .map(|metric| row.mean(metric))
                    .iter()
                    .sum::<f64>()
        ),
        count(Metric::Rejected)
    )
}

/// Such as "the system collapses in 10 of 10 trials, and 101k of 180k calls fail (56.1%)".
pub(super) fn what_happens(context: &Context, row: &Row) -> String {
    joined(&texts(&outcome(row, context.model())))
}
