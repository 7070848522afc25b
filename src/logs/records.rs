//! Records of named fields, which may differ from one to the next, as columns.

use std::borrow::Cow;

use indexmap::IndexSet;

use super::builder::LogBuilder;
use super::cells::Cells;
use super::columns::Role;
use super::fields::Fields;
use super::known::{KNOWN, Known};
use super::layout::{Layout, Wanted};
use super::sample::Sample;

/// Past this many, a key that turns up late is no new column.
const MOST_KEYS: usize = 1_000;
const MOST_KEYS_AT_FIRST: usize = 200_000;

pub(super) struct Records<'w> {
    /// What to call it if it is no known layout.
    kind: &'static str,
    /// The layout of a text log. That of a table goes by its columns.
    of_text: Option<&'static Known>,
    is_a_table: bool,
    cells: Cells,
    names: IndexSet<String>,
    pub layout: Layout,
    wanted: Wanted<'w>,
}

impl<'w> Records<'w> {
    /// For JSON and CSV. The `first` records tell the layout.
    pub fn of_table(
        kind: &'static str,
        first: Vec<Fields>,
        wanted: Wanted<'w>,
    ) -> Result<Self, String> {
        Self::new(kind, None, true, first, wanted)
    }

    pub fn of_text(
        known: Option<&'static Known>,
        first: Vec<Fields>,
        wanted: Wanted<'w>,
    ) -> Result<Self, String> {
        Self::new("lines that match `pattern`", known, false, first, wanted)
    }

    fn new(
        kind: &'static str,
        of_text: Option<&'static Known>,
        is_a_table: bool,
        mut first: Vec<Fields>,
        wanted: Wanted<'w>,
    ) -> Result<Self, String> {
        let known_in = |sample: &Sample| of_text.or(KNOWN.of_table(sample).filter(|_| is_a_table));
        let unopened = sample_of(&first);
        let cells = Cells::new(wanted.columns, known_in(&unopened), &unopened, is_a_table)?;
        first.retain_mut(|fields| cells.open(fields));
        // The pattern's columns are there even if it matches none of the first records.
        let names = unopened.names.into_iter().chain(cells.groups());
        first.push(names.map(|name| (name, Cow::from(""))).collect());
        let sample = sample_of(&first);
        Ok(Self {
            kind,
            of_text,
            is_a_table,
            cells,
            names: sample.names.iter().cloned().collect(),
            layout: Layout::new(kind, known_in(&sample), sample, wanted)?,
            wanted,
        })
    }

    pub fn add(&mut self, mut fields: Fields, log: &mut LogBuilder) -> Result<(), String> {
        if !self.cells.open(&mut fields) {
            log.skipped += 1;
            return Ok(());
        }
        if self.names.len() <= MOST_KEYS && fields.keys().any(|name| !self.names.contains(name)) {
            self.add_columns(&fields, log)?;
        }
        let text = |index: usize| fields.get(&self.names[index]);
        let column = |index| text(index).map_or("", |text| text);
        // An application logs other events too, such as each arrival. A request with no answer has a null status.
        if let [status] = self.layout.columns(Role::Status)
            && text(*status).is_none()
            && self.layout.skips_records_without_status
            && self.layout.keeps(column)
        {
            log.skip_without_status();
            return Ok(());
        }
        log.add(&self.layout, column)
    }

    fn add_columns(&mut self, fields: &Fields, log: &mut LogBuilder) -> Result<(), String> {
        self.names.extend(fields.keys().cloned());
        let sample = Sample {
            names: self.names.iter().cloned().collect(),
            records: self.layout.sample.records.clone(),
        };
        let known = self
            .of_text
            .or(KNOWN.of_table(&sample).filter(|_| self.is_a_table));
        let had_statuses = self.layout.has(Role::Status);
        let decimal_comma = self.layout.decimal_comma;
        self.layout = Layout::new(self.kind, known, sample, self.wanted)?;
        self.layout.decimal_comma = decimal_comma;
        if !had_statuses && self.layout.has(Role::Status) {
            log.skip_all_so_far();
        }
        Ok(())
    }
}

fn sample_of(records: &[Fields]) -> Sample {
    let keys = records
        .iter()
        .flat_map(Fields::keys)
        .take(MOST_KEYS_AT_FIRST);
    let names: IndexSet<&String> = keys.collect();
    let record = |fields: &Fields| {
        let text = |name: &&String| fields.get(*name).map(Cow::to_string).unwrap_or_default();
        names.iter().map(text).collect()
    };
    Sample {
        records: records.iter().map(record).collect(),
        names: names.iter().copied().cloned().collect(),
    }
}
