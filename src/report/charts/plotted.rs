//! A figure that a chart shows, with the requirements on it.

use super::axis::Axis;
use crate::judge::{Aggregate, Requirement, Row, Statistic};
use crate::metrics::{Metric, MetricUnit};
use crate::report::context::Context;
use crate::report::key_metrics::KeyMetrics;
use crate::report::requirements::{in_words, statistic_in_words};

const MOST_IN_A_SWEEP: usize = 4;

pub struct Plotted<'a> {
    pub statistic: Statistic,
    pub requirements: Vec<&'a Requirement>,
}

impl<'a> Plotted<'a> {
    pub fn new(context: &Context<'a>, statistic: Statistic) -> Self {
        let requirements = context.setup.requirements.iter();
        Self {
            requirements: requirements
                .filter(|own| own.statistic == statistic)
                .collect(),
            statistic,
        }
    }

    /// Those in which these `rows` differ, the most important first.
    pub fn key_metrics(context: &Context<'a>, rows: &[&Row]) -> Vec<Self> {
        // A log lacks many figures, which is no difference.
        let mut rows = rows.to_vec();
        rows.retain(|row| !row.is_observed() || context.is_live());
        let mut figures = KeyMetrics::of(context, &rows).leading(&rows);
        // Where limits cause the retries, the attempts only repeat the 429s.
        if figures
            .iter()
            .any(|figure| figure.column == Metric::Rejected.to_string())
        {
            figures.retain(|figure| figure.column != Metric::AttemptsPerCall.to_string());
        }
        let all = figures.into_iter().map(|figure| Self::new(context, figure));
        all.filter(|figure| {
            figure.statistic.metric != Metric::Recovery || !figure.requirements.is_empty()
        })
        .collect()
    }

    /// Those of a chart of the whole sweep.
    pub fn all(context: &Context<'a>) -> Vec<Self> {
        let mut figures = Self::key_metrics(context, &context.rows);
        figures.truncate(MOST_IN_A_SWEEP.max(context.setup.requirements.len()));
        figures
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
        let name = format!(
            "{} {}",
            self.statistic.owner(),
            self.statistic.metric.label()
        );
        let name = name.trim_start();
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
