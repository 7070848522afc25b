//! A HorizontalPodAutoscaler, in `autoscaling/v1` or `v2`.

use serde_json::json;

use super::resource::Resource;
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::Imported;
use crate::units::Nanos;

const USUAL_CPU_PERCENT: f64 = 80.0;
const USUAL_WINDOW_SECONDS: u64 = 300;

/// Adds the autoscaler of `workload`, if the file has one. A new pod serves after `start`.
pub(super) fn add_autoscaler(
    imported: &mut Imported,
    workload: &Resource,
    resources: &[Resource],
    start: Nanos,
) -> Parsed<()> {
    let scales_it = |own: &&Resource| {
        own.spec.value.get("scaleTargetRef").is_some()
            && own.spec.get("scaleTargetRef.name").name() == workload.name
            && own.namespace == workload.namespace
    };
    let Some(autoscaler) = resources.iter().find(scales_it) else {
        return Ok(());
    };
    // Such as KEDA's `ScaledObject`.
    if autoscaler.kind != "HorizontalPodAutoscaler" {
        imported.leave_out(autoscaler.kind.to_owned());
        return Ok(());
    }
    let spec = autoscaler.spec.called("HorizontalPodAutoscaler");
    let known =
        "scaleTargetRef minReplicas maxReplicas targetCPUUtilizationPercentage metrics behavior";
    imported.leave_out_others(&spec, &[known])?;
    let scale_down = spec.get("behavior.scaleDown");
    imported.leave_out_others(&spec.get("behavior"), &["scaleDown"])?;
    imported.leave_out_others(&scale_down, &["stabilizationWindowSeconds"])?;
    let min = spec.get("minReplicas").count()?.unwrap_or(1).max(1);
    let max = spec.get("maxReplicas").required(Field::count)?;
    let replicas = imported.keys["replicas"].as_u64().unwrap_or(1);
    imported.keys["replicas"] = replicas.min(max).max(min).into();
    if let Some(percent) = cpu_percent(imported, &spec)? {
        let window = scale_down.get("stabilizationWindowSeconds").count()?;
        imported.keys["autoscale"] = json!({
            "target": percent / 100.0,
            "min": min,
            "max": max,
            "delay": start,
            "scale_down_after": Nanos::secs(window.unwrap_or(USUAL_WINDOW_SECONDS)),
        });
        imported.notes.push(format!(
            "the autoscaler's target for CPU is applied to the share of `workers` in use, and a new pod is assumed to serve after {start}"
        ));
    }
    Ok(())
}

/// `None` if it goes by other metrics alone.
fn cpu_percent(imported: &mut Imported, spec: &Field) -> Parsed<Option<f64>> {
    let metrics = spec.get("metrics").items()?;
    let mut percent = spec.get("targetCPUUtilizationPercentage").number()?;
    if metrics.is_empty() {
        percent = percent.or(Some(USUAL_CPU_PERCENT));
    }
    for metric in metrics {
        let resource = metric.get("resource").or(metric.get("containerResource"));
        match resource.get("target.averageUtilization").number()? {
            Some(own) if resource.get("name").value == "cpu" => percent = Some(own),
            _ => imported.leave_out(metric.path),
        }
    }
    // A pod may use more CPU than it requested, but no more workers than it has.
    if percent.is_some_and(|percent| percent > 100.0) {
        imported.leave_out(spec.path_of("metrics"));
        return Ok(None);
    }
    Ok(percent)
}
