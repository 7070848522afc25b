//! What `fit` found, in words.

use super::charts::{self, Chart};
use super::figures::listed;
use super::page::{Block, Fact, Grid, Page};
use crate::fit::{
    Fit, FitCandidate, FitOutcome, FittedClient, FittedNumber, FittedTiming, rate_text,
};
use crate::metrics::MetricUnit;
use crate::units::{Nanos, Rate, counted, with_digits};

fn share(share: f64) -> String {
    // Only a perfect score may read as one.
    format!("{:.1}%", (share * 1000.0).floor() / 10.0)
}

fn seconds(seconds: f64) -> String {
    MetricUnit::Seconds.show(seconds)
}

impl Fit {
    /// The finding, the candidates and what was assumed.
    pub fn page(&self) -> Page {
        let mut page = Page::titled(format!("The limit behind {}", self.source));
        page.footer = concat!("retrystorm ", env!("CARGO_PKG_VERSION")).into();
        page.push(Block::Warnings(self.warnings().to_vec()));
        let statuses: Vec<_> = self.rejection_statuses.iter().map(u16::to_string).collect();
        let mut facts = Fact::each("Log", &self.reading.lines());
        facts.push(Fact::new(
            "Rejected",
            format!(
                "{} of {}, with status {}",
                self.rejected,
                counted(self.attempts as u64, "attempt"),
                listed(&statuses)
            ),
        ));
        page.push(Block::Facts(facts));
        page.push(Block::Verdict(self.finding()));
        page.push(Block::Facts(self.numbers()));
        if self.outcome != FitOutcome::Estimated {
            page.push(Block::Grid(self.table()));
        }
        if let Some(client) = &self.client {
            add_client(&mut page, client);
        }
        page.push(Block::Notes(self.notes()));
        page
    }

    /// What may have been misread in the log.
    pub fn warnings(&self) -> &[String] {
        &self.reading.warnings
    }

    /// The first candidate laid over the log, if there is one.
    pub fn chart(&self) -> Option<Chart> {
        self.candidates.first().map(|best| charts::fit(self, best))
    }

    fn finding(&self) -> Vec<String> {
        let [in_second, in_minute] = self.most_admitted;
        let admitted = format!(
            "It admitted up to {in_second} within a second, and {in_minute} within a minute."
        );
        let stated = self
            .stated_limit
            .map(|limit| format!("Its answers give the limit as {limit}."));
        let throughput = self.rate_while_rejecting.map(|rate| {
            format!(
                "While it was rejecting, about {} got through. If a limit on the rate is the cause, that is about its rate.",
                rate_text(rate)
            )
        });
        if self.outcome == FitOutcome::Unexplained && self.is_of_totals {
            let cause = "This log has only totals, so it cannot show the kind of limit or its size. To find those, log each attempt.";
            return throughput.into_iter().chain([cause.into()]).collect();
        }
        if let Some((best, delay)) = self.best().zip(self.success_delay) {
            return [
                Some(format!("Best estimate: {}.", best.description())),
                stated,
                Some(why_it_is_an_estimate(delay)),
            ]
            .into_iter()
            .flatten()
            .collect();
        }
        let Some(best) = self.candidates.first() else {
            let lack = if self.rejected < Self::FEWEST_ANSWERS {
                "rejections"
            } else {
                "attempts that got in"
            };
            let too_few = format!(
                "This log has too few {lack} to show a limit: a fit needs {}.",
                Self::FEWEST_ANSWERS
            );
            let traffic = "To find out, log a burst after a pause, and then steady traffic at \
                 about twice the rate that gets in.";
            return [Some(too_few), Some(admitted), stated, Some(traffic.into())]
                .into_iter()
                .flatten()
                .collect();
        };
        let scores = format!(
            "{} of the answers that it was not fitted to. Always guessing the commoner answer gets {}.",
            share(best.agreement),
            share(self.baseline)
        );
        if self.outcome == FitOutcome::Unexplained {
            let cause = if self.has_coarse_stamps {
                "Its timestamps are whole seconds, which hide the order of attempts. To find out, log milliseconds, such as nginx's $msec."
            } else if self.timing.is_none() {
                "The log cannot show the kind of limit or its size, or rule out a limit on concurrency. It has no durations, and a client \
                 logs a success later than the rejections that it caused. To find out, log when each attempt starts or how long it takes. \
                 If these are start times already, other traffic may share the limit, or there may be no limit at all."
            } else {
                "Other traffic may share the limit, several servers may each keep a counter, or the cause may be no limit at all. \
                 To find out, log all that uses the key, or send a burst and then steady traffic on a key of its own."
            };
            let none = format!(
                "No limit explains this log answer by answer. The best candidate predicts only {scores}"
            );
            return [
                Some(none),
                throughput,
                Some(admitted),
                stated,
                Some(cause.into()),
            ]
            .into_iter()
            .flatten()
            .collect();
        }
        let mut lines = vec![
            format!("Best fit: {}.", best.description()),
            format!("It predicts {scores}"),
        ];
        if self.rejects_in_one_stretch {
            lines.push("All the rejections are in one stretch, so a short outage would look the same. A longer log would tell.".into());
        }
        let mut traffic: Vec<_> = self
            .candidates
            .iter()
            .filter_map(|candidate| candidate.settled_by.as_deref())
            .collect();
        if !traffic.is_empty() {
            let others = counted(traffic.len() as u64, "other candidate");
            traffic.sort_unstable();
            traffic.dedup();
            lines.push(format!(
                "The log fits {others} equally well, marked as tied. To tell them apart, log {}.",
                traffic.join("; and ")
            ));
        }
        lines
    }

    fn numbers(&self) -> Vec<Fact> {
        let limits = self.best().into_iter().flat_map(|best| &best.limits);
        let ranges = limits.map(|limit| {
            let period = limit.settings["rate"]
                .as_str()
                .and_then(|rate| Rate::parse(rate).ok());
            let period = period.map(Rate::period).or(limit.settings["window"]
                .as_str()
                .and_then(|own| Nanos::parse(own).ok()));
            let each = limit
                .numbers
                .iter()
                .map(|number| range(number, period.unwrap_or(Nanos::SECOND)));
            each.collect::<Vec<_>>().join("; ")
        });
        let mut facts = Fact::each("Ranges", &ranges.collect::<Vec<_>>());
        facts.extend(
            self.timing
                .as_ref()
                .map(|timing| Fact::new("Service", service(timing))),
        );
        facts.extend((self.error_rate > 0.0).then(|| {
            Fact::new(
                "Errors",
                format!(
                    "{} of the attempts that got in had a 5xx, taken to be at random",
                    MetricUnit::Share.show(self.error_rate)
                ),
            )
        }));
        facts
    }
    fn table(&self) -> Grid {
        let has_hints = self
            .candidates
            .iter()
            .any(|candidate| candidate.hints_predicted.is_some());
        let line = |candidate: &FitCandidate| {
            let is_tied = candidate.settled_by.is_some() && self.best().is_some();
            let name = candidate.description() + if is_tied { " (tied)" } else { "" };
            [name, share(candidate.agreement)]
                .into_iter()
                .chain(candidate.hints_predicted.map(share))
                .collect()
        };
        let headers = ["candidate", "answers", "hints"];
        Grid {
            caption: "The share of the log's answers that each candidate predicts correctly."
                .into(),
            ..Grid::new(
                &headers[..2 + usize::from(has_hints)],
                1,
                self.candidates.iter().map(line),
            )
        }
    }

    fn notes(&self) -> Vec<String> {
        let is_cut = (self.attempts as u64) < self.reading.kept;
        let notes = [
            (
                self.best().is_some(),
                "This assumes that the limit was unused when the log starts, and that nothing else shares it. Otherwise the real limit is larger.",
            ),
            (
                self.rejection_statuses != [429],
                "Only these statuses count as rejections; --status chooses others.",
            ),
            (
                is_cut,
                "Only a stretch around the first rejection was used. Cut the log to choose another.",
            ),
            (
                self.timing.is_none() && !self.is_of_totals,
                "The log gives no durations, so service time and limits on concurrency are unknown; name them with --column elapsed=NAME.",
            ),
            (
                !self.has_calls && !self.is_of_totals,
                "The log has no call ids, so the client's backoff is unknown, and a replay takes its retries for new calls; name them with --column call=NAME.",
            ),
        ];
        notes
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, note)| note.to_owned())
            .collect()
    }
}

fn why_it_is_an_estimate(delay: f64) -> String {
    let cause = if delay > 0.0 {
        format!(
            "its successes seem to be logged about {} later than its rejections, as in a client's log",
            seconds(delay)
        )
    } else {
        "its times are too rough to predict single answers".into()
    };
    format!(
        "The log has no durations, and {cause}. \
         So this is estimated from counts over time: trust the rate most, and the kind and size less. \
         For an exact fit, log when each attempt starts or how long it takes."
    )
}

/// A rate is shown for each `period`.
fn range(number: &FittedNumber, period: Nanos) -> String {
    let show = |value: f64| {
        let rounded = with_digits(value, 4);
        match number.key {
            "rate" => Rate::new(1, period)
                .scaled(with_digits(value * period.as_secs(), 4))
                .to_string(),
            "window" => format!("{rounded} s"),
            _ => value.to_string(),
        }
    };
    match number.high.map(show) {
        None => format!("{} {} or more", number.key, show(number.low)),
        Some(high) if high == show(number.low) => format!("{} exactly {high}", number.key),
        Some(high) => format!("{} {} to {high}", number.key, show(number.low)),
    }
}

fn service(timing: &FittedTiming) -> String {
    let [low, high] = timing.service_median_range.map(seconds);
    format!(
        "median {} ({low} to {high}) and p99 {}, beside a round trip of {}",
        seconds(timing.service_median),
        seconds(timing.service_p99),
        seconds(timing.round_trip)
    )
}

fn add_client(page: &mut Page, client: &FittedClient) {
    page.push(Block::Heading("The client".into()));
    let lines = client.waits.iter().map(|waits| {
        vec![
            waits.retry.to_string(),
            waits.count.to_string(),
            seconds(waits.least),
            seconds(waits.mean),
            seconds(waits.greatest),
        ]
    });
    page.push(Block::Grid(Grid::new(
        &["retry", "waits", "least", "mean", "greatest"],
        1,
        lines,
    )));
    let backoff = match &client.nearest_presets[..] {
        [] if client.waits.is_empty() => {
            "Every wait followed a hint, so its backoff is unknown.".to_owned()
        }
        [] => "No preset's backoff is near these waits.".to_owned(),
        [only] => format!("The nearest preset is {only}."),
        several => format!(
            "The nearest presets are {}, whose waits this log cannot tell apart.",
            listed(several)
        ),
    };
    let attempts = match client.gives_up_after {
        Some(attempts) => format!("It gives up after {}.", counted(attempts.into(), "attempt")),
        None => format!(
            "It makes at least {} attempts, and was not seen to give up.",
            client.most_attempts
        ),
    };
    let hints = client.follows_hints.map(|follows| {
        format!(
            "{} of its retries after a Retry-After came when that said.",
            share(follows)
        )
    });
    page.push(Block::Verdict(
        [backoff, attempts].into_iter().chain(hints).collect(),
    ));
}
