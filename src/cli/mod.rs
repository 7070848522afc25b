//! Arguments, progress and exit codes. Results go to stdout, and everything else to stderr.

mod advise;
mod charts;
mod diff;
#[cfg(all(unix, feature = "serve"))]
mod exec;
mod explain;
mod export;
mod fit;
mod import;
mod init;
mod list;
mod merge;
mod messages;
mod new_file;
mod output;
mod progress;
mod report;
mod run;
mod selection;
#[cfg(feature = "serve")]
mod serve;
#[cfg(feature = "serve")]
mod signals;
mod trace;
mod tune;
#[cfg(feature = "serve")]
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::Scenario;
use crate::error::{ErrorKind, Result};
use messages::tell;
use output::{Met, print_text};

/// Simulates clients that retry against a rate-limited or overloaded server, and compares their policies.
#[derive(Parser)]
#[command(
    name = "retrystorm",
    version,
    max_term_width = 100,
    after_help = "Start with:\n  \
        retrystorm run                     100 calls at once, under five policies\n  \
        retrystorm run --out out/herd      the same, with charts and reports\n  \
        retrystorm advise --calls 500 --limit 60/min --policy openai\n                                     \
        what to do about your own calls, limit and client\n  \
        retrystorm exec --limit 60/min -- python job.py\n                                     \
        your own program, in simulated time\n  \
        retrystorm ui                      a playground in the browser\n  \
        retrystorm list                    shipped scenarios, policies and providers\n  \
        retrystorm init mine.toml          a commented scenario to edit\n\n\
        Exit status: 0 done, 1 a requirement failed, 2 bad input or an I/O error."
)]
struct Arguments {
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Run a scenario's trials and compare its policies
    Run(run::Run),
    /// Run your own Python or Node program, unchanged, on the simulated clock
    #[cfg(all(unix, feature = "serve"))]
    Exec(exec::Exec),
    /// Judge a change to a scenario, as a check on a pull request
    Diff(diff::DiffCommand),
    /// Find the smallest change that fixes a policy or a system, with the code for it
    Advise(advise::Advise),
    /// Try other numbers in a browser, and watch the storm
    #[cfg(feature = "serve")]
    Ui(ui::Ui),
    /// Print a policy as code or configuration
    Export(export::ExportCommand),
    /// Write a commented scenario to start from
    Init(init::Init),
    /// Make a scenario from your traces and deployed configs
    Import(import::Import),
    /// Show the shipped scenarios, presets, metrics or keys
    List(list::List),
    /// Work out a policy's waits, total backoff and likely problems, without a trial
    Explain(explain::Explain),
    /// Replay one trial, attempt by attempt
    Trace(trace::Trace),
    /// Search for the best settings, or for a tipping point
    Tune(tune::Tune),
    /// Find the limit, service time and backoff behind a log
    Fit(fit::FitCommand),
    /// Join the shards of a sweep
    Merge(merge::Merge),
    /// Render a saved result.json
    Report(report::ReportCommand),
    /// Put a scenario's server behind real HTTP
    #[cfg(feature = "serve")]
    Serve(serve::Serve),
    /// Print the JSON Schema of scenario files, for editors
    Schema,
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// The whole of the `retrystorm` binary. It is not part of the library's API.
pub fn main() -> ExitCode {
    main_with(std::env::args_os()).into()
}

/// The same with these `arguments`, of which the first is the program's name. Returns the exit status.
pub fn main_with(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match execute(Arguments::parse_from(arguments).command) {
        Ok(true) => 0,
        Ok(false) => 1,
        Err(error) if error.is_closed_pipe() => 0,
        Err(error) => {
            tell(&format!("error: {error}"));
            if error.kind() == ErrorKind::ProgramFailed {
                1
            } else {
                2
            }
        }
    }
}

fn execute(command: CliCommand) -> Result<Met> {
    match command {
        CliCommand::Run(run) => return run.execute(),
        #[cfg(all(unix, feature = "serve"))]
        CliCommand::Exec(exec) => return exec.execute(),
        CliCommand::Diff(diff) => return diff.execute(),
        CliCommand::Advise(advise) => return advise.execute(),
        CliCommand::Export(export) => export.execute()?,
        CliCommand::Tune(tune) => return tune.execute(),
        CliCommand::Merge(merge) => return merge.execute(),
        CliCommand::Report(report) => return report.execute(),
        CliCommand::Fit(fit) => fit.execute()?,
        CliCommand::Init(init) => init.execute()?,
        CliCommand::Import(import) => import.execute()?,
        CliCommand::List(list) => list.execute()?,
        CliCommand::Explain(explain) => explain.execute()?,
        CliCommand::Trace(trace) => trace.execute()?,
        #[cfg(feature = "serve")]
        CliCommand::Serve(serve) => serve.execute()?,
        #[cfg(feature = "serve")]
        CliCommand::Ui(ui) => ui.execute()?,
        CliCommand::Schema => print_text(format!("{:#}\n", Scenario::schema()))?,
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "retrystorm", &mut script);
            print_text(script)?;
        }
    }
    // These commands have no requirements to fail.
    Ok(true)
}
