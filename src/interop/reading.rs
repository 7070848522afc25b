//! Reading a config, in whichever of the formats it is.

use serde_json::Value;

use super::choice::Config;
use super::fields::{Field, Parsed};
use super::{envoy, gateway_api, grpc, istio, kubernetes, spring};

/// `text` is JSON, or any number of YAML documents. Each reader takes the documents that are in its format.
pub(crate) fn read_config(text: &str) -> Parsed<Config> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text)
        .map_err(|error| error.to_string().trim_start_matches("error: ").to_owned())?;
    let documents: Vec<Field> = documents.iter().map(Field::root).collect();
    let resources = kubernetes::resources(&documents)?;
    let mut groups = istio::read::groups(&resources)?;
    groups.extend(gateway_api::groups(&resources)?);
    groups.extend(envoy::structure::groups(&documents)?);
    groups.extend(grpc::read::groups(&documents)?);
    groups.extend(spring::groups(&documents));
    let config = Config::new(groups);
    if config.is_empty() {
        return Err(
            "it holds no policy. Expected an Istio `VirtualService` or `DestinationRule`, \
            a Gateway API `HTTPRoute`, an Envoy route, a gRPC service config with `methodConfig`, \
            or Spring's settings for `resilience4j` or `spring.datasource.hikari`"
                .into(),
        );
    }
    Ok(config)
}
