//! The playground's public face.

use super::document::{self, Engine};
use super::engine;
use crate::error::Result;
use crate::run::Runner;
use crate::scenario::{Packed, Scenario};

/// A page on which anyone can change a scenario and see what follows. `retrystorm ui` serves it, and `web/` makes one
/// file of it.
///
/// ```
/// use retrystorm::{Playground, Scenario};
///
/// let playground = Playground::opening_on(&Scenario::load("outage")?)?;
/// # let gzipped_module = [];
/// let html = playground.page_with_engine(&gzipped_module);
/// assert!(html.starts_with("<!DOCTYPE html>"));
/// # Ok::<(), retrystorm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Playground {
    opening: Packed,
}

impl Playground {
    /// The page holds the scenario as it was opened, without later edits. Of each log and config that it names, the
    /// page holds only what the engine uses: times, statuses, costs, numbered ids and retry settings.
    pub fn opening_on(scenario: &Scenario) -> Result<Self> {
        Ok(Self {
            opening: Packed::of(scenario)?,
        })
    }

    /// The names of the files that the page holds such an extract of.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.opening.files.keys().map(String::as_str)
    }

    /// One HTML file that needs no server. `gzipped_module` is the WebAssembly that `web/` builds.
    pub fn page_with_engine(&self, gzipped_module: &[u8]) -> String {
        document::render(&self.opening, Engine::InThePage(gzipped_module))
    }

    /// A page that posts each request to `engine`, beside its own address, and reads a line for each message.
    pub fn page_for_a_server(&self) -> String {
        document::render(&self.opening, Engine::OnTheServer)
    }

    /// Answers one of the page's requests on `runner`, and gives `send` each message for the page. It reads no file.
    ///
    /// Requests and messages are JSON whose form is between the page and the engine of one version.
    pub fn answer(request: &[u8], runner: Runner, send: impl Fn(String) + Send + Sync + 'static) {
        engine::answer(request, runner, send);
    }
}
