//! Advice in the user's own terms: their library's options, a patch to their configs, and code.

use indexmap::IndexMap;
use serde::Serialize;

use super::designs::{Design, Designs};
use crate::error::Result;
use crate::run::Runner;
use crate::search::changes::Change;
use crate::search::export::exported::Export;
use crate::search::export::library::Library;
use crate::search::export::origin::Origin;
use crate::search::export::patch::Patch;
use crate::search::export::target::Target;
use crate::search::export::translation::{Output, Translation};
use crate::search::sites::{Site, without_description};
use crate::settings::write;
use crate::trial::Model;

/// What to set in a library, to take the advice.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LibrarySettings {
    /// The name of its preset.
    pub library: String,
    /// Which policy it is, if the advice changes several.
    pub place: Option<String>,
    /// In its own terms, such as `RetryMax = 5`.
    pub options: Vec<String>,
    /// The keys that the advice changes, and that neither an option nor the advice's code sets.
    pub lacking: Vec<String>,
    /// For each of those keys, the library's nearest features, such as "a task's rate_limit". A key with none is left out.
    pub related: IndexMap<String, Vec<String>>,
}

#[derive(Default)]
pub(super) struct Deliverables {
    pub settings: Vec<LibrarySettings>,
    pub patch: Option<Patch>,
    pub export: Option<Export>,
    /// Which policy the export is of, unless that goes without saying.
    pub exported_place: Option<String>,
}

impl Deliverables {
    /// `changes` are those of `design`, with any that its target makes.
    pub fn of(
        designs: &Designs,
        design: &Design,
        changes: &[Change],
        runner: &Runner,
    ) -> Result<Self> {
        let Designs { subject, case, .. } = *designs;
        let (before, after) = (&designs.today, subject.model_of(case, changes)?);
        let sites = designs.changed_sites(design);
        let mut all = Self::default();
        if sites.is_empty() {
            let target = designs.target.unwrap_or(Target::Nginx);
            let changes_the_limiter = changes.iter().any(|change| change.is_of_the_limiter());
            if changes_the_limiter && Translation::of_limiter(&after, target).is_ok() {
                all.export = Some(Export::of(subject, case, None, changes, target, runner)?);
            }
            return Ok(all);
        }
        let origins: Vec<&Origin> = sites.iter().map(|site| designs.origin_of(site)).collect();
        all.patch = Patch::of(
            &origins,
            before,
            &subject.model_of(case, &designs.own_changes(design))?,
        )?;
        for (site, origin) in sites.iter().zip(origins) {
            let mut settings = match origin {
                Origin::Library(library) => Some(settings_in(library, site, before, &after)),
                _ => None,
            };
            let target = designs
                .target
                .or_else(|| usual_target(site, origin, settings.as_ref(), &after, changes));
            if let Some(target) = target.filter(|_| all.export.is_none()) {
                let export = Export::of(subject, case, Some(site), changes, target, runner)?;
                // Code that does its own retries takes the place of the library's, whose options then say nothing.
                let replaces_the_library =
                    !matches!(&export.output, Output::Program(program) if !program.has_loop);
                settings = settings
                    .filter(|own| !replaces_the_library || own.lacking.is_empty())
                    .map(|own| LibrarySettings {
                        lacking: Vec::new(),
                        related: IndexMap::new(),
                        ..own
                    });
                let is_plain = sites.len() == 1 && site.depth == 0 && site.is_in(&subject.name);
                all.exported_place = (!is_plain).then(|| site.title.clone());
                all.export = Some(export);
            }
            let place = (sites.len() > 1).then(|| site.title.clone());
            let says_something =
                |own: &LibrarySettings| !own.options.is_empty() || !own.lacking.is_empty();
            all.settings.extend(
                settings
                    .filter(says_something)
                    .map(|own| LibrarySettings { place, ..own }),
            );
        }
        Ok(all)
    }
}

fn settings_in(library: &Library, site: &Site, before: &Model, after: &Model) -> LibrarySettings {
    let keys = |model: &Model| {
        let mut keys = without_description(write(&site.layer(model).map(|layer| &layer.policy)));
        // An inner layer is a site of its own.
        keys["wraps"].take();
        keys
    };
    let options = library.options_between(&keys(before), &keys(after));
    let related = |key: &String| (key.clone(), library.others_for(key));
    LibrarySettings {
        library: library.preset.to_owned(),
        related: options
            .lacking
            .iter()
            .map(related)
            .filter(|(_, others)| !others.is_empty())
            .collect(),
        place: None,
        options: options.set.into_iter().collect(),
        lacking: options.lacking.into_iter().collect(),
    }
}

/// `None` where the user needs no code, or where there is none for their language.
fn usual_target(
    site: &Site,
    origin: &Origin,
    settings: Option<&LibrarySettings>,
    model: &Model,
    changes: &[Change],
) -> Option<Target> {
    let own = || changes.iter().filter(|change| change.table == site.table);
    match origin {
        Origin::Config { .. } => None,
        Origin::Library(library) => {
            let options_will_do = settings.is_some_and(|own| own.lacking.is_empty());
            library.target.filter(|target| {
                !options_will_do || library.client.is_some() || target.format().is_some()
            })
        }
        // It takes no code to stop retrying.
        Origin::Unknown if own().all(|change| change.is_of("attempts") && change.new == 1) => None,
        Origin::Unknown => {
            let caller = site.layer(model).and_then(|layer| layer.calling_node);
            let is_a_proxy = caller.is_some_and(|node| model.nodes[node].rules.passes_through());
            let targets = if is_a_proxy {
                [Target::Envoy, Target::Python]
            } else {
                [Target::Python, Target::Envoy]
            };
            let able = targets
                .into_iter()
                .find(|target| own().all(|change| target.can_express(change)));
            able.or(Some(targets[0]))
        }
    }
}
