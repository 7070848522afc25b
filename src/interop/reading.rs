//! Reading a config, in whichever of the formats it is.

use serde_json::Value;

use super::choice::Config;
use super::fields::{Field, Parsed};
use super::{envoy, gateway_api, grpc, istio, kubernetes, spring};

/// `text` is JSON, or any number of YAML documents. Each reader takes the documents that are in its format.
pub(crate) fn read_config(text: &str) -> Parsed<Config> {
    let documents = Value::from(documents_in(text)?);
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

pub(super) fn documents_in(text: &str) -> Parsed<Vec<Value>> {
    serde_saphyr::from_multiple(text)
        .map_err(|error| error.to_string().trim_start_matches("error: ").to_owned())
}
