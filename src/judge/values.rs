//! Each metric's value in each trial of one row.

use std::sync::Arc;

use super::summary::Summary;
use crate::metrics::{Column, Metric, MetricUnit};
use crate::trial::Model;

/// One metric's values, in the narrowest form that holds them exactly. NaN means no value.
///
/// Many metrics are the same in every trial, and most of the rest are small counts.
#[derive(Clone, Debug)]
pub(crate) enum ValueColumn {
    Constant { value: f64, len: usize },
    Narrow(Arc<Vec<f32>>),
    Wide(Arc<Vec<f64>>),
}

fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

impl ValueColumn {
    pub fn len(&self) -> usize {
        match self {
            Self::Constant { len, .. } => *len,
            Self::Narrow(values) => values.len(),
            Self::Wide(values) => values.len(),
        }
    }

    #[inline]
    pub fn get(&self, trial: usize) -> f64 {
        match self {
            Self::Constant { value, .. } => *value,
            Self::Narrow(values) => values[trial].into(),
            Self::Wide(values) => values[trial],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = f64> + Clone {
        (0..self.len()).map(|trial| self.get(trial))
    }

    fn extend(&mut self, more: impl Iterator<Item = f64> + Clone) {
        let is_narrow = |value: f64| is_same(f64::from(value as f32), value);
        if let Self::Constant { value, len } = self {
            if *len == 0 {
                *value = more.clone().next().unwrap_or(f64::NAN);
            }
            if more.clone().all(|next| is_same(next, *value)) {
                *len += more.count();
                return;
            }
            *self = if is_narrow(*value) {
                Self::Narrow(Arc::new(vec![*value as f32; *len]))
            } else {
                Self::Wide(Arc::new(vec![*value; *len]))
            };
        }
        if let Self::Narrow(values) = self {
            if more.clone().all(is_narrow) {
                Arc::make_mut(values).extend(more.map(|value| value as f32));
                return;
            }
            *self = Self::Wide(Arc::new(self.iter().collect()));
        }
        if let Self::Wide(values) = self {
            Arc::make_mut(values).extend(more);
        }
    }
}

/// A column for each of a model's columns.
#[derive(Clone, Debug)]
pub(crate) struct TrialValues {
    columns: Vec<ValueColumn>,
}

impl TrialValues {
    pub fn new(model: &Model) -> Self {
        let empty = ValueColumn::Constant {
            value: f64::NAN,
            len: 0,
        };
        Self {
            columns: vec![empty; model.columns.len()],
        }
    }

    /// Adds whole trials, each of which is a value for every column.
    pub fn extend(&mut self, trials: &[f64]) {
        let width = self.columns.len();
        for (place, column) in self.columns.iter_mut().enumerate() {
            column.extend(trials.chunks_exact(width).map(|trial| trial[place]));
        }
    }

    pub fn column(&self, place: usize) -> &ValueColumn {
        &self.columns[place]
    }

    pub fn summary(&self, model: &Model, place: usize) -> Option<Summary> {
        let is_probability = model.columns[place].metric.unit() == MetricUnit::Probability;
        Summary::of(self.columns[place].iter(), is_probability)
    }
}

/// The values of one row's trials. Trials are numbered from 0, and paired with those of the other rows.
#[derive(Clone, Copy, Debug)]
pub struct Trials<'a> {
    model: &'a Model,
    values: &'a TrialValues,
}

impl<'a> Trials<'a> {
    pub(crate) fn new(model: &'a Model, values: &'a TrialValues) -> Self {
        Self { model, values }
    }

    pub(crate) fn parts(self) -> (&'a Model, &'a TrialValues) {
        (self.model, self.values)
    }

    /// How many trials there are.
    pub fn count(&self) -> usize {
        self.values.column(0).len()
    }

    /// The full name of each metric that the row has.
    pub fn metric_names(&self) -> impl Iterator<Item = String> + use<'a> {
        let model = self.model;
        model
            .reported_columns()
            .iter()
            .map(|column| model.column_name(*column))
    }

    /// One metric's value in each trial, NaN where a trial has none; `None` if the row has no such metric.
    pub fn values(&self, metric: &str) -> Option<impl Iterator<Item = f64> + use<'a>> {
        let kind = Metric::named(metric.rsplit('.').next()?)?;
        let is_it =
            |column: &Column| column.metric == kind && self.model.column_name(*column) == metric;
        let place = self.model.columns.iter().position(is_it)?;
        Some(self.values.column(place).iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_widens_only_as_far_as_it_must_and_loses_nothing() {
        let mut column = ValueColumn::Constant {
            value: f64::NAN,
            len: 0,
        };
        column.extend([3.0, 3.0].into_iter());
        assert!(matches!(column, ValueColumn::Constant { .. }));
        column.extend([4.0, f64::NAN].into_iter());
        assert!(matches!(column, ValueColumn::Narrow(_)));
        column.extend([0.1, 16_777_217.0].into_iter());
        let texts: Vec<String> = column.iter().map(|value| value.to_string()).collect();
        assert_eq!(texts, ["3", "3", "4", "NaN", "0.1", "16777217"]);
    }
}
