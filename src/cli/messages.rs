//! What goes to stderr.

use std::io::Write;

use crate::Scenario;
use crate::error::Result;

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic if that is closed.
pub(super) fn tell(text: &str) {
    let harmless = text.replace(|c: char| c.is_control() && c != '\n', " ");
    let _ = writeln!(std::io::stderr(), "{harmless}");
}

pub(super) fn warn(warnings: &[String]) {
    for warning in warnings {
        tell(&format!("warning: {warning}"));
    }
}

/// For commands that look at only the first point of what may be a sweep.
pub(super) fn note_first_point(scenario: &Scenario) -> Result {
    if let [first, _, ..] = &scenario.points()?[..] {
        let settings: Vec<_> = first
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        tell(&format!(
            "note: this is the sweep's first point, {}; choose another with --set",
            settings.join(" ")
        ));
    }
    Ok(())
}
