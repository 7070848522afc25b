//! A policy in a target's terms.

use serde_json::{Value, json};

use super::differences::{differences, differences_in_a_config};
use super::library::{Client, Library};
use super::origin::Origin;
use super::target::Target;
use crate::error::{Error, Result};
use crate::interop::{Format, Limiter, Portable};
use crate::scenario::KeyPath;
use crate::search::changes::Change;
use crate::search::sites::{Site, without_description};
use crate::search::subject::{Case, Subject};
use crate::server::{Limit, RetryAfter};
use crate::settings::{read, write};
use crate::trial::{Layer, Model};
use crate::units::{Scope, Unit};

#[derive(Clone, Debug)]
pub(crate) enum Output {
    Config(String),
    Program(Box<Program>),
}

/// All that a template needs.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub policy: Portable,
    /// With none, it uses the language's plain client.
    pub client: Option<&'static Client>,
    /// Those that the client is made with.
    pub options: Vec<String>,
    /// Otherwise the client retries by itself.
    pub has_loop: bool,
    /// For a library that the code takes the place of: its name, and the option that stops its own retries.
    pub replaced: Option<(&'static str, String)>,
    /// Whether `send` is a policy of its own, which stays.
    pub wraps_another: bool,
}

pub(in crate::search) struct Translation {
    pub output: Output,
    /// What makes the scenario into the one in which the output is used.
    pub differences: Vec<Change>,
}

impl Translation {
    /// Of the policy at `site` in `model`, which is that of `case` with some changes.
    pub fn new(
        subject: &Subject,
        case: &Case,
        model: &Model,
        site: &Site,
        target: Target,
    ) -> Result<Self> {
        if let Some(format) = target.format() {
            return Self::as_config(subject, model, site, format);
        }
        let layer = layer_at(site, model)?;
        let program = program(subject, case, model, site, target)?;
        let carried = carried_by_code(&program.policy, site, layer, model);
        let mut found = differences(site, layer, model, &carried)
            .map_err(|problem| subject.plan.locate(problem))?;
        // A client that retries by itself has all the rest as its preset does.
        found.retain(|change| {
            program.has_loop
                || ["concurrency", "start_delay", "pace"]
                    .iter()
                    .any(|key| change.is_of(key))
        });
        Ok(Self {
            output: Output::Program(Box::new(program)),
            differences: found,
        })
    }

    pub fn as_config(
        subject: &Subject,
        model: &Model,
        site: &Site,
        format: Format,
    ) -> Result<Self> {
        let layer = layer_at(site, model)?;
        let policy = portable_for(format, layer, model);
        let carried = format.read_back(&policy).map_err(Error::new)?;
        Ok(Self {
            output: Output::Config(
                format.text(&policy, site.table.policy().unwrap_or(&layer.caller)),
            ),
            differences: differences_in_a_config(site, layer, model, carried)
                .map_err(|problem| subject.plan.locate(problem))?,
        })
    }

    /// Of the limits of `[server]`.
    pub fn of_limiter(model: &Model, target: Target) -> Result<Self> {
        target.check_for_a_server()?;
        let server = &model.nodes[0];
        let limiter = Limiter::of(&server.settings, server.rules.fleet.replicas);
        let written = if target == Target::Nginx {
            limiter.as_nginx()
        } else {
            limiter.as_envoy()
        };
        let carried = written.carried.keys();
        if carried["limit"] == json!({}) {
            return Err(Error::new(format!(
                "the server has no limit on requests that {} can take",
                target.name()
            )));
        }
        let change = |keys: &[&str], old: Value, new: Value| {
            let keys = keys.iter().map(|key| (*key).to_owned()).collect();
            (old != new).then(|| Change {
                table: KeyPath::of(["server"]),
                keys,
                old,
                new,
            })
        };
        let mut differences = Vec::new();
        for (name, limit) in &server.settings.limit {
            let other = read::<Limit>(&carried["limit"][name]).ok();
            let is_alike = other.as_ref().is_some_and(|other| acts_alike(limit, other));
            differences.extend(
                change(&["limit", name], write(limit), write(&other)).filter(|_| !is_alike),
            );
        }
        let retry_after: RetryAfter =
            read(&carried["retry_after"]).map_err(|problem| Error::new(problem.message))?;
        let is_sent = server.settings.retry_after.is_sent();
        differences.extend(
            change(
                &["retry_after"],
                write(&server.settings.retry_after),
                write(&retry_after),
            )
            .filter(|_| is_sent),
        );
        Ok(Self {
            output: Output::Config(written.text),
            differences,
        })
    }
}

pub(super) fn layer_at<'m>(site: &Site, model: &'m Model) -> Result<&'m Layer> {
    site.layer(model)
        .ok_or_else(|| Error::new(format!("nothing uses {}", site.title)))
}

pub(super) fn portable_for(format: Format, layer: &Layer, model: &Model) -> Portable {
    match format {
        Format::Spring => Portable::with_inner_layers(layer, model),
        _ => Portable::of(layer, model),
    }
}

fn acts_alike(one: &Limit, other: &Limit) -> bool {
    let per_second = |limit: &Limit| limit.rule.rate().map_or(0.0, |rate| rate.per_second());
    let [first, second] = [one, other].map(write);
    let keys = [
        "kind",
        "burst",
        "limit",
        "initial",
        "refill_every",
        "scope",
        "count_rejected",
        "charge",
    ];
    keys.iter().all(|key| first[key] == second[key])
        && one.status() == other.status()
        && (per_second(one) - per_second(other)).abs() < 1e-6
}

fn program(
    subject: &Subject,
    case: &Case,
    model: &Model,
    site: &Site,
    target: Target,
) -> Result<Program> {
    let mut policy = Portable::of(layer_at(site, model)?, model);
    let wraps_another = site.inner().layer(model).is_some();
    // Where the policy is an application's loop around an SDK, the client is that SDK.
    let sender = if wraps_another {
        site.inner()
    } else {
        site.clone()
    };
    let library = Origin::library_at(subject, case, &sender.table)
        .filter(|library| library.target == Some(target));
    let keys = without_description(write(&layer_at(&sender, model)?.policy));
    let no_retries = |library: &Library| library.option("attempts", &1.into());
    let mut program = Program {
        policy: policy.clone(),
        client: None,
        options: Vec::new(),
        has_loop: true,
        replaced: None,
        wraps_another,
    };
    if let Some((library, client)) =
        library.and_then(|library| Some((library, library.client.as_ref()?)))
    {
        let changed = library.options_between(&library.defaults, &keys);
        let counts_requests = policy.max_wait.is_none()
            && policy
                .pacers
                .iter()
                .all(|pacer| pacer.unit == Unit::DEFAULT_NAME);
        let pace_hook = client
            .pace_hook
            .clone()
            .filter(|_| counts_requests && !policy.pacers.is_empty());
        let fits_around_it = |key: &String| match key.as_str() {
            "concurrency" => {
                client.example.is_some()
                    && policy.slots.as_ref().is_some_and(|slots| slots.holds_call)
            }
            "start_delay" => client.example.is_some(),
            "pace" => pace_hook.is_some(),
            _ => false,
        };
        let keeps_its_retries = changed
            .lacking
            .iter()
            .all(|key| !wraps_another && fits_around_it(key));
        // An inner layer that its options cannot make stays the user's own code.
        let is_usable = if wraps_another {
            keeps_its_retries && client.example.is_some()
        } else {
            keeps_its_retries || client.example.is_some()
        };
        if is_usable {
            let attempts = if keeps_its_retries {
                library.option("attempts", &keys["attempts"])
            } else {
                no_retries(library)
            };
            let others = changed.set.into_iter().filter(|option| {
                Some(option) != library.option("attempts", &keys["attempts"]).as_ref()
            });
            program.client = Some(client);
            program.options = attempts.into_iter().chain(others).collect();
            program.has_loop = wraps_another || !keeps_its_retries;
            program
                .options
                .extend(pace_hook.filter(|_| !program.has_loop));
        }
    }
    if program.client.is_none() && !wraps_another {
        program.replaced = library.and_then(|library| Some((library.preset, no_retries(library)?)));
    }
    // Each provider's loop has a clock of its own, so only a timer around the whole call can cover all of it.
    if (policy.start_delay.is_some() || policy.fallback.is_some())
        && policy.deadline_check != "interrupt"
    {
        policy.deadline_check = "early".into();
    }
    // Only httpx's own pool can be set here.
    if program.client.is_some() || target != Target::Python {
        policy.pool = None;
    }
    Ok(Program { policy, ..program })
}

/// The table of the policy that the code is. A block that the code has whole stays as the scenario writes it.
fn carried_by_code(policy: &Portable, site: &Site, layer: &Layer, model: &Model) -> Value {
    let (mut carried, own) = (policy.table_of_code(), write(&layer.policy));
    // The code has one bound on an attempt's wait, for its slot and for all its pacers.
    let waits_alike = layer
        .pacers
        .iter()
        .all(|pacer| pacer.max_wait.map(|wait| wait.as_secs()) == policy.max_wait);
    if waits_alike && paces_plainly(layer, model) {
        carried["pace"] = own["pace"].clone();
    }
    if let Some((fallback, there)) = policy.fallback.as_ref().zip(model.fallback_of(layer)) {
        let carried_there = carried_by_code(&fallback.policy, site, there, model);
        let rules = &layer.policy.fallback;
        let is_plain =
            rules.len() == 1 && rules[0].to.len() == 1 && model.sharers(layer, rules[0].scope) == 1;
        if is_plain
            && differences(site, there, model, &carried_there).is_ok_and(|found| found.is_empty())
        {
            carried["fallback"] = own["fallback"].clone();
        } else {
            carried["fallback"]["policy"] = carried_there;
        }
    }
    carried
}

/// Whether its pacers are buckets that each process has to itself, with nothing special about them.
fn paces_plainly(layer: &Layer, model: &Model) -> bool {
    let is_plain = |pace: Value| {
        let is_selective = pace["retries_only"] == true || pace["writes_only"] == true;
        pace["kind"] == "token-bucket" && pace["jitter"] == "none" && !is_selective
    };
    let is_own = |scope: Scope| model.sharers(layer, scope) == 1;
    layer.policy.pace.iter().map(write).all(is_plain)
        && layer.pacers.iter().all(|pacer| is_own(pacer.scope))
}
