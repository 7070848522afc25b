//! Mistakes in a policy that show in its settings, with no trial.

use std::fmt;
use std::time::Duration;

use super::diagnostic::{Code, Diagnostic};
use crate::analysis::{Floor, Patience, outlasting, waits_of};
use crate::metrics::MetricUnit;
use crate::policy::{Attempts, Audience, Pacer, Policy};
use crate::scenario::Plan;
use crate::trial::Model;
use crate::units::{Nanos, Scope, Unit, counted};

/// Something about a policy that is likely to go wrong. It is displayed as a sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pitfall {
    /// The cap comes after the jitter, so from some retry on all clients keep in step.
    JitterLostAtCap {
        /// The first retry whose wait is always the cap, counted from 1.
        from_retry: usize,
        /// The backoff's cap.
        cap: Duration,
    },
    /// The attempts run out before any wait reaches the cap.
    CapNeverReached {
        /// The backoff's cap.
        cap: Duration,
        /// The longest wait, in seconds.
        longest: f64,
    },
    /// A call gives up before the server can get through the calls that start together.
    TooImpatient {
        /// Its mean total wait, in seconds.
        patience: f64,
        /// The seconds that the server needs.
        needed: f64,
        /// What sets that time, such as a limit.
        cause: String,
        /// Whether it reads hints, which can make it wait longer.
        reads_hints: bool,
    },
    /// Clients each keep to a pace, but share a limit that their paces together exceed.
    PacersAddUp {
        /// How many pacers there are.
        pacers: u64,
        /// The rate of each, as it is written.
        each: String,
        /// Their sum, per second.
        total: f64,
        /// What the limit allows them together, per second.
        allowed: f64,
        /// The limit's name.
        limit: String,
        /// What the limit counts, if not requests.
        unit: Option<String>,
    },
    /// A call can still be waiting to retry when the trial ends.
    OutlastsHorizon {
        /// The most that its waits add up to, in seconds.
        patience: f64,
        /// The scenario's horizon.
        horizon: Duration,
        /// A horizon that leaves time for every wait.
        enough: Duration,
    },
    /// A server can still be calling a dependency when its own caller has timed out, and then works for no one.
    InnerOutlastsOuter {
        /// The server's calls, such as `server → db`.
        inner: String,
        /// The seconds for which those attempts can run before they have all timed out.
        inner_seconds: f64,
        /// Who calls that server.
        outer: String,
        /// The seconds for which that caller waits for one attempt.
        outer_seconds: f64,
    },
    /// The budget pays for more retries than its calls can make.
    BudgetNeverBinds {
        /// The retries that it pays for.
        paid: f64,
        /// The calls that share it.
        calls: f64,
        /// The most retries that they can make.
        wanted: f64,
    },
    /// The budgets' `min_rate` alone lets retries double the load, whatever their ratio.
    MinRatesAddUp {
        /// How many budgets there are.
        budgets: u64,
        /// The sum of their `min_rate`, per second.
        total: f64,
        /// The workload's mean calls per second.
        call_rate: f64,
    },
}

impl Pitfall {
    /// The code of its warning.
    pub fn code(&self) -> Code {
        self.code_and_key().0
    }

    /// The key is within the policy.
    fn code_and_key(&self) -> (Code, &'static str) {
        match self {
            Self::JitterLostAtCap { .. } => (Code::JitterLostAtCap, "backoff.cap_after_jitter"),
            Self::CapNeverReached { .. } => (Code::CapNeverReached, "backoff.cap"),
            Self::TooImpatient { .. } => (Code::GivesUpTooSoon, "attempts"),
            Self::PacersAddUp { .. } => (Code::PacersExceedLimit, "pace"),
            Self::OutlastsHorizon { .. } => (Code::ShortHorizon, "backoff"),
            Self::InnerOutlastsOuter { .. } => (Code::InnerOutlastsOuter, "timeout"),
            Self::BudgetNeverBinds { .. } => (Code::BudgetNeverBinds, "budget"),
            Self::MinRatesAddUp { .. } => (Code::MinRateTooHigh, "budget.min_rate"),
        }
    }

    pub(super) fn diagnostic(&self, policy: &str) -> Diagnostic {
        let (code, key) = self.code_and_key();
        Diagnostic::new(code, key, self.to_string())
            .under(policy)
            .under("policy")
    }

    /// A cap or a budget that does nothing is the user's concern only if the user set it, rather than a preset.
    pub(super) fn is_worth_a_warning(&self, plan: &Plan, policy: &str) -> bool {
        let (code, key) = self.code_and_key();
        let is_harmless = matches!(code, Code::CapNeverReached | Code::BudgetNeverBinds);
        !is_harmless || plan.authorship.has_chosen(&["policy", policy], key)
    }
}

impl fmt::Display for Pitfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = |seconds: f64| MetricUnit::Seconds.show(seconds);
        match self {
            Self::JitterLostAtCap { from_retry, cap } => write!(
                f,
                "jitter is lost at the cap: from retry {from_retry} every wait is exactly {}, so clients retry at the same moments",
                Nanos::from(*cap)
            ),
            Self::CapNeverReached { cap, longest } => write!(
                f,
                "the cap of {} is never reached: the longest wait is {}",
                Nanos::from(*cap),
                seconds(*longest)
            ),
            Self::TooImpatient {
                patience,
                needed,
                cause,
                reads_hints,
            } => write!(
                f,
                "a call gives up {}{}, but the calls that start together need {} to get through {cause}",
                if *patience > 0.0 {
                    format!("after waiting about {}", seconds(*patience))
                } else {
                    "at once".into()
                },
                if *reads_hints {
                    " (unless the server's hints make it wait longer)"
                } else {
                    ""
                },
                seconds(*needed)
            ),
            Self::PacersAddUp {
                pacers,
                each,
                total,
                allowed,
                limit,
                unit,
            } => {
                let unit = unit
                    .as_ref()
                    .map_or(String::new(), |unit| format!(" {unit}"));
                let [total, allowed] = [total, allowed].map(|rate| MetricUnit::Count.show(*rate));
                match pacers {
                    1 => write!(
                        f,
                        "a pace of {each} is {total}{unit}/s, past the {allowed}/s that limit `{limit}` allows"
                    ),
                    _ => write!(
                        f,
                        "{pacers} pacers at {each} add up to {total}{unit}/s, past the {allowed}/s that limit `{limit}` allows them together"
                    ),
                }
            }
            Self::InnerOutlastsOuter {
                inner,
                inner_seconds,
                outer,
                outer_seconds,
            } => write!(
                f,
                "`{inner}` can go on for {}, but `{outer}` waits only {}, so no one is waiting for the rest of that work",
                MetricUnit::Seconds.show(*inner_seconds),
                MetricUnit::Seconds.show(*outer_seconds)
            ),
            Self::OutlastsHorizon {
                patience,
                horizon,
                enough,
            } => write!(
                f,
                "its waits add up to as much as {}, so the horizon of {} can cut a call off; set `horizon = \"{}\"`",
                seconds(*patience),
                Nanos::from(*horizon),
                Nanos::from(*enough)
            ),
            Self::MinRatesAddUp {
                budgets,
                total,
                call_rate,
            } => write!(
                f,
                "the `min_rate` of {} allows {}/s of retries on top of the `ratio`, beside {}/s of calls; lower it, or share the budget",
                counted(*budgets, "budget"),
                MetricUnit::Count.show(*total),
                MetricUnit::Count.show(*call_rate)
            ),
            Self::BudgetNeverBinds { paid, .. } if paid.is_infinite() => {
                f.write_str("the budget never binds: a retry costs nothing")
            }
            Self::BudgetNeverBinds {
                paid,
                calls,
                wanted,
            } => write!(
                f,
                "the budget never binds: it pays for {paid} {}, and its {} can make only {wanted}",
                if *paid == 1.0 { "retry" } else { "retries" },
                counted(*calls as u64, "call")
            ),
        }
    }
}

/// What is likely to go wrong with the row's policy. Random waits are estimated from `samples` draws.
pub(crate) fn of_policy(model: &Model, samples: u32) -> Vec<Pitfall> {
    let mut pitfalls = Vec::new();
    for layer in model.workload_stack() {
        pitfalls.extend(of_backoff(&layer.policy, samples));
    }
    pitfalls.extend(outlasting(model).into_iter().map(|(outer, inner)| {
        Pitfall::InnerOutlastsOuter {
            inner: inner.caller,
            inner_seconds: inner.longest_call,
            outer: outer.caller,
            outer_seconds: outer.longest_attempt,
        }
    }));
    pitfalls
}

fn of_backoff(policy: &Policy, samples: u32) -> Option<Pitfall> {
    let backoff = policy.backoff.as_ref()?;
    let cap = backoff.cap?;
    // Sampling takes time, and an unlimited policy always reaches its cap in the end.
    if policy.most_attempts() == Attempts::UNLIMITED && !backoff.cap_after_jitter {
        return None;
    }
    let waits = waits_of(policy, samples).ok()?;
    if backoff.cap_after_jitter
        && backoff.jitter.is_random()
        && let Some(index) = waits.iter().position(|wait| wait.least >= cap.as_secs())
    {
        return Some(Pitfall::JitterLostAtCap {
            from_retry: index + 1,
            cap: cap.into(),
        });
    }
    let mut uncapped = policy.clone();
    uncapped.backoff.as_mut()?.cap = None;
    let longest = waits.iter().map(|wait| wait.greatest).fold(0.0, f64::max);
    let has_every_retry =
        !waits.is_empty() && waits.len() as u64 + 1 == u64::from(policy.most_attempts().0);
    let is_never_reached =
        has_every_retry && longest < cap.as_secs() && waits_of(&uncapped, samples).ok()? == waits;
    is_never_reached.then(|| Pitfall::CapNeverReached {
        cap: cap.into(),
        longest,
    })
}

pub(crate) fn against_server(model: &Model, samples: u32) -> Vec<Pitfall> {
    let mut pitfalls = Vec::from_iter(impatience(model, samples));
    pitfalls.extend(pacers_that_add_up(model));
    pitfalls.extend(idle_budgets(model));
    pitfalls.extend(
        model
            .workload_stack()
            .filter_map(|layer| min_rates_that_add_up(model, &layer.policy)),
    );
    pitfalls
}

pub(crate) fn outlasts_horizon(model: &Model, patience: &Patience) -> Option<Pitfall> {
    let patience = patience.seconds.greatest;
    let end = model.workload().pattern.last_start() + Nanos::from_secs_f64(patience);
    (end > model.horizon && end < Nanos::LONGEST).then(|| Pitfall::OutlastsHorizon {
        patience,
        horizon: model.horizon.into(),
        enough: end.with_room_to_spare().into(),
    })
}

fn pacers(model: &Model) -> impl Iterator<Item = &Pacer> {
    model.workload_stack().flat_map(|layer| &layer.pacers)
}

/// How many of something the workload has, if there is one for each of `scope`.
fn count_in(model: &Model, scope: Scope) -> u64 {
    scope.count(model.workload().client_count(), model.workload().keys.0)
}

fn impatience(model: &Model, samples: u32) -> Option<Pitfall> {
    let never_gives_up = model
        .workload_stack()
        .any(|layer| layer.policy.most_attempts() == Attempts::UNLIMITED);
    let slows_itself = model
        .workload_stack()
        .any(|layer| layer.policy.adaptive.is_some());
    let falls_back = model
        .workload_stack()
        .any(|layer| !layer.policy.fallback.is_empty());
    let is_a_mix = model
        .workload_stack()
        .any(|layer| !layer.members.is_empty());
    if is_a_mix || never_gives_up || slows_itself || falls_back || pacers(model).next().is_some() {
        return None;
    }
    let workload = model.workload();
    let clients = workload.client_count();
    let semaphores = model
        .workload_stack()
        .filter_map(|layer| layer.policy.semaphore());
    let together = semaphores
        .map(|semaphore| {
            semaphore
                .limit
                .0
                .saturating_mul(count_in(model, semaphore.scope))
        })
        .fold(workload.pattern.at_once(clients), u64::min);
    let floor = Floor::bounds(model, together as f64).into_iter().next()?;
    if !floor.needs_retries {
        return None;
    }
    let patience = Patience::of(model, samples).ok()?;
    let gives_up_first = floor.seconds.is_finite() && floor.seconds > patience.seconds.mean;
    gives_up_first.then_some(Pitfall::TooImpatient {
        patience: patience.seconds.mean,
        needed: floor.seconds,
        cause: floor.cause,
        reads_hints: model
            .workload_stack()
            .any(|layer| layer.policy.hint.is_some()),
    })
}

fn pacers_that_add_up(model: &Model) -> Vec<Pitfall> {
    let server = model.server();
    let total =
        |pacer: &Pacer| pacer.meter.rate().per_second() * count_in(model, pacer.scope) as f64;
    let mut pitfalls = Vec::new();
    for (name, limit) in &server.limit {
        let Some(rate) = limit.rule.rate() else {
            continue;
        };
        let allowed =
            rate.per_second() * server.fleet.replicas as f64 * count_in(model, limit.scope) as f64;
        let in_its_unit = pacers(model)
            .filter(|pacer| pacer.unit == limit.unit_index && pacer.audience == Audience::Everyone);
        let Some(tightest) = in_its_unit.min_by(|a, b| total(a).total_cmp(&total(b))) else {
            continue;
        };
        if tightest.scope < limit.scope && total(tightest) > allowed * 1.000_001 {
            pitfalls.push(Pitfall::PacersAddUp {
                pacers: count_in(model, tightest.scope),
                each: tightest.meter.rate().to_string(),
                total: total(tightest),
                allowed,
                limit: name.clone(),
                unit: (limit.unit_index != Unit::REQUESTS).then(|| limit.unit.clone()),
            });
        }
    }
    pitfalls
}

fn idle_budgets(model: &Model) -> Vec<Pitfall> {
    let mut pitfalls = Vec::new();
    let mut outer_attempts = 1.0;
    for policy in model.workload_stack().map(|layer| &layer.policy) {
        if let Some(budget) = &policy.budget {
            let calls = (model.workload().calls() / count_in(model, budget.scope) as f64).ceil();
            let wanted = calls * outer_attempts * f64::from(policy.most_attempts().0 - 1);
            let paid = budget.rule.fresh_retries();
            // A budget under a policy that never retries has a warning of its own.
            if wanted <= paid && wanted > 0.0 {
                pitfalls.push(Pitfall::BudgetNeverBinds {
                    paid,
                    calls,
                    wanted,
                });
            }
        }
        outer_attempts *= f64::from(policy.most_attempts().0);
    }
    pitfalls
}

fn min_rates_that_add_up(model: &Model, policy: &Policy) -> Option<Pitfall> {
    let budget = policy.budget.as_ref()?;
    let duration = model.workload().pattern.duration()?;
    let call_rate = model.workload().calls() / duration.as_secs();
    let budgets = count_in(model, budget.scope);
    let total = budget.rule.free_retries_per_second() * budgets as f64;
    (total > call_rate).then_some(Pitfall::MinRatesAddUp {
        budgets,
        total,
        call_rate,
    })
}
