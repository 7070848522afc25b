//! What a policy starts from, which decides the terms in which its user hears of a change.

use super::library::Library;
use crate::interop::Format;
use crate::scenario::{ConfigOnDisk, KeyPath};
use crate::search::sites::Site;
use crate::search::subject::{Case, Subject};

pub(in crate::search) enum Origin {
    Library(&'static Library),
    /// The user's own file. `site` is the outermost layer that it gives.
    Config {
        file: ConfigOnDisk,
        format: Format,
        site: Box<Site>,
    },
    Unknown,
}

impl Origin {
    pub fn of(subject: &Subject, case: &Case, site: &Site) -> Self {
        let Some(name) = subject.plan.base_of_policy(&case.point, &site.table) else {
            // Resilience4j's instance is several layers, of which only the outermost has a name.
            return match site.outer().map(|outer| Self::of(subject, case, &outer)) {
                Some(
                    config @ Self::Config {
                        format: Format::Spring,
                        ..
                    },
                ) => config,
                _ => Self::Unknown,
            };
        };
        match subject.plan.config_on_disk(&name) {
            Some((file, format)) => Self::Config {
                file,
                format,
                site: Box::new(site.clone()),
            },
            None => Library::named(&name).map_or(Self::Unknown, Self::Library),
        }
    }

    /// The library of the policy at `table`, if it has one.
    pub fn library_at(subject: &Subject, case: &Case, table: &KeyPath) -> Option<&'static Library> {
        Library::named(&subject.plan.base_of_policy(&case.point, table)?)
    }
}
