//! The herd with 20 ms each way. Every hop is an event, in a first-in, first-out line.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::herd::{DOUBLINGS, HEAP_UP_TO, Herd, SECOND, SLOT_BITS, SLOTS};

const HOP: u64 = SECOND / 50;
const NEVER: u64 = u64::MAX;

/// A call, in 16 bytes.
#[derive(Clone, Copy)]
struct Event {
    time: u64,
    doublings: u32,
    is_admitted: bool,
}

/// The calls that are waiting out a backoff: the time, and the doublings so far.
trait Retries {
    fn push(&mut self, time: u64, doublings: u32);

    /// The earliest, if it is due before `end`.
    fn pop_before(&mut self, end: u64) -> Option<(u64, u32)>;
}

impl Retries for BinaryHeap<Reverse<(u64, u32)>> {
    fn push(&mut self, time: u64, doublings: u32) {
        BinaryHeap::push(self, Reverse((time, doublings)));
    }

    fn pop_before(&mut self, end: u64) -> Option<(u64, u32)> {
        self.peek().filter(|Reverse((time, _))| *time < end)?;
        self.pop().map(|Reverse(retry)| retry)
    }
}

struct SlotRing {
    slots: Vec<Vec<(u64, u32)>>,
    /// The calls of slot number `current`, latest first.
    open: Vec<(u64, u32)>,
    current: u64,
    len: usize,
}

impl Retries for SlotRing {
    fn push(&mut self, time: u64, doublings: u32) {
        self.len += 1;
        if time >> SLOT_BITS <= self.current {
            let place = self.open.partition_point(|(other, _)| *other > time);
            self.open.insert(place, (time, doublings));
        } else {
            self.slots[((time >> SLOT_BITS) % SLOTS) as usize].push((time, doublings));
        }
    }

    fn pop_before(&mut self, end: u64) -> Option<(u64, u32)> {
        while self.open.is_empty() && self.current < end >> SLOT_BITS {
            if self.len == 0 && end == NEVER {
                return None;
            }
            self.current += 1;
            self.open
                .append(&mut self.slots[(self.current % SLOTS) as usize]);
            self.open.sort_unstable_by_key(|(time, _)| Reverse(*time));
        }
        let retry = self.open.pop_if(|(time, _)| *time < end)?;
        self.len -= 1;
        Some(retry)
    }
}

pub fn run(calls: u64, trials: u64) -> u64 {
    let mut heap = BinaryHeap::new();
    let mut ring = SlotRing {
        slots: vec![Vec::new(); SLOTS as usize],
        open: Vec::new(),
        current: 0,
        len: 0,
    };
    let mut lines = [VecDeque::new(), VecDeque::new()];
    let mut attempts = 0;
    for trial in 0..trials {
        let mut herd = Herd::new(calls, trial);
        if calls <= HEAP_UP_TO {
            run_trial(&mut herd, calls, &mut heap, &mut lines);
        } else {
            ring.current = 0;
            run_trial(&mut herd, calls, &mut ring, &mut lines);
        }
        attempts += herd.attempts;
    }
    attempts
}

fn run_trial(
    herd: &mut Herd,
    calls: u64,
    retries: &mut impl Retries,
    lines: &mut [VecDeque<Event>; 2],
) {
    let [outbound, returning] = lines;
    let sent = |now: u64, doublings: u32| Event {
        time: now + HOP,
        doublings,
        is_admitted: false,
    };
    outbound.extend((0..calls).map(|_| sent(0, 0)));
    loop {
        let next_arrival = outbound.front().map_or(NEVER, |event| event.time);
        let next_answer = returning.front().map_or(NEVER, |event| event.time);
        if let Some((now, doublings)) = retries.pop_before(next_arrival.min(next_answer)) {
            outbound.push_back(sent(now, doublings));
        } else if let Some(answer) = returning.pop_front_if(|_| next_answer <= next_arrival) {
            if !answer.is_admitted {
                let wait = herd.wait(answer.doublings.into());
                retries.push(
                    answer.time + wait,
                    (answer.doublings + 1).min(DOUBLINGS as u32),
                );
            }
        } else if let Some(arrival) = outbound.pop_front() {
            returning.push_back(Event {
                time: arrival.time + HOP,
                is_admitted: herd.admits(arrival.time),
                ..arrival
            });
        } else {
            return;
        }
    }
}
