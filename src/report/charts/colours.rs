//! The colours of charts. They are all given for the light theme, and a table turns them dark.

use plotters::style::{RGBAColor, RGBColor};

pub const PAPER: RGBColor = rgb(0xffffff);
pub const INK: RGBColor = rgb(0x1f2933);
pub const MUTED: RGBColor = rgb(0x59636e);
pub const RULE: RGBColor = rgb(0xe4e7eb);
/// Failures are grey, so that a colour always means one policy, or with one policy one point.
pub const REJECTED: RGBColor = rgb(0xa9b1bb);
pub const FAILED: RGBColor = rgb(0x525c67);
pub const UNANSWERED: RGBColor = rgb(0xd2c8ba);
pub const BACKGROUND: RGBColor = rgb(0xb7a6d9);
pub const OFFERED: RGBColor = rgb(0x9aa3ad);
pub const DISTURBANCE: RGBAColor = RGBAColor(0xf0, 0xc4, 0x42, 0.25);
pub const SAFE: RGBAColor = RGBAColor(0x00, 0x9e, 0x73, 0.12);

/// Okabe and Ito's colour-blind safe palette, then colours from Paul Tol's.
const PALETTE: [u32; 12] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xd55e00, 0xcc79a7, 0x56b4e9, 0x332288, 0x999933, 0x882255,
    0x44aa99, 0xaa4499, 0x663300,
];

/// Each colour that changes in the dark theme, and what it becomes.
const DARK: [(RGBColor, RGBColor); 11] = [
    (PAPER, rgb(0x15191e)),
    (INK, rgb(0xe6eaee)),
    (MUTED, rgb(0xa4aeb9)),
    (RULE, rgb(0x2e353d)),
    (REJECTED, rgb(0x66707c)),
    (FAILED, rgb(0xb4bdc8)),
    (UNANSWERED, rgb(0x7d7160)),
    (rgb(PALETTE[0]), rgb(0x2f8fe0)),
    (rgb(PALETTE[6]), rgb(0x8b7bf0)),
    (rgb(PALETTE[8]), rgb(0xd9557f)),
    (rgb(PALETTE[11]), rgb(0xb07a45)),
];

/// The colours of a chart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Theme {
    /// Dark on white.
    #[default]
    Light,
    /// Light on near black.
    Dark,
}

impl Theme {
    /// Such as `#1F2933`.
    pub(crate) fn hex(self, colour: RGBColor) -> String {
        let changed = DARK
            .iter()
            .find(|(light, _)| self == Self::Dark && *light == colour);
        let RGBColor(red, green, blue) = changed.map_or(colour, |(_, dark)| *dark);
        format!("#{red:02X}{green:02X}{blue:02X}")
    }
}

pub const fn rgb(hex: u32) -> RGBColor {
    let [_, red, green, blue] = hex.to_be_bytes();
    RGBColor(red, green, blue)
}

/// The colour of the policy at this place in `compare`. What was observed is drawn in ink.
pub fn colour(policy: Option<usize>) -> RGBColor {
    policy.map_or(INK, |policy| rgb(PALETTE[policy % PALETTE.len()]))
}

/// How a curve is drawn.
#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: RGBColor,
    /// Where colour tells policies apart and dashes their points: the lengths of a dash and a gap in turn.
    pub dashes: Option<&'static [f64]>,
}

impl Pen {
    const DASHES: [&[f64]; 6] = [
        &[],
        &[7.0, 3.0],
        &[2.0, 3.0],
        &[9.0, 3.0, 2.0, 3.0],
        &[15.0, 4.0],
        &[4.0, 7.0],
    ];

    pub fn for_point(colour: RGBColor, point: usize) -> Self {
        Self {
            colour,
            dashes: Some(Self::DASHES[point % Self::DASHES.len()]),
        }
    }
}

impl From<RGBColor> for Pen {
    fn from(colour: RGBColor) -> Self {
        Self {
            colour,
            dashes: None,
        }
    }
}

/// CSS that turns the light charts of a page dark.
pub fn darkening_rules() -> String {
    let mut rules = String::new();
    for (colour, _) in DARK {
        let light = Theme::Light.hex(colour);
        let dark = Theme::Dark.hex(colour);
        for property in ["fill", "stroke"] {
            rules += &format!("[{property}=\"{light}\"]{{{property}:{dark}}}");
        }
    }
    rules
}
