//! Recognising the format of a config, and reading its retry policy.

use serde_json::Value;

use super::fields::{Imported, objects_with, with_snake_case_keys};
use crate::interop::envoy::read::import as import_envoy;
use crate::interop::grpc::read::import as import_grpc;
use crate::interop::istio::read::import as import_istio;

/// `text` is JSON, or any number of YAML documents.
pub(crate) fn import_config(text: &str) -> Result<Imported, String> {
    let documents: Vec<Value> =
        serde_saphyr::from_multiple(text).map_err(|error| error.to_string())?;
    let config = with_snake_case_keys(documents.into());
    let has = |key: &str| !objects_with(&config, key).is_empty();
    if has("method_config") {
        import_grpc(&config)
    } else if objects_with(&config, "kind")
        .iter()
        .any(|object| object["kind"] == "VirtualService")
    {
        import_istio(&config)
    } else if has("retry_policy") {
        import_envoy(&config)
    } else {
        Err(
            "expected a gRPC service config with `methodConfig`, an Envoy route \
             with `retry_policy`, or an Istio `VirtualService`"
                .into(),
        )
    }
}
