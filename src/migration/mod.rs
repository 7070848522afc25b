//! Opens what users stored with an earlier release. No other module knows about earlier releases.
//!
//! A playground link holds a scenario's text, so it goes through the same steps as a scenario file.

mod result;
mod scenario;

pub(crate) use result::{RESULT_FORMAT, check_result_format};
pub(crate) use scenario::{current_preset_name, upgrade_scenario};
