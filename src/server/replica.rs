//! One copy of a server: its workers, and the queue in front of them.

use std::collections::VecDeque;

use super::codel::CodelState;
use super::queue::Order;
use super::ranked_line::{RankedLine, Worth};
use crate::engine::Handle;
use crate::units::Nanos;

#[derive(Debug)]
pub(super) struct Replica {
    pub workers: u64,
    /// Attempts in service.
    pub busy: u64,
    /// Attempts in the queue.
    pub waiting: u64,
    /// The rest of its load: attempts that are held, suspended, or dropped and still awaited; and connections.
    pub held: u64,
    pub connections: u64,
    pub waiting_handshakes: u64,
    /// Worker time spent on shedding, not yet charged to a worker.
    pub owed: Nanos,
    /// A job that leaves from the middle leaves a gap. Neither end is ever a gap.
    queue: VecDeque<Option<Handle>>,
    /// The place of the queue's first entry, counted over the whole trial.
    first_place: u64,
    /// Replaces `queue` where attempts are ranked.
    pub ranked: Option<Box<RankedLine>>,
    pub codel: CodelState,
}

impl Replica {
    /// With `None`, it has a worker for every attempt.
    pub fn new(workers: Option<u64>, is_ranked: bool) -> Self {
        Self {
            workers: workers.unwrap_or(u64::MAX),
            busy: 0,
            waiting: 0,
            owed: Nanos::ZERO,
            queue: VecDeque::new(),
            first_place: 0,
            held: 0,
            connections: 0,
            waiting_handshakes: 0,
            ranked: is_ranked.then(Box::default),
            codel: CodelState::default(),
        }
    }

    #[inline]
    pub fn load(&self) -> u64 {
        self.busy + self.waiting + self.held
    }

    #[inline]
    pub fn has_free_worker(&self) -> bool {
        self.busy < self.workers
    }

    /// Returns the place by which to [`Self::remove`] the job.
    #[inline]
    pub fn push(&mut self, ticket: Handle, worth: impl FnOnce() -> Worth) -> u64 {
        self.waiting += 1;
        if let Some(line) = &mut self.ranked {
            return line.push(ticket, worth());
        }
        let place = self.first_place + self.queue.len() as u64;
        self.queue.push_back(Some(ticket));
        place
    }

    #[inline(always)]
    pub fn pop(&mut self, order: Order) -> Option<Handle> {
        if let Some(line) = &mut self.ranked {
            let ticket = line.pop(order)?;
            self.waiting -= 1;
            return Some(ticket);
        }
        let ticket = match order {
            Order::Fifo | Order::Priority => {
                let oldest = self.queue.pop_front()?;
                self.first_place += 1;
                oldest
            }
            Order::Lifo => self.queue.pop_back()?,
        };
        self.waiting -= 1;
        self.trim_gaps();
        ticket
    }

    pub fn remove(&mut self, place: u64) {
        self.waiting -= 1;
        if let Some(line) = &mut self.ranked {
            line.remove(place);
        } else {
            self.queue[(place - self.first_place) as usize] = None;
            self.trim_gaps();
        }
    }

    #[inline]
    fn trim_gaps(&mut self) {
        if self.waiting == self.queue.len() as u64 {
            return;
        }
        while let Some(None) = self.queue.front() {
            self.queue.pop_front();
            self.first_place += 1;
        }
        while let Some(None) = self.queue.back() {
            self.queue.pop_back();
        }
    }
}
