//! The model of `fleet.toml`. Every service, timeout and retry is an event. It counts the attempts at both layers.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::herd::SECOND;

const CALLS_PER_SECOND: f64 = 2_000.0;
const REPLICAS: usize = 20;
/// The database's place among the stations, after the replicas.
const DATABASE: usize = REPLICAS;
const DATABASE_ERROR_RATE: f64 = 0.05;
const NEVER: u64 = u64::MAX;

/// A server, and the policy of those who call it. Times are in nanoseconds.
struct Layer {
    workers: usize,
    queue_size: usize,
    mean_service: f64,
    attempts: u32,
    timeout: u64,
    base: f64,
}

const LAYERS: [Layer; 2] = [
    Layer {
        workers: 4,
        queue_size: 20,
        mean_service: 1e7,
        attempts: 3,
        timeout: 60_000_000,
        base: 1e8,
    },
    Layer {
        workers: 16,
        queue_size: 100,
        mean_service: 5e6,
        attempts: 2,
        timeout: 25_000_000,
        base: 1e7,
    },
];

#[derive(Default)]
struct Station {
    busy: usize,
    queue: VecDeque<Job>,
}

/// An admitted attempt.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Job {
    /// Its place among the attempts of its layer.
    number: u32,
    station: u32,
}

/// What an attempt needs in order to be retried.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Call {
    ordinal: u32,
    /// For a call to the database: the job that waits for it.
    parent: Option<Job>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Served(Job),
    Retry(Call),
}

/// A layer's attempts from `first` on, each with its timeout, and with its call until it is answered.
#[derive(Default)]
struct Timeouts {
    line: VecDeque<(u64, Option<Call>)>,
    first: u32,
}

struct Fleet {
    random: ChaCha8Rng,
    now: u64,
    stations: [Station; REPLICAS + 1],
    timeouts: [Timeouts; 2],
    events: BinaryHeap<Reverse<(u64, Event)>>,
    attempts: u64,
}

pub fn run(seconds: u64, trials: u64) -> u64 {
    (0..trials)
        .map(|trial| Fleet::new(trial).run(seconds * SECOND))
        .sum()
}

fn layer_of(job: Job) -> usize {
    usize::from(job.station as usize == DATABASE)
}

impl Fleet {
    fn new(trial: u64) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(trial),
            now: 0,
            stations: Default::default(),
            timeouts: Default::default(),
            events: BinaryHeap::new(),
            attempts: 0,
        }
    }

    fn run(mut self, duration: u64) -> u64 {
        let mut next_start = self.exponential(1e9 / CALLS_PER_SECOND);
        loop {
            let next_event = self.events.peek().map_or(NEVER, |Reverse((time, _))| *time);
            let due = |timeouts: &Timeouts| timeouts.line.front().map_or(NEVER, |(time, _)| *time);
            let [of_client, of_replica] = self.timeouts.each_ref().map(due);
            self.now = next_event.min(of_client).min(of_replica).min(next_start);
            if self.now == NEVER {
                return self.attempts;
            } else if self.now == next_event {
                match self.events.pop() {
                    Some(Reverse((_, Event::Served(job)))) => self.on_served(job),
                    Some(Reverse((_, Event::Retry(call)))) => self.send(call),
                    None => {}
                }
            } else if self.now == next_start {
                self.send(Call {
                    ordinal: 1,
                    parent: None,
                });
                next_start += self.exponential(1e9 / CALLS_PER_SECOND);
                if next_start >= duration {
                    next_start = NEVER;
                }
            } else {
                let timeouts = &mut self.timeouts[usize::from(self.now == of_replica)];
                timeouts.first += 1;
                if let Some((_, Some(call))) = timeouts.line.pop_front() {
                    self.fail(call);
                }
            }
        }
    }

    fn send(&mut self, call: Call) {
        self.attempts += 1;
        let layer = usize::from(call.parent.is_some());
        let station = if layer == 0 {
            self.less_loaded_of_two()
        } else {
            DATABASE
        };
        if self.stations[station].queue.len() >= LAYERS[layer].queue_size {
            return self.fail(call);
        }
        let timeouts = &mut self.timeouts[layer];
        let job = Job {
            number: timeouts.first + timeouts.line.len() as u32,
            station: station as u32,
        };
        timeouts
            .line
            .push_back((self.now + LAYERS[layer].timeout, Some(call)));
        if self.stations[station].busy < LAYERS[layer].workers {
            self.stations[station].busy += 1;
            self.serve(job);
        } else {
            self.stations[station].queue.push_back(job);
        }
    }

    fn less_loaded_of_two(&mut self) -> usize {
        let [first, second] = [(); 2].map(|()| (self.unit() * REPLICAS as f64) as usize);
        let load =
            |replica: usize| self.stations[replica].busy + self.stations[replica].queue.len();
        if load(second) < load(first) {
            second
        } else {
            first
        }
    }

    fn serve(&mut self, job: Job) {
        let end = self.now + self.exponential(LAYERS[layer_of(job)].mean_service);
        self.events.push(Reverse((end, Event::Served(job))));
    }

    fn on_served(&mut self, job: Job) {
        if layer_of(job) == 0 {
            self.send(Call {
                ordinal: 1,
                parent: Some(job),
            });
        } else {
            let has_succeeded = self.unit() >= DATABASE_ERROR_RATE;
            self.answer(job, has_succeeded);
        }
    }

    /// Frees the job's worker, and tells its caller if that still waits.
    fn answer(&mut self, job: Job, has_succeeded: bool) {
        let station = &mut self.stations[job.station as usize];
        match station.queue.pop_front() {
            Some(next) => self.serve(next),
            None => station.busy -= 1,
        }
        let timeouts = &mut self.timeouts[layer_of(job)];
        let place = job.number.checked_sub(timeouts.first);
        match place.and_then(|place| timeouts.line[place as usize].1.take()) {
            Some(call) if !has_succeeded => self.fail(call),
            Some(Call {
                parent: Some(parent),
                ..
            }) => self.answer(parent, true),
            _ => {}
        }
    }

    fn fail(&mut self, call: Call) {
        let policy = &LAYERS[usize::from(call.parent.is_some())];
        if call.ordinal < policy.attempts {
            let wait = policy.base * f64::from(1 << (call.ordinal - 1)) * self.unit();
            let retry = Event::Retry(Call {
                ordinal: call.ordinal + 1,
                ..call
            });
            self.events.push(Reverse((self.now + wait as u64, retry)));
        } else if let Some(parent) = call.parent {
            self.answer(parent, false);
        }
    }

    fn unit(&mut self) -> f64 {
        (self.random.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    fn exponential(&mut self, mean: f64) -> u64 {
        (-mean * libm::log(1.0 - self.unit())) as u64
    }
}
