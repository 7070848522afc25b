//! What was read from a log, for every report that uses it.

use serde::{Deserialize, Serialize};

use crate::units::{Nanos, counted};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub layout: String,
    /// Each role and where it came from, such as "status from `code`".
    pub columns: Vec<String>,
    pub kept: u64,
    pub skipped: u64,
    pub calls: u64,
    pub clients: Option<u32>,
    pub span_s: f64,
    /// Each unit, its columns and its total.
    pub costs: Vec<String>,
    pub warnings: Vec<String>,
    /// Columns that were not read, and whose names suggest a cost.
    #[serde(skip)]
    pub likely_costs: Vec<String>,
    /// Checksums of the names of all the columns that were not read. An extract can carry these and not the names.
    #[serde(skip)]
    pub unread_columns: Vec<u32>,
    #[serde(skip)]
    pub all_columns: String,
}

impl Reading {
    /// A line for the layout and the counts, one for the columns, and one for the costs if there are any.
    pub fn lines(&self) -> Vec<String> {
        if self.layout.is_empty() {
            return Vec::new();
        }
        let clients = self.clients.map_or("no named client".into(), |count| {
            counted(count.into(), "client")
        });
        let summary = format!(
            "{}: {} kept, {} skipped; {} from {clients} over {}",
            self.layout,
            counted(self.kept, "record"),
            self.skipped,
            counted(self.calls, "call"),
            Nanos::from_secs_f64(self.span_s).ceil_to(Nanos::MILLISECOND)
        );
        let lines = [summary, self.columns.join("; "), self.costs.join("; ")];
        lines.into_iter().filter(|line| !line.is_empty()).collect()
    }
}
