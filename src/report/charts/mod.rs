//! The charts. To add one, declare its file below and name it in [`CHARTS`].

mod area;
mod attempts;
mod axis;
mod calls;
mod canvas;
mod chart;
mod colours;
mod comparison;
mod completed;
mod connections;
mod diagram;
mod fit;
mod font;
mod footnotes;
mod graph;
mod guesses;
mod heat_map;
mod labels;
mod latency;
mod layers;
mod legend;
mod limits;
mod load;
mod name_layout;
mod options;
mod panel;
mod plotted;
mod scales;
mod search;
mod series;
mod services;
mod style;
mod success;
mod svg;
mod sweep;
mod system;
mod tradeoff;
mod waits;

pub use chart::Chart;
pub use colours::Theme;
pub(crate) use colours::{colour, darkening_rules};
pub(super) use fit::fit;
pub(crate) use graph::levels_of;
pub use options::ChartOptions;
pub(super) use search::{pareto, tipping};
pub(super) use waits::waits;

use std::ops::RangeInclusive;

use super::context::Context;
use crate::error::{Error, Result};
use crate::results::Recordings;
use crate::settings::unknown;
use crate::units::counted;
use series::ChartData;
use style::{Style, Title, USUAL_WIDTH};

/// Draws its chart, or nothing if that would not suit the result.
type DrawChart = fn(&ChartData, &Style) -> Option<Chart>;

const CHARTS: [(&str, DrawChart); 18] = [
    ("sweep", sweep::draw),
    ("heat-map", heat_map::draw),
    ("comparison", comparison::draw),
    ("reconnected", connections::draw_reconnected),
    ("guesses", guesses::draw),
    ("classes", comparison::draw_classes),
    ("load", load::draw),
    ("success", success::draw),
    ("layers", layers::draw),
    ("services", services::draw),
    ("connections", connections::draw),
    ("system", system::draw),
    ("tradeoff", tradeoff::draw),
    ("attempts", attempts::draw),
    ("completed", completed::draw),
    ("limits", limits::draw),
    ("calls", calls::draw),
    ("latency", latency::draw),
];
const WIDTHS: RangeInclusive<u32> = 300..=4_000;
const HEIGHTS: RangeInclusive<u32> = 150..=8_000;
/// Plots are never squeezed to less than this share of their usual height.
const LEAST_STRETCH: f64 = 0.55;
/// What a phone of 390 pixels has room for.
const PHONE_WIDTH: f64 = 358.0;

/// One chart as the HTML report needs it.
pub(super) struct PageChart {
    pub wide: Chart,
    pub narrow: Chart,
}

impl ChartOptions {
    /// The name of every chart that a result may have.
    pub fn names() -> impl Iterator<Item = &'static str> {
        CHARTS.iter().map(|(name, _)| *name)
    }

    /// Refuses a name or a size that no result could meet.
    pub fn check(&self) -> Result<()> {
        if let Some(name) = self
            .charts
            .iter()
            .find(|name| Self::names().all(|known| known != *name))
        {
            return Err(Error::new(unknown("chart", name, Self::names())));
        }
        if !self.titles.is_empty() && self.titles.len() != self.charts.len() {
            return Err(Error::new(format!(
                "there are {} for {}; name a chart for each title, in the same order",
                counted(self.titles.len() as u64, "title"),
                counted(self.charts.len() as u64, "chosen chart")
            )));
        }
        for (what, size, allowed) in [
            ("width", self.width, WIDTHS),
            ("height", self.height, HEIGHTS),
        ] {
            if size.is_some_and(|size| !allowed.contains(&size)) {
                return Err(Error::new(format!(
                    "a chart's {what} must be from {} to {} pixels",
                    allowed.start(),
                    allowed.end()
                )));
            }
        }
        Ok(())
    }

    /// The same, for a file that holds one picture.
    pub fn check_for_one(&self) -> Result<()> {
        if self.charts.len() > 1 {
            return Err(Error::new(
                "one picture holds one chart; choose one, or write to a folder",
            ));
        }
        self.check()
    }

    /// In the order in which they were asked for, or else the most useful first.
    fn chosen(&self, context: &Context) -> Vec<(DrawChart, Style)> {
        let mut charts = CHARTS.to_vec();
        if !self.charts.is_empty() {
            charts.retain(|(name, _)| self.place_of(name).is_some());
            charts.sort_by_key(|(name, _)| self.place_of(name));
        } else if context.setup.layout.scale.is_none() {
            // Points that are only names compare best as bars.
            charts.sort_by_key(|(name, _)| *name != "comparison");
        }
        let title = |name: &str| match (
            self.place_of(name).and_then(|place| self.titles.get(place)),
            &self.title,
        ) {
            (Some(own), _) => Title::Instead(own.clone()),
            (None, Some(title)) if charts.len() == 1 => Title::Instead(title.clone()),
            (None, Some(title)) => Title::Before(title.clone()),
            (None, None) => Title::Usual,
        };
        let style = |name: &str| Style {
            theme: self.theme,
            log_axis: self.log_axis,
            title: title(name),
            ..Style::default()
        };
        charts
            .iter()
            .map(|(name, draw)| (*draw, style(name)))
            .collect()
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.charts.iter().position(|own| own == name)
    }

    /// A larger picture is the usual one enlarged, as far as its height has room for that. Failing that, it loses its footnotes.
    fn at_size(&self, draw: DrawChart, data: &ChartData, mut style: Style) -> Option<Chart> {
        let width = self.width.map_or(USUAL_WIDTH, f64::from);
        style.zoom = (width / USUAL_WIDTH).max(1.0);
        loop {
            style.width = width / style.zoom;
            let height = self.height.map(|height| f64::from(height) / style.zoom);
            let chart = at_height(draw, data, style.clone(), height)?;
            if self.fits(&chart) || !style.has_footnotes {
                return Some(chart);
            }
            style.has_footnotes = style.zoom > 1.0;
            style.zoom = (style.zoom * 0.9).max(1.0);
        }
    }

    fn fits(&self, chart: &Chart) -> bool {
        self.height
            .is_none_or(|height| chart.height.round() <= height.into())
    }

    /// What was asked for, and is not among these `charts`.
    pub(crate) fn shortfalls(&self, charts: &[Chart]) -> Vec<String> {
        let mut warnings = Vec::new();
        for name in self
            .charts
            .iter()
            .filter(|name| charts.iter().all(|chart| chart.name != *name))
        {
            warnings.push(format!(
                "the chart `{name}` does not suit this result, and was not drawn"
            ));
        }
        for chart in charts {
            if !self.fits(chart) {
                warnings.push(format!(
                    "the chart `{}` needs a height of {:.0} pixels, and has that",
                    chart.name, chart.height
                ));
            }
        }
        warnings
    }
}

pub(crate) fn draw(
    context: &Context,
    recordings: &Recordings,
    options: &ChartOptions,
) -> Vec<Chart> {
    let data = ChartData::new(context, recordings, &options.rows);
    let chosen = options.chosen(context).into_iter();
    chosen
        .filter_map(|(draw, style)| options.at_size(draw, &data, style))
        .collect()
}

/// The first of the chosen charts that suits the result.
pub(crate) fn draw_one(
    context: &Context,
    recordings: &Recordings,
    options: &ChartOptions,
) -> Result<Chart> {
    let data = ChartData::new(context, recordings, &options.rows);
    let first = options
        .chosen(context)
        .into_iter()
        .find_map(|(draw, mut style)| {
            if let Title::Before(title) = style.title {
                style.title = Title::Instead(title);
            }
            options.at_size(draw, &data, style)
        });
    first.ok_or_else(|| {
        let suits = |(_, draw): &(&str, DrawChart)| draw(&data, &Style::default()).is_some();
        let others: Vec<_> = CHARTS
            .into_iter()
            .filter(suits)
            .map(|(name, _)| name)
            .collect();
        Error::new(format!(
            "the chart `{}` does not suit this result; these do: {}",
            options.charts.concat(),
            others.join(", ")
        ))
    })
}

pub(super) fn draw_for_page(
    context: &Context,
    recordings: &Recordings,
    options: &ChartOptions,
) -> Vec<PageChart> {
    let data = ChartData::new(context, recordings, &options.rows);
    let both = |(draw, style): (DrawChart, Style)| {
        let wide = Style {
            is_interactive: true,
            ..style
        };
        let narrow = Style {
            width: PHONE_WIDTH,
            // The page around it says all that.
            has_footnotes: false,
            ..wide.clone()
        };
        Some(PageChart {
            wide: options.at_size(draw, &data, wide)?,
            narrow: draw(&data, &narrow)?,
        })
    };
    options
        .chosen(context)
        .into_iter()
        .filter_map(both)
        .collect()
}

/// Text takes the room that it takes, so the chart is drawn once to learn what is left for its plots.
fn at_height(
    draw: DrawChart,
    data: &ChartData,
    style: Style,
    height: Option<f64>,
) -> Option<Chart> {
    let usual = draw(data, &style)?;
    let Some(height) = height else {
        return Some(usual);
    };
    let for_plots = height - (usual.height - usual.plots_height) / style.zoom;
    let stretch = (for_plots * style.zoom / usual.plots_height).max(LEAST_STRETCH);
    draw(data, &Style { stretch, ..style })
}
