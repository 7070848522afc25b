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
    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub fn columns(self, count: usize) -> Vec<Self> {
        const GAP: f64 = 14.0;
        let step = (self.width() + GAP) / count as f64;
        (0..count)
            .map(|index| self.left + step * index as f64)
            .map(|left| Self {
                left,
                right: left + step - GAP,
                ..self
            })
            .collect()
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }
}
