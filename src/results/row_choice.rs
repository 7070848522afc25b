//! Which rows of a result are drawn one by one.

use indexmap::IndexSet;

use super::saved::Results;
use crate::error::{Error, Result};
use crate::judge::{Criteria, Row, as_setting};
use crate::metrics::Metric;
use crate::scenario::{Point, Scale, VARIANT};
use crate::settings::unknown;

/// In a sweep with more rows than this, only some points are drawn.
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

    pub(super) fn rows<'a>(&self, results: &'a Results, criteria: Criteria) -> ChosenRows<'a> {
        let is_wanted = |row: &&Row| {
            row.runaway.is_none() && self.has_policy(&row.policy) && self.has_point(&row.point)
        };
        let mut rows: Vec<&Row> = results.rows.iter().filter(is_wanted).collect();
        let has_several_points = rows.iter().any(|row| row.point != rows[0].point);
        let are_picked =
            self.points.is_empty() && has_several_points && rows.len() > MOST_IN_A_SWEEP;
        if are_picked {
            rows = telling_points(&rows, criteria);
        }
        let mut ranked: Vec<usize> = (0..rows.len()).collect();
        let standings: Vec<_> = rows
            .iter()
            .map(|row| standing(row, results, criteria))
            .collect();
        ranked.sort_by(|a, b| {
            standings[*a]
                .partial_cmp(&standings[*b])
                .expect("means are never NaN")
        });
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

/// Lower is better: the best policy, then the first of each finding, then the rest by their means.
fn standing(row: &Row, results: &Results, criteria: Criteria) -> impl PartialOrd + use<> {
    let verdict = results
        .verdicts
        .iter()
        .find(|verdict| verdict.point == row.point);
    let is_best = verdict.is_some_and(|verdict| verdict.best.as_ref() == Some(&row.policy));
    let mut findings = verdict.into_iter().flat_map(|verdict| &verdict.findings);
    let leads = findings.any(|finding| finding.leaders.first() == Some(&row.policy));
    (
        !is_best,
        !leads,
        !row.meets_requirements(),
        criteria.means_of(row),
    )
}

/// The rows of the point at which the policies differ most; with one policy, its best and its worst point.
fn telling_points<'a>(rows: &[&'a Row], criteria: Criteria) -> Vec<&'a Row> {
    let points: Vec<&[&Row]> = rows.chunk_by(|a, b| a.point == b.point).collect();
    let figures = |row: &Row| {
        [
            1.0 - row.mean(Metric::SuccessRate),
            row.mean(criteria.time),
            row.mean(criteria.load),
        ]
    };
    let order = |a: [f64; 3], b: [f64; 3]| a.partial_cmp(&b).expect("means are never NaN");
    if points.len() == rows.len() {
        let by_figures = |a: &usize, b: &usize| order(figures(rows[*a]), figures(rows[*b]));
        let mut ends = Vec::from_iter((0..rows.len()).min_by(by_figures));
        ends.extend((0..rows.len()).max_by(by_figures));
        ends.sort_unstable();
        return ends.into_iter().map(|index| rows[index]).collect();
    }
    let spreads = |point: &[&Row]| {
        [0, 1, 2].map(|which| {
            let values = point.iter().map(|row| figures(row)[which]);
            values.clone().fold(0.0, f64::max) - values.fold(f64::INFINITY, f64::min)
        })
    };
    let widest = points
        .into_iter()
        .max_by(|a, b| order(spreads(a), spreads(b)));
    widest.unwrap_or_default().to_vec()
}
