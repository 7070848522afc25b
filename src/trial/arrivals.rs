//! The calls that the workload and the background groups start.

use std::rc::Rc;

use super::call::{CallContext, NewCall};
use super::ledger::EndedCall;
use super::model::{CallKind, Group, Model};
use super::write::Write;
use crate::engine::{Fifo, Random, Seed};
use crate::units::{Identity, Nanos};
use crate::workload::CallSource;

struct GroupArrivals<'a> {
    group: &'a Group,
    source: CallSource<'a>,
    /// For each kind of call: the context that all share, unless each has a cost or a write of its own.
    shared_contexts: Vec<Option<Rc<CallContext>>>,
    /// The numbers of the calls that its batch workers are about to start, or of the clients that are about to reconnect.
    follow_ups: Fifo<u32>,
    /// How many of its workers are between two calls.
    thinking: u64,
    stays_connected: bool,
    /// Its calls that are still to start at this instant.
    due: u64,
}

pub(super) struct Arrivals<'a> {
    groups: Vec<GroupArrivals<'a>>,
    /// The model's index of the first of `groups`. It is 1 if real clients start the workload's calls.
    first_group: usize,
    due: u64,
    shuffle: Random,
}

impl<'a> Arrivals<'a> {
    pub fn new(model: &'a Model, seed: Seed) -> Self {
        let of_group = |group: &'a Group| GroupArrivals {
            group,
            source: model.call_source(group, seed, Vec::new()),
            shared_contexts: group
                .kinds
                .iter()
                .map(|kind| shared_context(group, kind))
                .collect(),
            follow_ups: Fifo::default(),
            thinking: 0,
            stays_connected: group.workload.connected_until().is_some(),
            due: 0,
        };
        let first_group = usize::from(model.has_outside_calls);
        Self {
            groups: model.groups[first_group..].iter().map(of_group).collect(),
            first_group,
            due: 0,
            shuffle: seed.stream(0),
        }
    }

    /// When the next scheduled call starts; [`Nanos::NEVER`] after the last.
    #[inline]
    pub fn next_start(&self) -> Nanos {
        let starts = self.groups.iter().map(|group| group.source.next_start());
        starts.fold(Nanos::NEVER, Nanos::min)
    }

    /// Lines up the calls that start `now`, for [`Self::take`]. Returns whether there are any.
    #[inline]
    pub fn gather(&mut self, now: Nanos) -> bool {
        for group in &mut self.groups {
            group.due = group.source.due(now) + group.follow_ups.len() as u64;
            self.due += group.due;
        }
        self.due > 0
    }

    /// The next of the gathered calls. Groups take their turns in an evenly random order.
    #[inline(always)]
    pub fn take(&mut self) -> Option<NewCall> {
        if self.due == 0 {
            return None;
        }
        let only_group = self.groups.iter().position(|group| group.due == self.due);
        let index = only_group.unwrap_or_else(|| self.draw_group());
        self.due -= 1;
        let group = &mut self.groups[index];
        group.due -= 1;
        let number = group
            .follow_ups
            .pop()
            .unwrap_or_else(|| group.source.take());
        let (number, who) = if group.stays_connected {
            group.source.take_unplanned(number)
        } else {
            (number, group.source.owner(number))
        };
        Some(group.new_call(number, who))
    }

    /// The call `ended` of `group` is over. In a closed loop: its worker's next call, and how soon.
    #[inline(always)]
    pub fn follow_up(
        &mut self,
        now: Nanos,
        group: usize,
        ended: &EndedCall,
    ) -> Option<(u32, Nanos)> {
        let group = self.groups.get_mut(group.checked_sub(self.first_group)?)?;
        let next = group
            .source
            .follow_up(now, ended.id.number, now - ended.started)?;
        group.thinking += 1;
        Some(next)
    }

    pub fn had_timing_noise(&self) -> bool {
        let mut sources = self.groups.iter().map(|group| &group.source);
        sources.any(CallSource::had_timing_noise)
    }

    /// The time has come for a call from [`Self::follow_up`].
    pub fn on_follow_up(&mut self, group: usize, number: u32) {
        let group = &mut self.groups[group - self.first_group];
        group.thinking -= 1;
        group.follow_ups.push(number);
    }

    /// A client of `group` has lost its connection, and [`Self::on_follow_up`] will bring its number.
    pub fn expect_reconnect(&mut self, group: usize) {
        self.groups[group - self.first_group].thinking += 1;
    }

    /// Whether any group may still start a call.
    pub fn has_more(&self, now: Nanos) -> bool {
        self.groups.iter().any(|group| {
            group.thinking + group.due > 0
                || !group.follow_ups.is_empty()
                || group.source.next_start() != Nanos::NEVER
                || group.group.workload.connected_until() > Some(now)
        })
    }

    pub fn workload_has_more(&self) -> bool {
        self.groups[0].thinking > 0 || self.groups[0].source.next_start() != Nanos::NEVER
    }

    /// A group, with a chance in proportion to its calls that are due.
    fn draw_group(&mut self) -> usize {
        let mut ticket = self.shuffle.below(self.due);
        for (index, group) in self.groups.iter().enumerate() {
            if ticket < group.due {
                return index;
            }
            ticket -= group.due;
        }
        unreachable!("the ticket is below the sum")
    }
}

impl GroupArrivals<'_> {
    #[inline(always)]
    fn new_call(&mut self, number: u32, who: Identity) -> NewCall {
        let kind = if self.shared_contexts.len() == 1 {
            0
        } else {
            self.draw_kind(number)
        };
        let context = match &self.shared_contexts[kind] {
            Some(shared) => shared.clone(),
            None => self.own_context(number, kind),
        };
        NewCall {
            layer: self.group.layer as u16,
            number,
            who,
            context,
        }
    }

    fn draw_kind(&self, number: u32) -> usize {
        let mut left = self.source.class_draw(number);
        let mut last_in_use = 0;
        for (index, kind) in self
            .group
            .kinds
            .iter()
            .enumerate()
            .filter(|(_, kind)| kind.share > 0.0)
        {
            last_in_use = index;
            left -= kind.share;
            if left < 0.0 {
                break;
            }
        }
        last_in_use
    }

    fn own_context(&mut self, number: u32, kind: usize) -> Rc<CallContext> {
        let kind = &self.group.kinds[kind];
        let cost = self.source.cost(
            number,
            kind.cost,
            &kind.random_costs,
            &self.group.logged_costs,
        );
        let mut context = CallContext::new(kind.class, cost);
        context.write = kind.is_write.then(Write::default);
        Rc::new(context)
    }
}

fn shared_context(group: &Group, kind: &CallKind) -> Option<Rc<CallContext>> {
    let is_plain = !kind.is_write && kind.random_costs.is_empty() && group.logged_costs.is_empty();
    is_plain.then(|| Rc::new(CallContext::new(kind.class, kind.cost)))
}
