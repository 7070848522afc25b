//! Filling in a language's template.

use indexmap::IndexSet;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use regex::Regex;

use super::language::Language;
use crate::interop::{Answers, Portable};
use crate::protocol::Status;
use crate::search::{Export, Output, Program};

/// A longer line of options is broken.
const LONGEST_LINE: usize = 100;

impl Export {
    /// The code or configuration, to paste.
    pub fn code(&self) -> String {
        match &self.output {
            Output::Config(text) => text.clone(),
            Output::Program(program) => {
                render(program, Language::of(self.target)).expect("the templates are valid")
            }
        }
    }
}

fn render(program: &Program, language: Language) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    environment.add_filter("number", |number: f64| number.to_string());
    environment.add_filter("text", move |text: &str| language.text(text));
    environment.add_test("using", |code: &str, module: &str| {
        Regex::new(&format!(r"[^\w.]{module}\.[A-Za-z]"))
            .is_ok_and(|pattern| pattern.is_match(code))
    });
    let policy = &program.policy;
    let fallback = policy.fallback.as_ref();
    let policies = [policy].into_iter().chain(fallback.map(|own| &own.policy));
    let policies: Vec<&Portable> = policies.filter(|_| program.has_loop).collect();
    let pacers = policies.iter().flat_map(|own| &own.pacers);
    let units: IndexSet<&str> = pacers
        .clone()
        .filter(|pacer| pacer.charge.is_none())
        .map(|pacer| pacer.charged_unit.as_str())
        .collect();
    let example_cost: Vec<String> = units
        .iter()
        .map(|unit| format!("{}: 1000", language.text(unit)))
        .collect();
    let values = context! {
        client => Serde(program.client),
        client_code => client_code(program, language),
        has_loop => program.has_loop,
        pacers_in_a_hook => Serde(policy.pacers.iter().filter(|_| !program.has_loop).collect::<Vec<_>>()),
        replaced => Serde(&program.replaced),
        wraps_another => program.wraps_another,
        providers => policies.iter().map(|own| provider(own, language)).collect::<Vec<_>>(),
        falls_back_on => fallback.map(|own| language.answers(&own.on)),
        example_cost => example_cost.join(", "),
        settles => pacers.clone().any(|pacer| !pacer.usage_fields.is_empty()),
        ..Value::from(Serde(policy))
    };
    environment.render_str(language.template(), values)
}

/// The policy at one provider.
fn provider(policy: &Portable, language: Language) -> Value {
    // The code's own refusals end a call. Only a pool's can be retried.
    let can_be_retried = |answer: Status| answer != Status::REFUSED || policy.pool.is_some();
    let retried = Answers::such_that(|answer| policy.retried.has(answer) && can_be_retried(answer));
    let hint = policy.hint.as_ref();
    let with_hint = Some(&policy.retried_with_hint).filter(|own| hint.is_some() && !own.is_empty());
    context! {
        retried => language.answers(&retried),
        retried_with_hint => with_hint.map(|own| language.answers(own)),
        hinted_on => hint.and_then(|hint| hint.on.as_ref()).map(|own| language.answers(own)),
        backoff_formula => language.backoff(policy),
        hint_formula => language.hinted_wait(policy),
        attempt_slots => Serde(policy.slots.as_ref().filter(|slots| !slots.holds_call)),
        ..Value::from(Serde(policy))
    }
}

fn client_code(program: &Program, language: Language) -> Option<String> {
    let code = &program.client?.code;
    // In Go each option is a statement.
    let between = if language == Language::Go {
        "\n\tclient."
    } else {
        ", "
    };
    let on_one_line = code.replace("{options}", &program.options.join(between));
    if on_one_line.len() <= LONGEST_LINE || language != Language::Python {
        return Some(on_one_line);
    }
    Some(code.replace(
        "{options}",
        &format!("\n    {},\n", program.options.join(",\n    ")),
    ))
}
