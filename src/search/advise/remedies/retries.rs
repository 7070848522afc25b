//! Whether, how often and when to retry.

use serde_json::{Value, json};

use super::remedy::Setting;
use super::site_remedies::{SiteRemedies, round_duration};
use crate::analysis::most_attempts;
use crate::protocol::Status;
use crate::units::Nanos;

/// An open loop tries few attempts first, and a job many.
const ATTEMPTS_IN_AN_OPEN_LOOP: [u64; 5] = [1, 3, 2, 5, 8];
const ATTEMPTS_IN_A_JOB: [u64; 8] = [12, 8, 5, 20, 3, 2, 1, 30];
/// The first wait and the longest, in milliseconds.
const BACKOFFS: [(u64, u64); 11] = [
    (10, 100),
    (25, 250),
    (100, 500),
    (250, 1000),
    (1000, 1000),
    (500, 2000),
    (1000, 5000),
    (1000, 10_000),
    (1000, 30_000),
    (5000, 60_000),
    (10_000, 300_000),
];

impl SiteRemedies<'_> {
    pub fn add_attempts(&mut self) {
        let counts: &[u64] = if self.is_open_loop() {
            &ATTEMPTS_IN_AN_OPEN_LOOP
        } else {
            &ATTEMPTS_IN_A_JOB
        };
        let today = most_attempts(&self.layer.policy);
        for &attempts in counts {
            let action = match attempts {
                1 => "do not retry".to_owned(),
                _ if (attempts as f64) < today => format!("make at most {attempts} attempts"),
                _ => format!("make up to {attempts} attempts"),
            };
            self.add(Setting::Attempts, action, "attempts", attempts.into());
        }
    }

    pub fn add_backoffs(&mut self) {
        let think = self
            .model
            .workload()
            .pattern
            .think()
            .map(|think| think.mean() / 1e9);
        // A fleet that polls should retry about as often as it polls. Anything else should get several tries in.
        let likeliest = think
            .filter(|think| *think > 0.0 && self.model.workload().is_polling())
            .unwrap_or(self.time_to_wait_out() / 4.0);
        let mut backoffs = BACKOFFS.map(|pair| {
            [pair.0, pair.1].map(|milliseconds| Nanos::MILLISECOND.times(milliseconds))
        });
        let distance = |[_, cap]: &[Nanos; 2]| libm::log(cap.as_secs() / likeliest).abs();
        backoffs.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let mut backoffs = Vec::from(backoffs);
        // One that spreads a job's retries over all the time that the limit needs.
        if !self.model.workload().is_open_loop() && self.processes() > 1 {
            backoffs.insert(
                1,
                [0.4, 1.6].map(|share| round_duration(share * self.time_to_wait_out())),
            );
        }
        let slo = self.model.workload().latency_slo;
        for [base, cap] in backoffs
            .into_iter()
            .filter(|[base, _]| slo.is_none_or(|slo| *base < slo.0))
        {
            let backoff = if base == cap {
                json!({ "kind": "constant", "base": base, "jitter": "full" })
            } else {
                json!({ "base": base, "cap": cap, "jitter": "full" })
            };
            let action = backoff_in_words(&backoff).expect("it has a base");
            self.add(Setting::Backoff, action, "backoff", backoff);
        }
    }

    /// The answers that the server can give, that a retry could get past, and that the policy does not retry.
    pub fn add_answers(&mut self) {
        let policy = &self.layer.policy;
        let nodes = self.model.answering_nodes(self.layer.node).into_iter();
        let mut missed: Vec<Status> = nodes
            .flat_map(|node| self.model.nodes[node].rules.failure_statuses())
            .collect();
        missed.retain(|status| {
            (status.0 == 429 || (500..600).contains(&status.0))
                && !policy.retry_on.contains(*status)
        });
        missed.sort_unstable();
        missed.dedup();
        if !missed.is_empty() {
            let known = self.site.keys["retry_on"]
                .as_array()
                .into_iter()
                .flatten()
                .cloned();
            let answers = known
                .chain(missed.iter().map(|status| json!(status.0)))
                .collect();
            let names: Vec<_> = missed.iter().map(|status| status.0.to_string()).collect();
            self.add(
                Setting::Answers,
                format!("also retry on {}", names.join(" and ")),
                "retry_on",
                answers,
            );
        }
    }

    pub fn add_hints(&mut self) {
        let has_fixed_hint = self.model.nodes[self.layer.node]
            .settings
            .retry_after
            .is_fixed();
        if !self.model.can_reject() && !has_fixed_hint {
            return;
        }
        let sources = json!(["retry-after-ms", "retry-after"]);
        let hints = [
            (
                "wait one to two times Retry-After",
                json!({ "from": sources, "zero": "ignore", "jitter": { "scale": [1, 2] } }),
            ),
            ("ignore Retry-After", Value::Null),
            (
                "wait for Retry-After, and then the backoff on top",
                json!({ "from": sources, "combine": "add" }),
            ),
            (
                "obey Retry-After, however long",
                json!({ "from": sources, "zero": "ignore" }),
            ),
        ];
        for (action, hint) in hints {
            self.add(Setting::Hint, action, "hint", hint);
        }
    }

    pub fn add_deadlines(&mut self) {
        let Some(deadline) = self.layer.policy.deadline else {
            return;
        };
        let today = deadline.0.as_secs();
        for seconds in [
            f64::max(2.0 * self.time_to_wait_out(), 3.0 * today),
            3.0 * today,
            today / 3.0,
        ] {
            let time = round_duration(seconds);
            self.add(
                Setting::Deadline,
                format!("give each call {time}"),
                "deadline",
                json!(time),
            );
        }
        self.add(
            Setting::Deadline,
            "give up at once when the next wait would pass the deadline",
            "deadline_check",
            "early".into(),
        );
    }
}

/// For a constant or an exponential backoff.
pub(in crate::search::advise) fn backoff_in_words(backoff: &Value) -> Option<String> {
    let base = backoff["base"].as_str()?;
    let is_constant = backoff["kind"] == "constant" || backoff["cap"] == base;
    let range = backoff["cap"]
        .as_str()
        .map_or(format!("from {base}"), |cap| {
            format!("from {base} to {cap}")
        });
    let jitter = match backoff["jitter"]["scale"].as_array().map(Vec::as_slice) {
        Some([low, high]) => format!("with each wait times a random {low} to {high}"),
        _ if backoff["jitter"] == "none" => "with no jitter".into(),
        _ => format!("with {} jitter", backoff["jitter"].as_str()?),
    };
    Some(match is_constant {
        true if backoff["jitter"] == "full" => {
            format!("wait a random time of up to {base} before each retry")
        }
        true => format!("wait {base} before each retry, {jitter}"),
        false => format!("back off {jitter}, {range}"),
    })
}
