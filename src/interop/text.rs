//! Values as configs write them.

use serde_json::Value;

pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(table) => {
            table.retain(|_, inner| !inner.is_null());
            table.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub(super) fn pretty_yaml(mut document: Value) -> String {
    drop_nulls(&mut document);
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(&document, options).expect("JSON can be written as YAML")
}

/// As protocol buffers write a duration.
pub(super) fn in_seconds(seconds: f64) -> String {
    format!("{}s", (seconds * 1e9).round() / 1e9)
}

/// Such as `2s` or `1500ms`, and at least `1ms`. Istio takes no part of a millisecond, and Spring and the Gateway API no decimal point.
pub(super) fn in_whole_units(seconds: f64) -> String {
    match ((seconds * 1e3).round() as u64).max(1) {
        // The Gateway API takes five digits.
        milliseconds if milliseconds >= 100_000_000 || milliseconds % 3_600_000 == 0 => {
            format!("{}h", milliseconds.div_ceil(3_600_000))
        }
        milliseconds if milliseconds % 1000 == 0 || milliseconds >= 100_000 => {
            format!("{}s", milliseconds.div_ceil(1000))
        }
        milliseconds => format!("{milliseconds}ms"),
    }
}
