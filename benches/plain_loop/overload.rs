//! The model of `overload.toml`. Every service and every timeout is an event.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::herd::SECOND;

const CALLS_PER_SECOND: f64 = 1_100.0;
const WORKERS: usize = 10;
const QUEUE_SIZE: usize = 100;
const MEAN_SERVICE: f64 = 1e7;
const TIMEOUT: u64 = 120_000_000;
const BASE: f64 = 1e8;
const ATTEMPTS: u32 = 3;
const NEVER: u64 = u64::MAX;

struct Timeout {
    time: u64,
    /// Which of its call's attempts this is, from 1; 0 once it has been answered.
    ordinal: u32,
}

struct Overload {
    random: ChaCha8Rng,
    /// Admitted attempts are numbered in order, and this line holds those from `first_timeout` on.
    timeouts: VecDeque<Timeout>,
    first_timeout: u64,
    queue: VecDeque<u64>,
    /// When each service ends, and the number of its attempt.
    in_service: BinaryHeap<Reverse<(u64, u64)>>,
    /// When each retry is sent, and its ordinal.
    retries: BinaryHeap<Reverse<(u64, u32)>>,
    attempts: u64,
}

pub fn run(seconds: u64, trials: u64) -> u64 {
    (0..trials)
        .map(|trial| Overload::new(trial).run(seconds * SECOND))
        .sum()
}

impl Overload {
    fn new(trial: u64) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(trial),
            timeouts: VecDeque::new(),
            first_timeout: 0,
            queue: VecDeque::new(),
            in_service: BinaryHeap::new(),
            retries: BinaryHeap::new(),
            attempts: 0,
        }
    }

    fn run(mut self, duration: u64) -> u64 {
        let mut next_start = self.exponential(1e9 / CALLS_PER_SECOND);
        loop {
            let next_served = self
                .in_service
                .peek()
                .map_or(NEVER, |Reverse((time, _))| *time);
            let next_timeout = self.timeouts.front().map_or(NEVER, |timeout| timeout.time);
            let next_retry = self
                .retries
                .peek()
                .map_or(NEVER, |Reverse((time, _))| *time);
            let now = next_served
                .min(next_timeout)
                .min(next_retry)
                .min(next_start);
            if now == NEVER {
                return self.attempts;
            } else if now == next_served {
                self.finish_service(now);
            } else if now == next_timeout {
                self.time_out(now);
            } else if let Some(Reverse((_, ordinal))) =
                (now == next_retry).then(|| self.retries.pop()).flatten()
            {
                self.send(now, ordinal);
            } else {
                self.send(now, 1);
                next_start += self.exponential(1e9 / CALLS_PER_SECOND);
                if next_start >= duration {
                    next_start = NEVER;
                }
            }
        }
    }

    fn send(&mut self, now: u64, ordinal: u32) {
        self.attempts += 1;
        if self.queue.len() >= QUEUE_SIZE {
            self.fail(now, ordinal);
            return;
        }
        let number = self.first_timeout + self.timeouts.len() as u64;
        self.timeouts.push_back(Timeout {
            time: now + TIMEOUT,
            ordinal,
        });
        if self.in_service.len() < WORKERS {
            self.serve(now, number);
        } else {
            self.queue.push_back(number);
        }
    }

    fn serve(&mut self, now: u64, number: u64) {
        let end = now + self.exponential(MEAN_SERVICE);
        self.in_service.push(Reverse((end, number)));
    }

    fn finish_service(&mut self, now: u64) {
        if let Some(Reverse((_, number))) = self.in_service.pop()
            && let Some(place) = number.checked_sub(self.first_timeout)
        {
            self.timeouts[place as usize].ordinal = 0;
        }
        if let Some(next) = self.queue.pop_front() {
            self.serve(now, next);
        }
    }

    fn time_out(&mut self, now: u64) {
        self.first_timeout += 1;
        if let Some(timeout) = self
            .timeouts
            .pop_front()
            .filter(|timeout| timeout.ordinal > 0)
        {
            self.fail(now, timeout.ordinal);
        }
    }

    fn fail(&mut self, now: u64, ordinal: u32) {
        if ordinal < ATTEMPTS {
            let wait = BASE * f64::from(1 << (ordinal - 1)) * self.unit();
            self.retries.push(Reverse((now + wait as u64, ordinal + 1)));
        }
    }

    fn unit(&mut self) -> f64 {
        (self.random.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    fn exponential(&mut self, mean: f64) -> u64 {
        (-mean * libm::log(1.0 - self.unit())) as u64
    }
}
