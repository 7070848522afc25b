//! Changing a list that is written over several lines, and keeping the comments of the items that stay.

use toml_edit::{Array, RawString};

/// Lays out `new` as `old` is. Each item that both have keeps the comments above it and at the end of its line.
pub(super) fn keep_layout(old: &Array, new: &mut Array) {
    let text = |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or("").to_owned();
    // A gap is the whitespace and comments between two items. Its first line belongs to the item before it.
    let mut gaps = vec![String::new()];
    for item in old {
        *gaps.last_mut().expect("there is one") += &text(item.decor().prefix());
        gaps.push(text(item.decor().suffix()));
    }
    *gaps.last_mut().expect("there is one") += &text(Some(old.trailing()));
    if old.is_empty() || !gaps.iter().any(|gap| gap.contains('\n')) {
        return;
    }
    let split = |gap: &'_ String| {
        gap.split_once('\n')
            .map(|(end, rest)| (end.to_owned(), rest.to_owned()))
    };
    let end_of_line = |index: usize| split(&gaps[index]).unwrap_or_default().0;
    let lines_above = |index: usize| split(&gaps[index]).map(|(_, rest)| rest);
    let last_lines = (0..old.len())
        .rev()
        .find_map(lines_above)
        .unwrap_or_else(|| "    ".into());
    let indent = last_lines.rsplit('\n').next().unwrap_or("");

    let parsed = |value: &toml_edit::Value| value.to_string().parse::<toml::Value>().ok();
    let values = Vec::from_iter(
        old.iter()
            .map(|item| parsed(&item.clone().decorated("", ""))),
    );
    let mut previous_comment = end_of_line(0);
    for item in new.iter_mut() {
        item.decor_mut().clear();
        let place = values.iter().position(|value| *value == parsed(item));
        let above = place.and_then(lines_above).unwrap_or_else(|| indent.into());
        *item = item
            .clone()
            .decorated(format!("{previous_comment}\n{above}"), "");
        previous_comment = place
            .map(|place| end_of_line(place + 1))
            .unwrap_or_default();
    }
    new.set_trailing_comma(true);
    new.set_trailing(format!(
        "{previous_comment}\n{}",
        lines_above(old.len()).unwrap_or_default()
    ));
}
