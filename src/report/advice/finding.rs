//! What goes wrong today and why, and whether a policy can fix it.

use crate::fit::rate_text;
use crate::metrics::MetricUnit;
use crate::report::export::shown;
use crate::report::figures::{capitalized, listed};
use crate::report::why::explanation;
use crate::search::{Advice, AdviceOutcome, Capacity, Figures};

/// Less of the workers' time than this is not worth a sentence.
const NOTABLE_WASTE: f64 = 0.2;

impl Advice {
    pub(super) fn finding(&self) -> Vec<String> {
        let what = if self.remarks.is_for_the_server {
            "setting of the server"
        } else {
            "policy"
        };
        let mut lines = match self.outcome {
            AdviceOutcome::NothingWrong if self.safer.is_some() => vec![format!(
                "In this scenario, no change to {} that was tried is worth making.",
                self.policy
            )],
            AdviceOutcome::NothingWrong if self.diagnosis.has_requirements => vec![format!(
                "Nothing is wrong: {} meets the requirements.",
                self.policy
            )],
            AdviceOutcome::NothingWrong => {
                let whom = if self.remarks.is_for_the_server {
                    "the server"
                } else {
                    &self.policy
                };
                vec![format!(
                    "Nothing is wrong: no change to {whom} that was tried is worth making."
                )]
            }
            AdviceOutcome::Mended => vec![self.problem()],
            AdviceOutcome::OutOfReach => {
                let everywhere = if self.variants.len() > 1 {
                    " in every variant"
                } else {
                    ""
                };
                let is_an_open_loop = self.assumed_latency_slo_s.is_some()
                    || self.current.figures[0].collapsed.is_some();
                let goal = match (self.diagnosis.has_requirements, is_an_open_loop) {
                    (true, _) => format!("meets the requirements{everywhere}"),
                    (false, true) => {
                        format!("keeps the loss under 1%{everywhere} without doing harm")
                    }
                    (false, false) => {
                        format!("gets every call through{everywhere} without doing harm")
                    }
                };
                let worst = self.diagnosis.worst;
                let closest = match &self.advised {
                    None => "",
                    Some(advised)
                        if !self.diagnosis.has_requirements
                            && advised.figures[worst].lost >= self.current.figures[worst].lost =>
                    {
                        " The advice below does not lose fewer calls, but does better in other ways."
                    }
                    Some(_) => " The advice below comes closest.",
                };
                vec![
                    self.problem(),
                    format!("No {what} that was tried {goal}.{closest}"),
                ]
            }
        };
        lines.extend(self.cautions());
        lines
    }

    fn problem(&self) -> String {
        let figures = &self.current.figures[self.diagnosis.worst];
        let count = |count: f64| MetricUnit::Count.show(count);
        let symptoms = [
            figures.ran_away.then(|| "never stops retrying".to_owned()),
            figures
                .collapsed
                .filter(|share| *share > 0.0)
                .map(|share| format!("collapses in {} of trials", MetricUnit::Share.show(share))),
            (figures.lost > 0.0).then(|| {
                format!(
                    "loses {} of {} calls",
                    count(figures.lost),
                    count(figures.calls)
                )
            }),
            figures
                .backlog_grows
                .then(|| "has a backlog that keeps growing".to_owned()),
            figures
                .background_lost
                .filter(|lost| *lost > 0.0)
                .map(|lost| format!("leaves other traffic losing {} calls", count(lost))),
            (!figures.failures.is_empty())
                .then(|| format!("fails {}", figures.failures.join(", "))),
        ];
        let mut symptoms: Vec<_> = symptoms.into_iter().flatten().collect();
        if symptoms.is_empty() {
            symptoms.push(format!(
                "loses nothing, but makes {:.1} attempts a call for a {} of {}",
                figures.attempts_per_call,
                self.diagnosis.time_metric.heading(),
                shown(MetricUnit::Seconds, figures.time_s)
            ));
        }
        let who = if self.remarks.is_for_the_server {
            "the system"
        } else {
            &self.policy
        };
        match self.variants[self.diagnosis.worst].as_str() {
            "" => format!("Today, {who} {}.", listed(&symptoms)),
            variant => format!("In {variant}, {who} {}.", listed(&symptoms)),
        }
    }

    pub(super) fn cause(&self) -> Option<String> {
        let diagnosis = &self.diagnosis;
        if self.outcome == AdviceOutcome::NothingWrong {
            return None;
        }
        let has_failures = !diagnosis.bottlenecks.is_empty();
        let sentences = [
            has_failures.then(|| capitalized(&explanation(&diagnosis.server_title, &diagnosis.bottlenecks))),
            diagnosis.overload.map(|[arriving, most]| format!("Calls arrive at {}, and the server can take at most {}.", rate_text(arriving), rate_text(most))),
            diagnosis.wasted_share.filter(|share| *share >= NOTABLE_WASTE).map(|share| {
                format!("Its workers spend {:.0}% of their time on attempts whose callers have already given up.", share * 100.0)
            }),
            diagnosis.pitfall.as_ref().filter(|_| has_failures).map(|pitfall| format!("{}.", capitalized(pitfall))),
        ];
        let sentences: Vec<String> = sentences.into_iter().flatten().collect();
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    /// What must change, where no policy will do.
    pub(super) fn capacity_in_words(&self) -> Option<String> {
        let goal = if self.diagnosis.has_requirements {
            "meet the requirements"
        } else {
            "fix all of the rest"
        };
        let (raise, only_in, needs_the_advice) = match self.capacity.as_ref()? {
            Capacity::NoneToRaise => return None,
            Capacity::NoUse => {
                return Some(format!(
                    "More capacity may help, but even a hundred times as much would not {goal}."
                ));
            }
            Capacity::Enough {
                raise,
                only_in,
                needs_the_advice,
            } => (raise, only_in, *needs_the_advice),
        };
        let there = if only_in.is_empty() { "" } else { " there," };
        let is_enough = format!("That is enough{there} with the policy as it is.");
        Some(match &self.advised {
            Some(advised) if needs_the_advice => {
                let mut keys = advised.changes.keys();
                let pace = if keys.any(|key| key.rsplit('.').next() == Some("pace")) {
                    ", and raise the pace in step"
                } else {
                    ""
                };
                format!("To {goal}, follow the advice and also {raise}{only_in}{pace}.")
            }
            Some(_) => format!("In place of the advice, {raise}{only_in}. {is_enough}"),
            None => format!("{}{only_in}. {is_enough}", capitalized(raise)),
        })
    }

    /// What a reader who stops at the verdict must not miss.
    fn cautions(&self) -> Vec<String> {
        let figures = &self.advised.as_ref().unwrap_or(&self.current).figures[self.diagnosis.worst];
        let gives_up =
            self.outcome != AdviceOutcome::OutOfReach && figures.lost > 0.01 * figures.calls;
        let lost = gives_up.then(|| {
            let when = if self.advised.is_some() { "With the advice," } else { "But" };
            format!("{when} {} of the calls are lost, which no requirement forbids; add one such as 'lost == 0'.", MetricUnit::Share.show(figures.lost / figures.calls))
        });
        let is_worse = |[before, after]: &[Figures; 2]| {
            after.ran_away
                || after.failures.len() > before.failures.len()
                || after.collapsed > before.collapsed
                || after.lost > 1.5 * before.lost + 0.001 * before.calls
        };
        let weakened = self
            .export
            .iter()
            .filter(|export| export.figures.as_ref().is_some_and(is_worse))
            .map(|export| {
                format!(
                    "The {} below does worse than the advice. The note under it says why.",
                    export.target.title()
                )
            });
        let kept = self.advised.as_ref().unwrap_or(&self.current);
        let storm = self.safer.as_ref().map(|_| {
            format!(
                "{} if {} goes down, the retries give it {}. \"Safer\" below prevents that.",
                if self.advised.is_some() {
                    "With the advice,"
                } else {
                    "But"
                },
                self.bottleneck_in_words(),
                self.outage_load(kept)
            )
        });
        lost.into_iter().chain(storm).chain(weakened).collect()
    }
}
