//! Where real requests meet the model: one trial, kept in step with the wall clock.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use hyper::HeaderMap;
use hyper::header::HeaderName;
use tokio::sync::{Notify, oneshot};

use super::journal::{Arrival, Counts, Journal};
use super::options::Options;
use super::reader::Reader;
use super::reply::Replies;
use crate::engine::Handle;
use crate::error::{Error, ErrorKind, Result};
use crate::logs::{Log, Numbering};
use crate::protocol::Response;
use crate::trial::{Dispatcher, Model, Note, Observer, Trial};
use crate::units::{Cost, Identity, Nanos};

/// Past this many clients or keys, newcomers share one identity.
const MOST_TRACKED: u32 = 100_000;

/// Logs each answer, and passes it to the connection that waits for it.
#[derive(Clone)]
struct Responder {
    /// By the number of their call.
    waiting: Rc<RefCell<HashMap<u32, WaitingRequest>>>,
    journal: Rc<RefCell<Journal>>,
}

struct WaitingRequest {
    arrival: Arrival,
    connection: oneshot::Sender<Response>,
}

impl Observer for Responder {
    fn note(&mut self, now: Nanos, note: Note) {
        if let Note::Attempt {
            call,
            response: Some(response),
            ..
        } = note
            && call.layer == 0
            && let Some(WaitingRequest {
                arrival,
                connection,
            }) = self.waiting.borrow_mut().remove(&call.number)
        {
            self.journal.borrow_mut().record(&arrival, now, response);
            // The connection may be gone.
            let _ = connection.send(response.clone());
        }
    }
}

pub(super) struct LiveServer {
    trial: RefCell<Dispatcher<'static>>,
    responder: Responder,
    pub reader: Reader<'static>,
    pub replies: Replies<'static>,
    started: Instant,
    /// When it started, since 1970.
    epoch: Nanos,
    rescheduled: Notify,
    requests: Cell<u32>,
    /// Clients and keys. Only hashes are kept, since either may be a credential.
    known: RefCell<[Numbering; 2]>,
    client_header: Option<HeaderName>,
    key_header: Option<HeaderName>,
    call_header: HeaderName,
}

/// Tells the model if the client hangs up before its answer.
struct HangUpGuard<'a> {
    server: &'a LiveServer,
    call: Handle,
}

impl Drop for HangUpGuard<'_> {
    fn drop(&mut self) {
        self.server.catch_up();
        self.server.trial.borrow_mut().hang_up(self.call);
        self.server.rescheduled.notify_one();
    }
}

impl LiveServer {
    pub fn new(model: &'static Model, options: Options) -> Result<Self> {
        let epoch = Nanos::from(
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default(),
        );

        let journal = Journal::new(options.log, &model.units, epoch);
        let responder = Responder {
            waiting: Rc::default(),
            journal: Rc::new(RefCell::new(journal)),
        };

        Ok(Self {
            trial: RefCell::new(Dispatcher::new(
                Trial::new(model, 0).observed_by(responder.clone()),
                epoch,
                Default::default(),
            )),
            responder,
            reader: Reader::new(model, 0, options.costs),
            replies: Replies::new(model),
            epoch,
            started: Instant::now(),
            rescheduled: Notify::new(),
            requests: Cell::new(0),
            known: RefCell::default(),
            client_header: options.client_header,
            key_header: options.key_header,
            call_header: options.call_header,
        })
    }

    /// Brings the model up to the present. An overrun stays with it, for [`Self::keep_time`] to report.
    fn catch_up(&self) -> Nanos {
        let now = self.started.elapsed().into();
        let _ = self.trial.borrow_mut().run_until(now);
        now
    }

    /// Handles the model's events as they fall due. Returns only if it overruns.
    pub async fn keep_time(&self) -> Error {
        loop {
            if let Err(overrun) = self
                .trial
                .borrow_mut()
                .run_until(self.started.elapsed().into())
            {
                return Error::of_kind(ErrorKind::Runaway, overrun.to_string());
            }
            let quiet = self.trial.borrow().quiet_until().min(Nanos::LONGEST);
            let _ = tokio::time::timeout_at(
                (self.started + quiet.into()).into(),
                self.rescheduled.notified(),
            )
            .await;
        }
    }

    /// The time since 1970.
    pub fn clock(&self) -> Nanos {
        self.epoch + self.started.elapsed().into()
    }

    fn identify(&self, headers: &HeaderMap, peer: IpAddr) -> Identity {
        let [clients, keys] = &mut *self.known.borrow_mut();
        let value = |name: &Option<HeaderName>| {
            name.as_ref()
                .and_then(|name| headers.get(name))
                .map(|value| value.as_bytes())
        };
        let client = clients.bounded(value(&self.client_header).ok_or(peer), MOST_TRACKED);
        Identity {
            client,
            key: keys.bounded(value(&self.key_header).ok_or(client), MOST_TRACKED),
        }
    }

    /// The model's answer, when it falls due. `None` if the server is stopping.
    pub async fn answer(&self, headers: &HeaderMap, peer: IpAddr, cost: Cost) -> Option<Response> {
        let who = self.identify(headers, peer);
        let number = self.requests.get();
        self.requests.set(number.wrapping_add(1));
        let arrived = self.catch_up();
        let (sender, mut receiver) = oneshot::channel();
        let call_id = headers.get(&self.call_header);
        let call = call_id.map(|id| self.responder.journal.borrow_mut().call(id.as_bytes()));
        let arrival = Arrival {
            arrived,
            client: who.client,
            call,
            cost,
        };
        let request = WaitingRequest {
            arrival,
            connection: sender,
        };
        self.responder.waiting.borrow_mut().insert(number, request);
        let call = self
            .trial
            .borrow_mut()
            .start_outside_call(number, who, cost);
        if let Ok(response) = receiver.try_recv() {
            return Some(response);
        }
        self.rescheduled.notify_one();
        let _guard = HangUpGuard { server: self, call };
        receiver.await.ok()
    }

    pub fn flush(&self) -> Result<Counts> {
        self.responder.journal.borrow_mut().flush()
    }

    pub fn close(&self) -> Result<(Option<Log>, Vec<String>)> {
        self.flush()?;
        Ok(self.responder.journal.borrow_mut().take_log())
    }
}
