//! The model's side of one trial of a program: its requests become calls and attempts, and get the answers of `serve`.

use std::collections::HashMap;

use http::header::HOST;
use http::request::Parts;
use indexmap::{IndexMap, IndexSet};

use super::Program;
use super::answers::{OpenRequest, plain_success};
use super::messages::{Action, AnswerPart, Message, SentRequest, Wakeup};
use super::request::{fingerprint, header, names_host, parse};
use crate::engine::Seed;
use crate::error::{Error, Result};
use crate::live::driven::providers;
use crate::live::items::{ItemCounts, Items};
use crate::live::pricing::Pricing;
use crate::live::reader::{Content, Reader};
use crate::live::reply::Replies;
use crate::logs::Numbering;
use crate::protocol::{EPOCH, Response};
use crate::trial::{Command, Dispatcher, Model, Overrun, Script, Trial, TrialEvent};
use crate::units::{Identity, Nanos, Scope, counted};

/// Libraries run quick commands such as `uname`, which deserve no warning.
const SLOW_CHILD_SECONDS: f64 = 0.9;
const MOST_CALLS: usize = 1_000_000;
/// A call that is retried this often while no simulated time passes is taken to be in an endless loop.
const MOST_ATTEMPTS_AT_ONE_INSTANT: f64 = 1_000.0;

/// Why a program is stopped before it exits.
pub(super) enum Halt {
    Deadlock,
    /// Holds the simulated time that has passed since the program last made progress.
    NoProgress(Nanos),
    Horizon,
    Other(String),
}

impl From<Overrun> for Halt {
    fn from(overrun: Overrun) -> Self {
        Self::Other(overrun.to_string())
    }
}

type Step<T = ()> = std::result::Result<T, Halt>;

/// How far a program has got.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub now: Nanos,
    calls: usize,
    commands: usize,
}

impl Progress {
    /// A new call is progress. Other requests count only if time has passed too, and time alone does not count.
    pub fn is_past(self, earlier: Self) -> bool {
        let has_waited = self.now >= earlier.now + Nanos::MILLISECOND;
        self.calls > earlier.calls || (has_waited && self.commands > earlier.commands)
    }
}

#[derive(Default)]
struct ProgramCall {
    attempts: u32,
    /// When its last attempt was sent, and how many were sent at that instant.
    burst: (Nanos, u32),
    /// The index in the script of the `End` that was recorded after its last failure. A retry removes it.
    provisional_end: Option<usize>,
}

pub(super) struct ProgramTrial<'m> {
    model: &'m Model,
    number: u64,
    ignored: &'m [String],
    dispatcher: Dispatcher<'m>,
    /// Each provider's node and prices. The server comes first.
    providers: Vec<(usize, Pricing<'m>)>,
    provider_of_host: Vec<(String, usize)>,
    replies: Replies<'m>,
    now: Nanos,
    script: Vec<Option<(u64, Command)>>,
    items: Items,
    /// By item.
    calls: Vec<ProgramCall>,
    /// By call and ordinal.
    open: HashMap<(u32, u32), OpenRequest>,
    attempt_of_id: HashMap<u64, (u32, u32)>,
    /// Streams whose first token is still to come: when it does, the attempt, and the answer.
    first_tokens: Vec<(Nanos, (u32, u32), Response)>,
    undelivered: Vec<AnswerPart>,
    /// By node.
    keys: HashMap<usize, Numbering>,
    /// The hosts that requests were sent to.
    pub hosts: IndexSet<String>,
    /// For each method and host: the first path that was used, and the number of calls.
    pub kinds: IndexMap<String, (String, u64)>,
    pub warnings: IndexSet<String>,
    /// It was still running at the horizon.
    pub was_stopped: bool,
}

impl<'m> ProgramTrial<'m> {
    pub fn new(model: &'m Model, number: u64, program: &'m Program) -> Result<Self> {
        let names = Vec::from_iter(providers(model).map(|node| model.nodes[node].label()));
        let mapped = program.hosts.iter().map(|(host, service)| {
            let provider = names.iter().position(|name| name == service);
            let unknown = || {
                Error::new(format!(
                    "--host {host}={service}: a program can call only the server, and services that no other depends on. \
                     Here the choices are {}",
                    names.join(", ")
                ))
            };
            Ok((host.clone(), provider.ok_or_else(unknown)?))
        });
        let priced = |node| (node, Pricing::new(Reader::new(model, node), Vec::new()));
        Ok(Self {
            model,
            number,
            ignored: &program.ignored,
            dispatcher: Dispatcher::new(Trial::new(model, number), EPOCH, Default::default()),
            providers: providers(model).map(priced).collect(),
            provider_of_host: mapped.collect::<Result<_>>()?,
            replies: Replies::new(model),
            now: Nanos::ZERO,
            script: Vec::new(),
            items: Items::default(),
            calls: Vec::new(),
            open: HashMap::new(),
            attempt_of_id: HashMap::new(),
            first_tokens: Vec::new(),
            undelivered: Vec::new(),
            keys: HashMap::new(),
            hosts: IndexSet::new(),
            kinds: IndexMap::new(),
            warnings: IndexSet::new(),
            was_stopped: false,
        })
    }

    /// For the program's own random numbers.
    pub fn seed_for_the_program(&self) -> u32 {
        let seed = Seed::new(self.model.seed, self.number).part("program");
        seed.stream(0).below(u32::MAX.into()) as u32
    }

    pub fn progress(&self) -> Progress {
        Progress {
            now: self.now,
            calls: self.calls.len(),
            commands: self.script.len(),
        }
    }

    /// When it last sent a request, or had a call end.
    pub fn last_active(&self) -> Nanos {
        Nanos(self.script.iter().flatten().last().map_or(0, |(at, _)| *at))
    }

    pub fn counts(&self) -> ItemCounts {
        self.items.count()
    }

    pub fn open_requests(&self) -> u64 {
        self.open.len() as u64
    }

    /// A sentence on how far it has got.
    pub fn summary(&self) -> String {
        let ItemCounts { all, succeeded, .. } = self.counts();
        if all == 0 {
            return "It had sent no request.".into();
        }
        format!(
            "After {:.1} s of simulated time, {} had succeeded, and {} had failed or were still open.",
            self.now.as_secs(),
            counted(succeeded, "call"),
            all - succeeded,
        )
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.insert(warning);
    }

    pub fn handle(&mut self, Message { at, action }: Message) -> Step<Option<Wakeup>> {
        while self.now < Nanos(at) {
            self.advance(Nanos(at))?;
        }
        match action {
            Action::Send(request) => self.send(request)?,
            Action::HangUp { id } => self.hang_up(id)?,
            Action::Wait { until } => return self.wait(until.map(Nanos)).map(Some),
            Action::ChildEnded { command, seconds } if seconds > SLOW_CHILD_SECONDS => self.warn(format!(
                "the program's child process `{command}` takes real time, but none passes on the simulated clock"
            )),
            Action::ChildEnded { .. } => {}
        }
        Ok(None)
    }

    /// What the program did, with calls that it never sent added as lost, up to `calls` in all.
    pub fn into_script(mut self, calls: u64) -> Script {
        // At the horizon, open calls stay unfinished.
        if self.now >= self.model.horizon {
            self.open.clear();
        }
        let mut abandoned = Vec::from_iter(self.open.keys().copied());
        abandoned.sort_unstable();
        for (call, ordinal) in abandoned {
            self.record(Command::HangUp { call, ordinal });
            if let Some(has_succeeded) = self.items.on_answer(call, false) {
                self.record(Command::End {
                    call,
                    has_succeeded,
                });
            }
        }
        let (who, cost) = (Identity::default(), self.providers[0].1.reader.usual_cost);
        for call in self.calls.len() as u32..calls as u32 {
            self.record(Command::Start { call, who, cost });
            self.record(Command::End {
                call,
                has_succeeded: false,
            });
        }
        Script(self.script.into_iter().flatten().collect())
    }

    fn wait(&mut self, until: Option<Nanos>) -> Step<Wakeup> {
        if until.is_none() && self.open.is_empty() && self.undelivered.is_empty() {
            return Err(Halt::Deadlock);
        }
        let until = until.unwrap_or(Nanos::NEVER);
        while self.undelivered.is_empty() && self.now < until {
            self.advance(until)?;
        }
        Ok(Wakeup {
            now: self.now.0,
            answers: std::mem::take(&mut self.undelivered),
        })
    }

    /// Runs until something happens, but not past `until`.
    fn advance(&mut self, until: Nanos) -> Step {
        if self.now >= self.model.horizon {
            return Err(Halt::Horizon);
        }
        let first_tokens = self.first_tokens.iter().map(|(due, ..)| *due);
        self.now = self
            .dispatcher
            .advance(first_tokens.fold(until, Nanos::min))?;
        self.take_events()
    }

    fn send(&mut self, request: SentRequest) -> Step {
        let id = request.id;
        let (head, body) = parse(request)
            .map_err(|error| Halt::Other(format!("the program sent invalid HTTP: {error}")))?;
        let host = header(&head, HOST.as_str()).to_lowercase();
        let address = format!("{host}{}", head.uri.path());
        if self.ignored.iter().any(|text| address.contains(text)) {
            self.undelivered.push(plain_success(id, self.model));
            return Ok(());
        }
        let mapped = self
            .provider_of_host
            .iter()
            .find(|(name, _)| names_host(name, &host));
        let (node, pricing) = &self.providers[mapped.map_or(0, |(_, provider)| *provider)];
        let (node, fingerprint) = (*node, fingerprint(&head, &host, &body));
        let content = Content {
            size: body.len() as u64,
            bytes: body,
        };
        let endpoint = pricing.reader.endpoint(&head);
        let priced = endpoint.and_then(|endpoint| pricing.read(&head, endpoint, content));
        let priced = priced.map_err(|refusal| {
            let (method, why) = (&head.method, refusal.message);
            Halt::Other(format!("cannot answer {method} {address}: {why}. If this request is not one of the job's items, skip it with --ignore"))
        })?;
        let request = OpenRequest {
            id,
            time_of_stream: pricing.reader.time_of_stream(&priced),
            priced,
            rest_of_stream: None,
            first_token_at: None,
        };
        self.hosts.insert(host.clone());

        let key = self.key_of(&head, node);
        let call = self.items.on_request(fingerprint);
        if call as usize == self.calls.len() {
            self.calls.push(ProgramCall::default());
            let kind = self.kinds.entry(format!("{} {host}", head.method));
            kind.or_insert((head.uri.path().into(), 0)).1 += 1;
            let (who, cost) = (Identity { client: 0, key }, request.priced.cost);
            self.obey(Command::Start { call, who, cost })?;
        }
        let attempt = (call, self.count_attempt(call)?);
        self.open.insert(attempt, request);
        self.attempt_of_id.insert(id, attempt);
        let node = node as u8;
        self.obey(Command::Send { call, node, key })?;
        self.take_events()
    }

    /// Returns the attempt's ordinal.
    fn count_attempt(&mut self, number: u32) -> Step<u32> {
        if self.calls.len() > MOST_CALLS {
            let message = format!("the program passed the limit of {MOST_CALLS} calls");
            return Err(Halt::Other(message));
        }
        let call = &mut self.calls[number as usize];
        if let Some(index) = call.provisional_end.take() {
            self.script[index] = None;
        }
        let (instant, earlier) = call.burst;
        call.burst = (self.now, if instant == self.now { earlier + 1 } else { 1 });
        // Identical items look like retries of one.
        let most = MOST_ATTEMPTS_AT_ONE_INSTANT + 10.0 * self.model.workload().calls();
        if f64::from(call.burst.1) > most {
            return Err(Halt::Other(format!(
                "the program repeated one request more than {MOST_ATTEMPTS_AT_ONE_INSTANT} times without waiting. The server \
                 answers at once, so no simulated time passes. Add a wait between its retries, or give the server a \
                 latency, as in --set server.latency=20ms. If these were separate items, give their number with --calls"
            )));
        }
        call.attempts += 1;
        Ok(call.attempts)
    }

    /// The program's API keys become the workload's, in the order in which they are first used.
    fn key_of(&mut self, head: &Parts, node: usize) -> u32 {
        let settings = &self.model.nodes[node].settings;
        let keys = self.model.layers[0].keys;
        let mut limits = settings.limit.values();
        if !limits.any(|limit| limit.scope == Scope::Key) {
            return 0;
        }
        let name = settings.key_header.as_deref().unwrap_or("authorization");
        let key = self.keys.entry(node).or_default().of(header(head, name));
        if key >= keys {
            self.warn(format!(
                "the program uses more API keys than the {keys} of `workload.keys`, so some of them share one limit"
            ));
        }
        key % keys
    }

    fn hang_up(&mut self, id: u64) -> Step {
        let Some((call, ordinal)) = self.attempt_of_id.remove(&id) else {
            return Ok(());
        };
        // A program that closes a stream on reading its first token has all that it wants. A timeout would come later.
        let request = self.open.remove(&(call, ordinal));
        let has_what_it_wants =
            request.is_some_and(|request| request.first_token_at == Some(self.now));
        self.obey(Command::HangUp { call, ordinal })?;
        if !has_what_it_wants {
            self.items.on_hang_up(call);
        }
        self.settle(call, has_what_it_wants)?;
        self.take_events()
    }

    fn take_events(&mut self) -> Step {
        loop {
            self.begin_due_streams();
            let events = self.dispatcher.take_events();
            if events.is_empty() {
                return Ok(());
            }
            for event in events {
                match event {
                    TrialEvent::Started { .. } => {}
                    TrialEvent::Serving {
                        call,
                        ordinal,
                        until,
                        success,
                    } => self.expect_first_token((call, ordinal), until, success),
                    TrialEvent::Answered {
                        call,
                        ordinal,
                        response,
                    } => self.answer((call, ordinal), &response)?,
                }
            }
        }
    }

    fn expect_first_token(&mut self, attempt: (u32, u32), end: Nanos, success: Response) {
        if let Some(request) = self.open.get(&attempt)
            && !request.time_of_stream.is_zero()
        {
            let due = Nanos(end.0.saturating_sub(request.time_of_stream.0));
            self.first_tokens.push((due, attempt, success));
        }
    }

    fn begin_due_streams(&mut self) {
        let now = self.now;
        for (_, attempt, success) in self.first_tokens.extract_if(.., |(due, ..)| *due <= now) {
            if let Some(request) = self.open.get_mut(&attempt) {
                let part = request.first_part(&self.replies, &success, now);
                self.undelivered.push(part);
            }
        }
    }

    fn answer(&mut self, attempt: (u32, u32), response: &Response) -> Step {
        let Some(request) = self.open.remove(&attempt) else {
            return Ok(());
        };
        self.attempt_of_id.remove(&request.id);
        let part = request.last_part(&self.replies, response, self.now);
        self.undelivered.push(part);
        self.settle(attempt.0, response.succeeded())
    }

    /// An attempt of `call` is over.
    fn settle(&mut self, call: u32, is_success: bool) -> Step {
        let Some(has_succeeded) = self.items.on_answer(call, is_success) else {
            return Ok(());
        };
        let end = Command::End {
            call,
            has_succeeded,
        };
        if has_succeeded {
            return self.obey(end);
        }
        // Whether the program has given up is known only when it exits.
        self.calls[call as usize].provisional_end = Some(self.script.len());
        self.record(end);
        Ok(())
    }

    fn obey(&mut self, command: Command) -> Step {
        self.record(command);
        Ok(self.dispatcher.obey(command)?)
    }

    fn record(&mut self, command: Command) {
        self.script.push(Some((self.now.0, command)));
    }
}
