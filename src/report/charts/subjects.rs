//! The rows that charts show one by one, each with a trial or two recorded in detail.

use plotters::prelude::*;
use rayon::prelude::*;

use super::canvas::{Canvas, Key, MUTED, colour};
use super::panel::Panel;
use crate::report::context::Context;
use crate::report::figures::place;
use crate::study::{Example, Fate, Outcome, Row, Runner, Silent, Timeline};
use crate::trial::Model;
use crate::trial::{Metric, MetricUnit};
use crate::units::Nanos;

/// A sweep with more rows than this is shown only as a sweep.
const MOST_IN_A_SWEEP: usize = 12;
const MOST_ROWS: usize = 24;
const MOST_BINS: f64 = 80.0;
pub const TROUBLE: RGBAColor = RGBAColor(0xf0, 0xc4, 0x42, 0.25);

pub struct Subject {
    pub row: Row,
    pub label: String,
    /// Its policy's place in `compare`; `None` for what was observed.
    pub policy: Option<usize>,
    pub model: Option<Model>,
    /// The commoner fate first.
    pub recordings: Vec<Recording>,
}

pub struct Recording {
    /// Such as "typical trial 17".
    pub name: String,
    pub timeline: Timeline,
}

pub struct Subjects<'a> {
    pub context: &'a Context<'a>,
    pub all: Vec<Subject>,
    /// The seconds that every recording covers.
    pub span: f64,
}

impl Subject {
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
        self.row
            .get(Metric::Lost)
            .filter(|lost| lost.mean > 0.0)
            .map_or(String::new(), |lost| {
                format!(", {} lost", MetricUnit::Count.show(lost.mean))
            })
    }

    pub fn shade_trouble(&self, canvas: &mut Canvas, panel: &Panel) {
        for time in self.model.iter().flat_map(Model::disturbances) {
            panel.shade(canvas, [time.start.as_secs(), time.end.as_secs()], TROUBLE);
        }
    }
}

/// Failures are grey, so that colour always means a policy.
fn grey(outcome: Outcome) -> RGBColor {
    match outcome {
        Outcome::Rejected => RGBColor(0xa9, 0xb1, 0xbb),
        Outcome::Failed => RGBColor(0x52, 0x5c, 0x67),
        _ => RGBColor(0xd2, 0xc8, 0xba),
    }
}

/// The shortest round length that fits `span` into few enough bins.
fn bin_for(span: f64) -> Nanos {
    let decades = (6..19).flat_map(|power| [1, 2, 5].map(|step| Nanos(step * 10u64.pow(power))));
    decades
        .into_iter()
        .find(|bin| span / bin.as_secs() <= MOST_BINS)
        .unwrap_or(Nanos::LONGEST)
}

impl<'a> Subjects<'a> {
    pub fn new(context: &'a Context) -> Self {
        let results = context.results;
        let shown = if context.is_sweep() && results.rows.len() > MOST_IN_A_SWEEP {
            0
        } else {
            MOST_ROWS
        };
        let observed = results
            .observed
            .as_ref()
            .filter(|observed| !observed.alone && shown > 0)
            .map(|observed| observed.row());
        let subject = |row: Row| {
            let label = match (row.point.is_empty(), context.document().compare.len()) {
                (true, _) => row.policy.clone(),
                (false, 1) => place(&row),
                _ => format!("{}, {}", row.policy, place(&row)),
            };
            let model = Some(&row)
                .filter(|row| !row.examples.is_empty())
                .and_then(|row| {
                    let plan = context.setup.plan();
                    plan.model(&plan.at(&row.point).ok()?, &row.point, &row.policy)
                        .ok()
                });
            Subject {
                policy: context
                    .policy_index(&row)
                    .filter(|_| !row.examples.is_empty()),
                label,
                model,
                row,
                recordings: Vec::new(),
            }
        };
        let mut all: Vec<Subject> = results
            .rows
            .iter()
            .take(shown)
            .cloned()
            .chain(observed)
            .map(subject)
            .collect();
        let end = |subject: &Subject| match subject
            .model
            .as_ref()
            .and_then(|model| model.workload().pattern.duration())
        {
            Some(duration) if context.judges_collapse() => duration.as_secs(),
            _ if subject.row.examples.is_empty() => {
                subject
                    .row
                    .get(Metric::Completion)
                    .map_or(0.0, |time| time.mean)
                    * 1.02
            }
            _ => subject
                .row
                .examples
                .values()
                .map(|example| example.completion_s * 1.02)
                .fold(0.0, f64::max),
        };
        let longest = all.iter().map(end).fold(0.0, f64::max);
        let span = if longest > 0.0 {
            longest.min(Nanos::LONGEST.as_secs())
        } else {
            1.0
        };
        let footprint = all
            .iter()
            .flat_map(|subject| &subject.model)
            .map(Model::footprint)
            .max()
            .unwrap_or(0);
        // Without threads there are no recordings, and the other charts are still drawn.
        let _ = Runner::new(&Silent).install(footprint, || {
            all.par_iter_mut()
                .for_each(|subject| subject.recordings = record(context, subject, span));
            Ok(())
        });
        Self { context, all, span }
    }

    /// Each subject that has a recording, with its first.
    pub fn recorded(&self) -> Vec<(&Subject, &Recording)> {
        self.all
            .iter()
            .filter_map(|subject| Some((subject, subject.recordings.first()?)))
            .collect()
    }

    /// Whether colour alone tells the subjects apart.
    pub fn have_own_colours(&self) -> bool {
        !self.context.is_sweep() || self.context.results.by_point().count() == 1
    }

    /// A legend of the outcomes that occur.
    pub fn outcomes(&self) -> Vec<(Key, &'static str)> {
        let recorded = self.recorded();
        let occurs = |outcome: &Outcome| {
            recorded.iter().any(|(_, recording)| {
                recording
                    .timeline
                    .attempts
                    .iter()
                    .any(|counts| counts[*outcome as usize] > 0)
            })
        };
        let key = |outcome: Outcome| match outcome {
            Outcome::Succeeded => (
                Key::Block(
                    recorded
                        .first()
                        .map_or(MUTED, |(subject, _)| subject.colour())
                        .into(),
                ),
                "succeeded (the policy's colour)",
            ),
            other => (Key::Block(grey(other).into()), other.name()),
        };
        Outcome::ALL
            .into_iter()
            .filter(occurs)
            .map(key)
            .chain(self.trouble())
            .collect()
    }

    pub fn trouble(&self) -> Option<(Key, &'static str)> {
        self.all
            .iter()
            .flat_map(|subject| &subject.model)
            .any(|model| model.trigger().is_some())
            .then_some((Key::Block(TROUBLE), "fault or phase"))
    }
}

fn record(context: &Context, subject: &Subject, span: f64) -> Vec<Recording> {
    let (span, bin) = (Nanos::from_secs_f64(span), bin_for(span));
    let Some(model) = &subject.model else {
        let observed = context
            .results
            .observed
            .as_ref()
            .filter(|_| subject.row.examples.is_empty());
        return Vec::from_iter(
            observed
                .and_then(|observed| observed.timeline(span, bin))
                .map(|timeline| Recording {
                    name: "from the log".into(),
                    timeline,
                }),
        );
    };
    let mut examples: Vec<_> = subject.row.examples.iter().collect();
    if subject
        .row
        .get(Metric::Collapsed)
        .is_some_and(|collapsed| collapsed.mean < 0.5)
    {
        examples.reverse();
    }
    let recording = |(fate, example): (&Fate, &Example)| {
        Some(Recording {
            name: format!(
                "{} trial {}",
                format!("{fate:?}").to_lowercase(),
                example.trial
            ),
            timeline: Timeline::record(model, example.trial, span, bin)?,
        })
    };
    examples.into_iter().filter_map(recording).collect()
}
