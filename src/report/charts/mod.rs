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
mod fit;
mod font;
mod heat_map;
mod labels;
mod latency;
mod layers;
mod legend;
mod limits;
mod load;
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
pub use options::ChartOptions;
pub(super) use search::{pareto, tipping};
pub(super) use waits::waits;

use std::ops::RangeInclusive;

use super::context::Context;
use crate::error::{Error, Result};
use crate::results::Recordings;
use crate::settings::unknown;
use series::ChartData;
use style::{Style, Title};

/// Draws its chart, or nothing if that would not suit the result.
type DrawChart = fn(&ChartData, &Style) -> Option<Chart>;

const CHARTS: [(&str, DrawChart); 14] = [
    ("sweep", sweep::draw),
    ("heat-map", heat_map::draw),
    ("comparison", comparison::draw),
    ("load", load::draw),
    ("success", success::draw),
    ("layers", layers::draw),
    ("services", services::draw),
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

    fn chosen(&self) -> impl Iterator<Item = DrawChart> {
        let is_chosen =
            |name: &str| self.charts.is_empty() || self.charts.iter().any(|own| own == name);
        CHARTS
            .into_iter()
            .filter(move |(name, _)| is_chosen(name))
            .map(|(_, draw)| draw)
    }

    fn style(&self) -> Style {
        let usual = Style::default();
        Style {
            width: self.width.map_or(usual.width, f64::from),
            theme: self.theme,
            log_axis: self.log_axis,
            title: match self.title.clone() {
                None => Title::Usual,
                Some(title) if self.chosen().count() == 1 => Title::Instead(title),
                Some(title) => Title::Before(title),
            },
            ..usual
        }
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
            if self
                .height
                .is_some_and(|height| chart.height.round() > height.into())
            {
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
    options
        .chosen()
        .filter_map(|draw| at_height(draw, &data, options.style(), options.height))
        .collect()
}

pub(super) fn draw_for_page(
    context: &Context,
    recordings: &Recordings,
    options: &ChartOptions,
) -> Vec<PageChart> {
    let data = ChartData::new(context, recordings, &options.rows);
    let wide = Style {
        is_interactive: true,
        ..options.style()
    };
    let narrow = Style {
        width: PHONE_WIDTH,
        ..wide.clone()
    };
    let both = |draw: DrawChart| {
        Some(PageChart {
            wide: at_height(draw, &data, wide.clone(), options.height)?,
            narrow: draw(&data, &narrow)?,
        })
    };
    options.chosen().filter_map(both).collect()
}

/// Text takes the room that it takes, so the chart is drawn once to learn what is left for its plots.
fn at_height(
    draw: DrawChart,
    data: &ChartData,
    style: Style,
    height: Option<u32>,
) -> Option<Chart> {
    let usual = draw(data, &style)?;
    let Some(height) = height else {
        return Some(usual);
    };
    let for_plots = f64::from(height) - (usual.height - usual.plots_height);
    let stretch = (for_plots / usual.plots_height).max(LEAST_STRETCH);
    draw(data, &Style { stretch, ..style })
}
