//! What `fit` found, as a scenario.

use std::path::Path;

use serde_json::{Value, json};

use crate::fit::{Fit, FitCandidate, FittedClient};
use crate::scenario::relative_path;
use crate::settings::toml_text::table;
use crate::units::{Nanos, with_digits};

/// To three digits.
fn duration(seconds: f64) -> String {
    Nanos::from_secs_f64(with_digits(seconds, 3)).to_string()
}

impl Fit {
    /// The text of `fitted.toml`: the log's calls against the best candidate. `None` if nothing explains the log.
    pub fn scenario_text(&self) -> Option<String> {
        self.scenario_text_in(Path::new(""))
    }

    /// The same for a file in `folder`.
    pub(crate) fn scenario_text_in(&self, folder: &Path) -> Option<String> {
        let best = self.best()?;
        let mut compare = vec!["full-jitter"];
        compare.splice(0..0, self.client.as_ref().map(|_| "logged"));
        let top = json!({
            "name": format!("fitted to {}", self.source),
            "trials": 20,
            "compare": compare,
        });
        let file = match &self.path {
            Some(path) => relative_path(path, folder),
            None => self.source.clone(),
        };
        let mut workload = json!({ "kind": "replay", "file": file });
        if self.columns != json!({}) {
            workload["columns"] = self.columns.clone();
        }
        let mut tables = vec![
            table(&[], &top),
            table(&["workload"], &workload),
            table(&["server"], &self.server(best)),
        ];
        for (name, limit) in ["first", "second"].into_iter().zip(&best.limits) {
            let mut settings = limit.settings.clone();
            if self.rejection_statuses[0] != 429 {
                settings["status"] = self.rejection_statuses[0].into();
            }
            tables.push(table(&["server", "limit", name], &settings));
        }
        tables.extend(self.client.as_ref().map(|client| {
            table(
                &["policy", "logged"],
                &policy(client, self.rejection_statuses[0]),
            )
        }));
        if self.hint_form.is_none() {
            tables.push(table(
                &["assumed"],
                &json!({ "server.retry_after": "no Retry-After, since the log shows none" }),
            ));
        }
        Some(tables.join("\n"))
    }

    fn server(&self, best: &FitCandidate) -> Value {
        let mut server = json!({ "retry_after": self.hint_form.unwrap_or("none") });
        if self.error_rate > 0.0 {
            server["error_rate"] = ((self.error_rate * 1e6).round() / 1e6).into();
        }
        if let Some(timing) = &self.timing {
            let median = duration(timing.service_median);
            let varies =
                timing.service_p99 > 1.1 * timing.service_median && timing.service_median > 0.0;
            server["service"] = if varies {
                json!({ "lognormal": { "median": median, "p99": duration(timing.service_p99) } })
            } else {
                median.into()
            };
            server["latency"] = duration(timing.round_trip / 2.0).into();
        }
        if let Some(delay) = self.success_delay {
            server["service"] = duration(delay).into();
        }
        // A unit must be defined before a log can give its costs.
        for limit in best
            .limits
            .iter()
            .filter(|limit| limit.settings.get("unit").is_some())
        {
            server["default_cost"][limit.unit()] = 0.into();
        }
        server
    }
}

fn policy(client: &FittedClient, rejection: u16) -> Value {
    let mut policy = match client.nearest_backoff() {
        Some(backoff) => json!({ "backoff": backoff }),
        None if client.waits.is_empty() => json!({}),
        None => json!({ "backoff": listed_backoff(client) }),
    };
    policy["attempts"] = client
        .gives_up_after
        .map_or("unlimited".into(), Value::from);
    policy["retry_on"] = json!([rejection, "5xx", "timeout"]);
    if client.follows_hints >= Some(0.8) {
        policy["hint"] = json!({});
    }
    policy
}

/// The mean waits, spread as the first retry's were.
fn listed_backoff(client: &FittedClient) -> Value {
    let waits: Vec<_> = client
        .waits
        .iter()
        .map(|waits| duration(waits.mean))
        .collect();
    let first = &client.waits[0];
    let spread = ((first.greatest - first.least) / 2.0 / first.mean.max(1e-3)).min(1.0);
    let scale = [1.0 - spread, 1.0 + spread].map(|factor| (factor * 100.0).round() / 100.0);
    json!({ "kind": "list", "waits": waits, "jitter": { "scale": scale } })
}
