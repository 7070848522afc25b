//! The flags that choose charts and their look.

use clap::{Args, ValueEnum};

use crate::{ChartOptions, RowChoice, Theme};

#[derive(Args)]
#[command(next_help_heading = "Charts, with --out")]
pub(super) struct ChartFlags {
    /// Draw only these charts, such as comparison,success
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "out")]
    chart: Vec<String>,
    /// Draw only these policies
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "out")]
    chart_policy: Vec<String>,
    /// In a sweep, draw the charts over time at this point: a varied key's value, or a variant's name
    #[arg(long, value_name = "KEY=VALUE", requires = "out")]
    chart_at: Vec<String>,
    /// A chart's title. Give one for each --chart, in order; or just one, which the titles of several then begin with
    #[arg(long, value_name = "TEXT", requires = "out")]
    title: Vec<String>,
    /// The width in pixels, or both sides as in 1920x1080. Text grows with it. A PNG has twice these pixels, to stay sharp [default: 900]
    #[arg(long, value_name = "WxH", value_parser = size, requires = "out")]
    size: Option<ChartSize>,
    /// The colours [default: light]
    #[arg(long, value_enum, requires = "out")]
    theme: Option<ThemeName>,
    /// Give counts, rates and durations a logarithmic axis
    #[arg(long, requires = "out")]
    log_axis: bool,
}

#[derive(Clone, Copy)]
struct ChartSize {
    width: u32,
    height: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ThemeName {
    Light,
    Dark,
}

fn size(text: &str) -> Result<ChartSize, &'static str> {
    let pixels = |text: &str| {
        text.trim()
            .parse()
            .map_err(|_| "expected a width in pixels, or both sides as in 1200x600")
    };
    Ok(match text.split_once(['x', 'X', '×']) {
        Some((width, height)) => ChartSize {
            width: pixels(width)?,
            height: Some(pixels(height)?),
        },
        None => ChartSize {
            width: pixels(text)?,
            height: None,
        },
    })
}

impl ChartFlags {
    pub fn options(&self) -> ChartOptions {
        let trimmed = |names: &[String]| names.iter().map(|name| name.trim().to_owned()).collect();
        let point = |text: &String| {
            let (key, value) = text.split_once('=').unwrap_or(("variant", text));
            (key.trim().to_owned(), value.trim().to_owned())
        };
        ChartOptions {
            charts: trimmed(&self.chart),
            rows: RowChoice {
                policies: trimmed(&self.chart_policy),
                points: self.chart_at.iter().map(point).collect(),
            },
            title: self
                .title
                .first()
                .filter(|_| self.title.len() == 1)
                .cloned(),
            titles: if self.title.len() > 1 {
                self.title.clone()
            } else {
                Vec::new()
            },
            width: self.size.map(|size| size.width),
            height: self.size.and_then(|size| size.height),
            theme: match self.theme {
                Some(ThemeName::Dark) => Theme::Dark,
                Some(ThemeName::Light) | None => Theme::Light,
            },
            log_axis: self.log_axis,
        }
    }
}
