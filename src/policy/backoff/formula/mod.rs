//! A wait that the user writes as arithmetic.

mod expression;
mod parser;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::shape::{Retry, Shape};
use crate::settings::{Checked, Problem, Under, ensure, read, setting, write};
use crate::units::Nanos;
use expression::{Binary, Expression, Inputs, Variable};

/// The seconds that `wait` comes to.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Formula {
    /// Such as `"15 + (n-1)^4 + uniform(0, 10*n)"`. It may use `n`, `previous`, `hint`, `hinted`, `status`, `elapsed` and `now`; `+ - * / % ^`, comparisons, `and`, `or`; and `min`, `max`, `floor`, `ceil`, `round`, `abs`, `sqrt`, `ln`, `pow`, `uniform(a, b)` and `if(test, a, b)`.
    wait: String,
    /// Numbers or durations that `wait` uses by name, so that a sweep or `tune` can vary them.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    params: IndexMap<String, Parameter>,
    #[serde(skip)]
    expression: Expression,
    #[serde(skip)]
    names_the_hint: bool,
    #[serde(skip)]
    pinned_share: Option<f64>,
}

/// The keys of a [`Formula`], before its text is parsed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    wait: String,
    #[serde(default)]
    params: IndexMap<String, Parameter>,
}

#[derive(Clone, Copy, Debug)]
enum Parameter {
    Number(f64),
    Duration(Nanos),
}

impl Parameter {
    fn number(self) -> f64 {
        match self {
            Self::Number(number) => number,
            Self::Duration(duration) => duration.as_secs(),
        }
    }

    fn read(value: &Value) -> Checked<Self> {
        match value.as_f64() {
            Some(number) => Ok(Self::Number(number)),
            None => read(value).map(Self::Duration),
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::Number(number) => write(number),
            Self::Duration(duration) => write(duration),
        }
    }
}

setting!(Parameter, |_| { "title": "number or duration", "type": ["number", "string"] });

impl<'de> Deserialize<'de> for Formula {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::parse(Written::deserialize(from)?).map_err(Problem::into_serde)
    }
}

impl Formula {
    fn parse(Written { wait, params }: Written) -> Checked<Self> {
        let mut numbers = IndexMap::new();
        for (name, parameter) in &params {
            ensure(
                !parser::is_reserved(name),
                name,
                "this name already has a meaning in a formula",
            )
            .under(&["params"])?;
            numbers.insert(name.as_str(), parameter.number());
        }
        let expression = parser::parse(&wait, &numbers).under(&["wait"])?;
        Ok(Self {
            names_the_hint: expression.names(Variable::Hint) || expression.names(Variable::Hinted),
            wait,
            params,
            expression,
            pinned_share: None,
        })
    }

    /// If so, it alone says what a hint does to the wait.
    #[inline]
    pub fn names_the_hint(&self) -> bool {
        self.names_the_hint
    }

    pub fn unused_parameters(&self) -> impl Iterator<Item = &String> {
        self.params
            .keys()
            .filter(|name| !parser::mentions(&self.wait, name))
    }

    /// Makes every `uniform` fall at this share of its range.
    pub fn pin(&mut self, share: f64) {
        self.pinned_share = Some(share);
    }
}

impl Shape for Formula {
    #[inline]
    fn wait(&self, retry: &mut Retry, _: f64) -> f64 {
        let mut inputs = Inputs {
            n: retry.n,
            previous: *retry.memory,
            hint: retry.hint.map(Nanos::as_f64),
            status: retry.status.0,
            elapsed: retry.elapsed.as_f64(),
            now: retry.now.as_f64(),
            random: retry.random,
            pinned_share: self.pinned_share,
        };
        self.expression.value(&mut inputs) * 1e9
    }

    fn formula(&self) -> String {
        let wait = self.wait.split_whitespace().collect::<Vec<_>>().join(" ");
        let value =
            |(name, parameter): (&String, &Parameter)| format!("{name} = {}", parameter.number());
        let values: Vec<_> = self.params.iter().map(value).collect();
        if values.is_empty() {
            format!("[{wait}] s")
        } else {
            format!("[{wait}, with {}] s", values.join(", "))
        }
    }

    fn remembers(&self) -> bool {
        self.expression.names(Variable::Previous)
    }

    fn is_random(&self) -> bool {
        self.expression
            .contains(&|part| matches!(part, Expression::Binary(Binary::Uniform, _)))
    }
}
