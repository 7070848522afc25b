//! The rows that charts show one by one, each with a trial or two recorded in detail.

use std::ops::Range;

use plotters::prelude::*;

use super::area::{Area, Coord};
use super::axis::Axis;
use super::canvas::Canvas;
use super::colours::{DISTURBANCE, FAILED, Pen, REJECTED, UNANSWERED, colour};
use super::font::Font;
use super::legend::{LegendEntry, Sign};
use super::panel::{END, Heading, Panel};
use super::style::Style;
use crate::judge::{Fate, Row};
use crate::metrics::{Metric, MetricUnit};
use crate::record::{Outcome, Timeline};
use crate::report::context::Context;
use crate::report::figures::listed;
use crate::report::names::Names;
use crate::results::{Base, RecordedRow, Recordings, RowChoice};
use crate::scenario::Point;

/// A timeline that covers less than this share of the longest gets a time axis of its own.
const BRIEF: f64 = 0.1;
/// The names of faults and phases take at most this many lines. Pointing at a band gives the others.
const NAME_LINES: usize = 2;

/// One row of the result, as charts show it.
pub struct Series<'a> {
    pub row: &'a Row,
    pub label: String,
    /// Its policy's place in `compare`; `None` for what was observed.
    pub policy: Option<usize>,
    pub pen: Pen,
    pub recorded: &'a RecordedRow,
    /// First the trial that all the rows show.
    pub recordings: Vec<NamedTimeline<'a>>,
}

pub struct NamedTimeline<'a> {
    /// Such as "trial 17".
    pub name: String,
    pub timeline: &'a Timeline,
}

/// What every chart of a result is drawn from.
pub struct ChartData<'a> {
    pub context: &'a Context<'a>,
    pub choice: &'a RowChoice,
    pub all: Vec<Series<'a>>,
    /// The seconds that the longest recording covers.
    pub span: f64,
    /// Which rows these are, where that is not all of them.
    selection: String,
    /// The scenario at the point of the series, if a sweep's are all at one.
    pub at_their_point: Option<&'a Base>,
    /// Those of the series, in order.
    points: Vec<&'a Point>,
}

impl Series<'_> {
    pub fn colour(&self) -> RGBColor {
        self.pen.colour
    }

    pub fn colour_of(&self, outcome: Outcome) -> RGBColor {
        match outcome {
            Outcome::Succeeded => self.colour(),
            Outcome::Rejected => REJECTED,
            Outcome::Failed => FAILED,
            Outcome::Unanswered => UNANSWERED,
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

    /// Writes its label and a `note` at the top of `area`, and returns the rest.
    pub fn heading(&self, canvas: &mut Canvas, area: Area, note: &str) -> Area {
        Heading {
            swatch: Some(self.colour()),
            title: &self.label,
            note,
        }
        .draw(canvas, area)
    }
}

/// The faults and phases of these `series`, once each and in order.
fn disturbances<'s>(series: &[&'s Series]) -> Vec<&'s (String, Range<f64>)> {
    let mut bands = Vec::new();
    for band in series
        .iter()
        .flat_map(|series| &series.recorded.disturbances)
    {
        if !bands.contains(&band) {
            bands.push(band);
        }
    }
    bands.sort_by(|a, b| a.1.start.total_cmp(&b.1.start));
    bands
}

pub fn shade_disturbances(canvas: &mut Canvas, panel: &Panel, series: &[&Series]) {
    for (name, time) in disturbances(series) {
        canvas.group(None, name, |canvas| {
            panel.shade(canvas, [time.start, time.end], DISTURBANCE)
        });
    }
}

/// `area` without the strip at its top that [`name_disturbances`] writes in.
pub fn below_names(area: Area, series: &[&Series]) -> Area {
    let lines = disturbances(series).len().min(NAME_LINES) as f64;
    Area {
        top: area.top + (lines * Font::SMALL.line_height() - 4.0).max(0.0),
        ..area
    }
}

/// Writes the name of each above its band, where no curve can cross it.
pub fn name_disturbances(canvas: &mut Canvas, panel: &Panel, series: &[&Series]) {
    // How far right each line is taken.
    let mut taken = [f64::MIN; NAME_LINES];
    for (name, time) in disturbances(series) {
        let name = Font::SMALL.fit(name, panel.plot.width());
        let width = Font::SMALL.width(&name);
        let left = panel.at(time.start, 0.0).0.min(panel.plot.right - width);
        let Some(line) = taken.iter().position(|right| *right < left) else {
            continue;
        };
        taken[line] = left + width + 6.0;
        let middle = panel.plot.top - 9.0 - Font::SMALL.line_height() * line as f64;
        panel.pin(canvas, (time.start, END), |canvas, _| {
            canvas.text(&name, (left, middle), Font::SMALL)
        });
    }
}

/// One value for each step of `timeline`, as points up to the end of its span. Level stretches keep only
/// their ends, and a last one at zero is left off.
pub fn over_time(timeline: &Timeline, values: &[f64]) -> Vec<Coord> {
    let mut points = every_change(timeline, values);
    if let [.., (_, 0.0), (_, 0.0)] = points[..]
        && points.len() > 2
    {
        points.pop();
    }
    points
}

/// The same, to the end of the span.
pub fn every_change(timeline: &Timeline, values: &[f64]) -> Vec<Coord> {
    let step = timeline.step_seconds();
    let values = &values[..values
        .len()
        .min((timeline.span_seconds() / step).round().max(1.0) as usize)];
    let mut points = Vec::from_iter(values.first().map(|first| (0.0, *first)));
    for (index, value) in values.iter().enumerate().skip(1) {
        if values[index - 1] != *value || values.get(index + 1) != Some(value) {
            points.push(((index as f64 + 0.5) * step, *value));
        }
    }
    points
}

fn trial_name(row: &Row, example: Option<(Fate, u64)>) -> String {
    let Some((fate, trial)) = example else {
        return "from the log".into();
    };
    let (collapses, trials) = (row.collapses(), row.trial_count());
    match fate {
        Fate::Collapsed => format!("trial {trial} collapses ({collapses} of {trials} do)"),
        Fate::Recovered => format!(
            "trial {trial} recovers ({} of {trials} do)",
            trials - collapses
        ),
        Fate::Typical => format!("trial {trial}"),
    }
}

/// Says which point is shown, and which rows are not.
fn selection(context: &Context, recordings: &Recordings, only_point: Option<&Row>) -> String {
    let mut text = String::new();
    if let Some(row) = only_point.filter(|_| context.is_sweep()) {
        text += &format!(" At {}.", context.place(row));
    }
    if recordings.are_points_picked && only_point.is_none() {
        text += " These are the best and the worst point.";
    }
    if !recordings.left_out.is_empty() {
        let all = context.names();
        let names: Vec<_> = recordings.left_out.iter().map(|row| all.of(row)).collect();
        text += &format!(
            " Only the leaders fit; {} left out: {}.",
            names.len(),
            listed(&names)
        );
    }
    text
}

impl<'a> ChartData<'a> {
    pub fn new(context: &'a Context, recordings: &'a Recordings, choice: &'a RowChoice) -> Self {
        let simulated: Vec<&Row> = recordings
            .rows
            .iter()
            .map(|recorded| &recorded.row)
            .filter(|row| !row.is_observed())
            .collect();
        let mut points: Vec<&Point> = simulated.iter().map(|row| &row.point).collect();
        points.dedup();
        let timelines = recordings
            .rows
            .iter()
            .flat_map(|recorded| &recorded.recordings);
        let mut data = Self {
            context,
            choice,
            all: Vec::new(),
            span: timelines
                .map(|recording| recording.timeline.span_seconds())
                .fold(0.0, f64::max),
            selection: selection(
                context,
                recordings,
                simulated.first().copied().filter(|_| points.len() == 1),
            ),
            at_their_point: recordings.at_their_point.as_ref(),
            points,
        };
        let names = Names::among(context, &simulated);
        for recorded in &recordings.rows {
            let row = &recorded.row;
            let named = recorded.recordings.iter().map(|recording| NamedTimeline {
                name: trial_name(row, recording.example),
                timeline: &recording.timeline,
            });
            data.all.push(Series {
                row,
                label: names.of(row),
                policy: context.policy_index(row).filter(|_| !row.is_observed()),
                pen: data.pen_of(row),
                recorded,
                recordings: named.collect(),
            });
        }
        data
    }

    /// A colour means one thing throughout a report. That is a policy, and dashes then tell its points apart. If
    /// only one policy is compared, it is a point.
    pub fn pen_of(&self, row: &Row) -> Pen {
        let policy = self
            .context
            .policy_index(row)
            .filter(|_| !row.is_observed());
        let point = self.points.iter().position(|point| **point == row.point);
        match point.filter(|_| policy.is_some() && !self.has_one_point()) {
            None => colour(policy).into(),
            Some(point) if self.context.document().compare.len() > 1 => {
                Pen::for_point(colour(policy), point)
            }
            // The curve of a sweep has the policy's own colour.
            Some(point) => colour(Some(point + usize::from(self.has_curves()))).into(),
        }
    }

    /// Whether some chart of the report shows a policy at points that are not among the series.
    fn has_curves(&self) -> bool {
        self.context.setup.layout.scale.is_some()
            || self.points.len() < self.context.results.verdicts.len()
            || self.points[0].len() > 1
    }

    /// Such as "trial 17", if every series shows that one.
    pub fn shared_trial(&self) -> String {
        let mut trials = self
            .all
            .iter()
            .filter_map(|series| series.recorded.recordings.first()?.example);
        match trials.next() {
            Some((_, first)) if trials.all(|(_, trial)| trial == first) => format!("trial {first}"),
            _ => "one trial".into(),
        }
    }

    /// A figure of the series, whose subtitle says which they are.
    pub fn canvas<'s>(
        &self,
        style: &'s Style,
        name: &'static str,
        title: &str,
        subtitle: &str,
    ) -> Canvas<'s> {
        Canvas::new(style, name, title, &format!("{subtitle}{}", self.selection))
    }

    /// Each series that has a recording, with its first.
    pub fn recorded(&self) -> Vec<(&Series<'a>, &NamedTimeline<'a>)> {
        self.all
            .iter()
            .filter_map(|series| Some((series, series.recordings.first()?)))
            .collect()
    }

    pub fn has_one_point(&self) -> bool {
        self.points.len() <= 1
    }

    /// The policies that are drawn, each with its place in `compare`.
    pub fn policies(&self) -> Vec<(usize, &'a String)> {
        let compared = self.context.document().compare.iter().enumerate();
        compared
            .filter(|(_, name)| self.choice.has_policy(name))
            .collect()
    }

    pub fn is_brief(&self, timeline: &Timeline) -> bool {
        timeline.span_seconds() < BRIEF * self.span
    }

    /// For a panel that shows only `timeline`.
    pub fn time_axis_of(&self, timeline: &Timeline) -> Axis {
        let span = if self.is_brief(timeline) {
            timeline.span_seconds()
        } else {
            self.span
        };
        Axis::time(span, span)
    }

    /// For a panel that shows every series. It is logarithmic if some would otherwise not show.
    pub fn shared_time_axis(&self) -> Axis {
        let spans = self
            .recorded()
            .into_iter()
            .map(|(_, recording)| recording.timeline.span_seconds());
        let shortest = spans.fold(self.span, f64::min);
        if shortest < BRIEF * self.span {
            Axis::time(self.span, shortest / 30.0).logarithmic_past(1.0)
        } else {
            Axis::time(self.span, self.span)
        }
    }

    /// The window over which the rates of the longest recordings are averaged.
    pub fn window(&self) -> f64 {
        let windows = self
            .recorded()
            .into_iter()
            .map(|(_, recording)| recording.timeline.window_seconds());
        windows.fold(0.0, f64::max)
    }

    /// A line for each series that has a recording. It says so where that trial's fate is not the row's only one.
    pub fn lines_legend(&self) -> Vec<LegendEntry> {
        let entry = |(series, recording): (&Series, &NamedTimeline)| {
            let label = match series.row.examples.len() {
                0 | 1 => series.label.clone(),
                _ => format!("{}: {}", series.label, recording.name),
            };
            LegendEntry::of_policy(series.policy, series.pen, label)
        };
        self.recorded().into_iter().map(entry).collect()
    }

    /// The sign of what each panel draws in its own colour.
    pub fn own_colours(&self, what: &str) -> LegendEntry {
        let mut colours = Vec::new();
        for (series, _) in self.recorded() {
            if !colours.contains(&(series.policy, series.colour())) {
                colours.push((series.policy, series.colour()));
            }
        }
        LegendEntry::new(
            Sign::Stripes(colours),
            format!("{what} (the panel's colour)"),
        )
    }

    /// A legend of the outcomes that occur.
    pub fn outcomes(&self) -> Vec<LegendEntry> {
        let recorded = self.recorded();
        let mut legend = Vec::new();
        for outcome in Outcome::ALL {
            let occurs = recorded
                .iter()
                .find(|(_, recording)| recording.timeline.attempts(outcome).total() > 0);
            legend.extend(occurs.map(|(series, _)| match outcome {
                Outcome::Succeeded => self.own_colours(outcome.name()),
                _ => LegendEntry::new(
                    Sign::Block(series.colour_of(outcome).into()),
                    outcome.name(),
                ),
            }));
        }
        legend
    }

    pub fn disturbance_entry(&self) -> Option<LegendEntry> {
        let is_disturbed = self
            .all
            .iter()
            .any(|series| !series.recorded.disturbances.is_empty());
        is_disturbed.then(|| LegendEntry::new(Sign::Block(DISTURBANCE), "fault or phase"))
    }

    /// A panel with this `title`, for curves of every series over time.
    pub fn shared_panel(
        &self,
        canvas: &mut Canvas,
        area: Area,
        [title, note]: [&str; 2],
        y: &Axis,
    ) -> Panel {
        let area = Heading {
            swatch: None,
            title,
            note,
        }
        .draw(canvas, area);
        let all = Vec::from_iter(&self.all);
        let panel = Panel::new(canvas, below_names(area, &all), &self.shared_time_axis(), y);
        shade_disturbances(canvas, &panel, &all);
        name_disturbances(canvas, &panel, &all);
        panel
    }
}
