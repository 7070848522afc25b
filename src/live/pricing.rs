//! What a request to `serve`, or from a whole program, costs. No scenario has drawn that, so it comes from the request itself.

use http::header::HeaderName;
use http::request::Parts;

use super::endpoint::Endpoint;
use super::prompt::Prompt;
use super::reader::{Content, PricedRequest, Reader, Refusal, json_in};
use crate::server::TokenCount;
use crate::units::{Cost, Unit};

/// Where `serve --cost` finds what a request costs.
#[derive(Clone, Debug)]
pub(crate) enum CostSource {
    Header(HeaderName),
    /// The body's size, in units of this many bytes.
    Body(u64),
}

/// A request starts at the workload's mean cost. Each of these lists then overrides the ones before it.
pub(super) struct Pricing<'m> {
    pub reader: Reader<'m>,
    write_costs: Vec<(Unit, u64)>,
    token_costs: Vec<(Unit, TokenCount)>,
    flag_costs: Vec<(Unit, CostSource)>,
}

impl<'m> Pricing<'m> {
    pub fn new(reader: Reader<'m>, flag_costs: Vec<(String, CostSource)>) -> Self {
        let write_costs = reader.server.write_cost.iter();
        let token_costs = reader.server.api.iter().flat_map(|api| &api.cost);
        let flag_costs = flag_costs.into_iter();
        Self {
            write_costs: write_costs
                .filter_map(|(name, amount)| Some((reader.unit(name)?, amount.0)))
                .collect(),
            token_costs: token_costs
                .filter_map(|(name, count)| Some((reader.unit(name)?, *count)))
                .collect(),
            flag_costs: flag_costs
                .filter_map(|(name, source)| Some((reader.unit(&name)?, source)))
                .collect(),
            reader,
        }
    }

    pub fn read(
        &self,
        head: &Parts,
        endpoint: Option<&'static Endpoint>,
        content: Content,
    ) -> Result<PricedRequest, Refusal> {
        let mut cost = self.reader.usual_cost;
        if !head.method.is_safe() {
            for (unit, amount) in &self.write_costs {
                cost.set(*unit, *amount);
            }
        }
        let mut prompt = None;
        if let Some(endpoint) = endpoint {
            let request = json_in(head, &content)?;
            let read = Prompt::read(endpoint, &request, self.reader.usual_output())?;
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
        Ok(self.reader.call(cost, prompt))
    }

    fn charge(&self, cost: &mut Cost, unit: Unit, amount: u64) -> Result<(), Refusal> {
        if amount > u32::MAX.into() {
            let name = &self.reader.model.units[usize::from(unit.0)];
            return Err(format!("its cost in {name} is past the limit of {}", u32::MAX).into());
        }
        cost.set(unit, amount);
        Ok(())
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
