use std::ops::Range;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, PhaseSpan, Starts};
use crate::engine::Random;
use crate::settings::{Checked, Several, Under, ensure};
use crate::units::{Nanos, Period, Rate};

const WAVE: usize = 256;

/// An open loop: calls arrive at random, whatever happens to earlier ones.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Poisson {
    /// The total over all clients. Each call draws its client, so that each client's calls are Poisson too.
    rate: Rate,
    /// How long calls keep arriving.
    duration: Period,
    /// Spikes and ramps.
    #[serde(default)]
    phase: IndexMap<String, Phase>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Phase {
    /// When it begins.
    from: Nanos,
    /// When it is over.
    to: Nanos,
    /// Replaces the usual rate. `[start, end]` is a ramp.
    rate: Several<Rate>,
    /// `false` if it only shapes traffic, and is not what the run must recover from. True if left out.
    trigger: Option<bool>,
}

impl Phase {
    fn check(&self, duration: Nanos) -> Checked {
        ensure(self.from < self.to, "to", "`to` must come after `from`")?;
        ensure(
            self.to <= duration,
            "to",
            "`to` is past the workload's `duration`",
        )?;
        ensure(
            matches!(self.rate.len(), 1 | 2),
            "rate",
            "is one rate, or [start, end] for a ramp",
        )
    }
}

/// A time in which the rate, in calls per nanosecond, changes evenly.
struct RateSegment {
    time: Range<Nanos>,
    rates: [f64; 2],
}

impl RateSegment {
    fn length(&self) -> f64 {
        (self.time.end - self.time.start).as_f64()
    }

    fn calls(&self) -> f64 {
        (self.rates[0] + self.rates[1]) / 2.0 * self.length()
    }

    /// The time by which `calls` are expected: the inverse of the integrated rate.
    fn time_of(&self, calls: f64) -> Nanos {
        let [first, last] = self.rates;
        let slope = (last - first) / self.length();
        let rate_then = if slope == 0.0 {
            first
        } else {
            (first * first + 2.0 * slope * calls).max(0.0).sqrt()
        };
        (self.time.start + Nanos::from_f64(2.0 * calls / (first + rate_then))).min(self.time.end)
    }
}

impl Poisson {
    fn in_order(&self) -> Vec<(&String, &Phase)> {
        let mut phases: Vec<_> = self.phase.iter().collect();
        phases.sort_by_key(|(_, phase)| phase.from);
        phases
    }

    fn stretches(&self) -> Vec<RateSegment> {
        let stretch = |time, rates: [Rate; 2]| RateSegment {
            time,
            rates: rates.map(|rate| rate.per_second() / 1e9),
        };
        let mut stretches = Vec::new();
        let mut reached = Nanos::ZERO;
        for (_, phase) in self.in_order() {
            stretches.push(stretch(reached..phase.from, [self.rate; 2]));
            stretches.push(stretch(
                phase.from..phase.to,
                [phase.rate[0], phase.rate[phase.rate.len() - 1]],
            ));
            reached = phase.to;
        }
        stretches.push(stretch(reached..self.duration.0, [self.rate; 2]));
        stretches
    }
}

impl Pattern for Poisson {
    fn starts(&self, _: u64) -> Box<dyn Starts + '_> {
        Box::new(ArrivalTimes {
            stretches: self.stretches(),
            current: 0,
            expected: 0.0,
            last: Nanos::ZERO,
        })
    }

    fn calls(&self, _: u64) -> f64 {
        self.stretches().iter().map(RateSegment::calls).sum()
    }

    fn describe(&self, _: u64) -> String {
        let phase = |(_, phase): (_, &Phase)| {
            let rates: Vec<_> = phase.rate.iter().map(Rate::to_string).collect();
            format!(
                " ({} from {} to {})",
                rates.join(" to "),
                phase.from,
                phase.to
            )
        };
        let phases: String = self.in_order().into_iter().map(phase).collect();
        format!(
            "Poisson calls at {} for {}{phases}",
            self.rate, self.duration.0
        )
    }

    fn last_start(&self) -> Nanos {
        self.duration.0
    }

    fn at_once(&self, _: u64) -> u64 {
        1
    }

    fn duration(&self) -> Option<Nanos> {
        Some(self.duration.0)
    }

    fn draws_clients(&self) -> bool {
        true
    }

    fn phases(&self) -> Vec<PhaseSpan<'_>> {
        let spans = self.phase.iter().map(|(name, phase)| PhaseSpan {
            name,
            time: phase.from..phase.to,
            peak: phase
                .rate
                .iter()
                .map(|rate| rate.per_second())
                .fold(0.0, f64::max),
            trigger: phase.trigger,
        });
        spans.collect()
    }

    fn check(&self) -> Checked {
        let phases = self.in_order();
        for (index, (name, phase)) in phases.iter().enumerate() {
            phase.check(self.duration.0).under(&["phase", name])?;
            if let Some((earlier_name, earlier)) = phases[..index].last() {
                let message = format!("overlaps phase `{earlier_name}`");
                ensure(earlier.to <= phase.from, "from", &message).under(&["phase", name])?;
            }
        }
        ensure(self.calls(1) > 0.0, "rate", "no call would ever arrive")
    }
}

struct ArrivalTimes {
    stretches: Vec<RateSegment>,
    current: usize,
    /// The calls expected from the start of the current stretch to the last arrival.
    expected: f64,
    last: Nanos,
}

impl Starts for ArrivalTimes {
    fn next_wave(&mut self, wave: &mut Vec<Nanos>, random: &mut Random) {
        while wave.len() < WAVE {
            self.expected += random.exponential();
            loop {
                let Some(stretch) = self.stretches.get(self.current) else {
                    return;
                };
                if self.expected < stretch.calls() {
                    // Rounding on a ramp must not put two close arrivals out of order.
                    self.last = self.last.max(stretch.time_of(self.expected));
                    wave.push(self.last);
                    break;
                }
                self.expected -= stretch.calls();
                self.current += 1;
            }
        }
    }
}
