//! What passes between a trial and a program that makes its calls' decisions from outside.

use serde::{Deserialize, Serialize};

use crate::protocol::{Class, Response};
use crate::units::{Cost, Identity, Nanos};

/// All that a program did in one [`DrivenTrial`](crate::DrivenTrial). Playing it again gives the same trial.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script(
    /// Each with its time in nanoseconds.
    pub(crate) Vec<(u64, Command)>,
);

impl Script {
    /// Whether the program started its own calls, in place of the workload's.
    pub(crate) fn starts_calls(&self) -> bool {
        match self.0.first() {
            #[cfg(feature = "serve")]
            Some((_, Command::Start { .. })) => true,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Command {
    /// A real client begins a call. Only `serve` and whole programs send this, and their scripts are never saved.
    #[cfg(feature = "serve")]
    #[serde(skip)]
    Start {
        call: u32,
        who: Identity,
        cost: Cost,
    },
    Send {
        call: u32,
        node: u8,
        key: u32,
    },
    /// Attempts are counted from 1 within their call.
    HangUp {
        call: u32,
        ordinal: u32,
    },
    End {
        call: u32,
        has_succeeded: bool,
    },
}

/// Something for the program to act on.
#[derive(Debug)]
pub(crate) enum TrialEvent {
    Started {
        call: u32,
        who: Identity,
        class: Class,
        cost: Cost,
        is_write: bool,
    },
    /// A worker has begun on an attempt that will succeed unless a fault cuts it short. Only a program that asks for these gets them.
    #[cfg_attr(
        not(feature = "serve"),
        expect(dead_code, reason = "only `serve` and `exec` ask")
    )]
    Serving {
        call: u32,
        #[cfg_attr(all(not(unix), feature = "serve"), expect(dead_code))]
        ordinal: u32,
        until: Nanos,
        /// With what the limits advertise now.
        success: Response,
    },
    Answered {
        call: u32,
        ordinal: u32,
        response: Response,
    },
}
