//! The figures behind advice.

use crate::metrics::{Metric, MetricUnit};
use crate::report::export::shown;
use crate::report::page::Grid;
use crate::search::{Advice, AdviceOutcome, Figures, Proposal};
use crate::units::counted;

/// Of a scenario with more variants, the table shows only the one that goes worst.
const MOST_VARIANTS_SHOWN: usize = 6;
const AT_SERVICES: &str = "at services";

impl Advice {
    pub(super) fn table(&self) -> Grid {
        let mut lines = Vec::new();
        let is_shown = |(place, _): &(usize, &String)| {
            self.variants.len() <= MOST_VARIANTS_SHOWN || *place == self.diagnosis.worst
        };
        for (place, variant) in self.variants.iter().enumerate().filter(is_shown) {
            for (label, proposal) in self.proposals() {
                let name = if variant.is_empty() {
                    label.to_owned()
                } else {
                    format!("{variant}: {label}")
                };
                let cells = self
                    .cells(&proposal.figures[place])
                    .into_iter()
                    .map(|(_, text)| text);
                lines.push([name].into_iter().chain(cells).collect());
            }
        }
        let headings = self
            .cells(&self.current.figures[0])
            .into_iter()
            .map(|(heading, _)| heading);
        let headers: Vec<_> = [""].into_iter().chain(headings).collect();
        let is_in_reach = self.outcome != AdviceOutcome::OutOfReach;
        let floor = self
            .floor_s
            .filter(|floor| *floor > 0.0 && is_in_reach && !self.remarks.is_for_the_server)
            .map_or(String::new(), |floor| {
                let time = MetricUnit::Seconds.show(floor);
                if self.remarks.floor_is_rough {
                    format!(
                        " At their mean cost and time, the calls need about {time} to get through."
                    )
                } else {
                    format!(" No policy gets every call through in under {time}.")
                }
            });
        let source = if self.trials == 1 {
            "The figures are from one trial".to_owned()
        } else {
            format!("Means of {}", counted(self.trials, "trial"))
        };
        Grid {
            caption: format!(
                "{source} on a seed that the search did not use (--seed {}).{floor}",
                self.fresh_seed
            ),
            ..Grid::new(&headers, 1, lines)
        }
    }

    /// Each with its heading. A column is there if any proposal has a figure for it.
    fn cells(&self, figures: &Figures) -> Vec<(&'static str, String)> {
        type Column = (&'static str, MetricUnit, fn(&Figures) -> Option<f64>);
        let of_metric = |metric: Metric, value: fn(&Figures) -> Option<f64>| {
            (metric.heading(), metric.unit(), value)
        };
        let columns: [Column; 8] = [
            of_metric(
                if self.diagnosis.counts_late_calls {
                    Metric::LostOrLate
                } else {
                    Metric::Lost
                },
                |own| Some(own.lost),
            ),
            of_metric(Metric::Goodput, |own| own.goodput),
            of_metric(self.diagnosis.time_metric, |own| own.time_s),
            of_metric(Metric::Rejected, |own| own.rejected),
            of_metric(Metric::AttemptsPerCall, |own| Some(own.attempts_per_call)),
            (AT_SERVICES, Metric::AttemptsPerCall.unit(), |own| {
                own.service_attempts_per_call
            }),
            of_metric(Metric::Collapsed, |own| own.collapsed),
            ("others lost", MetricUnit::Count, |own| own.background_lost),
        ];
        let proposals = self.proposals();
        let all = || proposals.iter().flat_map(|(_, proposal)| &proposal.figures);
        let in_use = columns.into_iter().filter(|(heading, _, value)| {
            // A fallback that no call reaches is no service to report on.
            let is_shown = |figure: f64| figure > 0.0 || *heading != AT_SERVICES;
            all().any(|own| value(own).is_some_and(is_shown))
        });
        let mut cells: Vec<_> = in_use
            .map(|(heading, unit, value)| {
                (
                    heading,
                    shown(unit, value(figures).filter(|_| !figures.ran_away)),
                )
            })
            .collect();
        if all().any(|own| own.backlog_grows) {
            cells.push((
                "backlog",
                if figures.backlog_grows { "grows" } else { "no" }.into(),
            ));
        }
        if self.diagnosis.has_requirements {
            cells.push((
                "requirements",
                if figures.failures.is_empty() {
                    "met"
                } else {
                    "failed"
                }
                .into(),
            ));
        }
        cells
    }

    pub(super) fn table_of_worse_cases(&self) -> Grid {
        let mut proposals = self.proposals();
        proposals.retain(|(label, _)| !label.starts_with("Alternative"));
        if proposals.len() < 2 {
            return Grid::default();
        }
        let outcome = |figures: &Figures| match figures {
            _ if figures.ran_away => "runs away".to_owned(),
            _ if figures.collapsed > Some(0.0) => "collapses".to_owned(),
            _ if figures.backlog_grows => "backlog grows".to_owned(),
            _ => format!("{} lost", MetricUnit::Share.show(figures.share_lost())),
        };
        let line = |name: String, cell: &dyn Fn(&Proposal) -> String| {
            [name]
                .into_iter()
                .chain(proposals.iter().map(|(_, proposal)| cell(proposal)))
                .collect::<Vec<_>>()
        };
        let cases = self.current.worse_cases.iter().enumerate();
        let mut lines: Vec<_> = cases
            .map(|(place, case)| {
                line(case.name.clone(), &|own| {
                    outcome(&own.worse_cases[place].figures)
                })
            })
            .collect();
        let mut caption = String::new();
        if self.remarks.outage_rate_without_retries > Some(0.0) {
            lines.push(line(
                format!("{} is down", self.bottleneck_in_words()),
                &|own| self.outage_load(own),
            ));
            caption = "The last line counts the attempts in up to a minute of total outage. It divides them by the calls that usually reach it in that time, or for a job by the calls that start together.".into();
        }
        let headers: Vec<&str> = ["when things are worse"]
            .into_iter()
            .chain(proposals.iter().map(|(label, _)| *label))
            .collect();
        Grid {
            caption,
            ..Grid::new(&headers, 1, lines)
        }
    }

    /// Against one attempt for each call.
    pub(super) fn outage_load(&self, proposal: &Proposal) -> String {
        match proposal
            .outage_rate
            .zip(self.remarks.outage_rate_without_retries)
        {
            Some((rate, without_retries)) if rate < 0.05 * without_retries => {
                "under 0.1× its load".into()
            }
            Some((rate, without_retries)) => format!("{:.1}× its load", rate / without_retries),
            None => "unbounded load".into(),
        }
    }

    pub(super) fn bottleneck_in_words(&self) -> &str {
        match self.remarks.bottleneck.as_str() {
            "server" => "the server",
            name => name,
        }
    }
}
