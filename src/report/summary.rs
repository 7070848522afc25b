//! What a report says about a result: assumptions, tables and verdict.

use super::context::Context;
use super::figures::{place, short_key, with_separators};
use super::page::{Block, Fact, Page};
use super::server::describe;
use super::{findings, observed, requirements, tables};
use crate::analysis::Floor;
use crate::judge::Row;
use crate::metrics::{Metric, MetricUnit};
use crate::protocol::Status;
use crate::results::Recordings;
use crate::scenario::file_name;
use crate::units::Nanos;
use crate::units::counted;

pub(crate) fn page(context: &Context) -> Page {
    let document = context.document();
    let title = match &document.description {
        Some(question) => format!("{}: {question}", document.name),
        None => document.name.clone(),
    };
    let mut page = Page {
        footer: context.footer(),
        warnings: context.results.warnings.clone(),
        ..Page::titled(title)
    };
    page.push(Block::Facts(assumptions(context)));
    for grid in tables::grids(context) {
        page.push(Block::Grid(grid));
    }
    page.push(Block::Verdict(findings::verdict(context)));
    page.push(Block::Verdict(requirements::standing(context)));
    page.push(Block::Notes(cautions(context)));
    if let Some(log) = context
        .results
        .observed
        .as_ref()
        .filter(|_| !context.is_live())
    {
        observed::add_comparison(&mut page, context, log);
    }
    page
}

/// The same, with notes on what its charts lack.
pub(crate) fn page_with_charts(context: &Context, recordings: &Recordings) -> Page {
    let mut notes = Vec::new();
    for path in &recordings.missing_logs {
        notes.push(format!(
            "the log `{}` is no longer where it was, so there are no charts over time",
            file_name(path)
        ));
    }
    let mut all = recordings.rows.iter().flat_map(|row| &row.recordings);
    if all.any(|recording| !recording.is_as_saved) {
        notes.push("some trials no longer run as they were saved, since a log has changed or a figure has been corrected; \
            the charts over time show them as they run now".into());
    }
    if context.results.rows[0].point.len() > 2 {
        notes.push(
            "no chart shows more than two varied keys; `summary.csv` has the whole sweep".into(),
        );
    }
    let mut page = page(context);
    page.push(Block::Notes(notes));
    page
}

fn assumptions(context: &Context) -> Vec<Fact> {
    let model = context.model();
    let mut facts = Vec::new();
    if !context.is_live() {
        let trials = counted(context.setup.trials, "trial");
        let text = format!(
            "{}; {trials} per row, seed {}",
            model.workload().describe(),
            context.setup.seed
        );
        facts.push(Fact::new("Workload", text));
    }
    for group in &model.groups[1..] {
        facts.push(Fact::new(
            "Background",
            format!("{}: {}", group.name, group.workload.describe()),
        ));
    }
    for log in model
        .groups
        .iter()
        .filter_map(|group| group.workload.recorded())
    {
        facts.extend(Fact::each("Log", &log.0.reading.lines()));
    }
    facts.push(Fact::new("Server", describe(&model.nodes[0])));
    for node in &model.nodes[1..] {
        facts.push(Fact::new(
            "Service",
            format!("{}: {}", node.name, describe(node)),
        ));
    }
    facts.extend(Fact::each("Assumed", &guesses(context)));
    if let Some(floor) = &context.setup.floor
        && floor.seconds > 0.0
        && !context.is_live()
    {
        facts.push(Fact::new("Floor", describe_floor(floor)));
    }
    if context.is_sweep() {
        facts.push(Fact::new("Sweep", describe_sweep(context)));
    }
    facts
}

/// The defaults and guesses used for values that the user did not give, each with the key that would give it.
fn guesses(context: &Context) -> Vec<String> {
    let is_varied = |key: &str| {
        context
            .results
            .rows
            .iter()
            .any(|row| row.point.contains_key(key))
    };
    let assumed = context.document().assumed.iter();
    let mut guesses: Vec<_> = assumed
        .filter(|(key, _)| !is_varied(key))
        .map(|(key, claim)| format!("{} ({key})", with_separators(claim)))
        .collect();
    if !context.is_live() {
        for (unit, amount) in context.model().default_costs_in_use() {
            guesses.push(format!(
                "each call costs {} (workload.cost.{unit})",
                with_separators(&format!("{amount} {unit}"))
            ));
        }
    }
    guesses
}

fn describe_floor(floor: &Floor) -> String {
    let time = MetricUnit::Seconds.show(floor.seconds);
    let cause = &floor.cause;
    if floor.seconds.is_infinite() {
        format!("none: {cause} cannot admit every call")
    } else if floor.is_exact {
        format!("{time}: no policy gets every call through {cause} sooner")
    } else {
        format!("about {time} to get every call through {cause}, at the mean cost and time")
    }
}

fn describe_sweep(context: &Context) -> String {
    let first = &context.results.rows[0];
    let keys: Vec<_> = first
        .point
        .keys()
        .map(|key| short_key(key, &first.point))
        .collect();
    let shard = context
        .results
        .shard
        .map_or(String::new(), |shard| format!(" in shard {shard}"));
    let points = counted(context.results.by_point().count() as u64, "point");
    format!(
        "{points}{shard} over {}; the above is at {}",
        keys.join(" × "),
        place(first)
    )
}

fn cautions(context: &Context) -> Vec<String> {
    let mut notes = Vec::new();
    let mut note = |text: &str| notes.push(text.to_owned());
    let rows: Vec<&Row> = context.results.rows.iter().collect();
    if context.happens(Metric::Succeeded)
        && let Some(losses) = requirements::notable_losses("", &rows)
    {
        note(&format!(
            "latency counts only the calls that succeed, and {losses}"
        ));
    }
    let too_many = Metric::Status(Status::TOO_MANY.0);
    // A log's row has no counts by status.
    let simulated = || rows.iter().filter(|row| !row.is_observed());
    if simulated().any(|row| row.mean(Metric::Rejected) > row.mean(too_many)) {
        note("the 429s include rejections with other statuses");
    }
    if simulated().any(|row| row.mean(Metric::Rejected) < row.mean(too_many)) {
        note("a 429 from a fault or `error_rate` counts under errors; `status_429` has them all");
    }
    if context.happens(Metric::TooLarge) {
        note(
            "some calls cost more than a limit can ever hold, so no retry can get them through it",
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
            "some calls were still open at the horizon of {horizon}. They count as lost"
        ));
    }
    notes
}
