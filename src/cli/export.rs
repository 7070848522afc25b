use clap::Args;

use super::messages::warn;
use super::output::print_text;
use super::progress::Threads;
use super::progress::with_bar;
use super::selection::Selection;
use crate::error::Result;
use crate::{Export, Scenario, Target};

#[derive(Args)]
#[command(
    mut_arg("policy", |arg| arg.value_name("NAME").help("The policy to export [default: the first compared]")),
    after_help = "What the target cannot express goes to standard error, with its effect in the scenario."
)]
pub(super) struct ExportCommand {
    #[command(flatten)]
    selection: Selection,
    /// Export the server's limits instead, to nginx or envoy
    #[arg(long)]
    server: bool,
    /// python, typescript, go, resilience4j, grpc, envoy or istio; or nginx, for the server's limits
    #[arg(long, value_name = "TARGET")]
    to: Target,
    #[command(flatten)]
    threads: Threads,
}

impl ExportCommand {
    pub fn execute(self) -> Result {
        self.threads.apply()?;
        let (scenario, policy) = self.selection.load_for_one_policy()?;
        if self.server {
            return show(&with_bar(|runner| scenario.export_server(self.to, runner))?);
        }
        print(&scenario, policy.as_deref(), self.to)
    }
}

pub(super) fn print(scenario: &Scenario, policy: Option<&str>, target: Target) -> Result {
    show(&with_bar(|runner| scenario.export(policy, target, runner))?)
}

fn show(export: &Export) -> Result {
    print_text(export.code())?;
    warn(&export.warnings());
    Ok(())
}
