//! Gathering the diagnostics of every row of a plan. Every command asks here, and so shows the same ones.

use indexmap::{IndexMap, IndexSet};

use super::diagnostic::{Code, Diagnostic};
use super::pitfalls::{against_server, of_policy};
use super::settings::of_settings;
use crate::analysis::SAMPLES;
use crate::error::Result;
use crate::judge::full_name;
use crate::scenario::{Document, Plan, Point};
use crate::trial::Model;

const MOST_DIAGNOSTICS: usize = 20;
/// Past this many points, random waits are sampled less, or checking could take longer than running.
const FEW_POINTS: usize = 20;
const SAMPLES_IN_A_LARGE_SWEEP: u32 = 100;

pub(crate) struct Linter<'a> {
    plan: &'a Plan,
    point_count: usize,
    /// Those about settings, each with the number of points that have it.
    of_settings: IndexMap<Diagnostic, usize>,
    /// Those about a policy's behaviour. Their figures change along a sweep, so only the first of each kind is kept.
    /// They are keyed by code, key and n, for the nth warning with that code and key at a point.
    of_rows: IndexMap<(Code, String, usize), Diagnostic>,
}

/// The diagnostics of a plan that is not about to be run as a whole.
pub(crate) fn lint(plan: &Plan) -> Result<Vec<Diagnostic>> {
    lint_rows(plan, &plan.points()?, &plan.document.compare)
}

/// The same for only these policies at these points.
pub(crate) fn lint_rows(
    plan: &Plan,
    points: &[Point],
    policies: &[String],
) -> Result<Vec<Diagnostic>> {
    let mut linter = Linter::new(plan, points.len());
    for point in points {
        let document = plan.at(point)?;
        let mut found = Vec::new();
        for policy in policies {
            found.extend(linter.check_row(
                &document,
                point,
                policy,
                &plan.model(&document, point, policy)?,
            ));
        }
        linter.add_point(found);
    }
    Ok(linter.finish())
}

impl<'a> Linter<'a> {
    pub fn new(plan: &'a Plan, point_count: usize) -> Self {
        Self {
            plan,
            point_count,
            of_settings: IndexMap::new(),
            of_rows: IndexMap::new(),
        }
    }

    /// `model` is the row of `policy` in `document`, which is the scenario at `point`.
    pub fn check_row(
        &self,
        document: &Document,
        point: &Point,
        policy: &str,
        model: &Model,
    ) -> Vec<Diagnostic> {
        let samples = if self.point_count > FEW_POINTS {
            SAMPLES_IN_A_LARGE_SWEEP
        } else {
            SAMPLES
        };
        let mut found = of_settings(self.plan, document, policy, model);
        for pitfall in [of_policy(model, samples), against_server(model, samples)].concat() {
            if pitfall.is_worth_a_warning(self.plan, policy) {
                found.push(pitfall.diagnostic(policy).in_row(full_name(policy, point)));
            }
        }
        found
    }

    /// Takes what [`Self::check_row`] found in all the rows of the next point.
    pub fn add_point(&mut self, found: Vec<Diagnostic>) {
        let mut counts = IndexMap::new();
        for diagnostic in IndexSet::<Diagnostic>::from_iter(found) {
            if diagnostic.rows.is_empty() {
                *self.of_settings.entry(diagnostic).or_default() += 1;
            } else {
                let count: &mut usize = counts
                    .entry((diagnostic.code, diagnostic.key.clone()))
                    .or_default();
                *count += 1;
                self.of_rows
                    .entry((diagnostic.code, diagnostic.key.clone(), *count))
                    .or_insert(diagnostic);
            }
        }
    }

    pub fn finish(mut self) -> Vec<Diagnostic> {
        let overridden = |key: String| {
            Diagnostic::new(
                Code::OverriddenBySweep,
                &key,
                "the sweep also sets this key, and its value replaces the one from --set",
            )
        };
        let mut all: Vec<_> = self
            .plan
            .keys_set_and_varied()
            .into_iter()
            .map(overridden)
            .collect();
        // A setting that has an effect at any point of a sweep is there for a reason.
        self.of_settings.retain(|diagnostic, points| {
            diagnostic.code != Code::NoEffect || *points == self.point_count
        });
        all.extend(self.of_settings.into_keys());
        let mut by_message: IndexMap<String, Diagnostic> = IndexMap::new();
        for diagnostic in self.of_rows.into_values() {
            let entry = by_message.entry(diagnostic.message.clone());
            entry
                .and_modify(|same| same.rows.extend_from_slice(&diagnostic.rows))
                .or_insert(diagnostic);
        }
        all.extend(by_message.into_values());
        if all.len() > MOST_DIAGNOSTICS {
            let message = format!("warnings left out: {}", all.len() - MOST_DIAGNOSTICS);
            all.truncate(MOST_DIAGNOSTICS);
            all.push(Diagnostic::new(Code::TooManyWarnings, "", message));
        }
        all
    }
}
