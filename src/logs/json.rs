//! JSON: an object on each line, or records in the arrays of a document.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;

use super::builder::LogBuilder;
use super::columns::Role;
use super::known::KNOWN;
use super::layout::{Layout, Wanted};
use super::lines::{Lines, ReadError};
use super::sample::Sample;

const MOST_KEYS: usize = 1_000;
/// An object whose dotted name is longer than this is not looked into, which bounds the recursion.
const LONGEST_PREFIX: usize = 200;
const LARGEST_DOCUMENT: u64 = 1 << 30;
/// This many of a document's first records tell its layout.
const SAMPLED_RECORDS: usize = 200;

type Object<'a> = IndexMap<Cow<'a, str>, &'a RawValue>;
type Fields<'a> = IndexMap<String, Cow<'a, str>>;

/// A value's text as written, so that a long number loses no digit.
fn text(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => "".into(),
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted).unwrap_or_default(),
        other => other.into(),
    }
}

fn object(value: &RawValue) -> Option<Object<'_>> {
    value
        .get()
        .starts_with('{')
        .then(|| serde_json::from_str(value.get()).ok())?
}

fn items(value: &RawValue) -> Option<Vec<&RawValue>> {
    value
        .get()
        .starts_with('[')
        .then(|| serde_json::from_str(value.get()).ok())?
}

/// Nested objects give dotted names, such as `http.status`.
fn flatten<'a>(prefix: &str, record: Object<'a>, fields: &mut Fields<'a>) {
    for (name, value) in record {
        if prefix.len() < LONGEST_PREFIX
            && let Some(inner) = object(value).or_else(|| pairs(value))
        {
            flatten(&format!("{prefix}{name}."), inner, fields);
        } else {
            fields.insert(
                format!("{prefix}{name}"),
                text(only_text_in(value).unwrap_or(value)),
            );
        }
    }
}

/// A list of names and values, as HAR keeps headers and OpenTelemetry attributes.
fn pairs(list: &RawValue) -> Option<Object<'_>> {
    list.get()
        .strip_prefix('[')?
        .trim_start()
        .strip_prefix('{')?;
    let mut pairs = Object::new();
    for item in items(list)? {
        let pair = object(item)?;
        let name = text(pair.get("name").or(pair.get("key"))?).to_lowercase();
        let value = *pair.get("value")?;
        // OpenTelemetry wraps a value in an object that names its type.
        let wrapped = object(value).and_then(|wrapper| wrapper.into_values().next());
        pairs.insert(name.into(), wrapped.unwrap_or(value));
    }
    Some(pairs)
}

/// Go writes each header as a list.
fn only_text_in(list: &RawValue) -> Option<&RawValue> {
    list.get().strip_prefix("[\"")?;
    match items(list)?[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn fields_of(line: &str) -> Result<Fields<'_>, String> {
    let record = serde_json::from_str(line)
        .map_err(|error| format!("not a JSON object, at column {}", error.column()))?;
    let mut fields = Fields::new();
    flatten("", record, &mut fields);
    Ok(fields)
}

/// Records whose keys may differ, as columns.
struct JsonTable<'w> {
    names: IndexSet<String>,
    layout: Layout,
    wanted: Wanted<'w>,
}

impl<'w> JsonTable<'w> {
    fn new(first: &[Fields], wanted: Wanted<'w>) -> Result<Self, String> {
        let names: IndexSet<String> = first
            .iter()
            .flat_map(Fields::keys)
            .take(MOST_KEYS * SAMPLED_RECORDS)
            .cloned()
            .collect();
        let record = |fields: &Fields| {
            names
                .iter()
                .map(|name| fields.get(name).map(Cow::to_string).unwrap_or_default())
                .collect()
        };
        let sample = Sample {
            names: names.iter().cloned().collect(),
            records: first.iter().map(record).collect(),
        };
        let layout = Layout::new("JSON", KNOWN.of_table(&sample), sample, wanted)?;
        Ok(Self {
            names,
            layout,
            wanted,
        })
    }

    fn add(&mut self, fields: &Fields, log: &mut LogBuilder) -> Result<(), String> {
        // A key may first turn up in a later record.
        if self.names.len() <= MOST_KEYS && fields.keys().any(|name| !self.names.contains(name)) {
            self.names.extend(fields.keys().cloned());
            let sample = Sample {
                names: self.names.iter().cloned().collect(),
                records: self.layout.sample.records.clone(),
            };
            let had_statuses = self.layout.has(Role::Status);
            self.layout = Layout::new("JSON", KNOWN.of_table(&sample), sample, self.wanted)?;
            if !had_statuses && self.layout.has(Role::Status) {
                log.skip_all_so_far();
            }
        }
        let text = |index: usize| fields.get(&self.names[index]);
        // An application logs other events too, such as each arrival. A request with no answer has a null status.
        if let [status] = self.layout.columns(Role::Status)
            && text(*status).is_none()
            && self.layout.skips_records_without_status
            && self
                .layout
                .keeps(|index| text(index).map_or("", |text| text))
        {
            log.skip_without_status();
            return Ok(());
        }
        log.add(&self.layout, |index| text(index).map_or("", |text| text))
    }
}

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
    let mut table = JsonTable::new(&first, wanted)?;
    lines.for_each(|line| match fields_of(line) {
        // A proxy's own messages stand among its records, but a broken record is not one of those.
        Err(_) if table.layout.skips_other_lines && !line.trim_start().starts_with('{') => {
            log.skipped += 1;
            Ok(())
        }
        fields => table.add(&fields?, log),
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
    let mut table = JsonTable::new(&first, wanted).map_err(advice)?;
    for (number, record) in (1..).zip(&records) {
        table
            .add(&record.fields(), log)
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
