//! What to say about a name that is not known.

/// "unknown `what` `name`", with the nearest known name or else the choices.
pub(crate) fn unknown<S: AsRef<str>>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = S>,
) -> String {
    let known: Vec<String> = known
        .into_iter()
        .map(|name| name.as_ref().to_owned())
        .collect();
    let lower = name.to_lowercase();
    let likeness = |other: &String| {
        let within =
            other.len() > 2 && lower.len() > 2 && (lower.contains(other) || other.contains(&lower));
        strsim::normalized_damerau_levenshtein(&lower, other) + if within { 0.4 } else { 0.0 }
    };
    let nearest = known
        .iter()
        .rev()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let name = name.escape_debug();
    match nearest {
        Some(near) if likeness(near) >= 0.55 => {
            format!("unknown {what} `{name}`; did you mean `{near}`?")
        }
        Some(_) => format!(
            "unknown {what} `{name}`; the choices are {}",
            known.join(", ")
        ),
        None => format!("unknown {what} `{name}`; there is none here"),
    }
}
