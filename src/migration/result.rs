//! Saved results from earlier releases.

/// The version of `result.json`, `tune.json`, `advice.json` and `fit.json`.
///
/// Format 1 named each log by its absolute path. Format 2 names it relative to the result, and an absolute
/// path still means what it did.
pub(crate) const RESULT_FORMAT: u64 = 2;

/// Refuses a result from a later release. `format` is the one that the file gives.
pub(crate) fn check_result_format(format: u64) -> Result<(), String> {
    if (1..=RESULT_FORMAT).contains(&format) {
        return Ok(());
    }
    Err(format!(
        "it has format {format}, and this retrystorm reads formats 1 to {RESULT_FORMAT}"
    ))
}

/// For a field that some results of format 1 lack.
pub(crate) fn absent_from_early_results<T: Default>() -> T {
    T::default()
}
