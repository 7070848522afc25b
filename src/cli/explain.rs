use std::path::{Path, PathBuf};

use clap::Args;

use super::messages::{note_first_point, warn};
use super::output::{Destination, PageFormat};
use super::selection::{STANDARD_INPUT, Selection};
use crate::error::{Error, Result};
use crate::{Explanation, Preset, Scenario};

#[derive(Args)]
#[command(mut_arg("scenario", |arg| arg.value_name("POLICY_OR_SCENARIO").help("A preset policy, a config such as mesh.yaml, or a scenario whose policies to explain")))]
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
        let argument = self.selection.scenario.as_deref();
        let Some(names) = argument.map(policies_named).transpose()?.flatten() else {
            let scenario = self.selection.load()?;
            note_first_point(&scenario)?;
            return scenario.explain();
        };
        let mut bare = Scenario::from_toml("")?;
        bare.compare(names)?;
        let scenario = self.selection.apply(bare)?;
        if self.selection.describes_an_api() {
            scenario.explain()
        } else {
            scenario.explain_policies()
        }
    }
}

/// The preset that the argument names, or the policies of the config; `None` if it names a scenario.
fn policies_named(argument: &Path) -> Result<Option<Vec<String>>> {
    let name = argument.to_string_lossy();
    if let Some(policies) = Scenario::policies_in_config(&name)? {
        return Ok(Some(policies));
    }
    let is_shipped = Preset::scenarios()
        .iter()
        .any(|scenario| scenario.name == name);
    let names_a_file = name == STANDARD_INPUT || name.ends_with(".toml") || name.ends_with(".json");
    if argument.is_file() || is_shipped || names_a_file {
        return Ok(None);
    }
    let known = [Preset::policies(), Preset::scenarios()].concat();
    let policy = Preset::find(&known, "policy or scenario", &name).map_err(Error::new)?;
    Ok(Some(vec![policy.name.to_owned()]))
}
