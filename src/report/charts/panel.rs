//! Axes, and the plotting area between them.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::area::{Area, Coord};
use super::canvas::Canvas;
use super::colours::{INK, MUTED, RULE, colour};
use super::font::Font;
use crate::trial::{Metric, MetricUnit};

#[derive(Clone)]
pub struct Axis {
    label: String,
    low: f64,
    high: f64,
    is_logarithmic: bool,
    /// From a value to the number on its tick.
    factor: f64,
    /// Ticks that are given rather than chosen.
    named: Option<Vec<(f64, String)>>,
}

impl Axis {
    /// From zero to `high`, in the unit that suits it.
    pub fn new(label: &str, unit: MetricUnit, high: f64) -> Self {
        let high = if high > 0.0 { high } else { 1.0 };
        let (factor, unit) = if matches!(
            unit,
            MetricUnit::Seconds | MetricUnit::Share | MetricUnit::Probability
        ) {
            unit.scale(high)
        } else {
            (1.0, "")
        };
        let label = if unit.is_empty() {
            label.to_owned()
        } else {
            format!("{label} ({})", unit.trim())
        };
        Self {
            label,
            low: 0.0,
            high,
            is_logarithmic: false,
            factor,
            named: None,
        }
    }

    pub fn time(seconds: f64) -> Self {
        Self::new("time", MetricUnit::Seconds, seconds)
    }

    /// For a metric's `values`, with a little room above. Logarithmic if a few would flatten the rest.
    pub fn of_metric(metric: Metric, values: impl Iterator<Item = f64> + Clone) -> Self {
        let label = match metric {
            Metric::Collapsed => "trials that collapse",
            Metric::Banned => "trials with a ban",
            Metric::Lost => "calls lost",
            Metric::Completion => "completion time",
            other => other.heading(),
        };
        let least = values.clone().fold(f64::INFINITY, f64::min);
        let most = values.fold(0.0, f64::max);
        let unit = metric.unit();
        let axis = Self::new(
            label,
            unit,
            if unit.is_fraction() { 1.0 } else { most * 1.06 },
        );
        if least > 0.0 && most > 100.0 * least && !unit.is_fraction() {
            Self::new(label, unit, most.min(100.0)).between(least / 1.5, most * 1.5, true)
        } else {
            axis
        }
    }

    pub fn between(self, low: f64, high: f64, is_logarithmic: bool) -> Self {
        let label = if is_logarithmic {
            format!("{}, log scale", self.label)
        } else {
            self.label.clone()
        };
        Self {
            label,
            low,
            high: if high > low { high } else { low + 1.0 },
            is_logarithmic,
            ..self
        }
    }

    /// Logarithmic as soon as the `values` span a factor of ten.
    pub fn or_logarithmic(self, values: impl Iterator<Item = f64> + Clone) -> Self {
        let least = values.clone().fold(f64::INFINITY, f64::min);
        let most = values.fold(0.0, f64::max);
        if least > 0.0 && most > 10.0 * least && !self.is_logarithmic {
            self.between(least / 1.2, most * 1.2, true)
        } else {
            self
        }
    }

    /// Places 0, 1, 2 and so on, each with a name.
    pub fn of_names(label: &str, names: Vec<String>) -> Self {
        let axis =
            Self::new(label, MetricUnit::Count, 1.0).between(-0.5, names.len() as f64 - 0.5, false);
        Self {
            named: Some((0..).map(f64::from).zip(names).collect()),
            ..axis
        }
    }

    pub fn bare(&self) -> Self {
        Self {
            label: String::new(),
            ..self.clone()
        }
    }

    /// How far along `value` is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let scale = |value: f64| {
            if self.is_logarithmic {
                libm::log(value.max(self.low))
            } else {
                value
            }
        };
        ((scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))).clamp(0.0, 1.0)
    }

    fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        if let Some(named) = &self.named {
            return named.clone();
        }
        let low = self.low * self.factor;
        let high = self.high * self.factor;
        let ticks: Vec<f64> = if self.is_logarithmic {
            let steps: &[f64] = if high / low > 300.0 {
                &[1.0]
            } else {
                &[1.0, 2.0, 5.0]
            };
            let ticks = (-9..19).flat_map(|power| {
                steps
                    .iter()
                    .map(move |step| step * libm::exp10(power.into()))
            });
            ticks.filter(|tick| (low..=high).contains(tick)).collect()
        } else {
            RangedCoordf64::from(low..high).key_points(most.max(3))
        };
        let label = |tick: f64| {
            let magnitude = if self.is_logarithmic || tick == 0.0 {
                tick
            } else {
                high
            };
            let (factor, suffix) = MetricUnit::Count.scale(magnitude);
            // Adding zero turns -0 into 0.
            format!("{}{suffix}", (tick * factor * 1e6).round() / 1e6 + 0.0)
        };
        ticks
            .into_iter()
            .map(|tick| (tick / self.factor, label(tick)))
            .collect()
    }
}

pub struct Panel {
    pub plot: Area,
    x: Axis,
    y: Axis,
}

impl Panel {
    /// Draws both axes within `area`.
    pub fn new(canvas: &mut Canvas, area: Area, x: &Axis, y: &Axis) -> Self {
        let names = y
            .named
            .iter()
            .flatten()
            .map(|(_, name)| Font::SMALL.width(name))
            .fold(0.0, f64::max);
        let gutter = names.clamp(34.0, (area.width() * 0.3).max(34.0));
        let below = if x.label.is_empty() { 24.0 } else { 44.0 };
        let plot = Area {
            left: area.left + gutter + 24.0,
            top: area.top + 8.0,
            right: area.right - 8.0,
            bottom: area.bottom - below,
        };
        let panel = Self {
            plot,
            x: x.clone(),
            y: y.clone(),
        };
        let mut last = f64::INFINITY;
        for (value, label) in y.ticks((plot.height() / 28.0) as usize) {
            let (_, at) = panel.at(0.0, value);
            if last - at >= 14.0 {
                canvas.line(&[(plot.left, at), (plot.right, at)], RULE, 1.0);
                canvas.text(
                    &Font::SMALL.fit(&label, gutter + 4.0),
                    (plot.left - 6.0, at),
                    Font::SMALL.right_aligned(),
                );
                last = at;
            }
        }
        let rotated = Font {
            is_rotated: true,
            ..Font::SMALL.centred()
        };
        canvas.text(
            &rotated.fit(&y.label, plot.height() + 24.0),
            (area.left + 5.0, f64::midpoint(plot.top, plot.bottom)),
            rotated,
        );
        panel.draw_x(canvas);
        panel
    }

    /// With only a horizontal axis, and exactly `plot` to draw in.
    pub fn horizontal(canvas: &mut Canvas, plot: Area, x: &Axis) -> Self {
        let panel = Self {
            plot,
            x: x.clone(),
            y: x.clone(),
        };
        panel.draw_x(canvas);
        panel
    }

    /// With the name of a policy's row above it, and a `note` at the right.
    pub fn titled(
        canvas: &mut Canvas,
        area: Area,
        policy: Option<usize>,
        [title, note]: [&str; 2],
        [x, y]: [&Axis; 2],
    ) -> Self {
        let middle = area.top + 12.0;
        canvas.block(
            Area {
                left: area.left,
                top: middle - 5.0,
                right: area.left + 10.0,
                bottom: middle + 5.0,
            },
            colour(policy),
        );
        let note = Font::SMALL.fit(note, area.width() * 0.62);
        let title = Font::STRONG.fit(title, area.width() - 34.0 - Font::SMALL.width(&note));
        canvas.text(&title, (area.left + 16.0, middle), Font::STRONG);
        canvas.text(
            &note,
            (area.right - 8.0, middle),
            Font::SMALL.right_aligned(),
        );
        Self::new(
            canvas,
            Area {
                top: area.top + 20.0,
                ..area
            },
            x,
            y,
        )
    }

    fn draw_x(&self, canvas: &mut Canvas) {
        let plot = self.plot;
        let style = Font::SMALL.centred();
        canvas.line(
            &[(plot.left, plot.bottom), (plot.right, plot.bottom)],
            MUTED,
            1.0,
        );
        let ticks = self.x.ticks((plot.width() / 48.0) as usize);
        let room = (plot.width() / ticks.len() as f64 - 8.0).max(60.0);
        let mut free_from = f64::MIN;
        for (value, label) in ticks {
            let (at, _) = self.at(value, 0.0);
            let label = style.fit(&label, room);
            let half = style.width(&label) / 2.0;
            if at - half >= free_from {
                canvas.line(&[(at, plot.bottom), (at, plot.bottom + 4.0)], MUTED, 1.0);
                canvas.text(
                    &label,
                    (at.min(plot.right + 20.0 - half), plot.bottom + 13.0),
                    style,
                );
                free_from = at + half + 6.0;
            }
        }
        canvas.text(
            &style.fit(&self.x.label, plot.width() + 30.0),
            (f64::midpoint(plot.left, plot.right), plot.bottom + 30.0),
            style,
        );
    }

    /// Where a pair of values is drawn. Values past an axis stay at its end.
    pub fn at(&self, x: f64, y: f64) -> Coord {
        (
            self.plot.left + self.x.share(x) * self.plot.width(),
            self.plot.bottom - self.y.share(y) * self.plot.height(),
        )
    }

    pub fn path(&self, values: impl IntoIterator<Item = Coord>) -> Vec<Coord> {
        values.into_iter().map(|(x, y)| self.at(x, y)).collect()
    }

    /// Shades the whole height from one value of x to another.
    pub fn shade(&self, canvas: &mut Canvas, [from, to]: [f64; 2], colour: RGBAColor) {
        let [left, right] = [from, to].map(|x| self.at(x, 0.0).0);
        canvas.block(
            Area {
                left,
                right,
                ..self.plot
            },
            colour,
        );
    }

    pub fn level(&self, canvas: &mut Canvas, y: f64) {
        canvas.dashes(&self.path([(self.x.low, y), (self.x.high, y)]), INK);
    }

    /// A line through `points`, each an x and its low, middle and high y, with a band around it.
    pub fn band(&self, canvas: &mut Canvas, points: &[(f64, [f64; 3])], colour: RGBColor) {
        let edge = |which: usize| self.path(points.iter().map(|(x, ys)| (*x, ys[which])));
        let mut outline = edge(0);
        outline.extend(edge(2).into_iter().rev());
        canvas.shape(&outline, colour.mix(0.18));
        canvas.curve(edge(1), colour);
    }
}
