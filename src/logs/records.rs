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

#[derive(Clone, Copy)]
enum Format {
    /// JSON or CSV, and what to call it if it is no known layout.
    Table(&'static str),
    /// Lines that a pattern reads.
    Text(Option<&'static Known>),
}

impl Format {
    /// A table's layout goes by its columns.
    fn known(self, sample: &Sample) -> Option<&'static Known> {
        match self {
            Self::Table(_) => KNOWN.of_table(sample),
            Self::Text(known) => known,
        }
    }

    fn layout(self, sample: Sample, wanted: Wanted) -> Result<Layout, String> {
        let name = match self {
            Self::Table(name) => name,
            Self::Text(_) => "lines that match `pattern`",
        };
        Layout::new(name, self.known(&sample), sample, wanted)
    }
}

pub(super) struct Records<'w> {
    format: Format,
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
        Self::new(Format::Table(kind), first, wanted)
    }

    pub fn of_text(
        known: Option<&'static Known>,
        first: Vec<Fields>,
        wanted: Wanted<'w>,
    ) -> Result<Self, String> {
        Self::new(Format::Text(known), first, wanted)
    }

    fn new(format: Format, mut first: Vec<Fields>, wanted: Wanted<'w>) -> Result<Self, String> {
        let is_a_table = matches!(format, Format::Table(_));
        let unopened = sample_of(&first);
        let cells = Cells::new(
            wanted.columns,
            format.known(&unopened),
            &unopened,
            is_a_table,
        )?;
        first.retain_mut(|fields| cells.open(fields));
        // The pattern's columns are there even if it matches none of the first records.
        let names = unopened.names.into_iter().chain(cells.groups());
        first.push(names.map(|name| (name, Cow::from(""))).collect());
        let sample = sample_of(&first);
        Ok(Self {
            format,
            cells,
            names: sample.names.iter().cloned().collect(),
            layout: format.layout(sample, wanted)?,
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
        let had_statuses = self.layout.has(Role::Status);
        let decimal_comma = self.layout.decimal_comma;
        self.layout = self.format.layout(sample, self.wanted)?;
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
