//! The herd with no latency. An event is one word: its time, with the call's doublings in the low bits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::herd::{DOUBLINGS, HEAP_UP_TO, Herd, SLOT_BITS, SLOTS};

const DOUBLING_BITS: u32 = 3;

pub fn run(calls: u64, trials: u64) -> u64 {
    let mut slots = vec![Vec::new(); SLOTS as usize];
    let mut attempts = 0;
    for trial in 0..trials {
        let mut herd = Herd::new(calls, trial);
        if calls <= HEAP_UP_TO {
            run_with_heap(&mut herd, calls);
        } else {
            run_with_slots(&mut herd, calls, &mut slots);
        }
        attempts += herd.attempts;
    }
    attempts
}

/// The call's next event, if it is rejected.
#[inline]
fn attempt(herd: &mut Herd, event: u64) -> Option<u64> {
    let now = event >> DOUBLING_BITS;
    let doublings = event % (1 << DOUBLING_BITS);
    if herd.admits(now) {
        return None;
    }
    Some((now + herd.wait(doublings)) << DOUBLING_BITS | (doublings + 1).min(DOUBLINGS))
}

fn run_with_heap(herd: &mut Herd, calls: u64) {
    let mut heap: BinaryHeap<_> = (0..calls)
        .filter_map(|_| attempt(herd, 0))
        .map(Reverse)
        .collect();
    while let Some(Reverse(event)) = heap.pop() {
        heap.extend(attempt(herd, event).map(Reverse));
    }
}

fn run_with_slots(herd: &mut Herd, calls: u64, slots: &mut [Vec<u64>]) {
    let slot_of = |event: u64| ((event >> (DOUBLING_BITS + SLOT_BITS)) % SLOTS) as usize;
    let mut open = vec![0; calls as usize];
    let mut waiting = calls;
    for slot in (0..slots.len()).cycle() {
        open.append(&mut slots[slot]);
        open.sort_unstable_by(|a, b| b.cmp(a));
        while let Some(event) = open.pop() {
            match attempt(herd, event) {
                None => waiting -= 1,
                Some(next) if slot_of(next) == slot => {
                    open.insert(open.partition_point(|other| *other > next), next)
                }
                Some(next) => slots[slot_of(next)].push(next),
            }
        }
        if waiting == 0 {
            return;
        }
    }
}
