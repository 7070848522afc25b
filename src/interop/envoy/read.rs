//! One Envoy route, with its virtual host and its cluster.
//!
//! Each `HARMLESS_IN` list has the fields of that message, in Envoy's v3 API, that have no bearing on retries.

use serde_json::{Value, json};

use super::filters::filters_that_matter;
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::{Bounds, Format, Imported};
use crate::units::Nanos;

pub(super) const USUAL_TIMEOUT: Nanos = Nanos::secs(15);
pub(in crate::interop) const USUAL_BASE: Nanos = Nanos(25_000_000);
const USUAL_LONGEST_HINT: Nanos = Nanos::secs(300);
pub(in crate::interop) const USUAL_OPEN_RETRIES: u64 = 3;
pub(in crate::interop) const USUAL_BUDGET_PERCENT: f64 = 20.0;
/// A threshold of this much is how its bound is turned off.
const NO_BOUND: u64 = 1_000_000;

const HEADER_EDITS: &str = "request_headers_to_add request_headers_to_remove response_headers_to_add response_headers_to_remove";
const HARMLESS_IN_A_HOST: &str = "@type name domains require_tls virtual_clusters cors metadata \
    include_request_attempt_count include_attempt_count_in_response include_is_timeout_retry_header";
const HARMLESS_IN_A_ROUTE: &str = "name match metadata decorator tracing stat_prefix";
const HARMLESS_IN_AN_ACTION: &str = "cluster_not_found_response_code prefix_rewrite regex_rewrite path_rewrite \
    path_rewrite_policy host_rewrite host_rewrite_literal auto_host_rewrite host_rewrite_header host_rewrite_path_regex \
    append_x_forwarded_host cors upgrade_configs early_data_policy";
const HARMLESS_IN_A_CLUSTER: &str = "@type name alt_stat_name type eds_cluster_config load_assignment metadata \
    transport_socket transport_socket_matches transport_socket_matcher per_connection_buffer_limit_bytes \
    dns_refresh_rate dns_jitter dns_failure_refresh_rate respect_dns_ttl dns_lookup_family dns_resolvers \
    use_tcp_for_dns_lookups dns_resolution_config typed_dns_resolver_config wait_for_warm_on_init cleanup_interval \
    upstream_bind_config protocol_selection lrs_server lrs_report_endpoint_metrics track_timeout_budgets track_cluster_stats";

pub(super) struct RouteContext<'a> {
    pub host: Field<'a>,
    /// All those in the file.
    pub clusters: &'a [Field<'a>],
    /// The paths of its listener's fields that bear on retries.
    pub around: &'a [String],
}

pub(super) fn import(route: &Field, context: &RouteContext) -> Parsed<Imported> {
    let mut imported = Imported::at(Format::Envoy, &route.get("route").or(route.clone()));
    let host = &context.host;
    let action = if route.get("route").is_set() {
        let known = [
            HARMLESS_IN_A_ROUTE,
            HEADER_EDITS,
            "route typed_per_filter_config",
        ];
        imported.leave_out_others(route, &known)?;
        route.get("route")
    } else {
        route.clone()
    };
    let read = "cluster priority timeout retry_policy";
    imported.leave_out_others(&action, &[HARMLESS_IN_AN_ACTION, read])?;
    let read = "routes retry_policy typed_per_filter_config";
    imported.leave_out_others(host, &[HARMLESS_IN_A_HOST, HEADER_EDITS, read])?;
    for path in [
        filters_that_matter(route),
        filters_that_matter(host),
        context.around.to_vec(),
    ]
    .concat()
    {
        imported.leave_out(path);
    }
    for holder in [route, host] {
        leave_out_retry_headers(&mut imported, holder.get("request_headers_to_add"));
    }
    imported.set_deadline(action.get("timeout").duration()?.or(Some(USUAL_TIMEOUT)));
    // A route's own policy takes the place of its virtual host's, as a whole.
    let retries = action.get("retry_policy").or(host.get("retry_policy"));
    if let Some(place) = imported
        .place
        .as_mut()
        .filter(|_| retries.is_set() && !action.get("retry_policy").is_set())
    {
        place.inherited_retries = Some(retries.pointer.clone());
    }
    if retries.is_set() {
        add_retries(&mut imported, &retries.called("retry_policy"))?;
    }
    add_cluster(&mut imported, &action, context.clusters, retries.is_set())?;
    Ok(imported)
}

/// Headers such as `x-envoy-max-retries` override a route's policy.
pub(in crate::interop) fn leave_out_retry_headers(imported: &mut Imported, headers: Field) {
    let text = headers.value.to_string().to_lowercase();
    let starts = ["max-retries", "retr", "upstream-rq-", "hedge"];
    if starts
        .iter()
        .any(|start| text.contains(&format!("x-envoy-{start}")))
    {
        imported.leave_out(headers.path);
    }
}

fn add_retries(imported: &mut Imported, retries: &Field) -> Parsed<()> {
    let read = "retry_on retriable_status_codes num_retries per_try_timeout retry_back_off \
        rate_limited_retry_back_off retry_host_predicate host_selection_retry_max_attempts";
    imported.leave_out_others(retries, &[read])?;
    imported.keys["attempts"] = (retries.get("num_retries").count()?.unwrap_or(1) + 1).into();
    let field = retries.get("retry_on");
    let (numbers, words) = conditions(field.text()?.unwrap_or_default());
    if let Some(number) = numbers.first() {
        imported.notes.push(format!(
            "Envoy ignores a status such as {number} in `retry_on`; it belongs in `retriable_status_codes`"
        ));
    }
    let codes = retries.get("retriable_status_codes").items()?;
    let mut statuses =
        (codes.iter().map(|code| code.required(Field::count))).collect::<Parsed<Vec<_>>>()?;
    if !statuses.is_empty() && !words.contains(&"retriable-status-codes") {
        statuses.clear();
        imported.notes.push(
            "Envoy ignores `retriable_status_codes`, since `retry_on` does not have `retriable-status-codes`".into(),
        );
    }
    set_answers(imported, &field, &words, &statuses);
    imported.set_duration("timeout", retries.get("per_try_timeout").duration()?);
    let intervals = retries.get("retry_back_off");
    imported.leave_out_others(&intervals, &["base_interval max_interval"])?;
    imported.keys["backoff"] = backoff(
        intervals.get("base_interval").duration()?,
        intervals.get("max_interval").duration()?,
    );
    imported.keys["retry_elsewhere"] = false.into();
    for predicate in retries.get("retry_host_predicate").items()? {
        if predicate.value.to_string().contains("previous_hosts") {
            imported.keys["retry_elsewhere"] = true.into();
        } else {
            imported.leave_out(predicate.path);
        }
    }
    add_hint(imported, &retries.get("rate_limited_retry_back_off"))
}

pub(in crate::interop) fn backoff(base: Option<Nanos>, cap: Option<Nanos>) -> Value {
    let base = base.unwrap_or(USUAL_BASE);
    json!({ "base": base, "cap": cap.unwrap_or(base.times(10)), "jitter": "full" })
}

/// The numbers and the words in a text such as `5xx,429`.
pub(in crate::interop) fn conditions(text: &str) -> (Vec<u64>, Vec<&str>) {
    let all = text.split(',').map(str::trim).filter(|own| !own.is_empty());
    let numbers = all.clone().filter_map(|own| own.parse().ok());
    let words = all.filter(|own| own.parse::<u64>().is_err());
    (numbers.collect(), words.collect())
}

/// `field` is where the `words` are written.
pub(in crate::interop) fn set_answers(
    imported: &mut Imported,
    field: &Field,
    words: &[&str],
    statuses: &[u64],
) {
    let mut answers: Vec<Value> = statuses.iter().map(|status| json!(status)).collect();
    for word in words {
        let own = match *word {
            "5xx" => json!(["5xx", "timeout"]),
            "gateway-error" => json!([502, 503, 504, "connect", "reset", "timeout"]),
            "reset" => json!(["connect", "reset", "timeout"]),
            "connect-failure" | "reset-before-request" => json!(["connect"]),
            "retriable-4xx" => json!([409]),
            // A simulated server never refuses a stream.
            "refused-stream" | "retriable-status-codes" => continue,
            // It adds only the 429s of another Envoy's global limiter.
            "envoy-ratelimited" if statuses.contains(&429) => continue,
            // Such as `unavailable`, which matches `grpc-status` and no status of HTTP's.
            _ => {
                imported.leave_out(field.path_of(word));
                continue;
            }
        };
        answers.extend(own.as_array().into_iter().flatten().cloned());
    }
    answers.sort_by_key(Value::to_string);
    answers.dedup();
    imported.keys["retry_on"] = answers.into();
}

fn add_hint(imported: &mut Imported, hints: &Field) -> Parsed<()> {
    imported.leave_out_others(hints, &["reset_headers max_interval"])?;
    for header in hints.get("reset_headers").items()? {
        let name = header.get("name").required(Field::text)?;
        let is_in_seconds = header
            .get("format")
            .text()?
            .is_none_or(|own| own == "SECONDS");
        if !name.eq_ignore_ascii_case("retry-after") || !is_in_seconds {
            imported.leave_out(header.path_of(name));
            continue;
        }
        imported.keys["hint"] = json!({
            "from": "retry-after",
            "cannot_parse": ["fractional", "date"],
            "zero": "ignore",
            "max": hints.get("max_interval").duration()?.unwrap_or(USUAL_LONGEST_HINT),
            "over_max": "backoff",
            "jitter": { "scale": [1, 1.5] },
            "steps": "hold",
        });
    }
    Ok(())
}

fn add_cluster(
    imported: &mut Imported,
    action: &Field,
    clusters: &[Field],
    has_retries: bool,
) -> Parsed<()> {
    // Of weighted clusters, the one with most traffic is simulated.
    let shares = action
        .get("weighted_clusters.clusters")
        .items()
        .unwrap_or_default();
    let largest = shares
        .iter()
        .rev()
        .max_by_key(|share| share.get("weight").value.as_u64());
    let name = largest
        .map_or(action.get("cluster"), |share| share.get("name"))
        .name();
    let is_named = |cluster: &&Field| cluster.get("name").name() == name;
    let cluster = match clusters {
        // A fragment may leave out the name on either side.
        [only] if name.is_none() || !only.get("name").is_set() => Some(only),
        _ => clusters.iter().find(is_named),
    };
    if cluster.is_none() && has_retries {
        imported.notes.push(format!(
            "the route's cluster is not in the file, so Envoy's default is assumed: each client has at most {USUAL_OPEN_RETRIES} retries open at a time"
        ));
    }
    let cluster = cluster.cloned().unwrap_or(Field::root(&Value::Null));
    imported.leave_out_others(&cluster, &[HARMLESS_IN_A_CLUSTER, "circuit_breakers"])?;
    let breakers = cluster.get("circuit_breakers");
    imported.leave_out_others(&breakers, &["thresholds"])?;
    imported.has_bounds = breakers.is_set();
    imported.set_destination(cluster.get("name").name());
    let is_high = |message: &Field| {
        matches!(
            message.get("priority").name().as_deref(),
            Some("HIGH" | "1")
        )
    };
    let all = breakers.get("thresholds").items()?;
    let own = all.into_iter().find(|own| is_high(own) == is_high(action));
    if cluster.is_set() {
        let of_a_new_item = || format!("{}/thresholds/-", breakers.pointer);
        imported.set_place_of_bounds(Bounds::At(
            own.as_ref()
                .map_or_else(of_a_new_item, |own| own.pointer.clone()),
        ));
    }
    let own = own.unwrap_or(Field::root(&Value::Null));
    imported.leave_out_others(
        &own,
        &["priority max_retries retry_budget max_requests track_remaining"],
    )?;
    set_most_requests(imported, own.get("max_requests").count()?);
    let budget = own.get("retry_budget");
    imported.leave_out_others(&budget, &["budget_percent min_retry_concurrency"])?;
    let (least, percent) = if budget.is_set() {
        let percent = budget.get("budget_percent");
        percent.read("a table such as { value: 20 }", Value::as_object)?;
        let unset = if percent.is_set() {
            0.0
        } else {
            USUAL_BUDGET_PERCENT
        };
        (
            budget.get("min_retry_concurrency"),
            percent.get("value").number()?.unwrap_or(unset),
        )
    } else {
        (own.get("max_retries"), 0.0)
    };
    if has_retries {
        set_budget(
            imported,
            least.count()?.unwrap_or(USUAL_OPEN_RETRIES),
            percent,
        );
    }
    Ok(())
}

/// So many retries may always be open, and so may `percent` of the requests.
pub(in crate::interop) fn set_budget(imported: &mut Imported, retries: u64, percent: f64) {
    if retries < NO_BOUND {
        imported.keys["budget"] =
            json!({ "kind": "concurrent", "retries": retries, "ratio": percent / 100.0 });
    }
}

/// Envoy fails a request past the bound at once, and does not retry it.
pub(in crate::interop) fn set_most_requests(imported: &mut Imported, most: Option<u64>) {
    if let Some(most) = most.filter(|most| *most < NO_BOUND) {
        imported.keys["concurrency"] = json!({ "limit": most, "max_wait": "0s" });
    }
}
