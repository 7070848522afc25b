//! A trial in which a program's own code makes the workload's calls, over HTTP and on the trial's clock.

use std::collections::HashMap;
use std::time::Duration;

use http::Request;
use indexmap::IndexMap;
use self_cell::self_cell;

use super::reader::{Content, PricedRequest, Reader};
use super::reply::{Answer, Replies};
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::{EPOCH, Status};
use crate::scenario::{Plan, Point, Scenario};
use crate::trial::{Command, Dispatcher, Model, Overrun, Script, Trial, TrialEvent};
use crate::units::{Cost, Nanos, Unit};

/// Something for the program that drives a trial to act on, now.
#[derive(Debug)]
pub enum Happening {
    /// A call starts. The program makes it, and then tells [`DrivenTrial::end_call`].
    Start(StartingCall),
    /// The answer to the request with this ticket.
    Answer(u64, HttpAnswer),
}

/// One of the workload's calls.
#[derive(Debug)]
#[non_exhaustive]
pub struct StartingCall {
    /// Counted from 0.
    pub number: u32,
    /// The client that makes it, counted from 0.
    pub client: u32,
    /// That client's key, counted from 0.
    pub key: u32,
    /// In each unit but `requests`.
    pub cost: IndexMap<String, u64>,
    /// The name of its class, if it has one.
    pub class: Option<String>,
    /// Whether it is a write.
    pub is_write: bool,
}

/// One attempt of a call.
#[derive(Debug)]
pub struct HttpRequest<'a> {
    /// The call's number.
    pub call: u32,
    /// Its place among [`DrivenTrial::providers`].
    pub provider: usize,
    /// Which of the workload's keys it uses.
    pub key: u32,
    /// Such as `POST`.
    pub method: &'a str,
    /// Such as `/v1/messages`.
    pub path: &'a str,
    /// It shapes the answer. What it costs is the call's cost.
    pub body: &'a [u8],
}

/// What `serve` would send.
#[derive(Debug)]
#[non_exhaustive]
pub struct HttpAnswer {
    /// Such as 429; or [`Self::CONNECT_FAILED`] or [`Self::RESET`], for which there is no HTTP answer.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// JSON, or server-sent events.
    pub body: String,
}

impl HttpAnswer {
    /// The request never reached the server.
    pub const CONNECT_FAILED: u16 = Status::CONNECT.0;
    /// The connection broke under the request.
    pub const RESET: u16 = Status::RESET.0;
}

impl From<Answer> for HttpAnswer {
    fn from(answer: Answer) -> Self {
        let headers = answer.headers().iter();
        let headers = headers.map(|(name, value)| {
            (
                name.to_string(),
                String::from_utf8_lossy(value.as_bytes()).into_owned(),
            )
        });
        Self {
            status: answer.status().as_u16(),
            headers: headers.collect(),
            body: answer.into_body(),
        }
    }
}

struct Running<'m> {
    trial: Dispatcher<'m>,
    /// By provider.
    readers: Vec<Reader<'m>>,
    replies: Replies<'m>,
}

self_cell!(
    struct Stage {
        owner: Model,
        #[not_covariant]
        dependent: Running,
    }
);

struct OpenCall {
    cost: Cost,
    attempts: u32,
}

/// One trial of a row from [`Scenario::add_driven`]. It meets the same calls and the same luck as the other rows'.
///
/// ```
/// use retrystorm::{Happening, HttpRequest, Scenario};
///
/// let mut scenario = Scenario::load("herd")?;
/// scenario.set("trials", "1")?.add_driven("one-try")?.compare(["one-try"])?;
/// let point = scenario.points()?.remove(0);
/// let mut trial = scenario.drive("one-try", &point, 0)?;
/// let mut calls = std::collections::HashMap::new();
/// while !trial.is_over() {
///     for happening in trial.advance(None)? {
///         match happening {
///             Happening::Start(call) => {
///                 let (call, key) = (call.number, call.key);
///                 let request = HttpRequest { call, key, provider: 0, method: "GET", path: "/", body: b"" };
///                 calls.insert(trial.send(&request)?, call);
///             }
///             Happening::Answer(ticket, answer) => trial.end_call(calls[&ticket], answer.status == 200)?,
///         }
///     }
/// }
/// let results = scenario.attach_scripts("one-try", &point, vec![trial.script()]).run()?;
/// assert_eq!(results.rows()[0].metric("lost").unwrap().mean, 80.0);
/// # Ok::<(), retrystorm::Error>(())
/// ```
pub struct DrivenTrial {
    stage: Stage,
    now: Nanos,
    script: Script,
    calls: HashMap<u32, OpenCall>,
    /// By call and ordinal: each request's ticket, and what it asked for.
    waiting: HashMap<(u32, u32), (u64, PricedRequest)>,
    attempt_of_ticket: HashMap<u64, (u32, u32)>,
    tickets: u64,
    /// Answers to requests that never reached the model.
    refusals: Vec<Happening>,
}

/// See [`Scenario::drive`].
pub(crate) fn drive(
    scenario: &Scenario,
    name: &str,
    point: &Point,
    number: u64,
) -> Result<DrivenTrial> {
    let plan = Plan::new(scenario)?;
    if !plan.attachments().driven.contains_key(name) {
        return Err(Error::new(format!("`{name}` is not a driven row")));
    }
    let model = driven_model(&plan, name, point)?;
    let stage = Stage::new(model, |model| Running {
        trial: Dispatcher::new(Trial::new(model, number), EPOCH, Default::default()),
        readers: providers(model)
            .map(|node| Reader::new(model, node))
            .collect(),
        replies: Replies::new(model),
    });
    Ok(DrivenTrial {
        stage,
        now: Nanos::ZERO,
        script: Script::default(),
        calls: HashMap::new(),
        waiting: HashMap::new(),
        attempt_of_ticket: HashMap::new(),
        tickets: 0,
        refusals: Vec::new(),
    })
}

pub(super) fn driven_model(plan: &Plan, name: &str, point: &Point) -> Result<Model> {
    let model = plan.model(&plan.at(point)?, point, name)?;
    if model
        .nodes
        .iter()
        .any(|node| node.rules.work.respect_deadline)
    {
        let message = "`respect_deadline` cannot be used with real code, whose requests do not carry their deadlines";
        return Err(Error::new(message).at_key("server.respect_deadline"));
    }
    Ok(model)
}

/// The nodes that code can send to: the server, and then each service that no other depends on.
pub(super) fn providers(model: &Model) -> impl Iterator<Item = usize> {
    model.layers[1..model.driven_layers]
        .iter()
        .map(|layer| layer.node)
}

fn stopped(overrun: Overrun) -> Error {
    Error::of_kind(ErrorKind::Runaway, overrun.to_string())
}

impl DrivenTrial {
    /// The wall-clock time at time zero, since 1970. Dates in answers count from it.
    pub const EPOCH: Duration = Duration::from_nanos(EPOCH.0);

    /// `server`, and then each service that no other depends on.
    pub fn providers(&self) -> Vec<String> {
        let model = self.stage.borrow_owner();
        providers(model)
            .map(|node| model.nodes[node].label().to_owned())
            .collect()
    }

    /// How many keys the workload has.
    pub fn keys(&self) -> u32 {
        self.stage.borrow_owner().layers[0].keys
    }

    /// The time since the trial began.
    pub fn now(&self) -> Duration {
        self.now.into()
    }

    /// Whether the horizon has come, or every call has ended.
    pub fn is_over(&self) -> bool {
        self.stage.with_dependent(|model, running| {
            self.now >= model.horizon || !running.trial.has_calls_left()
        })
    }

    /// Runs until something happens, but not past `until`.
    pub fn advance(&mut self, until: Option<Duration>) -> Result<Vec<Happening>> {
        let mut happenings = std::mem::take(&mut self.refusals);
        let until = if happenings.is_empty() {
            until.map_or(Nanos::NEVER, Nanos::from).max(self.now)
        } else {
            self.now
        };
        self.stage.with_dependent_mut(|model, running| {
            self.now = running.trial.advance(until).map_err(stopped)?;
            for event in running.trial.take_events() {
                match event {
                    TrialEvent::Started {
                        call,
                        who,
                        class,
                        cost,
                        is_write,
                    } => {
                        self.calls.insert(call, OpenCall { cost, attempts: 0 });
                        let units = (0..).map(Unit).zip(&model.units).skip(1);
                        happenings.push(Happening::Start(StartingCall {
                            number: call,
                            client: who.client,
                            key: who.key,
                            cost: units
                                .map(|(unit, name)| (name.clone(), cost.of(unit)))
                                .collect(),
                            class: usize::from(class.number)
                                .checked_sub(1)
                                .map(|index| model.class_names[index].clone()),
                            is_write,
                        }));
                    }
                    TrialEvent::Serving { .. } => {}
                    TrialEvent::Answered {
                        call,
                        ordinal,
                        response,
                    } => {
                        let Some((ticket, asked)) = self.waiting.remove(&(call, ordinal)) else {
                            continue;
                        };
                        self.attempt_of_ticket.remove(&ticket);
                        let answer = running.replies.to(&response, &asked, EPOCH + self.now);
                        happenings.push(Happening::Answer(ticket, answer.into()));
                    }
                }
            }
            Ok(happenings)
        })
    }

    /// Returns the ticket that its answer will have.
    pub fn send(&mut self, request: &HttpRequest) -> Result<u64> {
        let keys = self.keys();
        let open = self
            .calls
            .get_mut(&request.call)
            .filter(|_| request.key < keys);
        let node = providers(self.stage.borrow_owner()).nth(request.provider);
        let (Some(open), Some(node)) = (open, node) else {
            return Err(Error::new(
                "a request needs an open call, and one of the trial's keys and providers",
            ));
        };
        let head = Request::builder()
            .method(request.method)
            .uri(request.path)
            .body(());
        let (head, ()) = head
            .map_err(|error| Error::new(format!("a request is not HTTP: {error}")))?
            .into_parts();
        let content = Content {
            size: request.body.len() as u64,
            bytes: request.body.into(),
        };
        self.tickets += 1;
        let read = self.stage.with_dependent(|_, running| {
            let read = running.readers[request.provider].read_at_cost(&head, &content, open.cost);
            read.map_err(|refusal| HttpAnswer::from(running.replies.refuse(node, refusal)))
        });
        match read {
            Err(refusal) => self.refusals.push(Happening::Answer(self.tickets, refusal)),
            Ok(asked) => {
                open.attempts += 1;
                let attempt = (request.call, open.attempts);
                self.waiting.insert(attempt, (self.tickets, asked));
                self.attempt_of_ticket.insert(self.tickets, attempt);
                self.obey(Command::Send {
                    call: request.call,
                    node: node as u8,
                    key: request.key,
                })?;
            }
        }
        Ok(self.tickets)
    }

    /// The program stops waiting for the answer with this ticket, which counts as a timeout.
    pub fn hang_up(&mut self, ticket: u64) -> Result {
        let Some((call, ordinal)) = self.attempt_of_ticket.remove(&ticket) else {
            return Ok(());
        };
        self.waiting.remove(&(call, ordinal));
        self.obey(Command::HangUp { call, ordinal })
    }

    /// The call with this number is over. Any request of it that is still open is cancelled.
    pub fn end_call(&mut self, call: u32, has_succeeded: bool) -> Result {
        self.calls.remove(&call);
        self.obey(Command::End {
            call,
            has_succeeded,
        })
    }

    /// What the program has done, for [`Scenario::attach_scripts`].
    pub fn script(&self) -> Script {
        self.script.clone()
    }

    fn obey(&mut self, command: Command) -> Result {
        self.script.0.push((self.now.0, command));
        self.stage
            .with_dependent_mut(|_, running| running.trial.obey(command))
            .map_err(stopped)
    }
}
