//! Opens what users stored with an earlier release. No other module knows about earlier releases.
//!
//! A playground link holds a scenario's text, so it goes through the same steps as a scenario file.

mod config_extract;
#[cfg(not(target_family = "wasm"))]
mod folder;
mod result;
mod scenario;

pub(crate) use config_extract::upgrade_config_extract;
#[cfg(not(target_family = "wasm"))]
pub(crate) use folder::files_of_earlier_release;
pub(crate) use result::{RESULT_FORMAT, absent_from_early_results, check_result_format};
pub(crate) use scenario::{current_preset_name, upgrade_scenario};
