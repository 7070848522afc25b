//! The page of a result: the answer first, and then what it rests on.

use super::clauses::has_other_rejections;
use super::context::Context;
use super::headline::headline;
use super::page::{Block, ChartSlot, Page};
use super::{details, findings, guesses, observed, requirements, simulated, table, why};
use crate::judge::Owner;
use crate::metrics::Metric;
use crate::protocol::Status;
use crate::results::{Cause, Recordings};
use crate::scenario::file_name;
use crate::units::Nanos;

/// A table with more lines than this goes below the main chart.
const SHORT_TABLE: usize = 15;

pub(crate) fn page(context: &Context, causes: &[Cause]) -> Page {
    let document = context.document();
    let title = match &document.description {
        Some(question) => format!("{}: {question}", document.name),
        None => document.name.clone(),
    };
    let mut page = Page {
        footer: context.footer(),
        ..Page::titled(title)
    };
    page.push(Block::Verdict(headline(context)));
    page.push(Block::Facts(
        why::facts(context, causes)
            .into_iter()
            .chain(guesses::facts(context))
            .collect(),
    ));
    page.push(Block::Warnings(context.results.warnings.clone()));
    page.push(Block::Grid(requirements::safe_ranges(context)));
    let mut figures = [
        Block::Grid(table::table(context)),
        Block::Grid(details::mix_grid(context)),
        Block::Chart(ChartSlot::Main),
    ];
    if context.rows.len() > SHORT_TABLE {
        figures.reverse();
    }
    page.extend(figures);
    page.push(Block::Notes(
        [requirements::notes(context), cautions(context)].concat(),
    ));
    if let Some(log) = context
        .results
        .observed
        .as_ref()
        .filter(|_| !context.is_live())
    {
        observed::add_comparison(&mut page, context, log);
    }
    page.push(Block::Chart(ChartSlot::Named("guesses")));
    page.extend(simulated::blocks(context));
    page.push(Block::Chart(ChartSlot::Rest));
    let mut details = Page::default();
    details.extend(details::grids(context).map(Block::Grid));
    details.extend(findings::sentences(context).into_iter().map(Block::Text));
    page.details = details.blocks;
    page
}

/// The same, with notes on what its charts lack.
pub(crate) fn page_with_charts(
    context: &Context,
    causes: &[Cause],
    recordings: &Recordings,
) -> Page {
    let mut notes = Vec::new();
    for path in &recordings.missing_logs {
        notes.push(format!(
            "The log `{}` is no longer where it was, so there are no charts over time.",
            file_name(path)
        ));
    }
    let mut all = recordings.rows.iter().flat_map(|row| &row.recordings);
    if all.any(|recording| !recording.is_as_saved) {
        notes.push("Some trials no longer run as they were saved, since a log has changed or a figure has been corrected; \
            the charts over time show them as they run now.".into());
    }
    if context.results.rows[0].point.len() > 2 {
        notes.push(
            "No chart shows more than two varied keys; `summary.csv` has the whole sweep.".into(),
        );
    }
    let mut page = page(context, causes);
    page.push(Block::Notes(notes));
    page
}

fn cautions(context: &Context) -> Vec<String> {
    let mut notes = Vec::new();
    let mut note = |text: &str| notes.push(text.to_owned());
    let rows = &context.rows;
    let loses_many = rows
        .iter()
        .any(|row| row.mean(Metric::SuccessRate) < 1.0 - requirements::NOTABLE_LOSS);
    if context.is_open_loop() && context.happens(Metric::Succeeded) && loses_many {
        note(
            "Latency counts only the calls that succeed, so a row that loses more can look quicker.",
        );
    }
    if rows
        .iter()
        .any(|row| has_other_rejections(row, &Owner::Workload))
    {
        note("The 429s include rejections with other statuses.");
    }
    let too_many = Metric::Status(Status::TOO_MANY.0);
    // A log's row has no counts by status.
    let mut simulated = rows.iter().filter(|row| !row.is_observed());
    if simulated.any(|row| row.mean(Metric::Rejected) < row.mean(too_many)) {
        note("A 429 from a fault or `error_rate` counts under errors; `status_429` has them all.");
    }
    if context.happens(Metric::TooLarge) {
        note(
            "Some calls cost more than a limit can ever hold, so no retry can get them through it.",
        );
    }
    if context.happens(Metric::Unfinished) {
        // By default each row has its own horizon, and a trial with unfinished calls ends there.
        let cut_off = context
            .results
            .rows
            .iter()
            .filter(|row| row.mean(Metric::Unfinished) > 0.0);
        let ends = cut_off.filter_map(|row| Some(row.get(Metric::Completion)?.max));
        let horizon = ends
            .reduce(f64::min)
            .map_or(context.model().horizon, Nanos::from_secs_f64);
        note(&format!(
            "Some calls were still open at the horizon of {horizon}. They count as lost."
        ));
    }
    notes
}
