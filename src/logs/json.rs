//! JSON: an object on each line, or records in the arrays of a document.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use serde_json::value::RawValue;

use super::builder::LogBuilder;
use super::fields::{Fields, fields_of, flatten, items, object};
use super::known::KNOWN;
use super::layout::{Layout, Wanted};
use super::lines::{Lines, ReadError};
use super::records::Records;

const LARGEST_DOCUMENT: u64 = 1 << 30;
/// This many of a document's first records tell its layout.
const SAMPLED_RECORDS: usize = 200;

/// Whether a log whose first line is this has one record on each line.
pub(super) fn is_lines(first: &str, wanted: Wanted) -> bool {
    let Some(record) = serde_json::from_str(first)
        .ok()
        .filter(|value: &&RawValue| value.get().starts_with('{'))
    else {
        return false;
    };
    wanted.columns.records.is_none() && known_path(record).is_none()
}

pub(super) fn read_lines(
    head: &[&str],
    lines: Lines<impl BufRead>,
    wanted: Wanted,
    log: &mut LogBuilder,
) -> Result<Layout, ReadError> {
    let first: Vec<Fields> = head.iter().flat_map(|line| fields_of(line)).collect();
    let mut table = Records::of_table("JSON", first, wanted)?;
    lines.for_each(|line| match fields_of(line) {
        // A proxy's own messages stand among its records, but a broken record is not one of those.
        Err(_) if table.layout.skips_other_lines && !line.trim_start().starts_with('{') => {
            log.skipped += 1;
            Ok(())
        }
        fields => table.add(fields?, log),
    })?;
    Ok(table.layout)
}

/// One document, or several in a row.
pub(super) fn read_documents(
    input: impl Read,
    wanted: Wanted,
    log: &mut LogBuilder,
) -> Result<Layout, ReadError> {
    let mut bytes = Vec::new();
    if input.take(LARGEST_DOCUMENT + 1).read_to_end(&mut bytes)? as u64 > LARGEST_DOCUMENT {
        return Err(
            "it is past the limit of 1 GiB for a JSON document; write a record on each line".into(),
        );
    }
    let whole = String::from_utf8_lossy(&bytes);
    let mut records = Vec::new();
    for document in serde_json::Deserializer::from_str(&whole).into_iter::<&RawValue>() {
        let document = document.map_err(|error| format!("it is not JSON: {error}"))?;
        let path = wanted
            .columns
            .records
            .as_deref()
            .or_else(|| known_path(document));
        let path: Vec<&str> = path.into_iter().flat_map(|path| path.split('.')).collect();
        collect(document, &path, &mut Vec::new(), &mut records);
    }
    if records.is_empty() {
        return Err("it has no records where they were looked for; give the dotted path to their array with `records`".into());
    }
    let first: Vec<Fields> = records
        .iter()
        .take(SAMPLED_RECORDS)
        .map(JsonRecord::fields)
        .collect();
    let advice = |message: String| match &first[..] {
        [only] if only.values().any(|value| value.starts_with('[')) => {
            let arrays: Vec<_> = only
                .iter()
                .filter(|(_, value)| value.starts_with('['))
                .map(|(name, _)| name.as_str())
                .collect();
            format!(
                "it is one JSON document; name its array of records with `records`. It has {}",
                arrays.join(", ")
            )
        }
        _ => message,
    };
    let mut table = Records::of_table("JSON", first.clone(), wanted).map_err(advice)?;
    for (number, record) in (1..).zip(&records) {
        table
            .add(record.fields(), log)
            .map_err(|message| format!("record {number}: {message}"))?;
    }
    Ok(table.layout)
}

/// A record, and the objects beside the arrays that it lies in, such as OpenTelemetry's `resource`.
struct JsonRecord<'a> {
    own: &'a RawValue,
    around: Vec<(Cow<'a, str>, &'a RawValue)>,
}

impl<'a> JsonRecord<'a> {
    fn fields(&self) -> Fields<'a> {
        let mut fields = Fields::new();
        flatten("", self.around.iter().cloned().collect(), &mut fields);
        flatten("", object(self.own).unwrap_or_default(), &mut fields);
        fields
    }
}

/// Follows `path` through objects, and through every item of each array on the way.
fn collect<'a>(
    value: &'a RawValue,
    path: &[&str],
    around: &mut Vec<(Cow<'a, str>, &'a RawValue)>,
    records: &mut Vec<JsonRecord<'a>>,
) {
    for item in items(value).unwrap_or_else(|| vec![value]) {
        let Some((key, rest)) = path.split_first() else {
            records.push(JsonRecord {
                own: item,
                around: around.clone(),
            });
            continue;
        };
        let mut parent = object(item).unwrap_or_default();
        let Some(inner) = parent.shift_remove(*key) else {
            continue;
        };
        let outer = around.len();
        around.extend(
            parent
                .into_iter()
                .filter(|(_, beside)| beside.get().starts_with('{')),
        );
        collect(inner, rest, around, records);
        around.truncate(outer);
    }
}

fn known_path(document: &RawValue) -> Option<&'static str> {
    KNOWN.paths_to_records().find(|path| {
        let mut records = Vec::new();
        collect(
            document,
            &path.split('.').collect::<Vec<_>>(),
            &mut Vec::new(),
            &mut records,
        );
        !records.is_empty()
    })
}
