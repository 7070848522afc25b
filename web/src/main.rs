//! Builds the playground as one HTML file, with the engine inside it as WebAssembly.

use std::error::Error;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use clap::Parser;
use flate2::Compression;
use flate2::write::GzEncoder;
use retrystorm::{Playground, Scenario};
use serde_json::Value;

const TARGET: &str = "wasm32-unknown-unknown";

/// Every playground has this, and no other file is replaced.
const PAGE_MARK: &str = r#"<script id="module" type="application/gzip">"#;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Builds the playground as one HTML file, which works from disk or any static host.
#[derive(Parser)]
#[command(name = "web/build", bin_name = "web/build")]
struct Arguments {
    /// The scenario to open on: a file, a saved result.json, or a shipped name
    #[arg(default_value = "herd")]
    scenario: PathBuf,
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = "out/playground.html")]
    out: PathBuf,
    /// Take the engine from this .wasm file, rather than compile it
    #[arg(long, value_name = "FILE")]
    engine: Option<PathBuf>,
}

fn main() -> ExitCode {
    match build(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn build(
    Arguments {
        scenario,
        out,
        engine,
    }: Arguments,
) -> Result<()> {
    let is_a_playground = |page: Vec<u8>| String::from_utf8_lossy(&page).contains(PAGE_MARK);
    if fs::read(&out).is_ok_and(|page| !is_a_playground(page)) {
        let out = out.display();
        return Err(format!(
            "{out} is not a playground, so it is left as it is; choose another --out"
        )
        .into());
    }
    let scenario = Scenario::open(scenario)?;
    // Whoever gets the file should not be the one to find a mistake in it.
    scenario.study()?;
    let playground = Playground::opening_on(&scenario)?;
    let engine = engine.map_or_else(compile_engine, Ok)?;
    let page = playground.page_with_engine(&gzip(&engine)?);

    let written = fs::create_dir_all(out.parent().unwrap_or(Path::new("")))
        .and_then(|()| fs::write(&out, &page));
    written.map_err(|error| format!("cannot write {}: {error}", out.display()))?;
    eprintln!("wrote {}, {:.1} MB", out.display(), page.len() as f64 / 1e6);
    for file in playground.files() {
        eprintln!(
            "note: the page holds an extract of {file} (times, statuses, costs and numbered ids, or retry settings), not the file itself"
        );
    }
    Ok(())
}

/// Returns the path of the module.
fn compile_engine() -> Result<PathBuf> {
    let cargo = Command::new("cargo")
        .args([
            "build",
            "--locked",
            "--lib",
            "--profile",
            "web",
            "--target",
            TARGET,
        ])
        .args([
            "--message-format",
            "json-render-diagnostics",
            "--manifest-path",
        ])
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml"))
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run cargo: {error}"))?;
    let messages = serde_json::Deserializer::from_slice(&cargo.stdout)
        .into_iter::<Value>()
        .flatten();
    let files = messages.filter_map(|message| message["filenames"][0].as_str().map(PathBuf::from));
    let module = files.filter(|file| file.ends_with("engine.wasm")).last();
    module.ok_or_else(|| {
        format!(
            "the engine did not compile; if its target is missing, run `rustup target add {TARGET}`"
        )
        .into()
    })
}

fn gzip(path: &Path) -> Result<Vec<u8>> {
    let bytes =
        fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&bytes)?;
    Ok(encoder.finish()?)
}
