//! The `retrystorm` command.

fn main() -> std::process::ExitCode {
    retrystorm::run_command_line()
}
