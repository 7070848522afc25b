//! The endpoints of an imitated LLM API. Each API is a data file under `apis/`.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value;

use super::template::Template;
use crate::server::ApiName;

/// What an endpoint's bodies and events may name.
const PLACEHOLDERS: [&str; 7] = [
    "id",
    "created",
    "model",
    "input",
    "output",
    "total",
    "embeddings",
];

/// The first endpoint also answers at `/`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Endpoints {
    pub endpoint: Vec<Endpoint>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Endpoint {
    /// How a request's path ends, so that any base URL will do.
    pub path: String,
    /// JSON pointers to the parts of a request that count as input.
    pub input: Vec<String>,
    /// JSON pointers to where a request may bound its output.
    #[serde(default)]
    pub max_output: Vec<String>,
    /// It answers with a vector for each input, and generates no tokens.
    #[serde(default)]
    pub embeds: bool,
    /// With none, it always streams.
    pub body: Option<Json>,
    /// The events for a request that says `"stream": true`.
    #[serde(default)]
    pub stream: Vec<StreamEvent>,
    /// The `data` of a last event that is not JSON.
    pub end: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StreamEvent {
    pub name: Option<String>,
    pub data: Json,
    /// A JSON pointer. The event is sent only if the request has `true` there.
    pub only_if: Option<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Json(pub Template);

impl TryFrom<String> for Json {
    type Error = serde_json::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let compact = serde_json::from_str::<Value>(&text)?.to_string();
        Ok(Self(Template::of_json(&compact, &PLACEHOLDERS)))
    }
}

impl Endpoints {
    pub fn of(api: ApiName) -> &'static Self {
        static READ: [OnceLock<Endpoints>; 4] = [const { OnceLock::new() }; 4];
        let text = match api {
            ApiName::Openai => include_str!("apis/openai.toml"),
            ApiName::Anthropic => include_str!("apis/anthropic.toml"),
            ApiName::Gemini => include_str!("apis/gemini.toml"),
            ApiName::Bedrock => include_str!("apis/bedrock.toml"),
        };
        READ[api as usize].get_or_init(|| toml::from_str(text).expect("the shipped APIs are valid"))
    }

    /// The endpoint of any API whose paths end as `path` does.
    pub fn find_in_any(path: &str) -> Option<&'static Endpoint> {
        let apis = [
            ApiName::Openai,
            ApiName::Anthropic,
            ApiName::Gemini,
            ApiName::Bedrock,
        ];
        let mut endpoints = apis.into_iter().flat_map(|api| &Self::of(api).endpoint);
        endpoints.find(|endpoint| path.trim_end_matches('/').ends_with(&endpoint.path))
    }

    /// The endpoint at `path`, or else a message that lists them all.
    pub fn at(&self, path: &str) -> Result<&Endpoint, String> {
        let path = path.trim_end_matches('/');
        let mut endpoints = self.endpoint.iter();
        let found = endpoints.find(|endpoint| path.is_empty() || path.ends_with(&endpoint.path));
        found.ok_or_else(|| {
            let paths: Vec<_> = self
                .endpoint
                .iter()
                .map(|endpoint| endpoint.path.as_str())
                .collect();
            format!(
                "retrystorm does not imitate this endpoint, only those that end in {}. \
                 With --set server.api=false, any other path gets a plain success",
                paths.join(", ")
            )
        })
    }
}
