use std::path::PathBuf;

use clap::Args;

use super::output::{self, Prose};
use super::selection::Selection;
use super::trace::first_point;
use crate::error::{Error, Result};
use crate::report::explain;
use crate::scenario::{Plan, Scenario, presets};
use crate::settings::unknown;

#[derive(Args)]
#[command(mut_arg("scenario", |arg| arg.value_name("POLICY_OR_SCENARIO").help("A preset policy, or a scenario whose policies to explain")))]
pub(super) struct Explain {
    #[command(flatten)]
    selection: Selection,
    /// How to print it
    #[arg(long, value_enum, default_value = "table", help_heading = "Output")]
    format: Prose,
    /// Also write it, with a chart of the waits, into this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
}

impl Explain {
    pub fn execute(self) -> Result {
        let path = &self.selection.scenario;
        let name = self.selection.scenario.to_string_lossy();
        let has_scenario =
            path.is_file() || presets::scenario(&name).is_some() || name.ends_with(".toml");
        let scenario = if has_scenario {
            self.selection.load()?
        } else if presets::policies().any(|(preset, _)| preset == name) {
            let mut bare = Scenario::from_toml("")?;
            bare.compare([&name])?;
            self.selection.apply(bare)?
        } else {
            let known = presets::policies()
                .chain(presets::scenarios())
                .map(|(name, _)| name);
            return Err(Error::new(unknown("policy or scenario", &name, known)));
        };
        let plan = Plan::new(&scenario)?;
        let point = first_point(&plan)?;
        let document = plan.at(&point)?;
        let model = |name: &String| Ok((name.clone(), plan.model(&document, &point, name)?));
        let models: Vec<_> = document.compare.iter().map(model).collect::<Result<_>>()?;
        let page = explain::page(&document.name, &models, has_scenario);
        if let Some(mut folder) = output::open(self.out.as_deref())? {
            explain::stage(&models, &page, &mut folder)?;
            folder.commit()?;
        }
        self.format.print(&page)
    }
}
