//! Whether a result that was read back is one that a run could have written.

use super::observed::Observed;
use super::sensitivity::{GuessOutcome, Reversal, Sensitivity};
use super::shard::Shard;
use crate::error::Result;
use crate::judge::{Row, Summary, Verdict};
use crate::record::Timeline;
use crate::scenario::Plan;

/// No trial counts anything past this.
const LARGEST_FIGURE: f64 = 1e19;

pub(super) struct SavedParts<'a> {
    pub rows: &'a [Row],
    pub verdicts: &'a [Verdict],
    pub observed: Option<&'a Observed>,
    pub sensitivity: Option<&'a Sensitivity>,
    pub shard: Option<Shard>,
}

/// What is wrong, as the rest of a sentence about the file.
pub(super) fn flaw(saved: &SavedParts, plan: &Plan) -> Result<Option<String>> {
    if saved.rows.is_empty() {
        return Ok(Some("has no rows".into()));
    }
    if let Some(number) = saved.rows.iter().position(|row| !has_sound_figures(row)) {
        return Ok(Some(format!(
            "has figures in row {number} that no run gives"
        )));
    }
    let is_sound = |observed: &Observed| {
        observed.metrics.values().all(|value| is_figure(*value))
            && observed.timeline.as_ref().is_none_or(Timeline::is_sound)
    };
    if !saved.observed.is_none_or(is_sound) {
        return Ok(Some("has observed figures that no log gives".into()));
    }
    if saved.observed.is_some_and(|observed| observed.alone) {
        let is_one_row =
            matches!(saved.rows, [only] if only.point.is_empty() && only.requirements.is_empty());
        return Ok((!is_one_row || !saved.verdicts.is_empty())
            .then(|| "has more than a live server reports".into()));
    }
    if !saved
        .sensitivity
        .is_none_or(|sensitivity| fits(sensitivity, saved.rows))
    {
        return Ok(Some(
            "has a `sensitivity` that does not fit its rows".into(),
        ));
    }
    layout_flaw(saved, plan)
}

fn fits(sensitivity: &Sensitivity, rows: &[Row]) -> bool {
    let count = sensitivity.rows.len();
    let is_sound = |probed: &GuessOutcome| {
        let is_of_its_row = |(row, index): (&Row, &usize)| {
            let usual = rows.get(*index);
            has_sound_figures(row)
                && usual.is_some_and(|usual| {
                    usual.point == row.point && usual.requirements.len() == row.requirements.len()
                })
        };
        probed.rows.len() == count
            && probed.rows.iter().zip(&sensitivity.rows).all(is_of_its_row)
            && !matches!(probed.change, Some(Reversal::Verdict(place) | Reversal::Overtaken(place)) if place >= count)
    };
    let guesses = &sensitivity.guesses;
    sensitivity.best < count
        && !guesses.is_empty()
        && guesses
            .iter()
            .all(|guess| guess.assumed_index < guess.outcomes.len())
        && guesses
            .iter()
            .flat_map(|guess| &guess.outcomes)
            .chain(&sensitivity.together)
            .all(is_sound)
}

/// There is a row for each point and policy in order, and a verdict for each point.
fn layout_flaw(saved: &SavedParts, plan: &Plan) -> Result<Option<String>> {
    let mut points = plan.points()?;
    if let Some(shard) = saved.shard {
        points = shard.select(points)?;
    }
    let policies = &plan.document.compare;
    let expected = points.len() * policies.len();
    if saved.rows.len() != expected {
        return Ok(Some(format!(
            "has {} rows where its scenario makes {expected}",
            saved.rows.len()
        )));
    }
    for (number, row) in saved.rows.iter().enumerate() {
        let fits = row.point.iter().eq(&points[number / policies.len()])
            && row.policy == policies[number % policies.len()]
            && row.requirements.len() == plan.document.require.len()
            && !row.is_observed();
        if !fits {
            return Ok(Some(format!(
                "has a row {number} whose `point`, `policy`, `requirements` or `examples` do not fit its scenario"
            )));
        }
    }
    let has_verdicts = saved
        .verdicts
        .iter()
        .map(|verdict| &verdict.point)
        .eq(&points);
    Ok((!has_verdicts).then(|| "does not have one verdict for each point".into()))
}

fn has_sound_figures(row: &Row) -> bool {
    let mut summaries = row
        .sections()
        .into_iter()
        .flat_map(|(_, metrics)| metrics.values().flatten());
    let times = row.examples.values().map(|example| example.completion_s);
    let values = row.requirements.iter().filter_map(|check| check.value);
    summaries.all(is_sound_summary) && times.chain(values).chain(row.floor_s).all(is_figure)
}

fn is_sound_summary(summary: &Summary) -> bool {
    let ranks = [
        summary.min,
        summary.p5,
        summary.p50,
        summary.p95,
        summary.max,
    ];
    let mut interval = summary.ci95.into_iter().flatten();
    ranks.is_sorted()
        && ranks.into_iter().chain([summary.mean]).all(is_figure)
        && interval.all(|end| is_figure(end.abs()))
}

fn is_figure(value: f64) -> bool {
    (0.0..LARGEST_FIGURE).contains(&value)
}
