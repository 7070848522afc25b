//! The colours of charts.

use plotters::style::RGBColor;

pub const INK: RGBColor = RGBColor(0x1f, 0x29, 0x33);
pub const MUTED: RGBColor = RGBColor(0x59, 0x63, 0x6e);
pub const RULE: RGBColor = RGBColor(0xe4, 0xe7, 0xeb);

/// Okabe and Ito's colour-blind safe palette, then colours from Paul Tol's.
const PALETTE: [u32; 12] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xd55e00, 0xcc79a7, 0x56b4e9, 0x332288, 0x999933, 0x882255,
    0x44aa99, 0xaa4499, 0x663300,
];

/// The colour of the policy at this place in `compare`. What was observed is drawn in ink.
pub fn colour(policy: Option<usize>) -> RGBColor {
    policy.map_or(INK, |policy| {
        let [_, red, green, blue] = PALETTE[policy % PALETTE.len()].to_be_bytes();
        RGBColor(red, green, blue)
    })
}

pub fn hex(policy: usize) -> String {
    format!("#{:06x}", PALETTE[policy % PALETTE.len()])
}
