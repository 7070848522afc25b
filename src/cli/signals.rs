//! Stopping a server in good order.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::error::{Error, Result};

/// It is notified at Ctrl-C or SIGTERM.
pub(super) fn on_ctrl_c() -> Result<Arc<Notify>> {
    let stop = Arc::new(Notify::new());
    let signalled = stop.clone();
    ctrlc::set_handler(move || signalled.notify_one())
        .map_err(|error| Error::new(format!("cannot catch Ctrl-C: {error}")))?;
    Ok(stop)
}
