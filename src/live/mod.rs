//! The server model behind real HTTP.
//!
//! Each request becomes a call of one attempt in a trial whose clock follows the wall clock.

mod http;
mod journal;
mod reply;
mod server;

use std::io::Write;
use std::net::TcpListener;
use std::rc::Rc;
use std::time::Duration;

use hyper::header::HeaderName;
use tokio::sync::Notify;

pub(crate) use journal::{Counts, LOG_COLUMNS};

use crate::error::{Error, Result};
use crate::logs::Log;
use crate::scenario::{Plan, Point};
use crate::settings::{Under, ensure};
use crate::trial::Model;
use crate::units::Nanos;
use server::LiveServer;

/// How often the log is flushed and the counts are shown.
const TICK: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub(crate) enum CostSource {
    Header(HeaderName),
    /// The body's size, in units of this many bytes.
    Body(u64),
}

pub(crate) struct Options {
    pub client_header: Option<HeaderName>,
    pub key_header: Option<HeaderName>,
    pub call_header: HeaderName,
    pub costs: Vec<(String, CostSource)>,
    pub duration: Option<Nanos>,
    pub log: Box<dyn Write>,
}

/// The model to serve. Settings that mean nothing against real clients are refused.
pub(crate) fn model(plan: &Plan) -> Result<Model> {
    let document = plan.at(&Point::new())?;
    let mut checks = vec![ensure(
        document.background.is_empty(),
        "background",
        "cannot be served live: only real clients make calls; remove it with --set background=false",
    )];
    for (path, server) in document.servers() {
        let has_policy = server.depends_on.is_empty() || server.policy.is_some();
        let refusals = [
            (
                !server.conflict,
                "conflict",
                "cannot be served live: a real request is one round trip, not a read and a write",
            ),
            (
                !server.respect_deadline,
                "respect_deadline",
                "cannot be served live: a real request does not carry its deadline",
            ),
            (
                has_policy,
                "depends_on",
                "needs `policy` to be served live, since there is no row to take one from",
            ),
        ];
        checks
            .extend(refusals.map(|(holds, key, message)| ensure(holds, key, message).under(&path)));
    }
    checks
        .into_iter()
        .try_for_each(|check| check)
        .map_err(|problem| plan.locate(problem))?;
    Ok(plan.outline(&document, &Point::new())?.open_ended())
}

/// Serves until `stop` or the end of `options.duration`. Returns what was seen, and any warnings about it.
pub(crate) fn serve(
    model: Model,
    listener: TcpListener,
    options: Options,
    stop: &Notify,
    show: impl Fn(&Counts),
) -> Result<(Option<Log>, Vec<String>)> {
    let failed = |error| Error::new(format!("cannot start the server: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(failed)?;
    let duration = Duration::from(options.duration.unwrap_or(Nanos::LONGEST));
    // Connections borrow the model for as long as the process serves.
    let server = Rc::new(LiveServer::new(Box::leak(Box::new(model)), options)?);
    let tasks = tokio::task::LocalSet::new();
    let outcome = tasks.block_on(&runtime, async {
        listener.set_nonblocking(true).map_err(failed)?;
        let listener = tokio::net::TcpListener::from_std(listener).map_err(failed)?;
        tokio::select! {
            () = http::accept(listener, server.clone()) => Ok(()),
            () = stop.notified() => Ok(()),
            () = tokio::time::sleep(duration) => Ok(()),
            error = server.keep_time() => Err(error),
            error = keep_reporting(&server, show) => Err(error),
        }
    });
    // Dropping the connections logs the attempts that were still waiting.
    drop(tasks);
    outcome?;
    server.close()
}

async fn keep_reporting(server: &LiveServer, show: impl Fn(&Counts)) -> Error {
    let mut shown = Counts::default();
    loop {
        tokio::time::sleep(TICK).await;
        match server.flush() {
            Err(error) => return error,
            Ok(counts) if counts == shown => {}
            Ok(counts) => {
                show(&counts);
                shown = counts;
            }
        }
    }
}
