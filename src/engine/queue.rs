//! The event queue: by time, then by turn, then first in, first out.
//!
//! Most events follow a constant delay, such as a hop or a timeout, and so are pushed in the order in
//! which they fall due. Each turn keeps those in a plain lane. Only the others go to the [`Wheel`].

use super::fifo::Fifo;
use super::wheel::{Entry, Wheel};

/// The order of events within one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    /// Work ends, so that capacity comes free.
    Finish,
    /// Work arrives.
    Arrive,
    /// Time limits run out.
    Expire,
    /// New work is sent.
    Send,
}

const TURN_BITS: u32 = 2;
const TURNS: usize = 1 << TURN_BITS;
/// The first key of an empty lane.
const EMPTY: u64 = u64::MAX;

struct Lane<T> {
    entries: Fifo<Entry<T>>,
    /// The greatest key that it has ever held.
    last_key: u64,
}

/// Times are whole numbers below 2^62.
pub(crate) struct Queue<T> {
    lanes: [Lane<T>; TURNS],
    first_keys: [u64; TURNS],
    wheel: Wheel<T>,
    len: usize,
}

impl<T: Copy> Default for Queue<T> {
    fn default() -> Self {
        Self {
            lanes: std::array::from_fn(|_| Lane {
                entries: Fifo::default(),
                last_key: 0,
            }),
            first_keys: [EMPTY; TURNS],
            wheel: Wheel::default(),
            len: 0,
        }
    }
}

impl<T: Copy> Queue<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Empties the queue and winds it back to time zero, keeping its memory.
    pub fn reset(&mut self) {
        for lane in &mut self.lanes {
            lane.entries.clear();
            lane.last_key = 0;
        }
        self.first_keys = [EMPTY; TURNS];
        self.wheel.reset();
        self.len = 0;
    }

    /// `time` is no earlier than the last event popped.
    #[inline(always)]
    pub fn push(&mut self, time: u64, turn: Turn, event: T) {
        let key = time << TURN_BITS | turn as u64;
        let lane = &mut self.lanes[turn as usize];
        self.len += 1;
        if key < lane.last_key {
            self.wheel.push(key, event);
            return;
        }
        lane.last_key = key;
        lane.entries.push(Entry { key, event });
        let first_key = &mut self.first_keys[turn as usize];
        *first_key = key.min(*first_key);
    }

    /// The next event and its time, if that is before `end`.
    #[inline(always)]
    pub fn pop_before(&mut self, end: u64) -> Option<(u64, T)> {
        let end_key = end << TURN_BITS;
        let lane_key = self.first_lane_key();
        // A lane wins a tie. Once a key has gone to the wheel, no equal key can enter the lane.
        let entry = match self.wheel.pop_before(lane_key.min(end_key)) {
            Some(entry) => entry,
            None if lane_key < end_key => self.pop_lane(lane_key as usize % TURNS)?,
            None => return None,
        };
        self.len -= 1;
        Some((entry.key >> TURN_BITS, entry.event))
    }

    /// Some of the events that are soon due, so that their data can be fetched from memory together.
    pub fn upcoming(&self) -> impl Iterator<Item = T> {
        self.wheel.upcoming()
    }

    /// Drops the events that no longer matter. The others keep their order.
    pub fn retain(&mut self, matters: impl Fn(T) -> bool) {
        self.len = self.wheel.retain(&matters);
        for (lane, first_key) in self.lanes.iter_mut().zip(&mut self.first_keys) {
            lane.entries.retain(|entry| matters(entry.event));
            *first_key = lane.entries.front().map_or(EMPTY, |entry| entry.key);
            self.len += lane.entries.len();
        }
    }

    /// A time before which nothing is due, or `None` if the queue is empty.
    #[cfg(any(test, feature = "serve"))]
    pub fn quiet_until(&self) -> Option<u64> {
        let key = self
            .first_lane_key()
            .min(self.wheel.quiet_until().unwrap_or(EMPTY));
        (key != EMPTY).then_some(key >> TURN_BITS)
    }

    #[inline(always)]
    fn first_lane_key(&self) -> u64 {
        let [finish, arrive, expire, send] = self.first_keys;
        finish.min(arrive).min(expire.min(send))
    }

    #[inline(always)]
    fn pop_lane(&mut self, turn: usize) -> Option<Entry<T>> {
        let entries = &mut self.lanes[turn].entries;
        let entry = entries.pop();
        self.first_keys[turn] = entries.front().map_or(EMPTY, |next| next.key);

        entry
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Seed;

    const ALL_TURNS: [Turn; 4] = [Turn::Finish, Turn::Arrive, Turn::Expire, Turn::Send];

    #[test]
    fn agrees_with_a_sorted_list() {
        let mut queue = Queue::default();
        for case in 0..150 {
            let mut random = Seed::new(1, case).stream(0);
            let mut list: Vec<(u64, Turn, u32)> = Vec::new();
            let mut now = 0;
            let mut id = 0;
            let reach = 1 << random.below(52);
            queue.reset();
            for _ in 0..200 {
                let most = if random.chance(0.01) { 3000 } else { 30 };
                // Coarse waits make ties, within and between the lanes and the wheel.
                let grain = if random.chance(0.5) {
                    1 + random.below(reach)
                } else {
                    1
                };
                for _ in 0..random.below(most) {
                    let time = now + random.below(reach) / grain * grain;
                    let turn = ALL_TURNS[random.below(4) as usize];
                    id += 1;
                    queue.push(time, turn, id);
                    list.push((time, turn, id));
                }
                if random.chance(0.05) {
                    queue.retain(|id| id % 3 != 0);
                    list.retain(|(.., id)| id % 3 != 0);
                }
                list.sort();
                assert_eq!(queue.len(), list.len());
                assert!(queue.quiet_until() <= list.first().map(|next| next.0));
                let limit = now + random.below(reach);
                for _ in 0..random.below(60) {
                    let is_due = list.first().is_some_and(|next| next.0 <= limit);
                    let expected = is_due
                        .then(|| list.remove(0))
                        .map(|(time, _, id)| (time, id));
                    assert_eq!(queue.pop_before(limit + 1), expected, "case {case}");
                    now = expected.map_or(limit, |(time, _)| time);
                }
            }
        }
    }
}
