//! A log's columns and first records, by which its layout is told.

use super::columns::{Filter, is_wanted, wanted_texts};

#[derive(Clone, Default)]
pub(super) struct Sample {
    pub names: Vec<String>,
    /// Each is as long as `names`, or shorter.
    pub records: Vec<Vec<String>>,
}

pub(super) fn plain(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The same for any spelling of a column's name.
pub(super) fn checksum_of_name(name: &str) -> u32 {
    let mut checksum = flate2::Crc::new();
    checksum.update(plain(name).as_bytes());
    checksum.sum()
}

impl Sample {
    pub fn has(&self, name: &str) -> bool {
        self.find(name) != Ok(None)
    }

    /// Of two names that differ only in their punctuation or case, the one that is written as `wanted` is taken if
    /// that is no usual word.
    pub fn find(&self, wanted: &str) -> Result<Option<usize>, String> {
        let wanted_plain = plain(wanted);
        let alike: Vec<usize> = (0..self.names.len())
            .filter(|index| plain(&self.names[*index]) == wanted_plain)
            .collect();
        let mut exact = alike
            .iter()
            .filter(|index| self.names[**index] == wanted && wanted != wanted_plain);
        match (&alike[..], exact.next(), exact.next()) {
            ([] | [_], ..) => Ok(alike.first().copied()),
            (_, Some(only), None) => Ok(Some(*only)),
            ([first, ..], ..) => Err(format!(
                "two columns are named {:?}; rename one",
                self.names[*first]
            )),
        }
    }

    /// The columns of `"a + b"`, or the one that has that whole name. `None` if any is missing.
    pub fn find_sum(&self, sum: &str) -> Result<Option<Vec<usize>>, String> {
        if let Some(whole) = self
            .names
            .iter()
            .position(|name| name == sum && sum.contains('+'))
        {
            return Ok(Some(vec![whole]));
        }
        let found: Result<Vec<_>, _> = sum.split('+').map(|name| self.find(name.trim())).collect();
        Ok(found?.into_iter().collect())
    }

    /// The first value that a column has.
    pub fn example(&self, column: usize) -> &str {
        let mut values = self.records.iter().filter_map(|record| record.get(column));
        values
            .find(|value| !value.is_empty())
            .map_or("", String::as_str)
    }

    pub fn has_record_with(&self, filter: &Filter) -> bool {
        let passes = |record: &Vec<String>| {
            filter.iter().all(|(name, values)| {
                let value = self
                    .find(name)
                    .ok()
                    .flatten()
                    .and_then(|column| record.get(column));
                value.is_some_and(|value| is_wanted(value, &wanted_texts(values)))
            })
        };
        filter.is_empty() || self.records.iter().any(passes)
    }

    pub fn list(&self) -> String {
        const MOST_LISTED: usize = 40;
        let mut listed = self.names[..self.names.len().min(MOST_LISTED)].join(", ");
        if self.names.len() > MOST_LISTED {
            listed += &format!(" and {} more", self.names.len() - MOST_LISTED);
        }
        listed
    }
}
