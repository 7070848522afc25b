//! A system as the text of a scenario file.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::configs::{Configs, Deployment};
use super::figures::{duration, percent};
use super::measurements::{Dependency, Service};
use super::system::System;
use crate::fit::rate_text;
use crate::logs::Name;
use crate::scenario::{KeyPath, MOST_DEPENDENCIES};
use crate::settings::toml_text::{comment, table};
use crate::units::{counted, with_digits};

/// The policy of the workload.
pub(super) const CLIENTS: &str = "clients";
/// The policy of each call of which the traces show neither a retry nor a failure.
const UNKNOWN: &str = "unknown";
/// About the size of a usual thread pool, and of a database's limit on connections.
const USUAL_WORKERS: usize = 100;
/// A trial has at least this many calls, and all trials together about this many attempts.
const FEWEST_CALLS: f64 = 1000.0;
const ATTEMPTS_IN_A_RUN: f64 = 500_000.0;
const MOST_ATTEMPTS_IN_A_TRIAL: f64 = 3e6;
const RATE_WITHOUT_TRACES: f64 = 100.0;

struct ScenarioText<'a> {
    system: &'a System,
    configs: &'a Configs,
    /// The share of requests that were traced, if the user gave it.
    sampled: Option<f64>,
    policies: IndexMap<String, String>,
    guesses: Value,
    notes: Vec<String>,
}

/// Returns the text, and notes for the user on what it had to choose.
pub(super) fn write(
    system: &System,
    configs: &Configs,
    sampled: Option<f64>,
) -> (String, Vec<String>) {
    let mut text = ScenarioText {
        system,
        configs,
        sampled,
        policies: IndexMap::new(),
        guesses: json!({}),
        notes: Vec::new(),
    };
    let mut parts = vec![text.top(), text.workload(), text.callers()];
    parts.extend(system.keys.keys().map(|name| text.service(*name)));
    parts.extend(text.policies.values().cloned());
    parts.push(
        comment("Traces and configs cannot show these. Each run checks its conclusion across the ranges.\nDelete a line once you have put in the real value.")
            + &table(&["assumed"], &text.guesses),
    );
    parts.push(text.incidents());
    (parts.join("\n"), text.notes)
}

impl ScenarioText<'_> {
    fn rate(&self) -> f64 {
        self.system.rate.map_or(RATE_WITHOUT_TRACES, |rate| {
            rate / self.sampled.unwrap_or(1.0)
        })
    }

    /// In seconds: whole minutes, unless a minute's traffic is too much to simulate. An incident takes the middle third.
    fn duration(&self) -> f64 {
        let affordable = MOST_ATTEMPTS_IN_A_TRIAL / self.attempts_per_second_in_all();
        if affordable < 60.0 {
            return (affordable / 3.0).ceil() * 3.0;
        }
        (FEWEST_CALLS / self.rate() / 60.0).ceil() * 60.0
    }

    fn attempts_per_second_in_all(&self) -> f64 {
        let services = self.system.measured.services.values();
        services
            .map(|service| self.attempts_per_second(service))
            .sum::<f64>()
            .max(self.rate())
    }

    /// The keys that lead to the table of the service `name`.
    fn path(&self, name: Name) -> Vec<&str> {
        if self.system.only_entry() == Some(name) {
            vec!["server"]
        } else {
            vec!["service", &self.system.keys[&name]]
        }
    }

    fn guess(&mut self, key: KeyPath, why: &str, range: [Value; 2]) {
        self.guesses[key.to_string()] = json!({ "why": why, "range": range });
    }

    fn top(&self) -> String {
        let trials = (ATTEMPTS_IN_A_RUN / (self.attempts_per_second_in_all() * self.duration()))
            .clamp(3.0, 10.0);
        table(
            &[],
            &json!({ "trials": trials as u64, "compare": [CLIENTS] }),
        )
    }

    fn workload(&mut self) -> String {
        let (key, own) = (KeyPath::of(["workload", "rate"]), self.rate());
        match (self.system.rate, self.sampled) {
            (None, _) => self.guess(
                key,
                "no traces were given",
                [own / 10.0, own * 10.0].map(|end| rate_text(end).into()),
            ),
            (Some(_), None) => self.guess(
                key,
                "no sampling; import again with --sampled if there was",
                [own, own * 10.0].map(|end| rate_text(end).into()),
            ),
            (Some(_), Some(_)) => {}
        }
        let mut keys = json!({ "kind": "poisson", "rate": rate_text(own), "duration": duration(self.duration()) });
        let entries = &self.system.measured.entries;
        if entries.len() > 1 {
            let calls = |entry: &Dependency| entry.calls.max(1) as f64;
            let total: f64 = entries.values().map(calls).sum();
            // The busiest entry is first, and takes what rounding leaves.
            let shares: Vec<f64> = entries
                .values()
                .map(|own| (calls(own) / total * 1e4).round().max(1.0))
                .collect();
            let first = 1e4 - shares[1..].iter().sum::<f64>();
            for (name, share) in entries.keys().zip([first].iter().chain(&shares[1..])) {
                keys["class"][&self.system.keys[name]] =
                    json!({ "share": format!("{}%", share / 100.0) });
            }
        }
        table(&["workload"], &keys)
    }

    /// The workload's policy. With several entries, also a server that only hands each class of calls to its own.
    fn callers(&mut self) -> String {
        let system = self.system;
        let entries = &system.measured.entries;
        if let Some(entry) = system.only_entry() {
            let (keys, source) = self.policy_keys(CLIENTS, entry, &entries[0]);
            let source = if keys == json!({ "attempts": 1 }) {
                "The traces show no retries from outside."
            } else {
                source
            };
            return comment(&format!("Those who call {}. {source}", system.keys[&entry]))
                + &table(&["policy", CLIENTS], &keys);
        }
        let route = |(name, calls): (&Name, &Dependency)| {
            let key = &system.keys[name];
            json!({ "service": key, "class": key, "policy": self.policy(CLIENTS, *name, calls) })
        };
        let routes: Vec<Value> = entries.iter().map(route).collect();
        table(&["policy", CLIENTS], &json!({ "attempts": 1 }))
            + "\n"
            + &comment(
                "Calls enter at several services. This server is not a real one: it sends each class to its service.",
            )
            + &table(
                &["server"],
                &json!({ "name": CLIENTS, "pass_through": true, "depends_on": routes }),
            )
    }

    fn service(&mut self, name: Name) -> String {
        let system = self.system;
        let service = &system.measured.services[&name];
        let path = KeyPath::of(self.path(name));
        let mut keys = json!({});
        if system.only_entry() == Some(name) {
            keys["name"] = system.keys[&name].as_str().into();
        }
        let Deployment {
            names,
            replicas: deployed_replicas,
            problems,
        } = self.configs.deployment_of(system.name(name));
        self.notes.extend(problems);
        if !names.is_empty() {
            keys["deployment"] = one_or_all(names.into_iter().map(Value::from).collect());
        }
        if deployed_replicas.is_none() && service.replicas > 1 {
            keys["replicas"] = service.replicas.min(10_000).into();
        }
        let replicas = deployed_replicas.unwrap_or(service.replicas as u64).max(1);
        // Sampling hides the true peak, so the mean load counts too.
        let peak = service.peak().div_ceil(replicas as usize);
        let busy = service.own_times.mean().max(service.call_times.mean())
            * self.attempts_per_second(service)
            / replicas as f64;
        let fewest = peak.max((2.0 * busy).ceil() as usize).max(4);
        let workers = USUAL_WORKERS.max(2 * fewest);
        keys["workers"] = workers.into();
        self.guess(
            path.child("workers"),
            "threads in each replica",
            [fewest.into(), (10 * workers).into()],
        );
        self.add_times(service, &path, &mut keys);
        if let Some((share, status)) = service.errors() {
            keys["error_rate"] = percent(share).into();
            keys["error_status"] = status.into();
            if status == 429 {
                self.notes.push(format!(
                    "{} answered 429, which is modelled as a random error. `retrystorm fit` can find the limit behind it.",
                    system.keys[&name]
                ));
            }
        }
        let calls = self.dependencies(name, service);
        if calls.len() > 1 && service.calls_in_parallel() {
            keys["fan_out"] = "parallel".into();
        }
        if !calls.is_empty() {
            keys["depends_on"] = one_or_all(calls);
        }
        let requests = counted(service.requests() as u64, "request");
        let source = match (service.is_traced, service.requests()) {
            (_, 0) => String::new(),
            (true, _) => comment(&format!(
                "From {requests}. `service` is its own time, without the calls that it waits for."
            )),
            (false, _) => comment(&format!(
                "From {requests}, as its callers saw them. It sent no spans."
            )),
        };
        source + &table(&self.path(name), &keys)
    }

    fn attempts_per_second(&self, service: &Service) -> f64 {
        self.rate() * service.attempts as f64 / self.system.measured.arrivals.len().max(1) as f64
    }

    fn add_times(&mut self, service: &Service, path: &KeyPath, keys: &mut Value) {
        let hop = service.hops.quantile(0.5);
        if hop >= 1e-6 {
            keys["latency"] = duration(hop).into();
        }
        match [&service.own_times, &service.own_times_of_failures]
            .into_iter()
            .find(|times| times.count() > 0)
        {
            Some(times) => keys["service"] = times.as_draw(),
            None => {
                keys["service"] = "20ms".into();
                self.guess(
                    path.child("service"),
                    "no trace shows its time",
                    ["2ms".into(), "200ms".into()],
                );
            }
        }
    }

    /// The entries of `depends_on`. Two and a half calls for each request are two entries, and a third with a share.
    fn dependencies(&mut self, caller: Name, service: &Service) -> Vec<Value> {
        let keys = &self.system.keys;
        let mut entries = Vec::new();
        let total: f64 = service
            .dependencies
            .values()
            .map(|calls| service.calls_per_request(calls).ceil())
            .sum();
        let is_too_many = total > MOST_DEPENDENCIES as f64;
        let room = (MOST_DEPENDENCIES - service.dependencies.len()) as f64;
        for (callee, calls) in &service.dependencies {
            let mut entry = json!({ "service": keys[callee], "policy": self.policy(&keys[&caller], *callee, calls) });
            if calls.is_optional() {
                entry["optional"] = true.into();
            }
            if calls.is_a_fallback() {
                self.notes.push(format!(
                    "{} calls {} only after another call has failed. The scenario has those calls at random, so an outage will not \
                     add to them. To model that, give the other call's policy a `fallback`.",
                    keys[&caller], keys[callee]
                ));
            }
            let mut count = service.calls_per_request(calls);
            if is_too_many && count > 1.0 {
                count = (count * room / total).floor().max(1.0);
            }
            // A few lost spans should not turn "always" into a share.
            if (count / count.round() - 1.0).abs() < 0.01 {
                count = count.round();
            }
            entries.extend(std::iter::repeat_n(entry.clone(), count as usize));
            if count.fract() > 0.0 {
                entry["share"] = percent(count.fract()).into();
                entries.push(entry);
            }
        }
        if is_too_many {
            self.notes.push(format!(
                "{} makes about {total} calls for each request. A scenario allows {MOST_DEPENDENCIES}, so its repeated calls are too few.",
                keys[&caller]
            ));
        }
        entries
    }

    /// The name of the policy for `calls`. It is defined here, unless it is a config's.
    fn policy(&mut self, caller: &str, callee: Name, calls: &Dependency) -> String {
        let is_unknown =
            calls.failed == 0 && !calls.by_application.were_seen() && !calls.by_proxy.were_seen();
        let name = if is_unknown
            && self
                .configs
                .policies_for(self.system.name(callee))
                .is_empty()
        {
            UNKNOWN.to_owned()
        } else {
            format!("{caller}-to-{}", self.system.keys[&callee])
        };
        let (keys, source) = self.policy_keys(&name, callee, calls);
        if let (Some(config), Some(1)) =
            (keys["use"].as_str(), keys.as_object().map(|all| all.len()))
        {
            return config.to_owned();
        }
        self.policies.insert(
            name.clone(),
            comment(source) + &table(&["policy", &name], &keys),
        );
        name
    }

    /// The table of the policy `name`, and a sentence on where it comes from.
    fn policy_keys(
        &mut self,
        name: &str,
        callee: Name,
        calls: &Dependency,
    ) -> (Value, &'static str) {
        let in_configs = self.configs.policies_for(self.system.name(callee));
        for policy in in_configs.iter().filter(|own| !own.others.is_empty()) {
            let note = format!(
                "{} has routes with different policies. The scenario uses the last, {}, and not {}.",
                self.system.keys[&callee],
                policy.name,
                policy.others.join(", ")
            );
            // Every run then repeats it, beside its verdict.
            self.guesses[KeyPath::of(["policy", &policy.name, "attempts"]).to_string()] = format!(
                "all calls take this route, and none takes {}",
                policy.others.join(" or ")
            )
            .into();
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        let of_library = in_configs.first().filter(|own| !own.from_proxy);
        let of_proxy = in_configs.iter().find(|own| own.from_proxy);
        let usual = self.system.measured.services[&callee]
            .call_times
            .quantile(0.9);
        let beneath = of_proxy.map(|own| Value::from(own.name.as_str()));
        let beneath = beneath.or_else(|| {
            calls
                .by_proxy
                .were_seen()
                .then(|| calls.by_proxy.as_policy(usual))
        });
        let (mut keys, source) = match (of_library, of_proxy, &beneath) {
            (Some(library), ..) => (
                json!({ "use": library.name }),
                "The policy is read from the config.",
            ),
            (None, Some(proxy), _) if !calls.by_application.were_seen() => {
                return (
                    json!({ "use": proxy.name }),
                    "The policy is read from the config.",
                );
            }
            (None, None, Some(proxy)) if !calls.by_application.were_seen() => {
                return (proxy.clone(), "The traces show a proxy's retries.");
            }
            _ => self.observed_policy(name, calls, usual),
        };
        if let Some(beneath) = beneath {
            // Resilience4j's retry already wraps its time limit.
            let has_an_inner = of_library.is_some_and(|library| library.wraps_another);
            let inner = if has_an_inner {
                &mut keys["wraps"]
            } else {
                &mut keys
            };
            inner["wraps"] = beneath;
        }
        (keys, source)
    }

    fn observed_policy(
        &mut self,
        name: &str,
        calls: &Dependency,
        usual: f64,
    ) -> (Value, &'static str) {
        let seen = &calls.by_application;
        let keys = seen.as_policy(usual);
        let path = KeyPath::of(["policy", name]);
        let most = seen.most_attempts.max(1);
        if !seen.gave_up && (name != CLIENTS || most > 1) {
            self.guess(
                path.child("attempts"),
                "the traces show no call that failed after its last attempt",
                [most.into(), (most + 2).into()],
            );
        }
        if keys.get("timeout").is_none() {
            self.guesses[path.child("timeout").to_string()] =
                "no timeout, since the traces show none".into();
        }
        let source = match (seen.were_seen(), seen.gave_up) {
            (true, _) => "The traces show these retries.",
            (false, true) => "The traces show failures that were not retried.",
            (false, false) => {
                "No such call failed in the traces, so they cannot show retries, or whether it is optional."
            }
        };
        (keys, source)
    }

    /// As comments, so that the scenario as it stands is the system in the traces.
    fn incidents(&self) -> String {
        let [from, to] = [1.0, 2.0].map(|thirds| duration(self.duration() / 3.0 * thirds));
        let mut text = "Incidents. To switch one on, remove the # from its two lines. For an outage, write kind = \"errors\" and no factor.".to_owned();
        for (name, key) in &self.system.keys {
            // Slow enough to take about a second, which is where timeouts begin to matter.
            let own_time = self.system.measured.services[name].own_times.mean();
            let factor = if own_time > 0.0 {
                with_digits(1.0 / own_time, 1).clamp(5.0, 1e5)
            } else {
                50.0
            };
            let fault = json!({ "kind": "slow", "factor": factor as u64, "from": from, "to": to });
            let fault = toml::Value::try_from(fault).expect("it has no null");
            let path = KeyPath::of(self.path(*name)).child("fault").child("slow");
            text += &format!(
                "\n{}{path} = {fault}",
                table(&["variant", &format!("{key}-slow")], &json!({}))
            );
        }
        comment(&text)
    }
}

fn one_or_all(mut items: Vec<Value>) -> Value {
    if items.len() == 1 {
        items.remove(0)
    } else {
        items.into()
    }
}
