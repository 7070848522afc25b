//! What stands around an Envoy route and bears on its retries. None of it is simulated.

use crate::interop::fields::{Field, Parsed};

/// The HTTP filters that reject, delay or fail requests, by a word of their names or types.
const FILTERS_THAT_MATTER: [&str; 5] = [
    "fault",
    "ratelimit",
    "rate_limit",
    "adaptive_concurrency",
    "admission_control",
];

/// What a connection manager or a route configuration does to all its routes.
pub(super) fn settings_of_a_listener(message: &Field) -> Parsed<Vec<String>> {
    let own = [
        "request_timeout",
        "stream_idle_timeout",
        "request_mirror_policies",
    ];
    let own = own.iter().map(|key| message.get(key));
    let mut paths: Vec<String> = own.filter(Field::is_set).map(|field| field.path).collect();
    let filters = message.get("http_filters");
    for filter in filters.items()? {
        let name = filter.get("name").name().unwrap_or_default();
        let kind = kind_that_matters(&name, &filter.get("typed_config"));
        paths.extend(kind.map(|kind| filters.path_of(kind)));
    }
    Ok([paths, filters_that_matter(message)].concat())
}

/// The paths of those in the `typed_per_filter_config` of `message`.
pub(super) fn filters_that_matter(message: &Field) -> Vec<String> {
    let filters = message.get("typed_per_filter_config");
    let kinds = filters
        .entries()
        .filter_map(|(name, config)| kind_that_matters(name, &config));
    kinds.map(|kind| filters.path_of(kind)).collect()
}

/// Messages name a filter by this, since its own name may be that of a host.
fn kind_that_matters(name: &str, config: &Field) -> Option<&'static str> {
    let kind = config.get("@type").value.as_str().unwrap_or_default();
    FILTERS_THAT_MATTER.into_iter().find(|word| {
        let mut parts = name.split('.').chain(kind.split('.'));
        // `default` ends in `fault`.
        parts.any(|part| part.starts_with(word) || part.ends_with(&format!("_{word}")))
    })
}
