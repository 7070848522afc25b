//! What `import` found, in words.

use super::page::{Block, Grid, Page};
use crate::import::{ImportedSystem, ServiceCheck};
use crate::metrics::MetricUnit;

impl ImportedSystem {
    /// How well the scenario matches the traces, and what was left out.
    pub fn page(&self) -> Page {
        let mut page = Page::titled("The imported system");
        page.push(Block::Warnings(self.warnings.clone()));
        page.push(Block::Text(self.source.clone()));
        page.push(Block::Verdict(vec![self.finding()]));
        let line = |check: &ServiceCheck| {
            let pair = |unit: MetricUnit, [traced, model]: [f64; 2]| {
                format!("{} / {}", unit.show(traced), unit.show(model))
            };
            vec![
                check.service.clone(),
                check
                    .amplification
                    .map(|ratio| format!("{ratio:.2}"))
                    .join(" / "),
                pair(MetricUnit::Share, check.success_rate),
                pair(MetricUnit::Seconds, check.latency_p50_s),
                pair(MetricUnit::Seconds, check.latency_p99_s),
            ]
        };
        let headers = ["service", "amplification", "success", "p50", "p99"];
        page.push(Block::Grid(Grid {
            caption: "The calls to each service, in the traces / in the scenario. Amplification is its attempts for each call from outside.".into(),
            ..Grid::new(&headers, 1, self.checks.iter().map(line))
        }));
        page.push(Block::Notes(self.notes.clone()));
        page
    }
}
