//! The figures that a sweep is drawn in: those that are required, and then the usual ones.

use super::axis::Axis;
use crate::judge::{Aggregate, Requirement, Row, Statistic};
use crate::metrics::{Metric, MetricUnit};
use crate::report::context::Context;
use crate::report::requirements::{in_words, statistic_in_words};

pub struct Plotted<'a> {
    pub statistic: Statistic,
    pub requirements: Vec<&'a Requirement>,
}

impl<'a> Plotted<'a> {
    pub fn all(context: &Context<'a>) -> Vec<Self> {
        let mut usual = vec![context.criteria.load, context.criteria.time];
        if context.judges_collapse() {
            usual = vec![Metric::Collapsed, Metric::AttemptsPerCall];
        }
        usual.extend(
            [Metric::Lost, Metric::Banned]
                .into_iter()
                .filter(|metric| context.happens(*metric)),
        );
        let mut all: Vec<Self> = Vec::new();
        for requirement in &context.setup.requirements {
            match all
                .iter_mut()
                .find(|plotted| plotted.statistic == requirement.statistic)
            {
                Some(plotted) => plotted.requirements.push(requirement),
                None => all.push(Self {
                    statistic: requirement.statistic.clone(),
                    requirements: vec![requirement],
                }),
            }
        }
        for statistic in usual
            .into_iter()
            .map(|metric| Statistic::new(metric, Aggregate::Mean))
        {
            if all
                .iter()
                .all(|plotted| plotted.statistic.column != statistic.column)
            {
                all.push(Self {
                    statistic,
                    requirements: Vec::new(),
                });
            }
        }
        all
    }

    pub fn name(&self) -> String {
        statistic_in_words(&self.statistic)
    }

    pub fn unit(&self) -> MetricUnit {
        self.statistic.metric.unit()
    }

    /// Such as "Required: success rate at least 99%"; or else only its name.
    pub fn title(&self) -> String {
        let conditions: Vec<_> = self
            .requirements
            .iter()
            .map(|requirement| in_words(requirement))
            .collect();
        if conditions.is_empty() {
            self.name()
        } else {
            format!("Required: {}", conditions.join(", and "))
        }
    }

    /// Its value in `row`, between the ends of its spread. Only a mean has a spread.
    pub fn with_spread(&self, row: &Row) -> Option<[f64; 3]> {
        let value = row.statistic(&self.statistic)?;
        let summary = row
            .metric(&self.statistic.column)
            .filter(|_| self.statistic.aggregate == Aggregate::Mean);
        let [low, high] = summary.map_or([value; 2], |summary| self.unit().spread(summary));
        Some([low, value, high])
    }

    pub fn bounds(&self) -> impl Iterator<Item = f64> {
        self.requirements
            .iter()
            .map(|requirement| requirement.bound)
    }

    /// An axis for these `rows`, and for the bounds.
    pub fn axis<'r>(&self, rows: impl Iterator<Item = &'r Row>) -> Axis {
        let figures = rows.filter_map(|row| self.with_spread(row));
        let values: Vec<f64> = figures
            .flat_map(|[_, value, high]| [value, high])
            .chain(self.bounds())
            .collect();
        let name = self.statistic.metric.label();
        let least = values.iter().copied().fold(1.0, f64::min);
        // From zero, a bound of 99.9% could not be told from the curves around it.
        if self.unit() == MetricUnit::Share
            && !self.requirements.is_empty()
            && (0.5..1.0).contains(&least)
        {
            return Axis::fixed(name, self.unit(), least - 0.15 * (1.0 - least), 1.0);
        }
        Axis::of_figures(name, self.unit(), values)
    }
}
