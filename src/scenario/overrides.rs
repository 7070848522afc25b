//! The flags that change a scenario, and the one order in which every front end applies them.

use serde::Deserialize;

use super::definition::Scenario;
use crate::error::{Error, Result};

/// What the command line's flags, or Python's keywords, ask of a scenario. Each value is text as the flag takes it.
///
/// They apply in the order of these fields, so a later one wins.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Overrides {
    /// The policies to compare, in place of the scenario's own choice.
    pub policies: Option<Vec<String>>,
    /// Rows for [`Scenario::add_driven`], which come after those.
    pub driven: Vec<String>,
    /// A policy that `set` may name although it is not compared.
    pub defined: Option<String>,
    /// `--provider`.
    pub provider: Option<String>,
    /// Each `--limit`.
    pub limits: Vec<String>,
    /// The key and the value of each `--set`.
    pub set: Vec<(String, String)>,
    /// `--clients`.
    pub clients: Option<String>,
    /// `--calls`.
    pub calls: Option<String>,
    /// `--trials`.
    pub trials: Option<String>,
    /// `--seed`.
    pub seed: Option<String>,
    /// `--burst`.
    pub burst: Option<String>,
    /// `--rate`.
    pub rate: Option<String>,
    /// Whether `vary`, if it has any key, takes the place of the scenario's sweep.
    pub replaces_sweep: bool,
    /// The key and the values of each `--vary`.
    pub vary: Vec<(String, String)>,
    /// Each `--require`.
    pub require: Vec<String>,
    /// `--require-at`.
    pub require_at: Option<String>,
}

impl Overrides {
    /// What they apply to if no scenario is given: the herd, or else one client of the API that they describe.
    pub fn default_scenario(&self) -> Result<Scenario> {
        let provider = self.provider.as_deref();
        match (provider, &self.limits[..]) {
            (None, []) => Scenario::open("herd"),
            (Some(provider), []) => Ok(Scenario::blank(provider)),
            (_, limits) => Ok(Scenario::blank(&format!(
                "{} at {}",
                provider.unwrap_or("an API"),
                limits.join(", ")
            ))),
        }
    }

    /// Makes all of these changes to `scenario`.
    pub fn apply(&self, scenario: &mut Scenario) -> Result {
        self.choose_rows(scenario)?;
        if let Some(name) = &self.provider {
            scenario.use_provider(name)?;
        }
        if !self.limits.is_empty() {
            scenario.state_limits(&self.limits)?;
        }
        for (key, value) in &self.set {
            scenario.set(key, value)?;
        }
        let short_forms = [
            ("workload.clients", &self.clients),
            ("workload.calls", &self.calls),
            ("trials", &self.trials),
            ("seed", &self.seed),
        ];
        for (key, value) in short_forms {
            if let Some(value) = value {
                scenario.set(key, value)?;
            }
        }
        for (key, value) in [("burst", &self.burst), ("rate", &self.rate)] {
            if let Some(value) = value {
                let bucket = only_bucket(scenario, key)?;
                scenario.set(&format!("{bucket}.{key}"), value)?;
            }
        }
        self.change_study(scenario)
    }

    fn choose_rows(&self, scenario: &mut Scenario) -> Result {
        if let Some(policies) = &self.policies
            && let Some(name) = self.driven.iter().find(|name| policies.contains(name))
        {
            return Err(Error::new(format!(
                "`{name}` names both a policy and a row of code; give the code another name"
            )));
        }
        for name in &self.driven {
            scenario.add_driven(name)?;
        }
        if let Some(policies) = &self.policies {
            scenario.compare(policies.iter().chain(&self.driven))?;
        }
        if let Some(name) = &self.defined {
            scenario.define(name)?;
        }
        Ok(())
    }

    fn change_study(&self, scenario: &mut Scenario) -> Result {
        if self.replaces_sweep && !self.vary.is_empty() {
            scenario.clear_sweep();
        }
        for (index, (key, values)) in self.vary.iter().enumerate() {
            if self.vary[..index].iter().any(|(earlier, _)| earlier == key) {
                return Err(Error::new(format!("--vary {key} is given twice")));
            }
            scenario.vary(key, values)?;
        }
        for condition in &self.require {
            scenario.require(condition);
        }
        if let Some(points) = &self.require_at {
            scenario.set("require_at", points)?;
        }
        Ok(())
    }
}

/// The key of the bucket that `--flag` means.
fn only_bucket(scenario: &Scenario, flag: &str) -> Result<String> {
    let found = match &scenario.bucket_keys()[..] {
        [only] => return Ok(only.clone()),
        [] => "none".to_owned(),
        several => format!("several; use --set with one of {}", several.join(", ")),
    };
    Err(Error::new(format!(
        "--{flag} means the server's one bucket, but it has {found}"
    )))
}
