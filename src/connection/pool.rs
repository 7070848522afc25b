//! One client's pool: its free connections, the line of attempts that wait for one, and its refills.

use std::collections::VecDeque;

use super::lifecycle::{Connection, Opener};
use super::rules::{Dialer, PoolRules};
use crate::engine::{Handle, Slab};
use crate::units::Nanos;

/// What a pool does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PoolStep {
    Lend { connection: Handle, attempt: Handle },
    Connect(Opener),
}

#[derive(Default)]
pub(crate) struct Pool {
    /// Those that have a free stream. The last to come free is used first, so that the others can reach their idle time.
    /// One that is closed or retired stays here until it is next looked at.
    free: Vec<Handle>,
    /// Its connections, open or being set up, and the idle ones among them.
    total: u64,
    idle: u64,
    /// The connects under way for [`Opener::Waiters`].
    connects_for_waiters: u64,
    /// An attempt that has given up stays here until it reaches the front, but does not count in `waiting`.
    line: VecDeque<Handle>,
    waiting: u64,
    /// A refill is under way, or the pool waits after a failed one.
    is_refilling: bool,
    failed_refills: u32,
    pub state: PoolState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum PoolState {
    #[default]
    Running,
    /// Its replica drains, or its policy has been replaced. It serves the calls that are left, and keeps no connection.
    Draining,
    /// Its replica has been killed, and the attempts in its line are about to be cancelled.
    Killed,
}

impl Pool {
    pub fn join(&mut self, attempt: Handle) {
        self.line.push_back(attempt);
        self.waiting += 1;
    }

    /// An attempt in the line has given up.
    pub fn leave(&mut self) {
        self.waiting -= 1;
    }

    pub fn next_step(
        &mut self,
        rules: &PoolRules,
        connections: &mut Slab<Connection>,
        is_in_line: impl Fn(Handle) -> bool,
    ) -> Option<PoolStep> {
        while self
            .line
            .pop_front_if(|attempt| !is_in_line(*attempt))
            .is_some()
        {}
        if self.state == PoolState::Killed {
            return None;
        }
        if self.waiting > 0
            && let Some(connection) = self.take_stream(rules, connections)
        {
            let attempt = self.take_first(is_in_line)?;
            return Some(PoolStep::Lend {
                connection,
                attempt,
            });
        }
        if self.total >= rules.size {
            return None;
        }
        let wants_refill = (self.state == PoolState::Running && self.total < rules.min)
            || (rules.dialer == Dialer::OneAtATime && self.waiting > 0);
        let opener = match rules.dialer {
            Dialer::Attempt if self.waiting > 0 => Opener::Attempt(self.take_first(is_in_line)?),
            Dialer::Background if self.waiters_without_a_connect(rules) > 0 => {
                self.connects_for_waiters += 1;
                Opener::Waiters
            }
            _ if wants_refill && !self.is_refilling => {
                self.is_refilling = true;
                Opener::Refill
            }
            _ => return None,
        };
        self.total += 1;
        Some(PoolStep::Connect(opener))
    }

    /// Takes the first attempt out of the line.
    pub fn take_first(&mut self, is_in_line: impl Fn(Handle) -> bool) -> Option<Handle> {
        let first =
            std::iter::from_fn(|| self.line.pop_front()).find(|attempt| is_in_line(*attempt))?;
        self.waiting -= 1;
        Some(first)
    }

    /// The attempts in line that no connect under way will have room for.
    pub fn waiters_without_a_connect(&self, rules: &PoolRules) -> u64 {
        self.waiting
            .saturating_sub(self.connects_for_waiters * u64::from(rules.streams))
    }

    /// A connection that is open at the start.
    pub fn add(&mut self) {
        self.total += 1;
    }

    /// A connect has succeeded or failed. After a failed refill: how long to wait before [`Self::resume_refills`].
    pub fn on_connect_ended(
        &mut self,
        rules: &PoolRules,
        opener: Opener,
        has_succeeded: bool,
    ) -> Option<Nanos> {
        match opener {
            Opener::Attempt(_) => {}
            Opener::Waiters => self.connects_for_waiters -= 1,
            Opener::Refill if has_succeeded => {
                (self.is_refilling, self.failed_refills) = (false, 0)
            }
            Opener::Refill => {
                self.failed_refills = self.failed_refills.saturating_add(1);
                return Some(rules.refill_wait(self.failed_refills));
            }
        }
        None
    }

    pub fn resume_refills(&mut self) {
        self.is_refilling = false;
    }

    /// Whether it keeps one more idle connection.
    pub fn has_room_for_idle(&self, rules: &PoolRules) -> bool {
        (self.state == PoolState::Running && self.idle < rules.max_idle) || self.waiting > 0
    }

    pub fn is_above_min(&self, rules: &PoolRules) -> bool {
        self.total > rules.min
    }

    /// An open connection has gained a free stream. With `was_full` it had none before.
    pub fn put_back(&mut self, handle: Handle, was_full: bool, connections: &Slab<Connection>) {
        self.idle += u64::from(connections[handle].attempts == 0);
        if was_full {
            self.free.push(handle);
        }
        if self.free.len() as u64 > 2 * self.total + 8 {
            self.free.retain(|own| {
                connections
                    .get(*own)
                    .is_some_and(Connection::takes_attempts)
            });
        }
    }

    pub fn on_closed(&mut self, was_idle: bool) {
        self.total -= 1;
        self.idle -= u64::from(was_idle);
    }

    /// Its connections, the idle ones among them, and the attempts in line.
    pub fn counts(&self) -> [u64; 3] {
        [self.total, self.idle, self.waiting]
    }

    fn take_stream(
        &mut self,
        rules: &PoolRules,
        connections: &mut Slab<Connection>,
    ) -> Option<Handle> {
        let is_gone = |own: &mut Handle| {
            !connections
                .get(*own)
                .is_some_and(Connection::takes_attempts)
        };
        while self.free.pop_if(is_gone).is_some() {}
        let handle = *self.free.last()?;
        let connection = &mut connections[handle];
        self.idle -= u64::from(connection.attempts == 0);
        connection.attempts += 1;
        if connection.attempts == rules.streams {
            self.free.pop();
        }
        Some(handle)
    }
}
