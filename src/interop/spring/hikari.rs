//! HikariCP's settings. A test holds its defaults to those of the preset `hikaricp`.

use serde_json::json;

use super::duration;
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::{Format, Imported};
use crate::units::Nanos;

/// HikariCP refuses to start with a shorter `connectionTimeout`.
pub(crate) const SHORTEST_POOL_WAIT: Nanos = Nanos(250_000_000);

const HARMLESS: &str = "poolName jdbcUrl username password driverClassName dataSourceClassName autoCommit readOnly \
    schema catalog transactionIsolation connectionInitSql connectionTestQuery isolateInternalQueries \
    leakDetectionThreshold registerMbeans allowPoolSuspension initializationFailTimeout";

pub(super) fn import(settings: &Field) -> Parsed<Imported> {
    let mut imported = Imported::at(Format::Spring, settings);
    let read = "maximumPoolSize minimumIdle connectionTimeout idleTimeout maxLifetime";
    imported.leave_out_others(settings, &[read, HARMLESS])?;
    let size = settings.get("maximumPoolSize").count()?.unwrap_or(10);
    let least = settings.get("minimumIdle").count()?.unwrap_or(size);
    let mut pool = json!({
        "size": size,
        "min": least.min(size),
        "connect": "one-at-a-time",
        "refill_wait": { "base": "10ms", "cap": "5s" },
    });
    // Zero turns each of them off.
    let mut time = |key: &str, usual: u64, least: u64| {
        let (field, usual) = (settings.get(key), Nanos::secs(usual));
        let mut time = duration(&field)?.unwrap_or(usual);
        if !time.is_zero() && time < Nanos::secs(least) {
            imported.notes.push(format!(
                "`{}` is {time}. HikariCP takes none under {least}s, and uses {usual} instead",
                field.path
            ));
            time = usual;
        }
        Ok::<_, String>(Some(time).filter(|time| !time.is_zero()))
    };
    if let Some(wait) = time("connectionTimeout", 30, 0)? {
        if wait < SHORTEST_POOL_WAIT {
            return Err(format!(
                "`{}` is {wait}, and HikariCP refuses to start with one under {SHORTEST_POOL_WAIT}. A plain number is in milliseconds",
                settings.get("connectionTimeout").path
            ));
        }
        pool["max_wait"] = json!(wait);
        pool["connect_timeout"] = json!(wait);
    }
    if let Some(idle) = time("idleTimeout", 600, 10)? {
        pool["idle"] = json!(idle);
    }
    if let Some(age) = time("maxLifetime", 1800, 30)? {
        pool["max_age"] = json!({ "uniform": [Nanos(age.0 / 4 * 3), age] });
    }
    imported.keys["pool"] = pool;
    Ok(imported)
}
