//! All the remedies for one scenario, with the likeliest first.

use super::layers::Chain;
use super::remedy::Remedy;
use super::server::ServerRemedies;
use super::site_remedies::SiteRemedies;
use crate::scenario::{Document, KeyPath};
use crate::search::advise::diagnosis::Diagnosis;
use crate::search::export::origin::Origin;
use crate::search::sites::Site;
use crate::trial::Model;

/// A remedy that the cause does not suggest comes after this many values of each that it does.
const DELAY_IF_UNSUITED: usize = 2;

/// `sites` are the policies that may change. `clients` is the name of the workload's.
pub(in crate::search::advise) fn for_policies(
    sites: &[Site],
    origins: &[Origin],
    clients: &str,
    model: &Model,
    diagnosis: &Diagnosis,
) -> Vec<Remedy> {
    let leads_to_the_cause = |site: &&Site| {
        diagnosis.bottlenecks.is_empty()
            || site
                .callees
                .iter()
                .any(|callee| model.nodes_from(*callee).contains(&diagnosis.node))
    };
    let mut on_the_way: Vec<&Site> = sites.iter().filter(leads_to_the_cause).collect();
    if on_the_way.is_empty() {
        on_the_way.extend(sites);
    }
    let is_the_clients = |site: &Site| site.is_in(clients) && site.depth == 0;
    let own: Vec<&Site> = on_the_way
        .iter()
        .copied()
        .filter(|site| !site.is_inherited)
        .collect();
    let is_one_policy = |sites: &[&Site]| sites.iter().all(|site| site.title == sites[0].title);
    let mut all = Vec::new();
    // The policy that is nearest to the cause goes first.
    for site in own.iter().rev() {
        let Some(layer) = site.layer(model) else {
            continue;
        };
        let needs_no_name = is_one_policy(&own) && is_the_clients(own[0]);
        let place = (!needs_no_name).then(|| site.title.clone());
        let mut remedies = SiteRemedies {
            site,
            library: sites
                .iter()
                .zip(origins)
                .find_map(|(own, origin)| match origin {
                    Origin::Library(library) if own.table == site.table => Some(*library),
                    _ => None,
                }),
            layer,
            model,
            diagnosis,
            place,
            all: Vec::new(),
        };
        remedies.add_pool_settings();
        remedies.add_attempts();
        if site.depth == 0 {
            remedies.add_answers();
            remedies.add_other_places();
            remedies.add_paces();
            remedies.add_concurrency();
            remedies.add_start_delays();
            remedies.add_budgets_and_breakers();
            remedies.add_backoffs();
            remedies.add_hints();
            remedies.add_idempotency();
        }
        if site.depth == 0 || layer.policy.timeout.is_some() {
            remedies.add_timeouts();
        }
        remedies.add_deadlines();
        all.extend(remedies.all);
    }
    // The policies of a mix are side by side, and not one above another.
    let is_a_mix = model.members_of(model.groups[0].layer).len() > 1;
    on_the_way.retain(|site| {
        !is_a_mix
            || site
                .layer(model)
                .is_some_and(|layer| layer.calling_node.is_some())
    });
    if is_one_policy(&on_the_way) {
        on_the_way.clear();
    }
    let chain = Chain {
        sites: on_the_way,
        model,
        diagnosis,
    };
    likeliest_first([chain.remedies(), all].concat(), diagnosis)
}

/// For `[server]`, and for the service behind it that is to blame.
pub(in crate::search::advise) fn for_servers(
    document: &Document,
    model: &Model,
    diagnosis: &Diagnosis,
) -> Vec<Remedy> {
    let mut all = Vec::new();
    for ((path, _), node) in document.servers().zip(&model.nodes) {
        if [0, diagnosis.node].contains(&node.index.into()) {
            let place =
                (model.nodes.len() > 1).then(|| format!("`{}`", document.title_of(&node.name)));
            let remedies = ServerRemedies {
                node,
                table: KeyPath::of(path),
                model,
                diagnosis,
                place,
                all: Vec::new(),
            };
            all.splice(0..0, remedies.gather());
        }
    }
    likeliest_first(all, diagnosis)
}

/// The first value of each setting that suits the cause, then the second of each, and so on.
fn likeliest_first(remedies: Vec<Remedy>, diagnosis: &Diagnosis) -> Vec<Remedy> {
    let turn = |(place, remedy): (usize, &Remedy)| {
        let earlier_values = remedies[..place]
            .iter()
            .filter(|other| other.is_like(remedy))
            .count();
        let suits = diagnosis.has(|problem| remedy.setting.suits(problem));
        earlier_values + if suits { 0 } else { DELAY_IF_UNSUITED }
    };
    let mut in_turn: Vec<_> = remedies
        .iter()
        .enumerate()
        .map(turn)
        .zip(remedies.iter().cloned())
        .collect();
    in_turn.sort_by_key(|(turn, _)| *turn);
    in_turn.into_iter().map(|(_, remedy)| remedy).collect()
}
