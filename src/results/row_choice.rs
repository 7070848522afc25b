//! Which rows of a result are drawn one by one.

use std::cmp::Reverse;

use indexmap::IndexSet;

use super::saved::Results;
use super::setup::Setup;
use crate::error::{Error, Result};
use crate::judge::{Row, Score, as_setting, rank};
use crate::scenario::{Point, Scale, VARIANT};
use crate::settings::unknown;

/// In a sweep of a quantity with more rows than this, only some points are drawn.
const MOST_IN_A_SWEEP: usize = 12;
const MOST_ROWS: usize = 24;

/// The rows that charts are to show. By default, all that fit.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RowChoice {
    /// Only these policies, if there are any.
    pub policies: Vec<String>,
    /// For the charts that show rows one by one: only the points where each of these varied keys has one of
    /// the values that are given for it. A key may be shortened to its last parts.
    pub points: Vec<(String, String)>,
}

pub(super) struct ChosenRows<'a> {
    pub rows: Vec<&'a Row>,
    /// Those that did not fit.
    pub left_out: Vec<&'a Row>,
    /// Whether the points were picked from a large sweep, rather than asked for.
    pub are_picked: bool,
}

impl RowChoice {
    pub(crate) fn has_policy(&self, policy: &str) -> bool {
        self.policies.is_empty() || self.policies.iter().any(|own| own == policy)
    }

    /// Refuses a policy or a point that is not among these.
    pub(crate) fn check<'p>(
        &self,
        policies: &[String],
        points: impl Iterator<Item = &'p Point> + Clone,
    ) -> Result {
        if let Some(name) = self.policies.iter().find(|name| !policies.contains(name)) {
            return Err(Error::new(format!(
                "to chart: {}",
                unknown("policy", name, policies)
            )));
        }
        for (key, value) in &self.points {
            let keys = points.clone().take(1).flat_map(Point::keys);
            let named: Vec<&String> = keys
                .clone()
                .filter(|full| is_short_for(key, full))
                .collect();
            let [full] = named[..] else {
                return Err(Error::new(format!(
                    "to chart: {}",
                    unknown("varied key", key, keys)
                )));
            };
            if !points.clone().any(|point| has_value(point, key, value)) {
                let known: IndexSet<String> =
                    points.map(|point| as_setting(&point[full])).collect();
                let what = if full == VARIANT {
                    VARIANT.into()
                } else {
                    format!("value of `{full}`")
                };
                return Err(Error::new(format!(
                    "to chart: {}",
                    unknown(&what, value, &known)
                )));
            }
        }
        Ok(())
    }

    pub(super) fn rows<'a>(&self, results: &'a Results, setup: &Setup) -> ChosenRows<'a> {
        let is_wanted = |row: &&Row| {
            row.runaway.is_none() && self.has_policy(&row.policy) && self.has_point(&row.point)
        };
        let mut rows: Vec<&Row> = results.rows.iter().filter(is_wanted).collect();
        let has_several_points = rows.iter().any(|row| row.point != rows[0].point);
        let most = if setup.layout.scale.is_some() {
            MOST_IN_A_SWEEP
        } else {
            MOST_ROWS
        };
        let are_picked = self.points.is_empty() && has_several_points && rows.len() > most;
        if are_picked {
            rows = notable_points(&rows, results, setup);
        } else if self.points.is_empty() {
            let distinct = &setup.layout.distinct;
            rows.retain(|row| {
                distinct
                    .iter()
                    .any(|index| std::ptr::eq(&results.rows[*index], *row))
            });
        }
        let scores: Vec<Score> = rows.iter().map(|row| setup.score(row)).collect();
        let mut ranked = rank(&scores);
        ranked.sort_by_cached_key(|index| Reverse(place_in_verdict(rows[*index], results)));
        let mut left_out = ranked.split_off(ranked.len().min(MOST_ROWS));
        ranked.sort_unstable();
        left_out.sort_unstable();
        ChosenRows {
            rows: ranked.into_iter().map(|index| rows[index]).collect(),
            left_out: left_out.into_iter().map(|index| rows[index]).collect(),
            are_picked,
        }
    }

    fn has_point(&self, point: &Point) -> bool {
        self.points.iter().all(|(key, _)| {
            let mut values = self.points.iter().filter(|(other, _)| other == key);
            values.any(|(_, value)| has_value(point, key, value))
        })
    }
}

fn is_short_for(key: &str, full: &str) -> bool {
    full.split('+')
        .chain([full])
        .any(|path| path == key || path.ends_with(&format!(".{key}")))
}

fn has_value(point: &Point, key: &str, value: &str) -> bool {
    point.iter().any(|(full, own)| {
        let is_same_size =
            || Scale::common([own, &value.into()]).is_some_and(|(_, sizes)| sizes[0] == sizes[1]);
        is_short_for(key, full) && (as_setting(own) == value || is_same_size())
    })
}

/// Whether the verdict calls the row best, and whether it names it first in a finding. Such rows are always drawn.
fn place_in_verdict(row: &Row, results: &Results) -> (bool, bool) {
    let verdict = results
        .verdicts
        .iter()
        .find(|verdict| verdict.point == row.point);
    let is_best = verdict.is_some_and(|verdict| verdict.best.as_ref() == Some(&row.policy));
    let mut findings = verdict.into_iter().flat_map(|verdict| &verdict.findings);
    let leads = findings.any(|finding| finding.leaders.first() == Some(&row.policy));
    (is_best, leads)
}

/// The rows of the point that the headline is about; with one policy, its best and its worst point.
fn notable_points<'a>(rows: &[&'a Row], results: &Results, setup: &Setup) -> Vec<&'a Row> {
    let points: Vec<&[&Row]> = rows.chunk_by(|a, b| a.point == b.point).collect();
    if points.len() == rows.len() {
        let ranked = setup.best_first(rows);
        let is_an_end = |row: &&Row| {
            [ranked[0], ranked[ranked.len() - 1]]
                .iter()
                .any(|end| end.point == row.point)
        };
        return rows.iter().copied().filter(is_an_end).collect();
    }
    let best = results.contest(setup, &results.hardest_case(setup)).best();
    let at_its_point = points.iter().find(|rows| rows[0].point == best.point);
    at_its_point.unwrap_or(&points[0]).to_vec()
}
