//! Choosing one of the policies in a config, as in `mesh.yaml#cart/checkout`.

use super::fields::Parsed;
use super::imported::Imported;

const MOST_NAMES_LISTED: usize = 20;
/// A virtual host may have thousands of domains, and each would be joined to each route.
const MOST_NAMES_OF_A_GROUP: usize = 20;

/// A host, an instance or a gRPC service, with its routes.
pub(super) struct Group {
    /// The best known is first.
    pub names: Vec<String>,
    pub routes: Vec<Route>,
}

pub(super) struct Route {
    /// With none, it is the policy of the group as a whole.
    pub names: Vec<String>,
    /// A mistake in one route does not stop the others from being used.
    pub imported: Parsed<Imported>,
}

/// The error for a route that stands below the one at `index`, which takes every request.
pub(super) fn shadowed_by(index: usize) -> String {
    format!("this route gets no traffic, since route {index} above it matches every request")
}

impl Route {
    /// One that goes by its name if it has one, and by its place in the list.
    pub fn numbered(name: Option<String>, index: usize, imported: Parsed<Imported>) -> Self {
        Self {
            names: name.into_iter().chain([index.to_string()]).collect(),
            imported,
        }
    }
}

/// Every policy in one file.
pub(crate) struct Config(Vec<Choice>);

struct Choice {
    /// Each text after `#` that matches it, with the best to show first.
    names: Vec<String>,
    is_whole_group: bool,
    imported: Parsed<Imported>,
}

impl Config {
    pub(super) fn new(groups: Vec<Group>) -> Self {
        let mut choices = Vec::new();
        for (index, group) in groups.into_iter().enumerate() {
            for route in group.routes {
                let mut names = Vec::new();
                // The group's number tells it from another of the same name.
                for own in group
                    .names
                    .iter()
                    .take(MOST_NAMES_OF_A_GROUP)
                    .chain([&index.to_string()])
                {
                    names.push(own.clone());
                    names.extend(route.names.iter().map(|route| format!("{own}/{route}")));
                }
                let is_whole_group = route.names.is_empty();
                let is_a_word = |name: &String| name.parse::<usize>().is_err();
                names.extend(route.names.into_iter().filter(is_a_word));
                choices.push(Choice {
                    names,
                    is_whole_group,
                    imported: route.imported,
                });
            }
        }
        Self(choices)
    }

    /// The policy that `choice` names. Routes that have the same policy need no choice between them.
    ///
    /// `file` is what an error calls the config, in the names that it suggests.
    pub fn choose(&self, file: &str, choice: Option<&str>) -> Parsed<Imported> {
        let found = self.matching(choice);
        let Some(first) = found.first() else {
            let all = self.listed(file, &self.matching(None));
            return Err(format!("the file has no such policy. Choose one of: {all}"));
        };
        if found.iter().all(|other| other.imported == first.imported) {
            return first.imported.clone();
        }
        Err(format!(
            "it holds {} policies that are not all the same. Choose one of: {}",
            found.len(),
            self.listed(file, &found)
        ))
    }

    /// A name for each policy that `choice` matches, if they differ and are few enough to show side by side.
    pub fn alternatives(&self, file: &str, choice: Option<&str>) -> Option<Vec<String>> {
        let found = self.matching(choice);
        let is_a_choice = self.choose(file, choice).is_err();
        (is_a_choice && (2..=MOST_NAMES_LISTED).contains(&found.len()))
            .then(|| found.iter().map(|own| self.name_of(file, own)).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn matching(&self, choice: Option<&str>) -> Vec<&Choice> {
        let Some(choice) = choice else {
            return self.0.iter().collect();
        };
        let is_named = |own: &&Choice| own.names.iter().any(|name| name == choice);
        let mut found: Vec<&Choice> = self.0.iter().filter(is_named).collect();
        if found.iter().any(|own| own.is_whole_group) {
            found.retain(|own| own.is_whole_group);
        }
        found
    }

    fn name_of(&self, file: &str, choice: &Choice) -> String {
        let is_its_alone = |name: &&String| matches!(self.matching(Some(name))[..], [only] if std::ptr::eq(only, choice));
        let name = choice.names.iter().find(is_its_alone);
        format!("{file}#{}", name.unwrap_or(&choice.names[0]))
    }

    fn listed(&self, file: &str, choices: &[&Choice]) -> String {
        let shown = choices.iter().take(MOST_NAMES_LISTED);
        let mut names: Vec<String> = shown.map(|own| self.name_of(file, own)).collect();
        if choices.len() > names.len() {
            names.push(format!("and {} more", choices.len() - names.len()));
        }
        names.join(", ")
    }
}
