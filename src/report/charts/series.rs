//! The rows that charts show one by one, each with a trial or two recorded in detail.

use plotters::prelude::*;

use super::area::Area;
use super::canvas::{Canvas, LegendKey};
use super::colours::colour;
use super::panel::{Axis, Panel};
use crate::report::context::Context;
use crate::report::figures::place;
use crate::study::{Fate, Outcome, RecordedRow, Recordings, Row, Timeline};
use crate::trial::{Metric, MetricUnit};

pub const DISTURBANCE: RGBAColor = RGBAColor(0xf0, 0xc4, 0x42, 0.25);

/// Failures are grey, so that colour always means a policy.
fn grey(outcome: Outcome) -> RGBColor {
    match outcome {
        Outcome::Rejected => RGBColor(0xa9, 0xb1, 0xbb),
        Outcome::Failed => RGBColor(0x52, 0x5c, 0x67),
        _ => RGBColor(0xd2, 0xc8, 0xba),
    }
}

/// One row of the result, as charts show it.
pub struct Series<'a> {
    pub row: &'a Row,
    pub label: String,
    /// Its policy's place in `compare`; `None` for what was observed.
    pub policy: Option<usize>,
    pub recorded: &'a RecordedRow,
    /// The commoner fate first.
    pub recordings: Vec<NamedTimeline<'a>>,
}

pub struct NamedTimeline<'a> {
    /// Such as "typical trial 17".
    pub name: String,
    pub timeline: &'a Timeline,
}

/// What every chart of a result is drawn from.
pub struct ChartData<'a> {
    pub context: &'a Context<'a>,
    pub all: Vec<Series<'a>>,
    /// The seconds that every recording covers.
    pub span: f64,
}

impl<'a> Series<'a> {
    fn new(context: &Context, recorded: &'a RecordedRow) -> Self {
        let row = &recorded.row;
        let label = if row.point.is_empty() {
            row.policy.clone()
        } else if context.document().compare.len() == 1 {
            place(row)
        } else {
            format!("{}, {}", row.policy, place(row))
        };
        let named = recorded.recordings.iter().map(|recording| NamedTimeline {
            name: name_of(recording.example),
            timeline: &recording.timeline,
        });
        Self {
            row,
            label,
            policy: context.policy_index(row).filter(|_| !row.is_observed()),
            recorded,
            recordings: named.collect(),
        }
    }

    pub fn colour(&self) -> RGBColor {
        colour(self.policy)
    }

    pub fn colour_of(&self, outcome: Outcome) -> RGBColor {
        if outcome == Outcome::Succeeded {
            self.colour()
        } else {
            grey(outcome)
        }
    }

    /// Such as ", 64 lost": a time is never shown without it.
    pub fn losses(&self) -> String {
        let lost = self.row.mean(Metric::Lost);
        if lost > 0.0 {
            format!(", {} lost", MetricUnit::Count.show(lost))
        } else {
            String::new()
        }
    }

    /// A titled panel for one of its recordings, with its faults and phases shaded.
    pub fn panel(
        &self,
        canvas: &mut Canvas,
        recording: &NamedTimeline,
        area: Area,
        axes: [&Axis; 2],
    ) -> Panel {
        let heading = [self.label.as_str(), &recording.name];
        let panel = Panel::titled(canvas, area, self.policy, heading, axes);
        self.shade_disturbances(canvas, &panel);
        panel
    }

    pub fn shade_disturbances(&self, canvas: &mut Canvas, panel: &Panel) {
        for time in &self.recorded.disturbances {
            panel.shade(canvas, [time.start, time.end], DISTURBANCE);
        }
    }
}

fn name_of(example: Option<(Fate, u64)>) -> String {
    match example {
        Some((Fate::Typical, trial)) => format!("typical trial {trial}"),
        Some((Fate::Collapsed, trial)) => format!("collapsed trial {trial}"),
        Some((Fate::Recovered, trial)) => format!("recovered trial {trial}"),
        None => "from the log".into(),
    }
}

impl<'a> ChartData<'a> {
    pub fn new(context: &'a Context, recordings: &'a Recordings) -> Self {
        let all = recordings
            .rows
            .iter()
            .map(|row| Series::new(context, row))
            .collect();
        Self {
            context,
            all,
            span: recordings.span_seconds,
        }
    }

    /// Each series that has a recording, with its first.
    pub fn recorded(&self) -> Vec<(&Series<'a>, &NamedTimeline<'a>)> {
        self.all
            .iter()
            .filter_map(|series| Some((series, series.recordings.first()?)))
            .collect()
    }

    /// Whether colour alone tells the series apart.
    pub fn have_own_colours(&self) -> bool {
        !self.context.is_sweep() || self.context.results.by_point().count() == 1
    }

    /// A legend of the outcomes that occur.
    pub fn outcomes(&self) -> Vec<(LegendKey, &'static str)> {
        let recorded = self.recorded();
        let mut legend = Vec::new();
        for outcome in Outcome::ALL {
            if !recorded
                .iter()
                .any(|(_, recording)| recording.timeline.attempts(outcome).any(|count| count > 0))
            {
                continue;
            }
            legend.push(match outcome {
                Outcome::Succeeded => (
                    LegendKey::Block(recorded[0].0.colour().into()),
                    "succeeded (the policy's colour)",
                ),
                other => (LegendKey::Block(grey(other).into()), other.name()),
            });
        }
        legend.extend(self.disturbance_key());
        legend
    }

    pub fn disturbance_key(&self) -> Option<(LegendKey, &'static str)> {
        let is_disturbed = self
            .all
            .iter()
            .any(|series| !series.recorded.disturbances.is_empty());
        is_disturbed.then_some((LegendKey::Block(DISTURBANCE), "fault or phase"))
    }
}
