//! CSV, as programs and spreadsheets save it.

use std::io::{BufRead, Read};

use csv::{ByteRecord, Reader, ReaderBuilder, StringRecord, Trim};

use super::{Builder, Columns, Trouble};

fn reader<R: Read>(input: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(input)
}

fn split(line: &str, delimiter: u8) -> Vec<String> {
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .trim(Trim::All)
        .from_reader(line.as_bytes());
    reader.records().flatten().next().map_or(Vec::new(), |record| record.iter().map(String::from).collect())
}

/// The header is the widest line of the head that names a time, so titles above it are passed over.
fn find_header(head: &[String], columns: &Columns) -> Option<(usize, u8, Vec<String>)> {
    let candidates = head
        .iter()
        .enumerate()
        .flat_map(|(index, line)| b",;\t|".map(|delimiter| (index, delimiter, split(line, delimiter))));
    let filled = |names: &[String]| names.iter().filter(|name| !name.is_empty()).count();
    candidates.filter(|(.., names)| columns.is_header(names)).rev().max_by_key(|(.., names)| filled(names))
}

pub(super) fn read(
    head: &[String],
    mut input: impl BufRead,
    columns: &Columns,
    units: &[String],
    log: &mut Builder,
) -> Result<(), Trouble> {
    let (header, delimiter, names) = find_header(head, columns).ok_or_else(|| {
        format!(
            "it is neither JSON Lines nor a known access log, and no header in its first lines has a column {:?}; \
             name the column with `time`, or give an nginx `log_format`",
            columns.time.as_deref().unwrap_or("time")
        )
    })?;
    let skipped = header as u64 + 1;
    let mut layout = columns.layout(&names, units).map_err(Trouble::at(skipped))?;
    layout.decimal_comma = delimiter != b',';
    for _ in 0..skipped {
        input.skip_until(b'\n')?;
    }
    let (mut reader, mut bytes) = (reader(input, delimiter), ByteRecord::new());
    while reader.read_byte_record(&mut bytes).map_err(|error| error.to_string())? {
        let line = skipped + bytes.position().map_or(0, csv::Position::line);
        let record = StringRecord::from_byte_record_lossy(bytes);
        let filled = |field: &str| !field.trim().is_empty();
        let is_repeated_header = record.iter().map(str::trim).eq(names.iter().map(String::as_str));
        if record.iter().skip(names.len()).any(filled) {
            return Err(Trouble::at(line)(format!(
                "it has {} fields, but the header has {}",
                record.len(),
                names.len()
            )));
        }
        if record.iter().any(|field| field.contains('\n')) && record.len() < names.len() {
            return Err(Trouble::at(line)("a quote is never closed".into()));
        }
        if record.iter().any(filled) && !is_repeated_header && !record[0].starts_with('#') {
            log.add(&layout, |index| record.get(index).unwrap_or_default()).map_err(Trouble::at(line))?;
        }
        bytes = record.into_byte_record();
    }
    Ok(())
}
