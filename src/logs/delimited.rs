//! CSV, as programs and spreadsheets save it.

use std::io::{BufRead, Read};

use csv::{ByteRecord, Reader, ReaderBuilder, StringRecord, Trim};

use super::builder::LogBuilder;
use super::cells::Cells;
use super::columns::Columns;
use super::csv_guard::CsvGuard;
use super::fields::Fields;
use super::known::KNOWN;
use super::layout::{Layout, Wanted, is_header};
use super::lines::{Lines, ReadError};
use super::records::Records;
use super::sample::Sample;

fn reader<R: Read>(input: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .terminator(csv::Terminator::Any(b'\n'))
        .from_reader(input)
}

fn split(line: &str, delimiter: u8) -> Vec<String> {
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .trim(Trim::All)
        .from_reader(line.as_bytes());
    reader
        .records()
        .flatten()
        .next()
        .map_or(Vec::new(), |record| {
            record.iter().map(String::from).collect()
        })
}

/// The header is the widest line of the head that names a time, so titles above it are passed over.
fn find_header(head: &[String], columns: &Columns) -> Option<(usize, u8, Vec<String>)> {
    // The W3C's extended format, as CloudFront writes it.
    if let Some((index, names)) = head
        .iter()
        .enumerate()
        .find_map(|(index, line)| Some((index, line.strip_prefix("#Fields:")?)))
    {
        let delimiter = if head.iter().any(|line| line.contains('\t')) {
            b'\t'
        } else {
            b' '
        };
        return Some((
            index,
            delimiter,
            names.split_whitespace().map(String::from).collect(),
        ));
    }
    let candidates = head.iter().enumerate().flat_map(|(index, line)| {
        b",;\t|".map(|delimiter| (index, delimiter, split(line, delimiter)))
    });
    let filled = |names: &[String]| names.iter().filter(|name| !name.is_empty()).count();
    candidates
        .filter(|(.., names)| is_header(names, columns))
        .rev()
        .max_by_key(|(.., names)| filled(names))
}

pub(super) fn is_a_header(line: &str, columns: &Columns) -> bool {
    find_header(&[line.to_owned()], columns).is_some()
}

/// For a file in which no line can be the header.
fn no_header(head: &[String], columns: &Columns) -> String {
    let first = head
        .iter()
        .find(|line| !line.trim().is_empty())
        .map_or("", String::as_str);
    let names = b",;\t|"
        .map(|delimiter| split(first, delimiter))
        .into_iter()
        .max_by_key(Vec::len)
        .unwrap_or_default();
    let found: String = Sample {
        names,
        records: Vec::new(),
    }
    .list()
    .chars()
    .take(300)
    .collect();
    format!(
        "it is in no known layout, and no header in its first lines has a column {:?}; name the column with `time`, or give a `pattern` or an nginx `log_format`. Its first line has: {found}",
        columns.time.as_deref().unwrap_or("time")
    )
}

pub(super) fn read(
    head: &[String],
    input: impl BufRead,
    wanted: Wanted,
    log: &mut LogBuilder,
) -> Result<Layout, ReadError> {
    let (header, delimiter, names) =
        find_header(head, wanted.columns).ok_or_else(|| no_header(head, wanted.columns))?;
    let skipped = header as u64 + 1;
    let is_w3c = head[header].starts_with("#Fields:");
    let records = head[header + 1..]
        .iter()
        .map(|line| split(line, delimiter))
        .collect();
    let sample = Sample {
        names: names.clone(),
        records,
    };
    let mut rows = Rows::new(sample, delimiter, wanted).map_err(ReadError::at(skipped))?;
    let last_read = rows.last_read(names.len());
    let mut lines = Lines { input, number: 0 };
    for _ in 0..skipped {
        lines.next(&mut Vec::new())?;
    }
    // With one terminator, and one after the last record too, the reader's line count is exact.
    let input = lines.input.chain(&b"\n"[..]);
    let mut reader = reader(
        CsvGuard::new(input, delimiter, names.len(), skipped),
        delimiter,
    );
    let mut bytes = ByteRecord::new();
    while reader
        .read_byte_record(&mut bytes)
        .map_err(|error| error.to_string())?
    {
        let record = StringRecord::from_byte_record_lossy(bytes);
        let inner_lines = record.as_slice().matches('\n').count() as u64;
        let failed = ReadError::at(
            (skipped + reader.position().line())
                .saturating_sub(1 + inner_lines)
                .max(skipped + 1),
        );
        let filled = |field: &str| !field.trim().is_empty();
        let is_repeated_header = record
            .iter()
            .map(str::trim)
            .eq(names.iter().map(String::as_str));
        if record.iter().any(filled)
            && !is_repeated_header
            && !record[0].starts_with(if is_w3c { "#" } else { "# " })
        {
            if record.iter().skip(names.len()).any(filled) || record.len() <= last_read {
                return Err(failed(format!(
                    "it has {} fields, but the header has {}",
                    record.len(),
                    names.len()
                )));
            }
            let added = match &mut rows {
                Rows::Plain(layout) => log.add(layout, |index| &record[index]),
                Rows::WithInnerColumns(records) => records.add(row_as_fields(&names, &record), log),
            };
            added.map_err(failed)?;
        }
        bytes = record.into_byte_record();
    }
    let layout = match rows {
        Rows::Plain(layout) => *layout,
        Rows::WithInnerColumns(records) => records.layout,
    };
    reader.into_inner().error.map_or(Ok(layout), Err)
}

/// Most tables are read by position, which is much quicker.
enum Rows<'w> {
    Plain(Box<Layout>),
    WithInnerColumns(Box<Records<'w>>),
}

impl<'w> Rows<'w> {
    fn new(sample: Sample, delimiter: u8, wanted: Wanted<'w>) -> Result<Self, String> {
        let known = KNOWN.of_table(&sample);
        if Cells::new(wanted.columns, known, &sample, true)?.opens_any_of(&sample.names) {
            let first = sample.records.iter();
            let first =
                first.map(|row| row_as_fields(&sample.names, row.iter().map(String::as_str)));
            // A file with no row has its columns all the same.
            let header = row_as_fields(&sample.names, std::iter::repeat(""));
            let mut records = Records::of_table("CSV", first.chain([header]).collect(), wanted)?;
            records.layout.decimal_comma = delimiter != b',';
            return Ok(Self::WithInnerColumns(Box::new(records)));
        }
        let mut layout = Layout::new("CSV", known, sample, wanted)?;
        layout.decimal_comma = delimiter != b',';
        Ok(Self::Plain(Box::new(layout)))
    }

    /// The position of the last cell that a row must have.
    fn last_read(&self, width: usize) -> usize {
        match self {
            Self::Plain(layout) => layout.used().max().unwrap_or(0),
            Self::WithInnerColumns(_) => width - 1,
        }
    }
}

fn row_as_fields<'t>(names: &[String], cells: impl IntoIterator<Item = &'t str>) -> Fields<'t> {
    let cells = cells.into_iter().map(Into::into);
    names.iter().cloned().zip(cells).collect()
}
