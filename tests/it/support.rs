use std::path::Path;

use assert_cmd::Command;
use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use retrystorm::{Code, Results, Row, Scenario};
use serde_json::Value;
use tempfile::TempDir;

/// Runs a scenario's text, with each `KEY=VALUE` set.
pub fn run(text: &str, settings: &[&str]) -> Results {
    with(
        Scenario::from_toml(text).unwrap_or_else(|error| panic!("{error}")),
        settings,
    )
}

pub fn shipped(name: &str, settings: &[&str]) -> Results {
    with(Scenario::load(name).unwrap(), settings)
}

fn with(mut scenario: Scenario, settings: &[&str]) -> Results {
    for (key, value) in settings
        .iter()
        .map(|setting| setting.split_once('=').unwrap())
    {
        scenario
            .set(key, value)
            .unwrap_or_else(|error| panic!("{error}"));
    }
    scenario.run().unwrap_or_else(|error| panic!("{error}"))
}

/// For a property test of so many cases, which are the same in every run. `PROPTEST_CASES` sets more.
pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn mean(row: &Row, metric: &str) -> f64 {
    row.metric(metric)
        .unwrap_or_else(|| panic!("no {metric}"))
        .mean
}

/// The means of the first row.
pub fn means<const N: usize>(text: &str, settings: &[&str], metrics: [&str; N]) -> [f64; N] {
    let results = run(text, &[&["trials=2"], settings].concat());
    metrics.map(|metric| mean(&results.rows()[0], metric))
}

/// A mean that comes from outside the simulator, with the spread that the same source gives it.
#[derive(Clone, Copy)]
pub struct Reference {
    mean: f64,
    /// The standard deviation between trials.
    sd: f64,
    trials: f64,
    /// Half of the last digit that the source prints.
    rounding: f64,
}

impl Reference {
    /// From a closed form.
    pub fn exact(mean: f64, sd: f64) -> Self {
        Self::sampled(mean, sd, f64::INFINITY)
    }

    /// From so many trials of another simulator, or of a real server.
    pub fn sampled(mean: f64, sd: f64, trials: f64) -> Self {
        Self {
            mean,
            sd,
            trials,
            rounding: 0.0,
        }
    }

    pub fn within(self, rounding: f64) -> Self {
        Self { rounding, ..self }
    }
}

/// Asserts agreement within four standard errors. Our own spread plays no part in the tolerance.
#[track_caller]
pub fn assert_agrees(row: &Row, metric: &str, expected: Reference) {
    let ours = row.metric(metric).unwrap();
    let standard_error = expected.sd * (1.0 / ours.n as f64 + 1.0 / expected.trials).sqrt();
    let allowed = 4.0 * standard_error + expected.rounding;
    assert!(
        (ours.mean - expected.mean).abs() <= allowed,
        "{} {metric}: {} is not {} ± {allowed}",
        row.policy(),
        ours.mean,
        expected.mean
    );
}

/// The standard deviation of the share of `count` independent tries that succeed with this `chance`.
pub fn sd_of_share(chance: f64, count: f64) -> f64 {
    (chance * (1.0 - chance) / count).sqrt()
}

/// The mean and standard deviation of the attempts of a call that has at most `most` of them.
pub fn attempts_of_a_call(error_rate: f64, most: i32) -> (f64, f64) {
    // Attempt n is made if the n − 1 before it all fail.
    let chance_of = |n: i32| error_rate.powi(n - 1);
    let mean: f64 = (1..=most).map(chance_of).sum();
    let mean_square: f64 = (1..=most)
        .map(|n| f64::from(2 * n - 1) * chance_of(n))
        .sum();
    (mean, (mean_square - mean * mean).sqrt())
}

/// Seeded draws, for a naive model in a test.
pub struct Chance(ChaCha8Rng);

impl Chance {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// From 0 up to 1.
    pub fn share(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    pub fn exponential(&mut self, mean: f64) -> f64 {
        -mean * (1.0 - self.share()).ln()
    }
}

/// A folder in which to run the binary.
pub struct Sandbox(TempDir);

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(scenario: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("s.toml", scenario);
        sandbox
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path().join(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn call(&self, line: &str) -> Ran {
        self.call_with_input(line, "")
    }

    pub fn call_with_input(&self, line: &str, input: &str) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_retrystorm"));
        let output = command
            .current_dir(self.path())
            .args(shlex::split(line).unwrap())
            .write_stdin(input)
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran {
            code: output.status.code().unwrap(),
            out,
            err,
        }
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let ran = self.call(line);
        assert_eq!(ran.code, 0, "{line}\n{}", ran.err);
        ran.out
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --format json"))).unwrap()
    }

    /// The same on one thread, in a process that cannot allocate more than so many MiB.
    #[cfg(target_os = "linux")]
    pub fn json_within(&self, mebibytes: u64, line: &str) -> Value {
        let script = format!(
            "ulimit -d {}; exec \"$0\" {line} --threads 1 --format json",
            mebibytes * 1024
        );
        let mut command = Command::new("sh");
        command
            .current_dir(self.path())
            .args(["-c", &script, env!("CARGO_BIN_EXE_retrystorm")]);
        serde_json::from_slice(&command.assert().success().get_output().stdout).unwrap()
    }

    /// The events of `trace s.toml`.
    pub fn trace(&self, flags: &str) -> Vec<Value> {
        let lines = self.ok(&format!("trace s.toml {flags} --format jsonl"));
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// When each request of `trace s.toml` was sent, in order.
    pub fn times_sent(&self, flags: &str) -> Vec<f64> {
        let events = self.trace(flags);
        let attempts = events.iter().filter(|event| event["event"] == "attempt");
        let mut times: Vec<f64> = attempts
            .map(|event| event["start_s"].as_f64().unwrap())
            .collect();
        times.sort_by(f64::total_cmp);
        times
    }

    /// Asserts that a command succeeds, and prints all these `words` to either stream, however they are wrapped.
    #[track_caller]
    pub fn says(&self, line: &str, words: &[&str]) {
        let ran = self.call(line);
        assert_eq!(ran.code, 0, "{line}\n{}", ran.err);
        let text = format!("{} {}", ran.out, ran.err)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        for word in words {
            assert!(
                text.contains(word),
                "{line} should say {word:?}:\n{}{}",
                ran.out,
                ran.err
            );
        }
    }

    #[track_caller]
    pub fn refuses(&self, line: &str, words: &[&str]) {
        let ran = self.call(line);
        assert_eq!(ran.code, 2, "{line}\n{}", ran.err);
        assert!(
            words.iter().all(|word| ran.err.contains(word)),
            "{line} should say {words:?}:\n{}",
            ran.err
        );
    }
}

pub fn codes(results: &Results) -> Vec<Code> {
    results
        .diagnostics()
        .iter()
        .map(|found| found.code)
        .collect()
}
