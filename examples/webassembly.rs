//! Uses the library with no files, clock or threads, as a page in a browser must.
//!
//! It runs a saved result's scenario again, and panics unless every figure is as saved. CI builds it
//! for `wasm32-unknown-unknown`, and runs it there.

use retrystorm::{Error, Results};

const SAVED: &str = include_str!("../tests/it/format-1/corrected.json");

fn main() -> Result<(), Error> {
    let saved = Results::from_json(SAVED)?;
    let again = saved.scenario()?.run()?;

    assert_eq!(again.rows().len(), saved.rows().len());
    for (row, saved_row) in again.rows().iter().zip(saved.rows()) {
        for (name, summary) in saved_row.metrics() {
            assert_eq!(row.metric(&name), summary, "{name}");
        }
    }
    assert!(!again.charts()?.is_empty());
    Ok(())
}
