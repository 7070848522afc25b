use std::path::PathBuf;

use clap::Args;

use super::messages::tell;
use super::output::{self, DataFormat, Met, despite_closed_pipe};
use super::progress::Threads;
use super::progress::with_bar;
use super::selection::Selection;
use crate::error::Result;
use crate::{Advice, Target};

#[derive(Args)]
#[command(
    mut_arg("policy", |arg| arg.value_name("NAME").help("Change only this policy: the clients', one in their mix, or one that a server names [default: the first compared, and those of the services behind it]")),
    after_help = "Examples:\n  retrystorm advise --calls 500 --limit 60/min --policy openai\n  retrystorm advise call-chain\n  retrystorm advise public-api --server"
)]
pub(super) struct Advise {
    #[command(flatten)]
    selection: Selection,
    /// A condition that the advice must meet, such as 'lost == 0' or 'completion_s.p95 < 10m'
    #[arg(long, value_name = "CONDITION")]
    require: Vec<String>,
    /// Advise the server's owner instead: its limits, Retry-After, queue and balancing, judged over all clients
    #[arg(long)]
    server: bool,
    /// Keep to what python, typescript, go, resilience4j, grpc, envoy, istio or nginx can express, and give that code [default: the options and the language of the policy's library, or a patch to its config]
    #[arg(long, value_name = "TARGET", help_heading = "Output")]
    to: Option<Target>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table", help_heading = "Output")]
    format: DataFormat,
    /// Also write it, with the code, advised.toml and any changes.patch, into this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

impl Advise {
    pub fn execute(self) -> Result<Met> {
        self.threads.apply()?;
        let (mut scenario, policy) = self.selection.load_for_one_policy()?;
        for condition in &self.require {
            scenario.require(condition);
        }
        let names = Advice::file_names(self.to.as_slice());
        let folder = output::open(self.out.as_deref(), &names, &scenario.input_files())?;
        let advice = with_bar(|runner| {
            if self.server {
                return scenario.advise_server(self.to, runner);
            }
            scenario.advise(policy.as_deref(), self.to, runner)
        })?;
        despite_closed_pipe(
            self.format
                .print(&advice.page(), |out| advice.write_json(out)),
        )?;
        if let (Some(mut folder), Some(path)) = (folder, &self.out) {
            advice.add_to(&mut folder)?;
            folder.commit()?;
            if let Some(patch) = advice.patch.as_ref().filter(|patch| !patch.diff.is_empty()) {
                let file = path.join("changes.patch");
                let place = if patch.folder.is_empty() {
                    String::new()
                } else {
                    format!(" in {}", patch.folder)
                };
                tell(&format!(
                    "wrote {}; `git apply` it{place} to change your configs",
                    file.display()
                ));
            }
            if advice.advised.is_some() {
                tell(&format!(
                    "wrote {}; `run` it with --out for charts",
                    path.join("advised.toml").display()
                ));
            }
        }
        Ok(advice.meets_requirements())
    }
}
