//! The flags that say where results go.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::charts::ChartFlags;
use super::messages::tell;
use super::messages::warn;
use crate::Runner;
use crate::error::{Error, Result};
use crate::{Chart, Folder, Format, Page, Picture, Report, Results};

/// The shell's code for a process that an interrupt ended.
pub(super) const INTERRUPTED: i32 = 130;

/// Whether every requirement was met.
pub(super) type Met = bool;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(super) struct Output {
    /// How to print the result
    #[arg(long, value_enum, default_value = "table")]
    format: ResultFormat,
    /// Print every table: all of the workload's figures, and those of each service, class, limit and period
    #[arg(long)]
    details: bool,
    /// Also write the result, reports and charts into this folder; or only the main chart, to a name that ends in .png or .svg
    #[arg(long, value_name = "DIR|PICTURE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub charts: ChartFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum ResultFormat {
    Table,
    Json,
    Csv,
    Markdown,
}

/// The formats of a page that is not a result.
#[derive(Clone, Copy, ValueEnum)]
pub(super) enum PageFormat {
    Table,
    Markdown,
}

impl PageFormat {
    pub fn print(self, page: &Page) -> Result {
        let text = match self {
            Self::Table => page.terminal(),
            Self::Markdown => page.markdown(&[]),
        };
        print_text(text)
    }
}

/// The formats of a page that also has data.
#[derive(Clone, Copy, ValueEnum)]
pub(super) enum DataFormat {
    Table,
    Json,
    Markdown,
}

impl DataFormat {
    pub fn print(
        self,
        page: &Page,
        write_json: impl FnOnce(&mut BufWriter<StdoutLock>) -> Result,
    ) -> Result {
        match self {
            Self::Table => PageFormat::Table.print(page),
            Self::Markdown => PageFormat::Markdown.print(page),
            Self::Json => print(write_json),
        }
    }
}

pub(super) fn print_text(text: impl AsRef<[u8]>) -> Result {
    print(|out| out.write_all(text.as_ref()).map_err(Error::output))
}

pub(super) fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> Result) -> Result {
    let mut out = BufWriter::new(io::stdout().lock());
    write(&mut out)?;
    out.flush().map_err(Error::output)
}

/// A reader that has stopped reading changes nothing about what was found.
pub(super) fn despite_closed_pipe(printed: Result) -> Result {
    printed.or_else(|error| {
        if error.is_closed_pipe() {
            Ok(())
        } else {
            Err(error)
        }
    })
}

/// What `--out` names.
pub(super) enum Destination {
    Nowhere,
    Folder(Folder),
    Picture(Picture),
}

impl Destination {
    /// As [`open`], but the path may also be that of a picture.
    pub fn open(path: Option<&Path>, names: &[String], inputs: &[PathBuf]) -> Result<Self> {
        Ok(match path.map(Picture::at).transpose()?.flatten() {
            Some(picture) => Self::Picture(picture),
            None => open(path, names, inputs)?.into(),
        })
    }

    /// For a command that has at most one chart.
    pub fn save(
        self,
        add_to: impl FnOnce(&mut Folder) -> Result,
        chart: impl FnOnce() -> Option<Chart>,
    ) -> Result {
        match self {
            Self::Nowhere => Ok(()),
            Self::Folder(mut folder) => add_to(&mut folder).and_then(|()| folder.commit()),
            Self::Picture(picture) => {
                picture.save(&chart().ok_or_else(|| Error::new("there is no chart to write"))?)
            }
        }
    }
}

impl From<Option<Folder>> for Destination {
    fn from(folder: Option<Folder>) -> Self {
        folder.map_or(Self::Nowhere, Self::Folder)
    }
}

/// Opens `--out` before the work. It refuses at once a bad path, or a folder in which a file of one of these
/// `names` would replace one of the `inputs` or a file of the user's.
pub(super) fn open(
    path: Option<&Path>,
    names: &[String],
    inputs: &[PathBuf],
) -> Result<Option<Folder>> {
    let Some(path) = path else { return Ok(None) };
    if Picture::at(path)?.is_some() {
        return Err(Error::new(
            "this command writes several files, so its --out is a folder, and not a picture",
        ));
    }
    // `serve` and `exec` have set a handler of their own, which then stays.
    let _ = ctrlc::set_handler(|| Folder::abandon_all(|| std::process::exit(INTERRUPTED)));
    let mut folder = Folder::open(path)?;
    folder.protect(inputs);
    folder.check(names)?;
    Ok(Some(folder))
}

impl Output {
    /// The files that a report may have.
    pub fn file_names(&self) -> Result<Vec<String>> {
        let options = self.charts.options();
        options.check()?;
        Ok(Report::file_names(&options))
    }

    pub fn open(&self, inputs: &[PathBuf]) -> Result<Destination> {
        self.open_for(&self.file_names()?, inputs)
    }

    /// `names` are the files that a folder must have room for.
    pub fn open_for(&self, names: &[String], inputs: &[PathBuf]) -> Result<Destination> {
        let destination = Destination::open(self.out.as_deref(), names, inputs)?;
        if let Destination::Picture(_) = destination {
            self.charts.options().check_for_one()?;
        }
        Ok(destination)
    }

    fn save(&self, results: &Results, destination: Destination) -> Result {
        let (options, path) = (self.charts.options(), self.out.clone().unwrap_or_default());
        match destination {
            Destination::Nowhere => {}
            Destination::Folder(mut folder) => {
                let report = results.report(&options, &Runner::new())?;
                warn(&report.warnings());
                report.add_to(&mut folder)?;
                folder.commit()?;
                tell(&format!(
                    "wrote {}, with its charts and data",
                    path.join("report.html").display()
                ));
            }
            Destination::Picture(picture) => {
                let (chart, warnings) = results.picture(&options, &Runner::new())?;
                warn(&warnings);
                picture.save(&chart)?;
                tell(&format!(
                    "wrote the chart `{}` to {}",
                    chart.name,
                    path.display()
                ));
            }
        }
        Ok(())
    }

    pub fn is_for_a_terminal(&self) -> bool {
        matches!(self.format, ResultFormat::Table)
    }

    fn print(&self, results: &Results) -> Result {
        let format = match self.format {
            ResultFormat::Json => return print(|out| results.write(Format::Json, out)),
            ResultFormat::Csv => return print(|out| results.write(Format::Csv, out)),
            ResultFormat::Table => PageFormat::Table,
            ResultFormat::Markdown => PageFormat::Markdown,
        };
        let page = results.page()?;
        format.print(&if self.details {
            page.with_details()
        } else {
            page
        })
    }

    pub fn deliver(&self, results: &Results, destination: Destination) -> Result<Met> {
        let runaway = results.runaway();
        let has_figures = results.rows().iter().any(|row| row.runaway().is_none());
        // `merge` needs even a shard without figures.
        if let Some(error) = runaway
            .clone()
            .filter(|_| !has_figures && results.shard().is_none())
        {
            return Err(error);
        }
        despite_closed_pipe(self.print(results))?;
        self.save(results, destination)?;
        // One shard cannot tell whether another holds a safe point.
        let met = results.shard().is_some() || results.meets_requirements();
        if !met {
            for failure in results.failures() {
                tell(&format!("requirement failed: {failure}"));
            }
        }
        runaway.map_or(Ok(met), Err)
    }
}
