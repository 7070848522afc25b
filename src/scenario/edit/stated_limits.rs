//! An API that is described in a few words: a provider's name, and limits such as `tokens=30k/min`.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::edits::Edit;
use super::key_path::KeyPath;
use super::tiers::{RatedLimit, full_burst_assumption, period_ratio, whole_period};
use crate::error::{Error, Result};
use crate::scenario::definition::Scenario;
use crate::scenario::read::assumption::Assumption;
use crate::scenario::read::presets::Preset;
use crate::server::limit::Limit;
use crate::settings::{Checked, read};
use crate::units::{Rate, Unit};

/// So much of a unit per period, as a provider's dashboard gives it.
struct StatedLimit<'a> {
    text: &'a str,
    unit: String,
    rate: Rate,
}

impl Scenario {
    /// A scenario of one call from one client to a server with no limit, for edits to build on.
    pub fn blank(name: &str) -> Self {
        Self::recorded(&json!({ "name": name }), Path::new(""), &Default::default())
            .expect("a name alone is a scenario")
    }

    /// Makes the server a preset provider. Reports then say what that preset assumes.
    pub fn use_provider(&mut self, name: &str) -> Result<&mut Self> {
        let provider =
            Preset::find(&Preset::providers(), "provider", name.trim()).map_err(Error::new)?;
        self.set("server.use", provider.name)?;
        let assumptions = format!(
            "by the {} preset: {}",
            provider.name,
            provider.assumptions()
        );
        self.assume(
            KeyPath::of(["server", "use"]),
            Assumption::plain(assumptions),
        );
        Ok(self)
    }

    /// Gives the server limits such as `"60/min"` or `"tokens=30k/min"`. Reports say what this assumes.
    ///
    /// Each replaces the server's limit of that unit whose period is nearest, and the other limits of
    /// that unit change in proportion. Where there is none, N per period is a bucket with a burst of N.
    pub fn state_limits(&mut self, limits: &[impl AsRef<str>]) -> Result<&mut Self> {
        let stated = parse_all(limits)?;
        let known = self.known_limits()?;
        let replaced = pair_up(&stated, &known);
        let mut edited = self.clone();
        for (index, statement) in stated.iter().enumerate() {
            match replaced.get(&index) {
                Some(old) => edited.replace_limit(old, statement)?,
                None => edited.add_limit(statement)?,
            }
        }
        let is_kept = |old: &&RatedLimit| replaced.values().all(|other| other.name != old.name);
        for old in known.iter().filter(is_kept) {
            let nearest = replaced
                .iter()
                .filter(|(_, model)| model.limit.unit == old.limit.unit)
                .min_by(|(_, a), (_, b)| {
                    period_ratio(a.rate, old.rate).total_cmp(&period_ratio(b.rate, old.rate))
                });
            if let Some((index, leader)) = nearest
                && let Some(scaled) = old.following(leader, stated[*index].rate)
            {
                edited.set_limit(&old.name, &scaled.keys, &stated[*index])?;
                edited.assume(key_of(&old.name, scaled.overriding_key), scaled.assumption);
            }
        }
        edited.assume_a_plain_server();
        *self = edited;
        Ok(self)
    }

    fn known_limits(&self) -> Result<Vec<RatedLimit>> {
        let tree = &self.draft.resolved.tree;
        let mut known = Vec::new();
        for (name, table) in tree["server"]["limit"].as_object().into_iter().flatten() {
            let limit: Limit = read(table).map_err(|problem| {
                self.origin
                    .locate(problem.under(name).under("limit").under("server"), tree)
            })?;
            known.extend(RatedLimit::new(name, limit));
        }
        Ok(known)
    }

    fn add_limit(&mut self, stated: &StatedLimit) -> Result {
        let taken = &self.draft.resolved.tree["server"]["limit"];
        let name = match taken.get(&stated.unit) {
            None => stated.unit.clone(),
            Some(_) => format!("{}_per_{}", stated.unit, stated.rate.period()),
        };
        let bucket =
            json!({ "unit": stated.unit, "burst": whole_period(stated.rate), "rate": stated.rate });
        self.set_limit(&name, &bucket, stated)?;
        self.assume(
            key_of(&name, "kind"),
            Assumption::with_usual_range(format!("limit {name} is a token bucket")),
        );
        self.assume_a_full_burst(&name);
        Ok(())
    }

    fn replace_limit(&mut self, old: &RatedLimit, stated: &StatedLimit) -> Result {
        self.set_limit(
            &old.name,
            &old.resized(whole_period(stated.rate), stated.rate),
            stated,
        )?;
        if old.limit.rule.bucket().is_some() {
            self.assume_a_full_burst(&old.name);
        }
        Ok(())
    }

    fn set_limit(&mut self, name: &str, table: &Value, stated: &StatedLimit) -> Result {
        let key = KeyPath::of(["server", "limit", name]).to_string();
        self.set_value(&key, table, &format!("`{}`", stated.text))
            .map_err(|problem| stated.blame(&problem.message))
    }

    fn assume_a_full_burst(&mut self, name: &str) {
        self.assume(key_of(name, "burst"), full_burst_assumption(name));
    }

    /// Notes the defaults that decide most, unless a provider or the file has spoken of the server.
    fn assume_a_plain_server(&mut self) {
        let server = self.draft.resolved.tree["server"].as_object();
        if server.is_some_and(|server| server.keys().all(|key| key == "limit")) {
            self.assume(
                KeyPath::of(["server", "retry_after"]),
                Assumption::with_usual_range("each rejection has a true Retry-After".into()),
            );
            self.assume(
                KeyPath::of(["server", "service"]),
                Assumption::with_usual_range("the server takes no time over a call".into()),
            );
        }
    }

    fn assume(&mut self, path: KeyPath, assumption: Assumption) {
        self.draft
            .push([Edit::Assume { path, assumption }])
            .expect("this edit cannot fail");
    }
}

impl<'a> StatedLimit<'a> {
    fn parse(text: &'a str) -> Checked<Self> {
        let (unit, rate) = match text.split_once('=') {
            Some((unit, rate)) => (unit.trim(), rate),
            None => (
                Rate::unit_named_in(text).unwrap_or(Unit::DEFAULT_NAME),
                text,
            ),
        };
        let rate = Rate::parse(rate)?;
        if unit.is_empty() {
            return Err("expected a unit before `=`, as in tokens=30k/min".into());
        }
        if rate.is_zero() {
            return Err("a limit must be above zero".into());
        }
        Ok(Self {
            text,
            unit: unit.to_owned(),
            rate,
        })
    }

    fn blame(&self, message: &str) -> Error {
        blame(self.text, message)
    }
}

fn parse_all(texts: &[impl AsRef<str>]) -> Result<Vec<StatedLimit<'_>>> {
    let mut all: Vec<StatedLimit> = Vec::new();
    for text in texts.iter().map(|text| text.as_ref().trim()) {
        let stated = StatedLimit::parse(text).map_err(|problem| blame(text, &problem.message))?;
        let is_alike = |other: &&StatedLimit| {
            other.unit == stated.unit && other.rate.period() == stated.rate.period()
        };
        if let Some(other) = all.iter().find(is_alike) {
            return Err(stated.blame(&format!("`{}` has the same unit and period", other.text)));
        }
        all.push(stated);
    }
    Ok(all)
}

/// The limit that each statement replaces, by the statement's index. The nearest periods pair up first.
fn pair_up<'k>(stated: &[StatedLimit], known: &'k [RatedLimit]) -> IndexMap<usize, &'k RatedLimit> {
    let mut candidates = Vec::new();
    for (index, statement) in stated.iter().enumerate() {
        for old in known.iter().filter(|old| old.limit.unit == statement.unit) {
            candidates.push((period_ratio(statement.rate, old.rate), index, old));
        }
    }
    candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut pairs: IndexMap<usize, &RatedLimit> = IndexMap::new();
    for (_, index, old) in candidates {
        if pairs.values().all(|taken| taken.name != old.name) {
            pairs.entry(index).or_insert(old);
        }
    }
    pairs
}

fn key_of(limit: &str, key: &str) -> KeyPath {
    KeyPath::of(["server", "limit", limit, key])
}

fn blame(text: &str, message: &str) -> Error {
    Error::new(format!("limit `{text}`: {message}"))
}
