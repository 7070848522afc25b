//! Labels beside points, placed so that they cover nothing.

use plotters::style::RGBColor;

use super::area::{Area, Coord};
use super::canvas::Canvas;
use super::colours::PAPER;
use super::font::Font;
use super::panel::Panel;

const LINE: f64 = 16.0;

/// Labels the point at `value`, with a line to it if the label is far. Its place is added to those `taken`.
pub fn label(
    canvas: &mut Canvas,
    panel: &Panel,
    value: Coord,
    text: &str,
    colour: RGBColor,
    taken: &mut Vec<Area>,
) {
    panel.pin(canvas, value, |canvas, coord| {
        let lines = Font::LABEL.wrap_within(text, panel.plot.width() - 8.0, 3);
        let place = free_place(coord, &lines, panel.plot, taken);
        let nearest = (
            coord.0.clamp(place.left, place.right),
            coord.1.clamp(place.top, place.bottom),
        );
        if (nearest.0 - coord.0).abs() + (nearest.1 - coord.1).abs() > 16.0 {
            canvas.line(&[coord, nearest], colour, 0.75);
        }
        // It stands on the paper's colour, so that no line strikes through it.
        canvas.block(place, PAPER);
        for (number, line) in (0..).zip(&lines) {
            let y = place.top + LINE * (f64::from(number) + 0.5);
            canvas.text(line, (place.left + 2.0, y), Font::LABEL);
        }
        taken.push(place);
    });
}

/// The place nearest `coord` for a label of these lines that is inside `plot` and covers nothing.
fn free_place((x, y): Coord, lines: &[String], plot: Area, taken: &[Area]) -> Area {
    let widths = lines.iter().map(|line| Font::LABEL.width(line));
    let half = widths.fold(0.0, f64::max) / 2.0 + 2.0;
    let half_height = LINE * lines.len() as f64 / 2.0;
    // In a narrow plot there may be room on neither side.
    let centred = x.min(plot.right - half).max(plot.left + half) - x;
    let distance = |(shift, rise): &Coord| (shift.abs() - half).abs() + rise.abs();
    let rises =
        (0..60).map(|step| f64::from((step + 1) / 2) * if step % 2 == 0 { 11.0 } else { -11.0 });
    let mut places: Vec<_> = rises
        .flat_map(|rise| {
            [8.0, 40.0, 110.0, 240.0]
                .into_iter()
                .flat_map(move |gap| [(gap + half, rise), (-gap - half, rise)])
                .chain([(centred, rise)])
        })
        .collect();
    places.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    let fits = |label: &Area| {
        label.left >= plot.left
            && label.right <= plot.right
            && label.top >= plot.top
            && label.bottom <= plot.bottom
    };
    let mut labels = places
        .into_iter()
        .map(|(shift, rise)| Area::around((x + shift, y + rise), half, half_height))
        .filter(fits)
        .peekable();
    let nearest = labels
        .peek()
        .copied()
        .unwrap_or(Area::around((x, y), half, half_height));
    labels
        .find(|label| !taken.iter().any(|other| label.overlaps(*other)))
        .unwrap_or(nearest)
}
