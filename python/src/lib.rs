//! `retrystorm._native`: the Rust library's public API for the Python package, with no logic of its own.

mod driven;
mod fit;
mod results;
mod scenario;
mod work;

use std::ffi::OsString;

use pyo3::prelude::*;
use retrystorm::{Page, Preset, Topic};

#[pyfunction]
fn command_line(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| retrystorm::run_command_line_with(arguments))
}

#[pyfunction]
fn schema() -> String {
    retrystorm::Scenario::schema().to_string()
}

/// The name, description and text of each scenario, policy or provider that is shipped.
#[pyfunction]
fn presets(kind: &str) -> Vec<(&'static str, String, &'static str)> {
    let presets = match kind {
        "policies" => Preset::policies(),
        "providers" => Preset::providers(),
        _ => Preset::scenarios(),
    };
    presets
        .iter()
        .map(|preset| (preset.name, preset.description(), preset.text))
        .collect()
}

#[pyfunction]
fn listing(topic: &str) -> Option<results::Document> {
    let topic = match topic {
        "scenarios" => Topic::Scenarios,
        "policies" => Topic::Policies,
        "providers" => Topic::Providers,
        "metrics" => Topic::Metrics,
        "keys" => Topic::Keys,
        _ => return None,
    };
    Some(results::Document::of(
        &Page::listing(&[topic], true),
        Vec::new(),
    ))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::driven::CodeTrial;
    #[pymodule_export]
    use super::fit::fit;
    #[pymodule_export]
    use super::results::{Chart, Document, Results};
    #[pymodule_export]
    use super::scenario::Scenario;
    #[pymodule_export]
    use super::{command_line, listing, presets, schema};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const EPOCH: u64 = retrystorm::DrivenTrial::EPOCH.as_secs();
}
