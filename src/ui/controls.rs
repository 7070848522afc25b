//! A control for every key that a scenario can take, made from the schema.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};

use super::key_table::label;
use super::wording::without_flags;
use crate::scenario::{KeyPath, Plan, Preset, Scenario, as_typed, key_of, schema};

/// The kinds of value that a slider can move, as the schema's titles begin.
const QUANTITIES: [&str; 5] = ["count", "duration", "rate", "share", "number"];
static ANYTHING: Value = Value::Bool(true);

/// One key.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Control {
    pub path: Vec<String>,
    /// As `--set` takes it.
    key: String,
    label: String,
    /// The entry of `vary` that sets it, if any does.
    swept_by: Option<String>,
    about: String,
    /// The kinds of value that it takes, in a few words.
    form: String,
    /// As it is typed. A table has none, and neither has a key that is left out and has no default.
    pub value: Option<String>,
    /// Whether the file or a preset gives it.
    pub is_given: bool,
    pub is_required: bool,
    /// The words that it takes, and whether it takes nothing else.
    words: Vec<String>,
    takes_only_words: bool,
    quantity: Option<ControlQuantity>,
    /// Whether it may be a table, although it is not one now.
    may_be_a_table: bool,
    /// The keys of a table, or the tables of a list.
    pub children: Option<Vec<Control>>,
    /// In a table of names that the user chooses: the form of an entry.
    entry_form: Option<String>,
}

#[derive(Serialize)]
struct ControlQuantity {
    kind: &'static str,
    minimum: Option<f64>,
    maximum: Option<f64>,
}

/// What the scenario has at one key, at three stages.
#[derive(Clone, Copy)]
struct Values<'a> {
    written: &'a Value,
    /// With presets and overrides worked in.
    given: &'a Value,
    /// With defaults too, if the scenario is valid.
    in_full: &'a Value,
}

impl<'a> Values<'a> {
    fn below(self, key: &str) -> Self {
        let below = |value: &'a Value| match key.parse::<usize>() {
            Ok(index) if value.is_array() => &value[index],
            _ => &value[key],
        };
        Self {
            written: below(self.written),
            given: below(self.given),
            in_full: below(self.in_full),
        }
    }

    /// Resolving leaves empty tables that nobody wrote.
    fn is_given(self) -> bool {
        let is_left_over = self.written.is_null() && *self.given == json!({});
        !self.given.is_null() && !is_left_over
    }

    fn shown(self) -> &'a Value {
        if self.given.is_null() {
            self.in_full
        } else {
            self.given
        }
    }
}

/// `plan` is `None` if the scenario is not valid.
pub(super) fn controls_of(scenario: &Scenario, plan: Option<&Plan>) -> Vec<Control> {
    let values = Values {
        written: &scenario.as_written(),
        given: scenario.given(),
        in_full: &scenario.in_full().unwrap_or_default(),
    };
    let mut controls = keys_of_table(&[], values);
    for (sweep, path) in plan.map(Plan::varied_paths).unwrap_or_default() {
        mark_as_swept(&mut controls, &path, sweep);
    }
    controls
}

fn mark_as_swept(controls: &mut [Control], swept: &KeyPath, sweep: &str) {
    let overlaps = |control: &&mut Control| {
        control
            .path
            .iter()
            .zip(swept.keys())
            .all(|(own, other)| own == other)
    };
    for control in controls.iter_mut().filter(overlaps) {
        match &mut control.children {
            Some(children) => mark_as_swept(children, swept, sweep),
            None => control.swept_by = Some(sweep.to_owned()),
        }
    }
}

fn control(path: Vec<String>, schema: &'static Value, values: Values) -> Control {
    let form = schema::form(schema);
    let choices = schema::choices(schema, None);
    let is_one_value = form == "draw" || form == "jitter" || schema.is_boolean();
    let takes_keys = !is_one_value && choices.iter().any(|choice| is_of_type(choice, "object"));
    let mut control = Control {
        key: key_of(path.iter().map(String::as_str)),
        label: label(&path),
        about: without_flags(&schema::prose(schema)),
        is_given: values.is_given(),
        ..Control::default()
    };
    match values.shown() {
        Value::Object(_) if takes_keys && path[0] != "variant" || path == ["variant"] => {
            control.children = Some(keys_of_table(&path, values));
            control.entry_form = entry_schema(&path, kind_at(&path, values)).map(schema::form);
        }
        Value::Array(items) if takes_keys && items.iter().any(Value::is_object) => {
            let item = |index: usize| Control {
                label: items[index]["service"]
                    .as_str()
                    .map_or(format!("Number {}", index + 1), String::from),
                ..self::control(
                    below(&path, &index.to_string()),
                    schema,
                    values.below(&index.to_string()),
                )
            };
            control.children = Some((0..items.len()).map(item).collect());
        }
        value => {
            // An override list leaves no trace in what is given.
            let value = if path == ["set"] {
                values.written
            } else {
                value
            };
            control.value = Some(value)
                .filter(|value| !value.is_null() && **value != json!([]))
                .map(as_typed);
            control.words = words(&choices);
            control.takes_only_words =
                !control.words.is_empty() && control.words.join(", ") == form;
            control.quantity =
                quantity(&choices).filter(|_| !value.is_object() && !value.is_array());
            control.may_be_a_table = takes_keys;
        }
    }
    Control {
        path,
        form,
        ..control
    }
}

fn keys_of_table(path: &[String], values: Values) -> Vec<Control> {
    let kind = kind_at(path, values);
    let schemas = schema::at(path, kind);
    let mut keys: IndexMap<&str, &Value> = schema::keys(path, kind);
    let of_the_kind = schemas
        .iter()
        .find(|schema| kind.is_some() && schema::kind_of(schema) == kind);
    // A kind's own keys, such as a bucket's burst and rate, go before those that all kinds share.
    keys.sort_by_key(|key, _| of_the_kind.is_none_or(|own| own["properties"].get(*key).is_none()));
    // A service is named by its table.
    if matches!(path, [table, _] if table == "service") {
        keys.shift_remove("name");
    }
    // Any other is a name that the user chose.
    let own_keys = Vec::from_iter(keys.keys().copied());
    let entry = entry_schema(path, kind).unwrap_or(&ANYTHING);
    for name in values
        .shown()
        .as_object()
        .into_iter()
        .flat_map(|table| table.keys())
    {
        keys.entry(name).or_insert(entry);
    }
    let is_required = |key: &str| {
        schemas
            .iter()
            .filter_map(|schema| schema["required"].as_array())
            .flatten()
            .any(|required| required == key)
    };

    let mut controls = Vec::new();
    for (key, schema) in keys {
        let mut control = control(below(path, key), schema, values.below(key));
        control.is_required = is_required(key);
        if !own_keys.contains(&key) {
            control.label = key.to_owned();
        }
        match key {
            "kind" if kind.is_some() => {
                control.about = of_the_kind
                    .map(|own| schema::prose(own))
                    .unwrap_or_default();
                control.value = kind.map(String::from);
                control.words = schema::kinds(path)
                    .into_iter()
                    .collect::<IndexSet<_>>()
                    .into_iter()
                    .map(String::from)
                    .collect();
                control.takes_only_words = true;
                controls.insert(0, control);
            }
            "use"
                if schemas
                    .iter()
                    .any(|schema| schema["properties"].get("use").is_some()) =>
            {
                let is_a_server = schema::keys(path, None).contains_key("latency");
                let presets = if is_a_server {
                    Preset::providers()
                } else {
                    Preset::policies()
                };
                control.words = presets
                    .iter()
                    .map(|preset| preset.name.to_owned())
                    .collect();
                control.value = values.written["use"].as_str().map(String::from);
                controls.push(control);
            }
            _ => controls.push(control),
        }
    }
    controls
}

/// The kind that the table at `path` has, or has by default. `None` if it has no kinds.
fn kind_at(path: &[String], values: Values) -> Option<&'static str> {
    let kinds = schema::kinds(path);
    let chosen = kinds.iter().find(|kind| values.shown()["kind"] == **kind);
    chosen.or(kinds.first()).copied()
}

/// The schema of each entry, if the table at `path` takes names that the user chooses.
fn entry_schema(path: &[String], kind: Option<&str>) -> Option<&'static Value> {
    let mut entries = schema::at(path, kind)
        .into_iter()
        .filter_map(|schema| schema.get("additionalProperties"));
    entries.find(|entry| **entry != false)
}

fn below(path: &[String], key: &str) -> Vec<String> {
    [path, &[key.to_owned()]].concat()
}

fn is_of_type(schema: &Value, json_type: &str) -> bool {
    schema["type"] == json_type || schema["type"][0] == json_type
}

fn words(choices: &[&Value]) -> Vec<String> {
    let mut words = IndexSet::new();
    for choice in choices {
        let listed = choice["enum"].as_array().into_iter().flatten();
        words.extend(listed.chain([&choice["const"]]).filter_map(Value::as_str));
        if is_of_type(choice, "boolean") {
            words.extend(["true", "false"]);
        }
    }
    words.into_iter().map(String::from).collect()
}

fn quantity(choices: &[&Value]) -> Option<ControlQuantity> {
    choices.iter().find_map(|choice| {
        let title = choice["title"].as_str()?;
        let kind = QUANTITIES
            .into_iter()
            .find(|kind| title.starts_with(kind))?;
        Some(ControlQuantity {
            kind,
            minimum: choice["minimum"].as_f64(),
            maximum: choice["maximum"].as_f64(),
        })
    })
}
