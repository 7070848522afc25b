//! The state of one trial, and its event loop.

use std::collections::VecDeque;

use super::attempts::Attempt;
use super::calls::Call;
use super::guard::Guard;
use super::{Ending, Layer, Model, Note, Observer, Overrun, Section, Tally, Target};
use crate::engine::{Handle, Queue, Random, Seed, Slab, Turn};
use crate::policy::{Account, Gate, LineId, RetryPolicy};
use crate::server::Server;
use crate::units::{Keyed, Nanos};
use crate::workload::CallSource;

/// Each holds exactly one word, so that it travels in registers.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// A batch worker starts a call: its group and number.
    FollowUp(Pair),
    Retry(Handle),
    Hedge(Handle),
    Deadline(Handle),
    /// A gate's line may move: its layer and line.
    Alarm(Pair),
    /// A layer's oldest attempt may have timed out.
    Timeout(u64),
    Read(Handle),
    Arrive(Handle),
    Resume(Handle),
    Served(Handle),
    Shed(Handle),
    Answer(Handle),
}

#[derive(Clone, Copy)]
pub(super) struct Pair(u64);

impl Pair {
    pub fn new(index: usize, number: u32) -> Self {
        Self((index as u64) << 32 | u64::from(number))
    }

    fn index(self) -> usize {
        (self.0 >> 32) as usize
    }

    fn number(self) -> u32 {
        self.0 as u32
    }
}

impl Event {
    #[inline]
    fn turn(self) -> Turn {
        match self {
            Self::Served(_) | Self::Answer(_) => Turn::First,
            Self::Read(_) | Self::Arrive(_) | Self::Resume(_) | Self::Shed(_) => Turn::Second,
            Self::Timeout(_) | Self::Deadline(_) => Turn::Third,
            Self::FollowUp(_) | Self::Retry(_) | Self::Hedge(_) | Self::Alarm(_) => Turn::Last,
        }
    }
}

#[derive(Default)]
pub(crate) struct Storage {
    queue: Queue<Event>,
    calls: Slab<Call>,
    attempts: Slab<Attempt>,
}

/// What the clients of one layer keep between calls.
pub(super) struct Clients<'a> {
    pub layer: &'a Layer,
    pub tally: usize,
    pub gate: Option<Gate<'a>>,
    pub accounts: Keyed<Box<dyn Account + 'a>>,
    pub custom: Keyed<Box<dyn RetryPolicy>>,
    /// When each is done preparing its last attempt.
    pub busy_until: Keyed<Nanos>,
    /// When each attempt times out. One length means one order, so only the first needs an event.
    pub timeouts: VecDeque<(Nanos, Handle)>,
    pub has_timeout_event: bool,
    pub random: Random,
}

pub(super) struct Site<'a> {
    pub server: Server<'a>,
    pub network: Random,
    pub wasted: Nanos,
}

pub(crate) struct World<'a> {
    pub(super) model: &'a Model,
    pub(super) now: Nanos,
    queue: Queue<Event>,
    pub(super) calls: Slab<Call>,
    pub(super) attempts: Slab<Attempt>,
    pub(super) sources: Vec<CallSource<'a>>,
    pub(super) clients: Vec<Clients<'a>>,
    pub(super) sites: Vec<Site<'a>>,
    pub(super) tallies: Vec<Tally>,
    pub(super) guard: Guard,
    pub(super) overrun: Option<Overrun>,
    pub(super) observer: Option<Box<dyn Observer + 'a>>,
    shuffle: Random,
    /// For each group, the calls that its batch workers are about to start.
    follow_ups: Vec<VecDeque<u32>>,
    /// When work last ended. Stale timers can run the clock on past it.
    pub(super) last_activity: Nanos,
}

fn tally_of(model: &Model, section: Section) -> usize {
    match section {
        Section::Group(group) => group,
        Section::Service(node) => model.groups.len() + node - 1,
    }
}

impl<'a> World<'a> {
    /// `epoch` is the wall-clock time at time zero.
    pub fn new(
        model: &'a Model,
        trial: u64,
        epoch: Nanos,
        storage: Storage,
        observer: Option<Box<dyn Observer + 'a>>,
    ) -> Self {
        let seed = Seed::new(model.seed, trial);
        let clients = |layer: &'a Layer| Clients {
            layer,
            tally: tally_of(model, layer.section),
            gate: Gate::new(&layer.valves),
            accounts: Keyed::default(),
            custom: Keyed::default(),
            busy_until: Keyed::default(),
            timeouts: VecDeque::new(),
            has_timeout_event: false,
            random: layer.seed(seed).stream(layer.depth.into()),
        };
        let site = |node: &'a super::Node| Site {
            server: Server::new(&node.settings, node.seed(seed), epoch),
            network: node.seed(seed).part("network").stream(0),
            wasted: Nanos::ZERO,
        };
        let sections = (0..model.groups.len())
            .map(Section::Group)
            .chain((1..model.nodes.len()).map(Section::Service));
        Self {
            model,
            now: Nanos::ZERO,
            queue: storage.queue,
            calls: storage.calls,
            attempts: storage.attempts,
            sources: model
                .groups
                .iter()
                .map(|group| CallSource::new(&group.workload, group.seed(seed), Vec::new()))
                .collect(),
            clients: model.layers.iter().map(clients).collect(),
            sites: model.nodes.iter().map(site).collect(),
            tallies: sections.map(|section| Tally::new(model, section)).collect(),
            guard: Guard::new(model),
            overrun: None,
            observer,
            shuffle: seed.stream(0),
            follow_ups: vec![VecDeque::new(); model.groups.len()],
            last_activity: Nanos::ZERO,
        }
    }

    /// Runs the workloads until nothing is left to happen, or the horizon.
    pub(super) fn run(&mut self) -> Result<(), Overrun> {
        let mut due = vec![0; self.sources.len()];
        loop {
            let start = self
                .sources
                .iter()
                .map(CallSource::next_start)
                .min()
                .unwrap_or(Nanos::NEVER);
            self.run_until(start.min(self.model.horizon))?;
            for ((due, source), follow_ups) in
                due.iter_mut().zip(&self.sources).zip(&self.follow_ups)
            {
                *due = source.due(self.now) + follow_ups.len() as u64;
            }
            if due.iter().all(|count| *count == 0) {
                return Ok(());
            }
            self.start_together(&mut due);
        }
    }

    /// Handles every event up to and at `limit`, and sets the clock to it.
    /// It stops sooner at an instant when a batch starts a call.
    pub fn run_until(&mut self, mut limit: Nanos) -> Result<(), Overrun> {
        while self.overrun.is_none()
            && let Some((now, event)) = self.queue.pop_through(limit, Turn::Last)
        {
            self.now = now;
            match event {
                Event::FollowUp(call) => {
                    self.follow_ups[call.index()].push_back(call.number());
                    limit = now;
                }
                Event::Retry(call) => self.send(call),
                Event::Hedge(attempt) => self.hedge(attempt),
                Event::Deadline(call) => self.reach_deadline(call),
                Event::Alarm(line) => self.on_alarm(line.index(), LineId(line.number())),
                Event::Timeout(layer) => self.time_out(layer as usize),
                Event::Read(attempt) => self.read(attempt),
                Event::Arrive(attempt) => self.arrive(attempt),
                Event::Resume(attempt) => self.resume(attempt),
                Event::Served(attempt) => self.served(attempt),
                Event::Shed(attempt) => self.shed(attempt),
                Event::Answer(attempt) => self.receive(attempt),
            }
        }
        self.now = limit;
        self.overrun.map_or(Ok(()), Err)
    }

    /// No event is due before this.
    #[cfg(feature = "serve")]
    pub fn quiet_until(&self) -> Option<Nanos> {
        self.queue.quiet_until()
    }

    /// Starts `due[group]` calls of each group, in an evenly random order.
    fn start_together(&mut self, due: &mut [u64]) {
        for left in (1..=due.iter().sum()).rev() {
            let group = due
                .iter()
                .position(|count| *count == left)
                .unwrap_or_else(|| {
                    let mut ticket = self.shuffle.below(left);
                    let holds_ticket = |count: &u64| {
                        ticket
                            .checked_sub(*count)
                            .map(|rest| ticket = rest)
                            .is_none()
                    };
                    due.iter()
                        .position(holds_ticket)
                        .expect("the ticket is below the sum")
                });
            due[group] -= 1;
            let number = self.follow_ups[group]
                .pop_front()
                .unwrap_or_else(|| self.sources[group].take());
            self.start_planned(group, number);
        }
    }

    fn start_planned(&mut self, index: usize, number: u32) {
        let group = &self.model.groups[index];
        let source = &mut self.sources[index];
        let cost = source.cost(number, group.cost, &group.random_costs, &group.logged_costs);
        let who = source.owner(number);
        self.start_call(index, number, who, cost);
    }

    #[inline(always)]
    pub(super) fn schedule(&mut self, at: Nanos, event: Event) {
        if at <= self.model.horizon {
            self.queue.push(at, event.turn(), event);
        }
    }

    #[inline]
    pub(super) fn note(&mut self, note: Note) {
        if let Some(observer) = &mut self.observer {
            observer.note(self.now, note);
        }
    }

    /// Counts what the horizon cut off, and appends the trial's values.
    pub(super) fn finish(mut self, values: &mut Vec<f64>) -> Storage {
        let model = self.model;
        let horizon = self.model.horizon;
        let mut calls = std::mem::take(&mut self.calls);
        let mut attempts = std::mem::take(&mut self.attempts);
        for attempt in attempts.values() {
            if attempt.call.is_some() {
                self.note(attempt.note(None, None));
            }
            if let (Target::Node(_), true) = (
                model.layers[attempt.layer()].target,
                attempt.job.is_inside(),
            ) {
                self.last_activity = horizon;
            }
        }
        calls
            .values()
            .for_each(|call| self.count_ending(call, Ending::Unfinished, None));
        for (group, tally) in model.groups.iter().zip(&mut self.tallies) {
            if group.workload.pattern.think().is_some() {
                tally.calls = group.workload.calls() as u64;
            }
        }
        let calls_above = self.tallies[..model.groups.len()]
            .iter()
            .map(|tally| tally.calls)
            .sum();
        for (node, site) in self.sites.iter().enumerate() {
            let tally = &mut self.tallies[if node == 0 {
                0
            } else {
                tally_of(model, Section::Service(node))
            }];
            (tally.server, tally.wasted) =
                (site.server.totals(self.last_activity, horizon), site.wasted);
            tally.calls_above = calls_above;
        }
        self.tallies.iter_mut().for_each(Tally::close);
        values.extend(
            model
                .columns
                .iter()
                .map(|column| self.tallies[tally_of(model, column.section)].value(column.metric)),
        );
        calls.clear();
        attempts.clear();
        self.queue.reset();
        Storage {
            queue: self.queue,
            calls,
            attempts,
        }
    }
}
