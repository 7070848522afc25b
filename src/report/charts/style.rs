//! How one drawing of a chart is to look.

use super::colours::Theme;

pub const USUAL_WIDTH: f64 = 900.0;
/// Under this width, panels go one below another.
const ROOM_FOR_TWO: f64 = 600.0;

#[derive(Clone, Debug)]
pub struct Style {
    /// As it is laid out.
    pub width: f64,
    /// The finished picture is this many times as large, text and all.
    pub zoom: f64,
    /// Multiplies the height of every plot.
    pub stretch: f64,
    pub theme: Theme,
    pub log_axis: bool,
    pub title: Title,
    /// Whether the numbers behind the chart are written below it.
    pub has_footnotes: bool,
    /// Whether marks carry their data, for the script of the HTML report.
    pub is_interactive: bool,
}

#[derive(Clone, Debug)]
pub enum Title {
    Usual,
    Instead(String),
    Before(String),
}

impl Default for Style {
    fn default() -> Self {
        Self {
            width: USUAL_WIDTH,
            zoom: 1.0,
            stretch: 1.0,
            theme: Theme::Light,
            log_axis: false,
            title: Title::Usual,
            has_footnotes: true,
            is_interactive: false,
        }
    }
}

impl Style {
    pub fn is_narrow(&self) -> bool {
        self.width < ROOM_FOR_TWO
    }

    /// How many of `count` panels go side by side.
    pub fn across(&self, count: usize) -> usize {
        if self.is_narrow() {
            1
        } else {
            count.clamp(1, 2)
        }
    }
}
