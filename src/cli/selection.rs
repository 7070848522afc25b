//! The flags that choose a scenario and change it.

use std::io;
use std::path::{Path, PathBuf};

use clap::Args;

use super::progress::Threads;
use crate::error::{Error, Result};
use crate::{Overrides, Scenario};

pub(super) const STANDARD_INPUT: &str = "-";

#[derive(Args)]
#[command(next_help_heading = "Scenario")]
pub(super) struct Selection {
    /// A TOML or JSON file, a shipped scenario's name, a saved result.json, or - for standard input [default: herd]
    #[arg(help_heading = "Arguments")]
    pub scenario: Option<PathBuf>,
    /// Call this preset provider. Without a scenario, start from one client and nothing else
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// A limit, such as 60/min or 'tokens=30k/min'. It replaces the server's limit of that unit and period, and scales the unit's others
    #[arg(long, value_name = "[UNIT=]RATE", allow_hyphen_values = true)]
    limit: Vec<String>,
    /// Compare these policies instead: the scenario's own, or presets
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub policy: Vec<String>,
    /// Override any value by its dotted path, such as 'policy.*.attempts=5'
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    /// Short for --set workload.clients=N
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    clients: Option<String>,
    /// Short for --set workload.calls=N
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    calls: Option<String>,
    /// The capacity of the server's one bucket
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    burst: Option<String>,
    /// The refill rate of the server's one bucket, such as 10/s
    #[arg(long, allow_hyphen_values = true)]
    rate: Option<String>,
    /// Short for --set trials=N
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    trials: Option<String>,
    /// Short for --set seed=N
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<String>,
}

pub(super) fn key_and_value(text: &str) -> std::result::Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.trim().to_owned(), value.to_owned()))
        .ok_or("expected a key, `=` and a value")
}

pub(super) fn as_pairs(given: &[(String, String)]) -> Vec<(&str, &str)> {
    given
        .iter()
        .map(|(key, value)| (key.as_str(), value.as_str()))
        .collect()
}

impl Selection {
    pub fn load(&self) -> Result<Scenario> {
        self.apply(self.open()?)
    }

    /// For a command that works on one policy, which may be a server's. The clients then keep theirs.
    pub fn load_for_one_policy(&self) -> Result<(Scenario, Option<String>)> {
        let name = match &self.policy[..] {
            [] => return Ok((self.load()?, None)),
            [name] => name.trim(),
            _ => return Err(Error::new("--policy takes one name here")),
        };
        let mut scenario = self.open()?;
        let mut overrides = self.overrides();
        if scenario.define(name)?.is_named_by_a_server(name) || scenario.mix_with(name).is_some() {
            overrides.policies = None;
        }
        overrides.apply(&mut scenario)?;
        Ok((scenario, Some(name.to_owned())))
    }

    /// With a row for `program`, beside any policies that `--policy` names.
    #[cfg(all(unix, feature = "serve"))]
    pub fn load_with_program(&self, program: &crate::live::Program) -> Result<Scenario> {
        if self.clients.is_some() {
            return Err(Error::new(
                "--clients cannot be used with a program, which is one client. For other clients, add a [background.NAME] to the scenario",
            ));
        }
        let mut scenario = self.load()?;
        program.add_to(&mut scenario, &self.policy)?;
        Ok(scenario)
    }

    #[cfg(all(unix, feature = "serve"))]
    pub fn sets_trials(&self) -> bool {
        self.trials.is_some() || self.set.iter().any(|(key, _)| key == "trials")
    }

    /// The arguments that choose this scenario again, without `--policy`.
    pub fn arguments(&self) -> Vec<String> {
        let flag = |name: &str, value: &String| [format!("--{name}"), value.clone()];
        let mut arguments = Vec::from_iter(
            self.scenario
                .as_ref()
                .map(|path| path.display().to_string()),
        );
        arguments.extend(
            self.provider
                .iter()
                .flat_map(|value| flag("provider", value)),
        );
        arguments.extend(self.limit.iter().flat_map(|value| flag("limit", value)));
        arguments.extend(
            self.set
                .iter()
                .flat_map(|(key, value)| flag("set", &format!("{key}={value}"))),
        );
        for (name, value) in [
            ("clients", &self.clients),
            ("calls", &self.calls),
            ("burst", &self.burst),
            ("rate", &self.rate),
        ] {
            arguments.extend(value.iter().flat_map(|value| flag(name, value)));
        }
        arguments
    }

    fn open(&self) -> Result<Scenario> {
        Ok(match &self.scenario {
            Some(_) if self.reads_standard_input() => {
                Scenario::read("standard input", io::stdin())?
            }
            Some(path) => Scenario::open(path)?,
            None => self.overrides().default_scenario()?,
        })
    }

    pub fn reads_standard_input(&self) -> bool {
        self.scenario.as_deref() == Some(Path::new(STANDARD_INPUT))
    }

    pub fn describes_an_api(&self) -> bool {
        self.provider.is_some() || !self.limit.is_empty()
    }

    pub fn apply(&self, mut scenario: Scenario) -> Result<Scenario> {
        self.overrides().apply(&mut scenario)?;
        Ok(scenario)
    }

    fn overrides(&self) -> Overrides {
        Overrides {
            policies: (!self.policy.is_empty()).then(|| self.policy.clone()),
            provider: self.provider.clone(),
            limits: self.limit.clone(),
            set: self.set.clone(),
            clients: self.clients.clone(),
            calls: self.calls.clone(),
            trials: self.trials.clone(),
            seed: self.seed.clone(),
            burst: self.burst.clone(),
            rate: self.rate.clone(),
            ..Overrides::default()
        }
    }
}

/// The flags of the commands that run many trials.
#[derive(Args)]
#[command(next_help_heading = "Study")]
pub(super) struct StudyFlags {
    /// Vary a key over A,B,C or LO..HI; a range may end in :STEP, :x2 or :log
    #[arg(long, value_name = "KEY=VALUES", value_parser = key_and_value)]
    pub vary: Vec<(String, String)>,
    /// A condition that every policy must meet, such as 'lost == 0' or 'completion_s.p95 < 10s'
    #[arg(long, value_name = "CONDITION")]
    pub require: Vec<String>,
    /// In a sweep, whether every point must meet them, or any one is enough [default: every]
    #[arg(long, value_name = "POINTS", value_parser = ["any", "every"])]
    require_at: Option<String>,
    #[command(flatten)]
    threads: Threads,
}

impl StudyFlags {
    /// With `replaces_sweep`, any `--vary` takes the place of the scenario's own sweep.
    pub fn apply(&self, scenario: &mut Scenario, replaces_sweep: bool) -> Result {
        self.threads.apply()?;
        let overrides = Overrides {
            replaces_sweep,
            vary: self.vary.clone(),
            require: self.require.clone(),
            require_at: self.require_at.clone(),
            ..Overrides::default()
        };
        overrides.apply(scenario)
    }
}
