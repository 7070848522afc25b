//! The page of advice: what goes wrong, what to do, the figures and the code.

use std::path::Path;

use super::trades::{compared, everyday_price, price_of, price_when_worse};
use crate::metrics::MetricUnit;
use crate::report::figures::{capitalized, listed, with_separators};
use crate::report::page::{Block, Fact, Page};
use crate::search::{Advice, AdviceOutcome, Capacity, LibrarySettings, Proposal};

impl Advice {
    /// What goes wrong, what to do, and the code.
    pub fn page(&self) -> Page {
        let whom = if self.remarks.is_for_the_server {
            "the server"
        } else {
            &self.policy
        };
        let mut page = Page::titled(format!("Advice for {whom} in {}", self.name));
        page.footer = concat!("retrystorm ", env!("CARGO_PKG_VERSION")).into();
        page.push(Block::Verdict(self.finding()));
        let proposals = self.proposals().into_iter().skip(1);
        let mut facts: Vec<Fact> = proposals
            .map(|(label, proposal)| Fact::new(label, self.in_words(proposal)))
            .collect();
        let after_the_advice = facts.len().min(1);
        facts.splice(
            after_the_advice..after_the_advice,
            self.settings
                .iter()
                .map(|own| Fact::new("Options", in_its_terms(own))),
        );
        let cause = self.cause();
        let is_the_cause = |warning: &String| {
            let said = self.diagnosis.pitfall.as_ref().zip(cause.as_ref());
            said.is_some_and(|(pitfall, cause)| {
                warning.ends_with(pitfall) && cause.contains(&capitalized(pitfall))
            })
        };
        let mut warnings = self.warnings.clone();
        warnings.retain(|warning| !is_the_cause(warning));
        warnings.retain(|warning| {
            !self
                .remarks
                .outlasting
                .iter()
                .any(|own| warning.ends_with(own))
        });
        warnings.extend(
            self.remarks
                .outlasting
                .iter()
                .map(|own| format!("even with the advice, {own}")),
        );
        facts.splice(0..0, cause.map(|cause| Fact::new("Why", cause)));
        facts.extend(
            self.capacity_in_words()
                .map(|text| Fact::new("Capacity", text)),
        );
        page.push(Block::Facts(facts));
        page.push(Block::Grid(self.table()));
        page.push(Block::Grid(self.table_of_worse_cases()));
        page.push(Block::Facts(Fact::each("Warning", &warnings)));
        page.push(Block::Notes(self.notes()));
        page.blocks.extend(
            self.patch
                .iter()
                .map(|patch| Block::Code("diff", patch.diff.clone())),
        );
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
        let alternatives = ["Alternative 1", "Alternative 2"]
            .into_iter()
            .zip(&self.alternatives);
        [("Now", &self.current)]
            .into_iter()
            .chain(advised)
            .chain(alternatives)
            .chain(self.safer.iter().map(|safer| ("Safer", safer)))
            .collect()
    }

    fn in_words(&self, proposal: &Proposal) -> String {
        let mut sentences = vec![format!(
            "{}.",
            capitalized(&with_separators(&proposal.actions.join("; ")))
        )];
        let kept = self.advised.as_ref().unwrap_or(&self.current);
        if std::ptr::eq(proposal, kept) {
            sentences.extend(compared("This", proposal, &self.current, &self.diagnosis));
            if proposal.gains.is_empty() && self.spares_the_server(proposal) {
                sentences.insert(1, self.in_an_outage(proposal, &self.current));
            }
        } else if self
            .safer
            .as_ref()
            .is_some_and(|safer| std::ptr::eq(safer, proposal))
        {
            sentences.push(self.in_an_outage(proposal, kept));
            sentences.extend(
                price_of(proposal, kept, &self.diagnosis)
                    .or_else(|| price_when_worse(proposal, kept)),
            );
        } else {
            sentences.extend(compared(
                "Compared with the advice, this",
                proposal,
                kept,
                &self.diagnosis,
            ));
        }
        sentences.extend(everyday_price(proposal, &self.current));
        if std::ptr::eq(proposal, kept) {
            sentences.extend(self.under_wrong_guesses(proposal));
            sentences.extend(self.where_it_applies());
        }
        sentences.join(" ")
    }

    fn spares_the_server(&self, advice: &Proposal) -> bool {
        let today = self.current.outage_rate.unwrap_or(f64::INFINITY);
        advice.outage_rate.is_some_and(|rate| 1.1 * rate < today)
    }

    fn in_an_outage(&self, new: &Proposal, old: &Proposal) -> String {
        format!(
            "While {} is down, it then gets {} rather than {}.",
            self.bottleneck_in_words(),
            self.outage_load(new),
            self.outage_load(old)
        )
    }

    /// "Still works" is said only of advice that works.
    fn under_wrong_guesses(&self, advice: &Proposal) -> Option<String> {
        if !advice.breaks_under.is_empty() {
            return Some(format!(
                "It does clearly worse {}.",
                self.if_any_of(&advice.breaks_under)
            ));
        }
        (!self.doubts.is_empty() && self.outcome != AdviceOutcome::OutOfReach)
            .then(|| format!("It still works {}.", self.if_any_of(&self.doubts)))
    }

    /// Such as "if the limit's burst is 10, or if the server sends no Retry-After".
    fn if_any_of(&self, doubts: &[String]) -> String {
        let mut clauses = Vec::from_iter(
            doubts
                .iter()
                .map(|doubt| format!("if {}", self.remarks.doubts_in_words[doubt])),
        );
        if let [_, .., last] = &mut clauses[..] {
            last.insert_str(0, "or ");
        }
        with_separators(&clauses.join(", "))
    }

    fn where_it_applies(&self) -> Vec<String> {
        let inheriting = &self.remarks.inheriting_servers;
        let every_layer = (!inheriting.is_empty()).then(|| {
            format!("Make this change in the clients and also in {}, since every layer calls the next with this policy.", listed(inheriting))
        });
        let overruled = match &self.remarks.overruled_variants[..] {
            [] => None,
            [only] => Some(format!("The variant {only} sets")),
            several => Some(format!("The variants {} set", listed(several))),
        };
        let overruled = overruled.map(|start| {
            format!(
                "{start} a key that the advice changes. The figures there use the advised value."
            )
        });
        every_layer.into_iter().chain(overruled).collect()
    }

    fn notes(&self) -> Vec<String> {
        let remarks = &self.remarks;
        let patience = self.diagnosis.patience.map(|patience| {
            let source = if patience.is_the_policys_bound { "the longest that today's policy can take" } else { "about ten times today's p99 latency" };
            let variant = if self.variants.len() > 1 && !patience.is_the_policys_bound { " in the slowest variant" } else { "" };
            format!("Callers are assumed to wait at most {}, which is {source}{variant}, so a slower success counts as lost. To change that, set workload.latency_slo.", MetricUnit::Seconds.show(patience.time.as_secs()))
        });
        let is_per_process = |advised: &Proposal| {
            ["concurrency", "pace"]
                .iter()
                .any(|key| advised.changes.contains_key(*key))
        };
        let is_for_one_process =
            self.diagnosis.has_one_client && self.advised.as_ref().is_some_and(is_per_process);
        let by_the_target: Vec<String> = remarks
            .changed_by_the_target
            .iter()
            .map(|key| format!("`{key}`"))
            .collect();
        let notes = [
            patience,
            (matches!(self.capacity, Some(Capacity::Enough { .. })) && !remarks.is_for_the_server).then(|| "If the server is yours, --server tries its limits, its queue and its shedding.".into()),
            is_for_one_process.then(|| "The scenario has one client, so this advice is for one process. If you run more, pass --clients N.".into()),
            remarks.clients_policy.as_ref().map(|clients| {
                format!("The advice is only for {}. The clients keep {clients} otherwise. Leave out --policy to change every layer together.", self.policy)
            }),
            (!remarks.settled.is_empty()).then(|| format!("This advice is for one point of the sweep, {}. Choose another with --set.", remarks.settled.join(", "))),
            (!self.current.breaks_under.is_empty()).then(|| format!("As it is, the policy would do clearly worse {}.", self.if_any_of(&self.current.breaks_under))),
            (!by_the_target.is_empty()).then(|| {
                let output = self.export.as_ref().map_or("patch", |export| export.target.title());
                format!("The figures are those of the {output}, which also has to change {} to express the advice.", listed(&by_the_target))
            }),
            self.patch.as_ref().filter(|patch| patch.is_for_spring).map(|_| "If the patch adds a module of Resilience4j, add its annotation to the method too.".into()),
            remarks.exported_place.as_ref().map(|place| format!("The code below is for {place}.")),
        ];
        let left_out = self.patch.iter().flat_map(|patch| &patch.left_out);
        let left_out = left_out.map(|(name, reason)| {
            format!("Change {name} by hand. There is no patch for it, since {reason}.")
        });
        notes.into_iter().flatten().chain(left_out).collect()
    }
}

fn in_its_terms(settings: &LibrarySettings) -> String {
    let quoted = |names: &[String]| {
        listed(
            &names
                .iter()
                .map(|name| format!("`{name}`"))
                .collect::<Vec<_>>(),
        )
    };
    let place = settings
        .place
        .as_ref()
        .map_or(String::new(), |place| format!(" for {place}"));
    let set = (!settings.options.is_empty()).then(|| format!("set {}", quoted(&settings.options)));
    let related = settings
        .related
        .iter()
        .map(|(key, options)| format!("for `{key}`, see {}", options.join(", or ")));
    let mut lacking = settings.lacking.clone();
    lacking.retain(|key| !settings.related.contains_key(key));
    let rest = if set.is_some() { "the rest of " } else { "" };
    let lacking = (!lacking.is_empty()).then(|| {
        format!(
            "we know of no option for {rest}the change to {}",
            quoted(&lacking)
        )
    });
    let clauses = Vec::from_iter(set.into_iter().chain(related).chain(lacking));
    format!("In {}{place}, {}.", settings.library, clauses.join("; "))
}
