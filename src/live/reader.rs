//! What a real request asks for.

use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::Value;

use super::endpoint::{Endpoint, Endpoints};
use super::prompt::Prompt;
use crate::server::{ServerSettings, TokenCount};
use crate::trial::Model;
#[cfg(feature = "serve")]
use crate::units::Nanos;
use crate::units::{Cost, Unit};

/// Why a request never reaches the model.
pub(super) struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            message,
        }
    }
}

/// A request's body. Its bytes are kept only for an endpoint that reads them.
#[derive(Default)]
pub(super) struct Content {
    pub size: u64,
    pub bytes: Vec<u8>,
}

pub(super) struct PricedRequest {
    pub cost: Cost,
    pub prompt: Option<Prompt>,
}

pub(super) struct Reader<'m> {
    pub model: &'m Model,
    pub server: &'m ServerSettings,
    endpoints: Option<&'static Endpoints>,
    /// The mean cost of the workload's calls.
    pub usual_cost: Cost,
}

impl<'m> Reader<'m> {
    pub fn new(model: &'m Model, node: usize) -> Self {
        let server = &model.nodes[node].settings;
        let mut usual_cost = Cost::ONE_REQUEST;
        for unit in (0..model.units.len() as u8).map(Unit) {
            usual_cost.set(unit, model.groups[0].mean_cost(unit).round() as u64);
        }
        Self {
            model,
            server,
            endpoints: server.api.as_ref().map(|api| Endpoints::of(api.like)),
            usual_cost,
        }
    }

    pub fn unit(&self, name: &str) -> Option<Unit> {
        let index = self.model.units.iter().position(|unit| unit == name)?;
        Some(Unit(index as u8))
    }

    /// The imitated endpoint that a request is for. A server with no `api` and no `success_body` goes by the path alone.
    pub fn endpoint(&self, head: &Parts) -> Result<Option<&'static Endpoint>, Refusal> {
        let Some(endpoints) = self.endpoints else {
            let may_be_a_prompt = head.method == Method::POST && self.server.success_body.is_none();
            return Ok(may_be_a_prompt
                .then(|| Endpoints::find_in_any(head.uri.path()))
                .flatten());
        };
        match endpoints.at(head.uri.path()) {
            Ok(endpoint) => Ok(Some(endpoint)),
            Err(_) if self.server.success_body.is_some() => Ok(None),
            Err(message) => Err(Refusal {
                status: StatusCode::NOT_FOUND,
                message,
            }),
        }
    }

    /// Reads a request whose `cost` the scenario has already drawn.
    pub fn read_at_cost(
        &self,
        head: &Parts,
        content: &Content,
        cost: Cost,
    ) -> Result<PricedRequest, Refusal> {
        let Some(endpoint) = self.endpoint(head)? else {
            return Ok(self.call(cost, None));
        };
        let prompt = Prompt::read(endpoint, &json_in(head, content)?, self.usual_output())?;
        Ok(self.call(cost, Some(prompt)))
    }

    /// `usage` agrees with what was charged, wherever that came from.
    pub fn call(&self, cost: Cost, mut prompt: Option<Prompt>) -> PricedRequest {
        if let Some(prompt) = &mut prompt {
            let charged = |count| self.unit_that_counts(count).map(|unit| cost.of(unit));
            prompt.tokens.input = charged(TokenCount::Input).unwrap_or(prompt.tokens.input);
            prompt.tokens.output = charged(TokenCount::Output).unwrap_or(prompt.tokens.output);
        }
        PricedRequest { cost, prompt }
    }

    /// How long an answer is where the request allows it: as the scenario expects, or else one token.
    pub fn usual_output(&self) -> u64 {
        let unit = self.unit_that_counts(TokenCount::Output);
        unit.map_or(1, |unit| self.usual_cost.of(unit))
    }

    /// How long an answer streams after its first token: the time that `service_per` gives to its output.
    #[cfg(feature = "serve")]
    pub fn time_of_stream(&self, request: &PricedRequest) -> Nanos {
        let streams = request.prompt.as_ref().is_some_and(Prompt::streams);
        let unit = self
            .unit_that_counts(TokenCount::Output)
            .filter(|_| streams);
        let times = self.model.server().work.time_per_unit.iter();
        times
            .filter(|(own, _)| Some(*own) == unit)
            .fold(Nanos::ZERO, |all, (unit, time)| {
                all + time.times(request.cost.of(*unit))
            })
    }

    fn unit_that_counts(&self, wanted: TokenCount) -> Option<Unit> {
        let api = self.server.api.as_ref()?;
        let (name, _) = api.cost.iter().find(|(_, count)| **count == wanted)?;
        self.unit(name)
    }
}

/// `null` if there is no JSON, and the request does not claim any.
pub(super) fn json_in(head: &Parts, content: &Content) -> Result<Value, Refusal> {
    let content_type = head
        .headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let claims_json = content.size > 0 && content_type.is_some_and(|text| text.contains("json"));
    match serde_json::from_slice(&content.bytes) {
        Err(error) if claims_json => Err(format!("the body is not JSON: {error}").into()),
        parsed => Ok(parsed.unwrap_or_default()),
    }
}
