//! `summary.csv` and `trials.csv`.

use std::fmt::Write as _;
use std::io::{self, Write};

use csv::Writer;

use crate::judge::{Row, Summary, Trials};
use crate::results::{Results, Study};

/// A spreadsheet would run text that begins like a formula, so such text gets an apostrophe.
/// A terminal would act on control characters, so those are written as JSON and TOML would.
pub(crate) fn as_text(text: &str) -> String {
    let is_formula = text
        .trim_start_matches(' ')
        .starts_with(['=', '+', '-', '@', '\t', '\r'])
        && text.parse::<f64>().is_err();
    let mut safe = String::from(if is_formula { "'" } else { "" });
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Keeps the kind of an I/O error, so that a closed pipe is known for one.
pub(super) fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn labels(row: &Row) -> Vec<String> {
    [row.policy.clone()]
        .into_iter()
        .chain(row.point().map(|(_, value)| value))
        .map(|text| as_text(&text))
        .collect()
}

fn header<'a>(
    keys: impl Iterator<Item = &'a String>,
    rest: impl IntoIterator<Item = &'a str>,
) -> Vec<String> {
    ["policy"]
        .into_iter()
        .chain(keys.map(String::as_str))
        .chain(rest)
        .map(as_text)
        .collect()
}

fn figures(summary: &Summary) -> [Option<f64>; 9] {
    let low = summary.ci95.map(|[low, _]| low);
    let high = summary.ci95.map(|[_, high]| high);
    [
        Some(summary.mean),
        Some(summary.sd),
        low,
        high,
        Some(summary.min),
        Some(summary.p5),
        Some(summary.p50),
        Some(summary.p95),
        Some(summary.max),
    ]
}

pub(crate) fn summary(results: &Results, out: &mut impl Write) -> io::Result<()> {
    let mut writer = Writer::from_writer(out);
    let names = [
        "metric",
        "n",
        "mean",
        "sd",
        "ci95_low",
        "ci95_high",
        "min",
        "p5",
        "p50",
        "p95",
        "max",
    ];
    writer
        .write_record(header(results.rows[0].point.keys(), names))
        .map_err(io_error)?;
    for row in &results.rows {
        let labels = labels(row);
        for (metric, summary) in row.metrics() {
            let count = summary.map_or(0, |summary| summary.n);
            let figures = summary.map(figures).unwrap_or_default();
            let texts =
                figures.map(|figure| figure.map_or(String::new(), |figure| figure.to_string()));
            let start = [as_text(&metric), count.to_string()];
            writer
                .write_record(labels.iter().chain(&start).chain(&texts))
                .map_err(io_error)?;
        }
    }
    writer.flush()
}

/// Writes `trials.csv`, a line for each trial, as [`Study::run_with_trials`] gives them.
#[derive(Debug)]
pub struct TrialsWriter<W: Write> {
    writer: Writer<W>,
    metrics: Vec<String>,
}

impl<W: Write> TrialsWriter<W> {
    /// Writes the header.
    pub fn new(out: W, study: &Study) -> io::Result<Self> {
        let mut writer = Writer::from_writer(out);
        let names = ["trial"].into_iter().chain(study.metric_names());
        writer
            .write_record(header(study.points()[0].keys(), names))
            .map_err(io_error)?;
        Ok(Self {
            writer,
            metrics: study.metric_names().map(String::from).collect(),
        })
    }

    /// Writes one row's trials.
    pub fn write(&mut self, row: &Row, trials: Trials) -> io::Result<()> {
        let labels = labels(row);
        let mut columns: Vec<_> = self
            .metrics
            .iter()
            .map(|metric| trials.values(metric))
            .collect();
        let mut field = String::new();
        for trial in 0..trials.count() {
            for label in labels.iter().chain([&trial.to_string()]) {
                self.writer.write_field(label).map_err(io_error)?;
            }
            for column in &mut columns {
                field.clear();
                if let Some(value) = column.as_mut().and_then(Iterator::next)
                    && value.is_finite()
                {
                    write!(field, "{value}").expect("a string takes any text");
                }
                self.writer.write_field(&field).map_err(io_error)?;
            }
            self.writer.write_record(None::<&[u8]>).map_err(io_error)?;
        }
        self.writer.flush()
    }
}
