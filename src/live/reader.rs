//! What a real request asks for, and what it costs.

use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderName};
use http::request::Parts;
use serde_json::Value;

use super::endpoint::{Endpoint, Endpoints};
use super::prompt::Prompt;
use crate::server::{ServerSettings, TokenCount};
use crate::trial::Model;
use crate::units::{Cost, Unit};

/// Where `serve --cost` finds what a request costs.
#[derive(Clone, Debug)]
pub(crate) enum CostSource {
    Header(HeaderName),
    /// The body's size, in units of this many bytes.
    Body(u64),
}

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
    model: &'m Model,
    server: &'m ServerSettings,
    endpoints: Option<&'static Endpoints>,
    /// Each list overrides what stands above it.
    usual_cost: Cost,
    write_costs: Vec<(Unit, u64)>,
    token_costs: Vec<(Unit, TokenCount)>,
    flag_costs: Vec<(Unit, CostSource)>,
}

impl<'m> Reader<'m> {
    pub fn new(model: &'m Model, node: usize, flag_costs: Vec<(String, CostSource)>) -> Self {
        let server = &model.nodes[node].settings;
        let unit = |name: &String| {
            let index = model.units.iter().position(|unit| unit == name)?;
            Some(Unit(index as u8))
        };

        let mut usual_cost = Cost::ONE_REQUEST;
        for unit in model.units.iter().filter_map(unit) {
            usual_cost.set(unit, model.groups[0].mean_cost(unit).round() as u64);
        }
        let write_costs = server.write_cost.iter();
        let token_costs = server.api.iter().flat_map(|api| &api.cost);
        let flag_costs = flag_costs.into_iter();
        Self {
            model,
            server,
            endpoints: server.api.as_ref().map(|api| Endpoints::of(api.like)),
            usual_cost,
            write_costs: write_costs
                .filter_map(|(name, amount)| Some((unit(name)?, amount.0)))
                .collect(),
            token_costs: token_costs
                .filter_map(|(name, count)| Some((unit(name)?, *count)))
                .collect(),
            flag_costs: flag_costs
                .filter_map(|(name, source)| Some((unit(&name)?, source)))
                .collect(),
        }
    }

    /// The imitated endpoint that a request is for, if the server imitates any.
    pub fn endpoint(&self, head: &Parts) -> Result<Option<&'static Endpoint>, Refusal> {
        let Some(endpoints) = self.endpoints else {
            return Ok(None);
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

    pub fn read(
        &self,
        head: &Parts,
        endpoint: Option<&'static Endpoint>,
        content: Content,
    ) -> Result<PricedRequest, Refusal> {
        let mut cost = self.usual_cost;
        if !head.method.is_safe() {
            for (unit, amount) in &self.write_costs {
                cost.set(*unit, *amount);
            }
        }
        let mut prompt = None;
        if let Some(endpoint) = endpoint {
            let request = json_in(head, &content)?;
            let read = Prompt::read(endpoint, &request, self.usual_output())?;
            if request.is_object() {
                for (unit, count) in &self.token_costs {
                    self.charge(&mut cost, *unit, read.tokens.count(*count))?;
                }
            }
            prompt = Some(read);
        }
        for (unit, source) in &self.flag_costs {
            if let Some(amount) = amount_from(source, head, &content)? {
                self.charge(&mut cost, *unit, amount)?;
            }
        }
        Ok(self.call(cost, prompt))
    }

    /// The same for a request whose `cost` the scenario has already drawn.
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
    fn call(&self, cost: Cost, mut prompt: Option<Prompt>) -> PricedRequest {
        if let Some(prompt) = &mut prompt {
            let charged = |count| self.unit_that_counts(count).map(|unit| cost.of(unit));
            prompt.tokens.input = charged(TokenCount::Input).unwrap_or(prompt.tokens.input);
            prompt.tokens.output = charged(TokenCount::Output).unwrap_or(prompt.tokens.output);
        }
        PricedRequest { cost, prompt }
    }

    /// How long an answer is where the request allows it: as the scenario expects, or else one token.
    fn usual_output(&self) -> u64 {
        let unit = self.unit_that_counts(TokenCount::Output);
        unit.map_or(1, |unit| self.usual_cost.of(unit))
    }

    fn unit_that_counts(&self, wanted: TokenCount) -> Option<Unit> {
        let api = self.server.api.as_ref()?;
        let (name, _) = api.cost.iter().find(|(_, count)| **count == wanted)?;
        let index = self.model.units.iter().position(|unit| unit == name)?;
        Some(Unit(index as u8))
    }

    fn charge(&self, cost: &mut Cost, unit: Unit, amount: u64) -> Result<(), Refusal> {
        if amount > u32::MAX.into() {
            let name = &self.model.units[usize::from(unit.0)];
            return Err(format!("its cost in {name} is past the limit of {}", u32::MAX).into());
        }
        cost.set(unit, amount);
        Ok(())
    }
}

/// `null` if there is no JSON, and the request does not claim any.
fn json_in(head: &Parts, content: &Content) -> Result<Value, Refusal> {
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

fn amount_from(
    source: &CostSource,
    head: &Parts,
    content: &Content,
) -> Result<Option<u64>, Refusal> {
    match source {
        CostSource::Body(bytes) => Ok(Some(content.size.div_ceil(*bytes))),
        CostSource::Header(name) => {
            let Some(value) = head.headers.get(name) else {
                return Ok(None);
            };
            let amount = value
                .to_str()
                .ok()
                .and_then(|text| text.trim().parse().ok());
            let refusal = || {
                format!(
                    "the {name} header must be a whole number, at most {}",
                    u32::MAX
                )
                .into()
            };
            amount.ok_or_else(refusal).map(Some)
        }
    }
}
