//! The places in an answer where a client looks for a wait.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub(crate) enum HintSource {
    RetryAfter,
    RetryAfterMs,
    XAmzRetryAfter,
    Reset,
    AnyReset,
    Body,
}

impl HintSource {
    pub fn name(self) -> String {
        write(&self).as_str().unwrap_or_default().to_owned()
    }
}
