//! The server model behind real sockets.
//!
//! Each request becomes a call of one attempt in a trial whose clock follows the wall clock.

mod body;
mod connections;
mod journal;
mod options;
mod server;

use std::cell::Cell;
use std::net::TcpListener;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::header::HeaderName;
use tokio::sync::Notify;

pub(crate) use connections::listen;
pub(crate) use journal::{LOG_COLUMNS, OutcomeCounts};
pub(crate) use options::Options;

use crate::error::{Error, Result};
use crate::fit::ObservedLog;
use crate::lint::{of_replies, sentences};
use crate::logs::Log;
use crate::results::Results;
use crate::scenario::{Document, Plan, Point, Scenario};
use crate::server::ServerSettings;
use crate::settings::{Checked, Problem, Under, ensure};
use crate::trial::Model;
use crate::units::Nanos;
use server::LiveServer;

/// The row whose calls the real clients make.
const REAL_CLIENTS: &str = "clients of serve";
/// How often the log is flushed and the counts are shown.
const TICK: Duration = Duration::from_millis(250);

/// A scenario's server, at the first point of its sweep, ready for real clients.
pub(crate) struct Servable {
    plan: Arc<Plan>,
    model: Model,
}

/// What a live server saw.
pub(crate) struct Served {
    /// `None` if no attempt arrived.
    pub results: Option<Results>,
    pub warnings: Vec<String>,
}

impl Servable {
    /// Requests will carry costs in these `units`. Settings that mean nothing against real clients are refused.
    pub fn new<'u>(mut scenario: Scenario, units: impl Iterator<Item = &'u str>) -> Result<Self> {
        for unit in units {
            scenario.define_unit(unit)?;
        }
        let sweep = Plan::new(&scenario)?;
        let mut scenario = sweep.scenario_at(&sweep.points()?[0])?;
        let plan = Plan::new(&scenario)?;
        let document = plan.at(&Point::new())?;
        check(&document).map_err(|problem| plan.locate(problem))?;
        // A row of code may fall back and rotate keys, so compiling only that would skip some checks.
        plan.outline(&document, &Point::new())?;
        let driven = Plan::new(scenario.add_driven(REAL_CLIENTS)?)?;
        let model = driven
            .model(&driven.at(&Point::new())?, &Point::new(), REAL_CLIENTS)?
            .open_ended();
        Ok(Self {
            plan: Arc::new(plan),
            model,
        })
    }

    /// Whether any limit counts this unit.
    pub fn limits(&self, unit: &str) -> bool {
        let mut limits = self
            .plan
            .document
            .servers()
            .flat_map(|(_, server)| server.limit.values());
        limits.any(|limit| limit.unit == unit)
    }

    /// The header that the server takes a request's key from; `None` if each client is its own key.
    pub fn key_header(&self) -> Result<Option<HeaderName>> {
        let name = self.model.nodes[0]
            .settings
            .key_header
            .as_deref()
            .unwrap_or("authorization");
        let refuse = |_| {
            let problem = Problem::at("key_header", "expected the name of a header, or \"none\"");
            self.plan.locate(problem.under("server"))
        };
        (name != "none")
            .then(|| name.parse().map_err(refuse))
            .transpose()
    }

    /// What to say before serving.
    pub fn warnings(&self) -> Vec<String> {
        sentences(&of_replies(&self.model.nodes[0].settings))
    }

    /// Serves until `stop`, or the end of `options.duration`.
    pub fn serve(
        self,
        listener: TcpListener,
        options: Options,
        stop: &Notify,
        show: impl Fn(&OutcomeCounts),
    ) -> Result<Served> {
        let (log, warnings) = serve(self.model, listener, options, stop, show)?;
        let observed = log.map(|log| ObservedLog {
            name: "serve".into(),
            columns: Default::default(),
            path: None,
            log,
        });
        Ok(Served {
            results: observed.map(|log| Results::observed_alone(log, self.plan)),
            warnings,
        })
    }
}

fn check(document: &Document) -> Checked {
    ensure(
        document.background.is_empty(),
        "background",
        "cannot be served live: only real clients make calls; remove it with --set background=false",
    )?;
    for (path, server) in document.servers() {
        check_server(server).under(&path)?;
    }
    Ok(())
}

fn check_server(server: &ServerSettings) -> Checked {
    ensure(
        !server.conflict,
        "conflict",
        "cannot be served live: a real request is one round trip, not a read and a write",
    )?;
    ensure(
        !server.respect_deadline,
        "respect_deadline",
        "cannot be served live: a real request does not carry its deadline",
    )?;
    const NO_CLASS: &str = "cannot be served live: a real request has no class";
    ensure(!server.queue.goes_by_priority(), "order", NO_CLASS).under(&["queue"])?;
    ensure(
        server
            .depends_on
            .iter()
            .all(|dependency| dependency.class.is_empty()),
        "class",
        NO_CLASS,
    )
    .under(&["depends_on"])?;
    ensure(
        !server.queue.shed_retries_first,
        "shed_retries_first",
        "cannot be served live: a real request does not say that it is a retry",
    )
    .under(&["queue"])?;
    for (name, change) in &server.change {
        for key in ["limit", "advertise", "respect_deadline"] {
            ensure(
                !change.keys.contains_key(key),
                key,
                "cannot be served live as a change",
            )
            .under(&["change", name])?;
        }
    }
    ensure(
        server.policy.is_some()
            || server
                .depends_on
                .iter()
                .all(|dependency| dependency.policy.is_some()),
        "depends_on",
        "needs `policy` to be served live, since there is no row to take one from",
    )
}

/// Returns what was seen, and any warnings about it.
fn serve(
    model: Model,
    listener: TcpListener,
    options: Options,
    stop: &Notify,
    show: impl Fn(&OutcomeCounts),
) -> Result<(Option<Log>, Vec<String>)> {
    let failed = |error| Error::io("start the server", &error);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(failed)?;
    let duration = Duration::from(options.duration.unwrap_or(Nanos::LONGEST));
    // Connections borrow the model for as long as the process serves.
    let server = Rc::new(LiveServer::new(Box::leak(Box::new(model)), options)?);
    let shown = Cell::new(OutcomeCounts::default());
    let report = || {
        let counts = server.flush()?;
        if shown.replace(counts) != counts {
            show(&counts);
        }
        Ok(())
    };
    let tasks = tokio::task::LocalSet::new();
    let outcome = tasks.block_on(&runtime, async {
        listener.set_nonblocking(true).map_err(failed)?;
        let listener = tokio::net::TcpListener::from_std(listener).map_err(failed)?;
        tokio::select! {
            ended = connections::accept(listener, server.clone()) => ended.map_err(failed),
            () = stop.notified() => Ok(()),
            () = tokio::time::sleep(duration) => Ok(()),
            error = server.keep_time() => Err(error),
            error = keep_reporting(report) => Err(error),
        }
    });
    // Dropping the connections logs the attempts that were still waiting.
    drop(tasks);
    outcome?;
    report()?;
    server.close()
}

async fn keep_reporting(report: impl Fn() -> Result) -> Error {
    loop {
        tokio::time::sleep(TICK).await;
        if let Err(error) = report() {
            return error;
        }
    }
}
