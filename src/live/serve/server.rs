//! Where real requests meet the model: one trial, kept in step with the wall clock.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use http::HeaderMap;
use http::header::HeaderName;
use tokio::sync::{Notify, oneshot, watch};

use super::journal::{Journal, OutcomeCounts, RequestArrival};
use super::options::Options;
use crate::error::{Error, ErrorKind, Result};
use crate::live::pricing::Pricing;
use crate::live::reader::Reader;
use crate::live::reply::Replies;
use crate::logs::{Log, Numbering};
use crate::protocol::Response;
use crate::trial::{Command, Dispatcher, Model, Overrun, Trial, TrialEvent};
use crate::units::{Cost, Identity, Nanos};

/// Past this many clients or keys, newcomers share one identity.
const MOST_TRACKED: u32 = 100_000;

struct WaitingRequest {
    arrival: RequestArrival,
    connection: oneshot::Sender<Response>,
    /// Told when its service begins: the time at which that ends, and the success to come.
    stream: Option<oneshot::Sender<(Nanos, Response)>>,
}

pub(super) enum Outcome {
    Whole(Response),
    /// The first token of a stream is due, and the attempt goes on.
    Begun(Response, PendingAnswer),
}

/// An attempt that the model has yet to answer. Dropping it hangs up.
pub(super) struct PendingAnswer {
    pub receiver: oneshot::Receiver<Response>,
    _guard: HangUpGuard,
}

pub(super) struct LiveServer {
    trial: RefCell<Dispatcher<'static>>,
    /// By the number of their call.
    waiting: RefCell<HashMap<u32, WaitingRequest>>,
    journal: RefCell<Journal>,
    pub pricing: Pricing<'static>,
    pub replies: Replies<'static>,
    started: Instant,
    /// When it started, since 1970.
    epoch: Nanos,
    rescheduled: Notify,
    /// Whether the model has no replica to take a connection.
    pub is_down: watch::Sender<bool>,
    requests: Cell<u32>,
    /// Clients and keys. Only hashes are kept, since either may be a credential.
    known: RefCell<[Numbering; 2]>,
    client_header: Option<HeaderName>,
    key_header: Option<HeaderName>,
    call_header: HeaderName,
}

/// Tells the model if the client hangs up before its answer.
struct HangUpGuard {
    server: Rc<LiveServer>,
    call: u32,
}

impl Drop for HangUpGuard {
    fn drop(&mut self) {
        let (server, call) = (&self.server, self.call);
        if let Ok(now) = server.catch_up()
            && server.waiting.borrow().contains_key(&call)
        {
            server.obey(now, Command::HangUp { call, ordinal: 1 });
            server.end_call(now, call, Response::TIMEOUT);
            server.pass_on_answers(now);
        }
        server.rescheduled.notify_one();
    }
}

impl LiveServer {
    pub fn new(model: &'static Model, options: Options) -> Result<Self> {
        let epoch = Nanos::from(
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default(),
        );
        let trial = Dispatcher::new(Trial::new(model, 0), epoch, Default::default());
        Ok(Self {
            trial: RefCell::new(trial),
            waiting: RefCell::default(),
            journal: RefCell::new(Journal::new(options.log, &model.units, epoch)),
            pricing: Pricing::new(Reader::new(model, 0), options.costs),
            replies: Replies::new(model),
            epoch,
            started: Instant::now(),
            rescheduled: Notify::new(),
            is_down: watch::Sender::new(false),
            requests: Cell::new(0),
            known: RefCell::default(),
            client_header: options.client_header,
            key_header: options.key_header,
            call_header: options.call_header,
        })
    }

    /// Brings the model up to the present, and returns that time.
    fn catch_up(&self) -> std::result::Result<Nanos, Overrun> {
        let now = self.started.elapsed().into();
        loop {
            let reached = self.trial.borrow_mut().advance(now)?;
            self.pass_on_answers(reached);
            if reached >= now {
                let is_down = self.trial.borrow_mut().refuses_connections();
                self.is_down
                    .send_if_modified(|was_down| std::mem::replace(was_down, is_down) != is_down);
                return Ok(now);
            }
        }
    }

    /// An overrun stays with the trial, and [`Self::keep_time`] is woken to report it.
    fn obey(&self, now: Nanos, command: Command) {
        if self.trial.borrow_mut().obey(command).is_err() {
            self.rescheduled.notify_one();
        }
        self.pass_on_answers(now);
    }

    fn pass_on_answers(&self, now: Nanos) {
        // Ending a call can set off further answers.
        loop {
            let events = self.trial.borrow_mut().take_events();
            if events.is_empty() {
                return;
            }
            for event in events {
                match event {
                    TrialEvent::Answered { call, response, .. } => {
                        self.end_call(now, call, response)
                    }
                    TrialEvent::Serving {
                        call,
                        until,
                        success,
                        ..
                    } => {
                        let mut waiting = self.waiting.borrow_mut();
                        if let Some(stream) =
                            waiting.get_mut(&call).and_then(|own| own.stream.take())
                        {
                            let _ = stream.send((until, success));
                        }
                    }
                    TrialEvent::Started { .. } => {}
                }
            }
        }
    }

    /// Logs the answer, and passes it to the connection that waits for it.
    fn end_call(&self, now: Nanos, call: u32, response: Response) {
        let has_succeeded = response.succeeded();
        if let Some(request) = self.waiting.borrow_mut().remove(&call) {
            self.journal
                .borrow_mut()
                .record(&request.arrival, now, &response);
            // The connection may be gone.
            let _ = request.connection.send(response);
        }
        let _ = self.trial.borrow_mut().obey(Command::End {
            call,
            has_succeeded,
        });
    }

    /// Handles the model's events as they fall due. Returns only if it overruns.
    pub async fn keep_time(&self) -> Error {
        loop {
            if let Err(overrun) = self.catch_up() {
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

    /// The model's answer, when it falls due. A stream begins `time_of_stream` before that. `None` if the server is stopping.
    pub async fn answer(
        self: &Rc<Self>,
        headers: &HeaderMap,
        peer: IpAddr,
        cost: Cost,
        time_of_stream: Nanos,
    ) -> Option<Outcome> {
        let who = self.identify(headers, peer);
        let number = self.requests.get();
        self.requests.set(number.wrapping_add(1));
        let arrived = self
            .catch_up()
            .inspect_err(|_| self.rescheduled.notify_one())
            .ok()?;
        let (sender, mut receiver) = oneshot::channel();
        let (stream, service) = (!time_of_stream.is_zero()).then(oneshot::channel).unzip();
        let call_id = headers.get(&self.call_header);
        let call = call_id.map(|id| self.journal.borrow_mut().call(id.as_bytes()));
        let arrival = RequestArrival {
            arrived,
            client: who.client,
            call,
            cost,
        };
        let request = WaitingRequest {
            arrival,
            connection: sender,
            stream,
        };
        self.waiting.borrow_mut().insert(number, request);
        self.obey(
            arrived,
            Command::Start {
                call: number,
                who,
                cost,
            },
        );
        self.obey(
            arrived,
            Command::Send {
                call: number,
                node: 0,
                key: who.key,
            },
        );
        if let Ok(response) = receiver.try_recv() {
            return Some(Outcome::Whole(response));
        }
        self.rescheduled.notify_one();
        let _guard = HangUpGuard {
            server: self.clone(),
            call: number,
        };
        let first_token = async {
            let (until, success) = service?.await.ok()?;
            let due = Nanos(until.0.saturating_sub(time_of_stream.0));
            tokio::time::sleep_until((self.started + due.into()).into()).await;
            Some(success)
        };
        tokio::select! {
            biased;
            response = &mut receiver => response.ok().map(Outcome::Whole),
            Some(success) = first_token => Some(Outcome::Begun(success, PendingAnswer { receiver, _guard })),
        }
    }

    pub fn flush(&self) -> Result<OutcomeCounts> {
        self.journal.borrow_mut().flush()
    }

    pub fn close(&self) -> Result<(Option<Log>, Vec<String>)> {
        self.flush()?;
        Ok(self.journal.borrow_mut().take_log())
    }
}
