//! Small numbers in place of ids.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Numbers distinct texts in order of appearance. It keeps hashes, since ids can be long and many.
#[derive(Default)]
pub(crate) struct Numbering {
    known: HashMap<u64, u32>,
    count: u32,
    of_empty: Option<u32>,
}

impl Numbering {
    pub fn of(&mut self, text: impl Hash) -> u32 {
        self.bounded(text, u32::MAX)
    }

    /// The same, and quicker where many are empty.
    pub fn of_repeated(&mut self, text: &str) -> u32 {
        if !text.is_empty() {
            return self.of(text);
        }
        let number = self.of_empty.unwrap_or_else(|| self.fresh());
        *self.of_empty.insert(number)
    }

    /// Once `most` numbers are out, every new text gets the number `most`.
    pub fn bounded(&mut self, text: impl Hash, most: u32) -> u32 {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        if self.count >= most {
            return self.known.get(&hasher.finish()).copied().unwrap_or(most);
        }
        let number = *self.known.entry(hasher.finish()).or_insert(self.count);
        if number == self.count {
            self.count += 1;
        }
        number
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// A number that no text has.
    pub fn fresh(&mut self) -> u32 {
        self.count += 1;
        self.count - 1
    }
}
