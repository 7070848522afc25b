//! What a user may choose about charts.

use super::colours::Theme;
use crate::results::RowChoice;

/// Which charts are drawn, and how. By default: all that suit the result, light, and 900 pixels wide.
///
/// ```
/// use retrystorm::{ChartOptions, Runner, Scenario, Theme};
///
/// let mut options = ChartOptions::default();
/// options.charts = vec!["completed".into()];
/// options.rows.policies = vec!["full-jitter".into(), "paced".into()];
/// options.title = Some("Pacing wins".into());
/// options.theme = Theme::Dark;
/// let results = Scenario::load("herd")?.run()?;
/// let report = results.report(&options, &Runner::new())?;
/// assert_eq!(report.charts()[0].title, "Pacing wins");
/// # Ok::<(), retrystorm::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChartOptions {
    /// Only the charts of these names, if there are any.
    pub charts: Vec<String>,
    /// The policies and points to show.
    pub rows: RowChoice,
    /// The title of a single chart, or what the titles of several begin with.
    pub title: Option<String>,
    /// In place of that: a title for each of `charts`, in the same order.
    pub titles: Vec<String>,
    /// In pixels. Past 900, the text grows with it.
    pub width: Option<u32>,
    /// In pixels. By default each chart is as tall as it needs to be.
    pub height: Option<u32>,
    /// The colours.
    pub theme: Theme,
    /// Whether counts, rates and durations have a logarithmic axis.
    pub log_axis: bool,
}
