//! Reading a config, in whichever of the formats it is.

use serde_json::Value;

use super::choice::Config;
use super::fields::{Field, Parsed};
use super::{envoy, gateway_api, grpc, istio, kubernetes, spring};

/// `text` is JSON, or any number of YAML documents. Each reader takes the documents that are in its format.
pub(super) fn read_config(text: &str) -> Parsed<Config> {
    config_of(documents_in(text)?)
}

/// The `documents` may be those of several files.
pub(crate) fn config_of(documents: Vec<Value>) -> Parsed<Config> {
    let documents = Value::from(documents);
    let documents = Field::root(&documents).items()?;
    let resources = kubernetes::resources(&documents)?;
    let mut of_proxies = istio::read::groups(&resources)?;
    of_proxies.extend(gateway_api::read::groups(&resources)?);
    of_proxies.extend(envoy::structure::groups(&documents)?);
    let mut of_libraries = grpc::read::groups(&documents)?;
    of_libraries.extend(spring::groups(&documents));
    let mut servers = kubernetes::workloads::servers(&resources);
    servers.extend(istio::balancing::servers(&resources));
    servers.extend(envoy::structure::servers(&documents)?);
    Ok(Config::new(of_proxies, of_libraries, servers))
}

pub(crate) fn documents_in(text: &str) -> Parsed<Vec<Value>> {
    serde_saphyr::from_multiple(text)
        .map_err(|error| error.to_string().trim_start_matches("error: ").to_owned())
}
