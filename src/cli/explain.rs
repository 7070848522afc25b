use std::path::{Path, PathBuf};

use clap::Args;

use super::messages::{note_first_point, warn};
use super::output::{Destination, PageFormat};
use super::selection::{STANDARD_INPUT, Selection};
use crate::error::{Error, Result};
use crate::{Explanation, Preset, Scenario};

#[derive(Args)]
#[command(mut_arg("scenario", |arg| arg.value_name("POLICY_OR_SCENARIO").help("A preset policy, or a scenario whose policies to explain")))]
pub(super) struct Explain {
    #[command(flatten)]
    selection: Selection,
    /// How to print it
    #[arg(long, value_enum, default_value = "table", help_heading = "Output")]
    format: PageFormat,
    /// Also write it, with a chart of the waits, into this folder; or only the chart, to a .png or .svg
    #[arg(long, value_name = "DIR|PICTURE", help_heading = "Output")]
    out: Option<PathBuf>,
}

impl Explain {
    pub fn execute(self) -> Result {
        let explanation = self.explanation()?;
        // The page has those about a row, under its policy.
        let of_settings = explanation
            .diagnostics
            .iter()
            .filter(|found| found.rows.is_empty());
        warn(&of_settings.map(ToString::to_string).collect::<Vec<_>>());
        let destination = Destination::open(self.out.as_deref(), &Explanation::file_names(), &[])?;
        destination.save(
            |folder| explanation.add_to(folder),
            || Some(explanation.chart()),
        )?;
        self.format.print(&explanation.page())
    }

    fn explanation(&self) -> Result<Explanation> {
        let Some(name) = self.selection.scenario.as_deref().and_then(name_of_policy) else {
            let scenario = self.selection.load()?;
            note_first_point(&scenario)?;
            return scenario.explain();
        };
        let known = [Preset::policies(), Preset::scenarios()].concat();
        let policy = Preset::find(&known, "policy or scenario", &name).map_err(Error::new)?;
        let mut bare = Scenario::from_toml("")?;
        bare.compare([policy.name])?;
        let scenario = self.selection.apply(bare)?;
        if self.selection.describes_an_api() {
            scenario.explain()
        } else {
            scenario.explain_policies()
        }
    }
}

/// The argument, unless it names a scenario.
fn name_of_policy(argument: &Path) -> Option<String> {
    let name = argument.to_string_lossy();
    let is_shipped = Preset::scenarios()
        .iter()
        .any(|scenario| scenario.name == name);
    let names_a_file = name == STANDARD_INPUT || name.ends_with(".toml") || name.ends_with(".json");
    (!argument.is_file() && !is_shipped && !names_a_file).then(|| name.into_owned())
}
