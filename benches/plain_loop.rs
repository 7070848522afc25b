//! The least that a program can do to run the full-jitter herd: one policy, one limit, one count.
//!
//! `speed.py` prints retrystorm's distance from it. Usage: `plain_loop CALLS TRIALS`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SECOND: u64 = 1_000_000_000;
/// Past this many calls, time slots that are sorted on opening beat a heap.
const HEAP_UP_TO: u64 = 2_000;
const SLOTS: u64 = 1 << 13;
const SLOT_BITS: u32 = 20;
/// An event is its time, with the call's count of retries in the low bits.
const RETRY_BITS: u32 = 3;

struct Herd {
    interval: u64,
    tolerance: u64,
    full_at: u64,
    random: ChaCha8Rng,
    attempts: u64,
}

impl Herd {
    /// The call's next event, if it is rejected.
    fn attempt(&mut self, event: u64) -> Option<u64> {
        let now = event >> RETRY_BITS;
        let retries = event % (1 << RETRY_BITS);
        self.attempts += 1;
        if self.full_at <= now + self.tolerance {
            self.full_at = self.full_at.max(now) + self.interval;
            return None;
        }
        let wait = (u128::from(self.random.next_u64()) * u128::from((SECOND / 2) << retries)) >> 64;
        Some((now + wait as u64) << RETRY_BITS | (retries + 1).min(4))
    }

    fn run_with_heap(&mut self, calls: u64) {
        let mut heap: BinaryHeap<_> = (0..calls)
            .filter_map(|_| self.attempt(0))
            .map(Reverse)
            .collect();
        while let Some(Reverse(event)) = heap.pop() {
            heap.extend(self.attempt(event).map(Reverse));
        }
    }

    fn run_with_slots(&mut self, calls: u64, slots: &mut [Vec<u64>]) {
        let slot_of = |event: u64| ((event >> (RETRY_BITS + SLOT_BITS)) % SLOTS) as usize;
        let (mut open, mut waiting) = (vec![0; calls as usize], calls);
        for slot in (0..slots.len()).cycle() {
            open.append(&mut slots[slot]);
            open.sort_unstable_by(|a, b| b.cmp(a));
            while let Some(event) = open.pop() {
                match self.attempt(event) {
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
}

fn main() {
    let numbers: Vec<u64> = std::env::args()
        .filter_map(|argument| argument.parse().ok())
        .collect();
    let [calls, trials] = numbers[..] else {
        return println!("usage: plain_loop CALLS TRIALS");
    };
    let (mut slots, mut attempts) = (vec![Vec::new(); SLOTS as usize], 0);
    for trial in 0..trials {
        let interval = 10 * SECOND / calls;
        let random = ChaCha8Rng::seed_from_u64(trial);
        let mut herd = Herd {
            interval,
            tolerance: (calls / 5 - 1) * interval,
            full_at: 0,
            random,
            attempts: 0,
        };
        if calls <= HEAP_UP_TO {
            herd.run_with_heap(calls)
        } else {
            herd.run_with_slots(calls, &mut slots)
        }
        attempts += herd.attempts;
    }
    println!("{attempts}");
}
