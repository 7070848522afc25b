//! Places and rectangles on a figure, in pixels from its top left corner.

pub type Coord = (f64, f64);

#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Area {
    /// Between columns.
    pub const GAP: f64 = 14.0;

    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub fn columns(self, count: usize) -> Vec<Self> {
        let step = (self.width() + Self::GAP) / count as f64;
        (0..count)
            .map(|index| self.left + step * index as f64)
            .map(|left| Self {
                left,
                right: left + step - Self::GAP,
                ..self
            })
            .collect()
    }

    pub fn around((x, y): Coord, half_width: f64, half_height: f64) -> Self {
        Self {
            left: x - half_width,
            top: y - half_height,
            right: x + half_width,
            bottom: y + half_height,
        }
    }

    /// The upper `share` of it, and the rest.
    pub fn split(self, share: f64) -> (Self, Self) {
        let line = self.top + share * self.height();
        (
            Self {
                bottom: line,
                ..self
            },
            Self { top: line, ..self },
        )
    }

    /// Room for `count` panels, `across` to a row.
    pub fn grid(self, count: usize, across: usize) -> Vec<Self> {
        let rows = count.div_ceil(across);
        let height = self.height() / rows as f64;
        let tops = (0..rows).map(|row| self.top + height * row as f64);
        tops.flat_map(|top| {
            Self {
                top,
                bottom: top + height,
                ..self
            }
            .columns(across)
        })
        .take(count)
        .collect()
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }
}
