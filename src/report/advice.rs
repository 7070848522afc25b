//! Advice, in a few lines.

use std::path::Path;

use super::export::shown;
use super::figures::listed;
use super::page::{Block, Fact, Grid, Page};
use crate::metrics::{Metric, MetricUnit};
use crate::search::{Advice, AdviceOutcome, Diagnosis, Figures, Proposal};

/// Of a scenario with more variants, the table shows only the one that goes worst.
const MOST_VARIANTS_SHOWN: usize = 6;

impl Advice {
    /// What goes wrong, what to do, and the code.
    pub fn page(&self) -> Page {
        let mut page = Page::titled(format!("Advice for {} in {}", self.policy, self.name));
        page.footer = concat!("retrystorm ", env!("CARGO_PKG_VERSION")).into();
        page.push(Block::Verdict([self.finding(), self.cautions()].concat()));
        let proposals = self.proposals().into_iter().skip(1);
        page.push(Block::Facts(
            proposals
                .map(|(label, proposal)| Fact::new(label, self.in_words(proposal)))
                .collect(),
        ));
        page.push(Block::Grid(self.table()));
        page.push(Block::Facts(Fact::each("Warning", &self.warnings)));
        page.push(Block::Notes(self.notes()));
        page.blocks
            .extend(self.export.iter().flat_map(|export| export.page().blocks));
        page
    }

    /// The text of `advised.toml`, which compares `current` with `advised`. `None` if there is no advice.
    pub fn scenario_text(&self) -> Option<String> {
        self.scenario_text_in(Path::new(""))
    }

    /// The same for a file in `folder`.
    pub(crate) fn scenario_text_in(&self, folder: &Path) -> Option<String> {
        toml::to_string(&self.sources.seen_from(folder, self.tree.as_ref()?)).ok()
    }

    pub(crate) fn proposals(&self) -> Vec<(&'static str, &Proposal)> {
        let advised = self.advised.iter().map(|advised| ("Advice", advised));
        [("Now", &self.current)]
            .into_iter()
            .chain(advised)
            .chain(
                ["Alternative 1", "Alternative 2"]
                    .into_iter()
                    .zip(&self.alternatives),
            )
            .collect()
    }

    fn finding(&self) -> Vec<String> {
        let goal = if self.diagnosis.has_requirements {
            "meets the requirements"
        } else {
            "avoids both lost calls and collapse"
        };
        match self.outcome {
            AdviceOutcome::NothingWrong if self.diagnosis.has_requirements => vec![format!(
                "Nothing is wrong: {} meets the requirements.",
                self.policy
            )],
            AdviceOutcome::NothingWrong => vec![format!(
                "Nothing is wrong: no change to {} that was tried is worth making.",
                self.policy
            )],
            AdviceOutcome::Mended => vec![self.problem()],
            AdviceOutcome::OutOfReach => {
                let closest = if self.advised.is_some() {
                    " The advice below comes closest."
                } else {
                    ""
                };
                let instead = self.other_remedy();
                vec![
                    self.problem(),
                    format!("No policy that was tried {goal}.{closest} {instead}"),
                ]
            }
        }
    }

    /// What must change, where no policy will do.
    fn other_remedy(&self) -> String {
        const NO_RAISE: &str = "A higher limit or more workers did not help with it either. \
            The search is not exhaustive: `tune` can try other values.";
        match (&self.instead, &self.advised) {
            (None, _) => NO_RAISE.into(),
            (Some(raise), None) => format!("Instead, {raise}."),
            (Some(raise), Some(advised)) if advised.changes.contains_key("pace") => {
                format!("As well as following it, {raise}, and raise the pace in step.")
            }
            (Some(raise), Some(_)) => format!("As well as following it, {raise}."),
        }
    }

    /// What a reader who stops at the verdict must not miss.
    fn cautions(&self) -> Vec<String> {
        let figures = &self.advised.as_ref().unwrap_or(&self.current).figures[self.diagnosis.worst];
        let gives_up =
            self.outcome != AdviceOutcome::OutOfReach && figures.lost > 0.01 * figures.calls;
        let lost = gives_up.then(|| {
            format!(
                "But {} of the calls are lost, which no requirement forbids; add one \
                 such as 'lost == 0'.",
                MetricUnit::Share.show(figures.lost / figures.calls)
            )
        });
        let is_worse = |[before, after]: &[Figures; 2]| {
            after.ran_away
                || after.failures.len() > before.failures.len()
                || after.lost > 1.5 * before.lost + 0.001 * before.calls
        };
        let weakened = self
            .export
            .iter()
            .filter(|export| export.figures.as_ref().is_some_and(is_worse));
        let Diagnosis {
            inheriting_servers,
            overruled_variants,
            ..
        } = &self.diagnosis;
        let every_layer = (self.advised.is_some() && !inheriting_servers.is_empty()).then(|| {
            format!(
                "Make this change in the clients and also in {}, since every layer calls the next with this policy.",
                listed(inheriting_servers)
            )
        });
        let overruled = overruled_variants.iter().map(|variant| {
            format!("The variant {variant} sets a key that the advice changes. These figures use the advised value there, so remove that key from the variant.")
        });
        lost.into_iter()
            .chain(every_layer)
            .chain(overruled)
            .chain(weakened.map(|export| {
                format!(
                    "The {} export below does worse than the advice, since it cannot express \
                     all of the policy. Its notes say how.",
                    export.target.name()
                )
            }))
            .collect()
    }

    fn problem(&self) -> String {
        let diagnosis = &self.diagnosis;
        let figures = &self.current.figures[diagnosis.worst];
        let count = |count: f64| MetricUnit::Count.show(count);
        let share = |share: f64| MetricUnit::Share.show(share);
        let symptoms = [
            figures.ran_away.then(|| "never stops retrying".to_owned()),
            figures
                .collapsed
                .filter(|share| *share > 0.0)
                .map(|collapsed| format!("collapses in {} of trials", share(collapsed))),
            (figures.lost > 0.0).then(|| {
                format!(
                    "loses {} of {} calls",
                    count(figures.lost),
                    count(figures.calls)
                )
            }),
            figures
                .background_lost
                .filter(|lost| *lost > 0.0)
                .map(|lost| format!("makes other traffic lose {} calls", count(lost))),
            (!figures.failures.is_empty())
                .then(|| format!("fails {}", figures.failures.join(", "))),
        ];
        let mut symptoms: Vec<_> = symptoms.into_iter().flatten().collect();
        if symptoms.is_empty() {
            let time = shown(MetricUnit::Seconds, figures.time_s);
            symptoms.push(format!(
                "loses nothing, but makes {:.1} attempts a call for a {} of {time}",
                figures.attempts_per_call,
                diagnosis.time_metric.heading()
            ));
        }
        let amplified = diagnosis
            .peak_amplification
            .filter(|_| figures.collapsed > Some(0.0))
            .map(|peak| {
                format!(
                    "retries multiply the load by up to {peak:.1}, and keep the server \
                     from catching up"
                )
            });
        let commonest = diagnosis.commonest_failure.map(|(metric, number)| {
            format!(
                "most failed attempts are {} ({} in a trial)",
                metric.heading(),
                count(number)
            )
        });
        let reason = amplified.or(diagnosis.pitfall.clone().filter(|_| figures.lost > 0.0));
        let cause = reason
            .map(|reason| format!(". {}{}", reason[..1].to_uppercase(), &reason[1..]))
            .or(commonest.map(|commonest| format!("; {commonest}")))
            .unwrap_or_default();
        let variant = &self.variants[diagnosis.worst];
        let place = if variant.is_empty() {
            String::new()
        } else {
            format!("In {variant}, ")
        };
        format!("{place}{} {}{cause}.", self.policy, listed(&symptoms))
    }

    fn in_words(&self, proposal: &Proposal) -> String {
        let holds = match &proposal.breaks_under[..] {
            _ if self.doubts.is_empty() || self.outcome == AdviceOutcome::OutOfReach => {
                String::new()
            }
            [] if self
                .advised
                .as_ref()
                .is_some_and(|advised| advised.actions == proposal.actions) =>
            {
                format!(" This still works with {}.", listed(&self.doubts))
            }
            [] => " This too still works if those assumptions are wrong.".into(),
            broken => format!(" This fails with {}.", broken.join(", or with ")),
        };
        let actions = proposal.actions.join("; ");
        format!("{}{}.{holds}", actions[..1].to_uppercase(), &actions[1..])
    }

    fn table(&self) -> Grid {
        let sample = &self.current.figures[self.diagnosis.worst];
        let time = self.diagnosis.time_metric;
        let cells = |figures: &Figures| {
            let requirements = if figures.failures.is_empty() {
                "met"
            } else {
                "failed"
            };
            let show = |metric: Metric, value: Option<f64>| {
                (
                    metric.heading(),
                    shown(metric.unit(), value.filter(|_| !figures.ran_away)),
                )
            };
            [
                Some(show(Metric::Lost, Some(figures.lost))),
                Some(show(time, figures.time_s)),
                Some(show(
                    Metric::AttemptsPerCall,
                    Some(figures.attempts_per_call),
                )),
                sample.service_attempts_per_call.map(|_| {
                    (
                        "at services",
                        show(Metric::AttemptsPerCall, figures.service_attempts_per_call).1,
                    )
                }),
                sample
                    .collapsed
                    .map(|_| show(Metric::Collapsed, figures.collapsed)),
                sample
                    .background_lost
                    .map(|_| ("others lost", show(Metric::Lost, figures.background_lost).1)),
                self.diagnosis
                    .has_requirements
                    .then(|| ("requirements", requirements.into())),
            ]
            .into_iter()
            .flatten()
        };
        let mut lines = Vec::new();
        let variants = self.variants.iter().enumerate().filter(|(place, _)| {
            self.variants.len() <= MOST_VARIANTS_SHOWN || *place == self.diagnosis.worst
        });
        for (place, variant) in variants {
            for (label, proposal) in self.proposals() {
                let name = if variant.is_empty() {
                    label.to_owned()
                } else {
                    format!("{variant}: {label}")
                };
                lines.push(
                    [name]
                        .into_iter()
                        .chain(cells(&proposal.figures[place]).map(|(_, text)| text))
                        .collect(),
                );
            }
        }
        let headers: Vec<_> = [""]
            .into_iter()
            .chain(cells(sample).map(|(heading, _)| heading))
            .collect();
        let floor = self
            .floor_s
            .filter(|floor| *floor > 0.0)
            .map_or(String::new(), |floor| {
                format!(
                    " No policy gets every call through in under {}.",
                    MetricUnit::Seconds.show(floor)
                )
            });
        Grid {
            caption: format!(
                "Means of {} trials on fresh seeds (--seed {}).{floor}",
                self.trials, self.fresh_seed
            ),
            ..Grid::new(&headers, 1, lines)
        }
    }

    fn notes(&self) -> Vec<String> {
        let is_fragile = self.advised.is_none() && !self.current.breaks_under.is_empty();
        let limits_each_process = |advised: &Proposal| advised.changes.contains_key("concurrency");
        let is_for_one_process =
            self.diagnosis.has_one_client && self.advised.as_ref().is_some_and(limits_each_process);
        let notes = [
            is_for_one_process.then(|| "The scenario has one client, so this advice is for one process. If you run more, pass --clients N.".into()),
            self.diagnosis.clients_policy.as_ref().map(|clients| {
                format!(
                    "A server uses {} for its own calls, so the advice is for that server. The clients \
                     keep {clients}.",
                    self.policy
                )
            }),
            (!self.diagnosis.settled.is_empty()).then(|| {
                format!(
                    "This advice is for one point of the sweep, {}. Choose another with --set.",
                    self.diagnosis.settled.join(", ")
                )
            }),
            is_fragile.then(|| {
                format!(
                    "As it is, the policy would fail with {}.",
                    self.current.breaks_under.join(", or with ")
                )
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}
