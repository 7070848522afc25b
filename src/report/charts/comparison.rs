//! Each policy's load and time as bars, with the spread between trials.

use super::area::Area;
use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::INK;
use super::font::Font;
use super::legend::LegendEntry;
use super::panel::{Panel, START, X_AXIS};
use super::series::{ChartData, Series};
use super::style::Style;
use crate::metrics::{Metric, MetricUnit};
use crate::report::figures::{listed, short_key};
use crate::report::table::is_cut_off;

const ROW: f64 = 30.0;
const DOT_RADIUS: f64 = 4.5;
/// In a narrow chart, each name stands above its bar.
const NAME_ABOVE: f64 = 18.0;

/// The bars of one metric.
struct Bars {
    metric: Metric,
    axis: Axis,
    floor: Option<f64>,
    /// The room that the longest figure needs after its bar.
    figures_width: f64,
}

impl Bars {
    fn new(metric: Metric, rows: &[Series], floor: Option<f64>, style: &Style) -> Self {
        let floor = floor.filter(|_| metric == Metric::Completion);
        let summaries = rows.iter().filter_map(|series| series.row.get(metric));
        let reach = summaries.flat_map(|summary| [summary.mean, metric.unit().spread(summary)[1]]);
        let axis = Axis::of_values(metric.label(), metric.unit(), reach.chain(floor))
            .styled(style.log_axis);
        let mut bars = Self {
            metric,
            axis,
            floor,
            figures_width: 0.0,
        };
        let figures = rows.iter().filter_map(|series| bars.figure(series));
        bars.figures_width = figures
            .map(|figure| Font::SMALL.width(&figure))
            .fold(0.0, f64::max)
            + 8.0;
        bars
    }

    fn figure(&self, series: &Series) -> Option<String> {
        let mean = series.row.get(self.metric)?.mean;
        let bound = if is_cut_off(
            series.row,
            &crate::judge::Statistic::mean_of("", self.metric),
        ) {
            "≥ "
        } else {
            ""
        };
        Some(format!("{bound}{}", self.axis.show(mean)))
    }

    fn panel(&self, canvas: &mut Canvas, area: Area) -> Panel {
        let plot = Area {
            right: area.right - self.figures_width,
            ..area
        };
        Panel::bare(
            canvas,
            plot,
            &self.axis,
            &Axis::fixed("", MetricUnit::Count, -1.0, 1.0),
        )
    }

    fn draw(&self, canvas: &mut Canvas, area: Area, series: &Series) {
        let panel = self.panel(canvas, area);
        self.draw_bar(canvas, &panel, series);
        if let Some(floor) = self.floor {
            panel.upright(canvas, floor);
        }
    }

    fn draw_bar(&self, canvas: &mut Canvas, panel: &Panel, series: &Series) {
        let (Some(summary), Some(figure)) = (series.row.get(self.metric), self.figure(series))
        else {
            return;
        };
        let unit = self.metric.unit();
        let [low, high] = unit.spread(summary);
        let x = |value: f64| panel.at(value, 0.0).0;
        let tip = format!(
            "{}: {} {}",
            series.label,
            self.metric.heading(),
            unit.with_spread(summary)
        );
        canvas.group(None, &tip, |canvas| {
            // The length of a bar means nothing unless it starts from zero.
            if canvas.style.log_axis {
                panel.dots(canvas, &[(summary.mean, 0.0)], DOT_RADIUS, series.colour());
            } else {
                panel.block(
                    canvas,
                    [(START, 0.6), (summary.mean, -0.6)],
                    series.colour(),
                );
            }
            if x(high) - x(low) > 1.0 {
                let whisker = [
                    (low, -0.27),
                    (low, 0.27),
                    (low, 0.0),
                    (high, 0.0),
                    (high, -0.27),
                    (high, 0.27),
                ];
                panel.line(canvas, &whisker, INK, 1.25);
            }
            let end = high.max(summary.mean);
            let in_the_way = |floor: &f64| {
                (0.0..Font::SMALL.width(&figure) + 9.0).contains(&(x(*floor) - x(end)))
            };
            let anchor = self.floor.filter(in_the_way).unwrap_or(end);
            panel.pin(canvas, (anchor, 0.0), |canvas, (x, y)| {
                let font = Font {
                    colour: INK,
                    ..Font::SMALL
                };
                canvas.annotated(&[("data-figure", summary.mean.to_string())], |canvas| {
                    canvas.text(&figure, (x + 6.0, y), font)
                });
            });
        });
    }
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let context = data.context;
    let rows = &data.all;
    let first = rows.first()?;
    let mut metrics = vec![context.criteria.load, context.criteria.time];
    if context.judges_collapse() {
        metrics = vec![Metric::Collapsed, context.criteria.load];
    }
    metrics.extend(context.happens(Metric::Lost).then_some(Metric::Lost));
    let wilson = if context.judges_collapse() {
        ", or for collapse the 95% interval"
    } else {
        ""
    };
    let marks = if style.log_axis { "Dots" } else { "Bars" };
    let subtitle =
        format!("{marks} are means. Whiskers span the 5th to 95th percentile of trials{wilson}.");
    let mut canvas = data.canvas(style, "comparison", &title(data, &metrics), &subtitle);
    let is_shared = |floor: &f64| {
        rows.iter()
            .all(|series| series.row.floor_s.is_none_or(|own| own == *floor))
    };
    let floor = first
        .row
        .floor_s
        .filter(|floor| *floor > 0.0 && is_shared(floor));
    let all_bars: Vec<_> = metrics
        .iter()
        .map(|metric| Bars::new(*metric, rows, floor, style))
        .collect();
    if let Some((bars, floor)) = all_bars.iter().find_map(|bars| Some((bars, bars.floor?))) {
        let is_exact = context
            .setup
            .floor
            .as_ref()
            .is_none_or(|floor| floor.is_exact);
        let about = if is_exact { "" } else { "about " };
        canvas.legend([LegendEntry::dashes(format!(
            "floor: every call through in {about}{}",
            bars.axis.show(floor)
        ))]);
    }
    for side_by_side in all_bars.chunks(if style.is_narrow() { 1 } else { all_bars.len() }) {
        draw_rows(&mut canvas, rows, side_by_side);
    }
    Some(canvas.finish(&context.footer()))
}

fn title(data: &ChartData, metrics: &[Metric]) -> String {
    let name = |metric: &Metric| match metric {
        Metric::Lost => "calls lost".to_owned(),
        Metric::Collapsed => "collapse".to_owned(),
        other => other.heading().to_owned(),
    };
    let names: Vec<String> = metrics.iter().map(name).collect();
    let point = &data.all[0].row.point;
    let mut by = Vec::new();
    if data.has_one_point() || data.policies().len() > 1 {
        by.push("policy".to_owned());
    }
    if !data.has_one_point() {
        by.extend(point.keys().map(|key| short_key(key, point)));
    }
    let mut title = format!("{} by {}", listed(&names), listed(&by));
    title[..1].make_ascii_uppercase();
    title
}

/// A line for each series, with its name and a bar of each metric, and then the axes.
fn draw_rows(canvas: &mut Canvas, rows: &[Series], all_bars: &[Bars]) {
    let is_narrow = canvas.style.is_narrow();
    let widest_name = rows
        .iter()
        .map(|series| Font::LABEL.width(&series.label))
        .fold(0.0, f64::max);
    let gutter = if is_narrow {
        0.0
    } else {
        widest_name.min(0.32 * canvas.room())
    };
    let columns = |area: Area| {
        Area {
            left: area.left + gutter + 12.0,
            ..area
        }
        .columns(all_bars.len())
    };
    let policies: Vec<_> = rows.iter().map(|series| series.policy).collect();
    let height = if is_narrow {
        ROW + NAME_ABOVE - 6.0
    } else {
        ROW
    };
    canvas.cells(&policies, 1, height, |canvas, index, mut area| {
        let series = &rows[index];
        canvas.group(None, &series.label, |canvas| {
            if is_narrow {
                let name = Font::LABEL.fit(&series.label, area.width() - 12.0);
                canvas.text(
                    &name,
                    (area.left + 12.0, area.top + NAME_ABOVE / 2.0 + 2.0),
                    Font::LABEL,
                );
                area.top += NAME_ABOVE;
            } else {
                let at = (area.left + gutter, f64::midpoint(area.top, area.bottom));
                canvas.text(
                    &Font::LABEL.fit(&series.label, gutter),
                    at,
                    Font::LABEL.right_aligned(),
                );
            }
        });
        for (bars, area) in all_bars.iter().zip(columns(area)) {
            bars.draw(canvas, area, series);
        }
    });
    let below = canvas.take(X_AXIS + 4.0);
    for (bars, area) in all_bars.iter().zip(columns(below)) {
        let panel = bars.panel(
            canvas,
            Area {
                bottom: area.top,
                ..area
            },
        );
        panel.draw_x(canvas);
        panel.label_x(canvas);
    }
}
