//! One group's calls in one trial. Calls are numbered from 0 in the order that they are planned.

use super::client_order::ClientOrder;
use super::pattern::Starts;
use super::settings::Workload;
use crate::engine::{Random, Seed, mix};
use crate::logs::Log;
use crate::units::{Amount, Cost, Draw, Identity, Nanos, TimingNoise, Unit};

/// Keeps a call's class apart from all else that is drawn from its number.
const CLASS_SALT: u64 = u64::MAX;

pub(crate) struct CallSource<'a> {
    workload: &'a Workload,
    log: Option<&'a Log>,
    starts: Box<dyn Starts + 'a>,
    wave: Vec<Nanos>,
    taken: usize,
    planned: u32,
    clients: u32,
    is_closed_loop: bool,
    /// The time between the ticks of a timer.
    period: Option<Nanos>,
    /// If each call draws its client: the number that fixes those draws.
    client_salt: Option<u64>,
    class_salt: u64,
    client_order: ClientOrder,
    /// In a closed loop, the number of each position's next call.
    next_of_position: Vec<u32>,
    seed: Seed,
    times: Random,
    costs: Random,
    noise: TimingNoise,
}

impl<'a> CallSource<'a> {
    /// `numbers_matter` if the server treats clients by their numbers. `wave` is a buffer to reuse.
    pub fn new(
        workload: &'a Workload,
        numbers_matter: bool,
        seed: Seed,
        noise: TimingNoise,
        mut wave: Vec<Nanos>,
    ) -> Self {
        let clients = workload.client_count();
        let mut starts = workload.pattern.starts(clients);
        let mut times = seed.stream(0);
        wave.clear();
        starts.next_wave(&mut wave, &mut times);
        Self {
            workload,
            log: workload.recorded().map(|calls| &calls.0),
            starts,
            wave,
            taken: 0,
            planned: 0,
            clients: clients as u32,
            is_closed_loop: workload.is_closed_loop(),
            period: workload.pattern.period(),
            client_salt: workload
                .pattern
                .draws_clients()
                .then(|| seed.part("clients").salt()),
            client_order: ClientOrder::new(
                clients,
                workload.calls(),
                numbers_matter || workload.keys.0 > 1,
                seed,
            ),
            class_salt: mix(seed.salt() ^ CLASS_SALT),
            next_of_position: Vec::new(),
            seed,
            times,
            costs: seed.stream(1),
            noise,
        }
    }

    pub fn into_buffer(self) -> Vec<Nanos> {
        self.wave
    }

    /// When the next scheduled call starts; [`Nanos::NEVER`] after the last.
    #[inline]
    pub fn next_start(&self) -> Nanos {
        self.wave.get(self.taken).copied().unwrap_or(Nanos::NEVER)
    }

    /// How many calls start at `now`.
    #[inline]
    pub fn due(&self, now: Nanos) -> u64 {
        self.wave[self.taken..]
            .iter()
            .take_while(|start| **start == now)
            .count() as u64
    }

    /// The number of the next scheduled call, which now starts.
    #[inline]
    pub fn take(&mut self) -> u32 {
        self.taken += 1;
        if self.taken == self.wave.len() {
            self.taken = 0;
            self.wave.clear();
            self.starts.next_wave(&mut self.wave, &mut self.times);
            if let Some(period) = self.period {
                self.delay_tick(period);
            }
        }
        let number = self.planned;
        self.planned += 1;
        number
    }

    /// The number of a call that `client` starts by itself, to get its connection back.
    pub fn take_unplanned(&mut self, client: u32) -> (u32, Identity) {
        let number = self.planned;
        self.planned += 1;
        let key = client % self.workload.keys.0 as u32;
        (number, Identity { client, key })
    }

    /// A timer fires late, unless its calls are spread at random anyway.
    fn delay_tick(&mut self, period: Nanos) {
        if self.wave.iter().all(|start| start.0 % period.0 == 0) {
            let delay = self.noise.delay(period);
            self.wave.iter_mut().for_each(|start| *start += delay);
        }
    }

    pub fn had_timing_noise(&self) -> bool {
        self.noise.has_delayed()
    }

    /// In a closed loop: the call that the worker who ended call `ended` starts next, and how soon.
    /// That call `took` this long.
    #[inline(always)]
    pub fn follow_up(&mut self, now: Nanos, ended: u32, took: Nanos) -> Option<(u32, Nanos)> {
        if self.is_closed_loop {
            self.next_in_batch(now, ended, took)
        } else {
            None
        }
    }

    fn next_in_batch(&mut self, now: Nanos, ended: u32, took: Nanos) -> Option<(u32, Nanos)> {
        let most_calls = self.workload.pattern.most_calls(self.clients.into()) as u32;
        let think = self.workload.pattern.think()?;
        if self.next_of_position.is_empty() {
            let first = self.workload.pattern.at_once(self.clients.into()) as u32;
            let unplanned = |position: u32| {
                position
                    + first
                        .saturating_sub(position)
                        .next_multiple_of(self.clients)
            };
            let busy_positions = self.clients.min(most_calls);
            self.next_of_position = (0..busy_positions).map(unplanned).collect();
        }
        let next = &mut self.next_of_position[(ended % self.clients) as usize];
        if *next >= most_calls {
            return None;
        }
        let number = *next;
        *next += self.clients;
        let mut wait = think.sample(&mut self.times);
        if think.is_constant() {
            wait += self.noise.delay(took + wait);
        }
        let is_in_time = self
            .workload
            .pattern
            .duration()
            .is_none_or(|end| now + wait < end);
        is_in_time.then_some((number, wait))
    }

    #[inline(always)]
    pub fn owner(&mut self, call: u32) -> Identity {
        let client = match self.log {
            Some(log) if log.clients.is_some() => log.entries[call as usize].client,
            _ if self.clients == 1 => 0,
            _ => self.client_for(call),
        };
        let key = match self.workload.keys.0 as u32 {
            1 => 0,
            keys => client % keys,
        };
        Identity { client, key }
    }

    #[inline]
    fn client_for(&mut self, call: u32) -> u32 {
        if let Some(salt) = self.client_salt {
            // A hash rather than a stream, since a call's owner is asked for more than once.
            let draw = mix(salt ^ mix(call.into()));
            return ((u128::from(draw) * u128::from(self.clients)) >> 64) as u32;
        }
        if call < self.clients {
            return self.client_order.client_in(call);
        }
        // Each later round begins at another position, so that no client is always first.
        let round = call / self.clients;
        let first_position = if self.is_closed_loop {
            0
        } else {
            mix(self.seed.salt() ^ u64::from(round)) >> 32
        };
        let position = (u64::from(call) + first_position) % u64::from(self.clients);
        self.client_order.client_in(position as u32)
    }

    /// A number from 0 up to 1 that chooses this call's class. A hash, so that it is the same in every row of a trial.
    #[inline]
    pub fn class_draw(&self, call: u32) -> f64 {
        let bits = mix(self.class_salt ^ mix(call.into()));
        (bits >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// `base` with this call's `draws` and logged costs. The same in every row of a trial.
    pub fn cost(
        &mut self,
        call: u32,
        mut base: Cost,
        draws: &[(Unit, Draw<Amount>)],
        logged: &[Unit],
    ) -> Cost {
        if self.is_closed_loop && !draws.is_empty() {
            // Policies change the order in which a closed loop starts its calls.
            self.costs.seek(call.into());
        }
        for (unit, draw) in draws {
            base.set(*unit, draw.sample(&mut self.costs).0);
        }
        if let Some(log) = self.log {
            for (unit, amount) in logged.iter().zip(log.costs(&log.entries[call as usize])) {
                base.set(*unit, (*amount).into());
            }
        }
        base
    }
}
