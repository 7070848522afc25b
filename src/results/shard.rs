//! One machine's share of a sweep.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::scenario::Point;

/// Every `of`th point of a sweep, beginning with point `number`. It is read from text such as `"2/8"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub(crate) number: usize,
    pub(crate) of: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parsed = text.split_once('/').and_then(|(number, of)| {
            Some(Self {
                number: number.trim().parse().ok()?,
                of: of.trim().parse().ok()?,
            })
        });
        parsed
            .filter(|shard| (1..=shard.of).contains(&shard.number))
            .ok_or("expected K/N with K from 1 to N, such as 2/8")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}

impl Shard {
    pub(super) fn select(self, points: Vec<Point>) -> Result<Vec<Point>> {
        // One that was deserialised has not been checked.
        if !(1..=self.of).contains(&self.number) {
            return Err(Error::new(format!("there is no shard {self}")));
        }
        if self.of > points.len() {
            return Err(Error::new(format!(
                "--shard {self}: there are more shards than the {} sweep points",
                points.len()
            )));
        }
        Ok(self.share_of(points.into_iter()).collect())
    }

    /// Its own of `items`, which has one for each point of the whole sweep.
    pub(crate) fn share_of<T>(self, items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        items.skip(self.number - 1).step_by(self.of)
    }
}
