//! A result, and the questions about it that tables, sentences and charts all ask.

use crate::judge::{Criteria, Row, Summary};
use crate::metrics::Metric;
use crate::results::{Results, Setup};
use crate::scenario::Document;
use crate::trial::Model;
use crate::units::counted;

pub(crate) struct Context<'a> {
    pub(super) results: &'a Results,
    pub(super) setup: &'a Setup,
    pub(super) criteria: Criteria,
    /// Without those that a sweep of another policy's key only repeats.
    pub(super) rows: Vec<&'a Row>,
}

impl<'a> Context<'a> {
    pub fn new(results: &'a Results, setup: &'a Setup) -> Self {
        let mut context = Self {
            results,
            setup,
            criteria: Criteria::of(&setup.model),
            rows: setup
                .layout
                .distinct
                .iter()
                .map(|index| &results.rows[*index])
                .collect(),
        };
        // Another point of a sweep may have a limit that the first lacks.
        let can_reject = setup.model.can_reject() || context.happens(Metric::Rejected);
        context.criteria = Criteria::new(setup.model.workload(), can_reject);
        context
    }

    pub(super) fn document(&self) -> &'a Document {
        self.setup.document()
    }

    pub(super) fn model(&self) -> &'a Model {
        &self.setup.model
    }

    pub(super) fn is_sweep(&self) -> bool {
        self.results.is_sweep()
    }

    pub(super) fn is_open_loop(&self) -> bool {
        self.model().workload().is_open_loop() && !self.is_live()
    }

    /// Whether it reports what `serve` saw, rather than trials.
    pub(super) fn is_live(&self) -> bool {
        self.results
            .observed
            .as_ref()
            .is_some_and(|observed| observed.alone)
    }

    pub(super) fn any_row(&self, metric: Metric, holds: impl Fn(&Summary) -> bool) -> bool {
        self.results
            .rows
            .iter()
            .any(|row| row.get(metric).is_some_and(&holds))
    }

    /// Whether the metric is ever above zero.
    pub(super) fn happens(&self, metric: Metric) -> bool {
        self.any_row(metric, |summary| summary.max > 0.0)
    }

    pub(super) fn judges_collapse(&self) -> bool {
        self.results.judges_collapse()
    }

    /// The place of the row's policy in `compare`, which gives it its colour.
    pub(super) fn policy_index(&self, row: &Row) -> Option<usize> {
        let index = self
            .document()
            .compare
            .iter()
            .position(|name| *name == row.policy);
        index.filter(|_| !self.is_live())
    }

    pub(super) fn footer(&self) -> String {
        let document = self.document();
        let how = if self.is_live() {
            "observed live".into()
        } else {
            format!(
                "seed {} · {}",
                self.setup.seed,
                counted(self.setup.trials, "trial")
            )
        };
        format!(
            "{} · {how} · retrystorm {}",
            document.name, self.results.version
        )
    }
}
