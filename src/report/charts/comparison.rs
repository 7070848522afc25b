//! The figures that tell the rows apart, as bars with the spread between trials.

use super::area::Area;
use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::INK;
use super::font::Font;
use super::legend::LegendEntry;
use super::panel::{Panel, START, X_AXIS};
use super::plotted::Plotted;
use super::series::{ChartData, Series};
use super::style::Style;
use crate::judge::{Row, Statistic};
use crate::metrics::{Metric, MetricUnit};
use crate::report::figures::{capitalized, listed, short_key};
use crate::report::table::{cell, is_cut_off};

const MOST_SIDE_BY_SIDE: usize = 3;
const MOST_CLASSES: usize = 6;
const ROW: f64 = 30.0;
const DOT_RADIUS: f64 = 4.5;
/// In a narrow chart, each name stands above its bar.
const NAME_ABOVE: f64 = 18.0;

/// The bars of one figure.
struct Bars<'a> {
    plotted: Plotted<'a>,
    axis: Axis,
    /// A required bound, or the floor.
    guide: Option<f64>,
    /// The room that the longest figure needs after its bar.
    figures_width: f64,
}

impl<'a> Bars<'a> {
    fn new(plotted: Plotted<'a>, rows: &[Series], floor: Option<f64>, style: &Style) -> Self {
        let floor = floor.filter(|_| plotted.statistic.column == Metric::Completion.to_string());
        let guide = plotted.bounds().next().or(floor);
        let spreads = rows
            .iter()
            .filter_map(|series| plotted.with_spread(series.row));
        let reach = spreads
            .flat_map(|[_, value, high]| [value, high])
            .chain(guide);
        let mut bars = Self {
            axis: Axis::of_values(&plotted.name(), plotted.unit(), reach).styled(style.log_axis),
            plotted,
            guide,
            figures_width: 0.0,
        };
        let figures = rows.iter().filter_map(|series| bars.figure(series.row));
        bars.figures_width = figures
            .map(|figure| Font::SMALL.width(&figure))
            .fold(0.0, f64::max)
            + 8.0;
        bars
    }

    fn figure(&self, row: &Row) -> Option<String> {
        let statistic = &self.plotted.statistic;
        let value = row.statistic(statistic)?;
        Some(match self.plotted.unit() {
            MetricUnit::Probability => cell(row, statistic, false).text,
            _ if is_cut_off(row, statistic) => format!("≥ {}", self.axis.show(value)),
            _ => self.axis.show(value),
        })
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
        if let Some(guide) = self.guide {
            panel.upright(canvas, guide);
        }
    }

    fn draw_bar(&self, canvas: &mut Canvas, panel: &Panel, series: &Series) {
        let (Some([low, value, high]), Some(figure)) = (
            self.plotted.with_spread(series.row),
            self.figure(series.row),
        ) else {
            return;
        };
        let x = |value: f64| panel.at(value, 0.0).0;
        let shown = cell(series.row, &self.plotted.statistic, true).text;
        let tip = format!("{}: {} {shown}", series.label, self.plotted.name());
        canvas.group(None, &tip, |canvas| {
            // The length of a bar means nothing unless it starts from zero.
            if canvas.style.log_axis {
                panel.dots(canvas, &[(value, 0.0)], DOT_RADIUS, series.colour());
            } else {
                panel.block(canvas, [(START, 0.6), (value, -0.6)], series.colour());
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
            let end = high.max(value);
            let in_the_way = |guide: &f64| {
                (0.0..Font::SMALL.width(&figure) + 9.0).contains(&(x(*guide) - x(end)))
            };
            let anchor = self.guide.filter(in_the_way).unwrap_or(end);
            panel.pin(canvas, (anchor, 0.0), |canvas, (x, y)| {
                let font = Font {
                    colour: INK,
                    ..Font::SMALL
                };
                canvas.annotated(&[("data-figure", value.to_string())], |canvas| {
                    canvas.text(&figure, (x + 6.0, y), font)
                });
            });
        });
    }
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let rows: Vec<&Row> = data.all.iter().map(|series| series.row).collect();
    let mut figures = Plotted::key_metrics(data.context, &rows);
    figures.truncate(MOST_SIDE_BY_SIDE);
    let names: Vec<String> = figures.iter().map(Plotted::name).collect();
    draw_bars(data, style, "comparison", &listed(&names), figures)
}

/// The success rate of each class of calls.
pub fn draw_classes(data: &ChartData, style: &Style) -> Option<Chart> {
    let classes = data.all.first()?.row.classes.keys().take(MOST_CLASSES);
    let of_class =
        |name: &String| Statistic::mean_of(&format!("classes.{name}."), Metric::SuccessRate);
    let figures = classes.map(|name| Plotted::new(data.context, of_class(name)));
    draw_bars(
        data,
        style,
        "classes",
        "success rate of each class",
        figures.collect(),
    )
}

fn draw_bars(
    data: &ChartData,
    style: &Style,
    name: &'static str,
    what: &str,
    figures: Vec<Plotted>,
) -> Option<Chart> {
    let rows = &data.all;
    let first = rows.first().filter(|_| !figures.is_empty())?;
    let has_probability = figures
        .iter()
        .any(|figure| figure.unit() == MetricUnit::Probability);
    let wilson = if has_probability {
        ", or for a share of trials its 95% interval"
    } else {
        ""
    };
    let marks = if style.log_axis { "Dots" } else { "Bars" };
    let subtitle =
        format!("{marks} are means. Whiskers span the 5th to 95th percentile of trials{wilson}.");
    let title = format!("{} by {}", capitalized(what), what_differs(data));
    let mut canvas = data.canvas(style, name, &title, &subtitle);
    let is_shared = |floor: &f64| {
        rows.iter()
            .all(|series| series.row.floor_s.is_none_or(|own| own == *floor))
    };
    let floor = first
        .row
        .floor_s
        .filter(|floor| *floor > 0.0 && is_shared(floor));
    let all_bars: Vec<_> = figures
        .into_iter()
        .map(|figure| Bars::new(figure, rows, floor, style))
        .collect();
    let is_exact = data
        .context
        .setup
        .floor
        .as_ref()
        .is_none_or(|floor| floor.is_exact);
    let guide_entry = |bars: &Bars| {
        let guide = bars.axis.show(bars.guide?);
        Some(LegendEntry::dashes(
            match (bars.plotted.requirements.is_empty(), is_exact) {
                (false, _) => bars.plotted.title(),
                (true, true) => format!("floor: every call through in {guide}"),
                (true, false) => format!("floor: every call through in about {guide}"),
            },
        ))
    };
    canvas.legend(all_bars.iter().filter_map(guide_entry));
    for side_by_side in all_bars.chunks(if style.is_narrow() {
        1
    } else {
        MOST_SIDE_BY_SIDE
    }) {
        draw_rows(&mut canvas, rows, side_by_side);
    }
    Some(data.finish(canvas))
}

/// Such as "policy and variant".
fn what_differs(data: &ChartData) -> String {
    let point = &data.all[0].row.point;
    let mut by = Vec::new();
    if data.has_one_point() || data.policies().len() > 1 {
        by.push("policy".to_owned());
    }
    if !data.has_one_point() {
        by.extend(point.keys().map(|key| short_key(key, point)));
    }
    listed(&by)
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
    let room = if is_narrow {
        canvas.room() - 12.0
    } else {
        gutter
    };
    let names: Vec<_> = rows
        .iter()
        .map(|series| Font::LABEL.wrap_within(&series.label, room, 2))
        .collect();
    let most_lines = names.iter().map(Vec::len).max().unwrap_or(1) as f64;
    let above = if is_narrow {
        NAME_ABOVE + (most_lines - 1.0) * Font::LABEL.line_height()
    } else {
        0.0
    };
    let height = if is_narrow {
        ROW + above - 6.0
    } else {
        ROW + 4.0 * (most_lines - 1.0)
    };
    canvas.cells(&policies, 1, height, |canvas, index, mut area| {
        let series = &rows[index];
        canvas.allow_page_break(area.top);
        canvas.group(None, &series.label, |canvas| {
            if is_narrow {
                canvas.stacked(
                    &names[index],
                    (area.left + 12.0, area.top + above / 2.0 + 2.0),
                    Font::LABEL,
                );
                area.top += above;
            } else {
                let at = (area.left + gutter, f64::midpoint(area.top, area.bottom));
                canvas.stacked(&names[index], at, Font::LABEL.right_aligned());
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
