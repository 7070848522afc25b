//! An export as text. Each language is a template, and a few words for its formulas.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use crate::interop::{Portable, PortableJitter};
use crate::search::{Export, Sdk, Target};
use crate::units::Unit;

struct Language {
    template: &'static str,
    /// The retry's number, from 1.
    retry: &'static str,
    /// What stands before `min` and `max`, and before `uniform`.
    maths: &'static str,
    chance: &'static str,
}

const PYTHON: Language = Language {
    template: include_str!("python.jinja"),
    retry: "state.attempt_number",
    maths: "",
    chance: "random.",
};
const TYPESCRIPT: Language = Language {
    template: include_str!("typescript.jinja"),
    retry: "n",
    maths: "Math.",
    chance: "",
};
/// A higher power could overflow, and no wait is ever that long.
const HIGHEST_POWER: u32 = 100;

impl Export {
    /// The code or configuration, to paste.
    pub fn code(&self) -> String {
        let language = if self.target == Target::Python {
            PYTHON
        } else {
            TYPESCRIPT
        };
        self.config.clone().unwrap_or_else(|| {
            language
                .render(&self.portable, self.sdk)
                .expect("the templates are valid")
        })
    }
}

/// A literal in both languages, in ASCII, so that it also stays within a comment.
fn text(text: &str) -> String {
    let escaped = |unit: u16| match u8::try_from(unit).map(char::from) {
        Ok(plain) if plain.is_ascii_alphanumeric() || " _-.".contains(plain) => plain.to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!(
        "\"{}\"",
        text.encode_utf16().map(escaped).collect::<String>()
    )
}

impl Language {
    fn render(&self, policy: &Portable, sdk: Option<&Sdk>) -> Result<String, minijinja::Error> {
        let mut environment = Environment::new();
        environment.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .keep_trailing_newline(true)
                .build()?,
        );
        environment.add_filter("number", |number: f64| number.to_string());
        environment.add_filter("text", text);
        let units: Vec<_> = policy
            .pacers
            .iter()
            .filter(|pacer| pacer.unit != Unit::DEFAULT_NAME)
            .map(|pacer| format!("{}: 1000", text(&pacer.unit)))
            .collect();
        let values = context! {
            sdk => Serde(sdk),
            units => units.len(),
            sdk_code => sdk.map(|sdk| sdk_code(sdk, policy)),
            example_cost => if units.is_empty() { String::new() } else { format!(", {{{}}}", units.join(", ")) },
            backoff_formula => self.backoff(policy),
            hint_formula => self.hinted_wait(policy),
            backoff_is_random => policy.backoff.as_ref().is_some_and(|backoff| backoff.jitter.is_random()),
            hint_is_random => policy.hint.as_ref().is_some_and(|hint| hint.jitter.is_random()),
            ..Value::from(Serde(policy))
        };
        environment.render_str(self.template, values)
    }

    fn backoff(&self, policy: &Portable) -> String {
        let Self { retry, maths, .. } = self;
        let Some(backoff) = &policy.backoff else {
            return "0".into();
        };
        let power = if policy
            .attempts
            .is_some_and(|attempts| attempts <= HIGHEST_POWER)
        {
            format!("({retry} - 1)")
        } else {
            format!("{maths}min({retry} - 1, {HIGHEST_POWER})")
        };
        let grown = if backoff.factor == 1.0 {
            backoff.base.to_string()
        } else {
            format!("{} * {} ** {power}", backoff.base, backoff.factor)
        };
        let capped = backoff
            .cap
            .map_or(grown.clone(), |cap| format!("{maths}min({grown}, {cap})"));
        self.spread(capped, &backoff.jitter)
    }

    fn hinted_wait(&self, policy: &Portable) -> Option<String> {
        let hint = policy.hint.as_ref()?;
        let clamped = hint
            .max
            .filter(|_| hint.over_max == "clamp")
            .map_or("hint".into(), |max| {
                format!("{}min(hint, {max})", self.maths)
            });
        let spread = self.spread(clamped, &hint.jitter);
        Some(match hint.combine.as_str() {
            Some("add") => format!("{spread} + backoff"),
            Some("max") => format!("{}max({spread}, backoff)", self.maths),
            _ => spread,
        })
    }

    fn spread(
        &self,
        mut wait: String,
        PortableJitter { low, high, add }: &PortableJitter,
    ) -> String {
        if low != high {
            wait += &format!(" * {}uniform({low}, {high})", self.chance);
        } else if *low != 1.0 {
            wait += &format!(" * {low}");
        }
        if *add > 0.0 {
            wait += &format!(" + {}uniform(0, {add})", self.chance);
        }
        wait
    }
}

fn sdk_code(sdk: &Sdk, policy: &Portable) -> String {
    let attempts = policy.attempts.unwrap_or(1);
    let timeout = policy
        .timeout
        .map_or("None".into(), |timeout| timeout.to_string());
    let used = sdk
        .options
        .iter()
        .filter(|(key, _)| *key != "pace" || !policy.pacers.is_empty());
    let filled = |option: &String| {
        option
            .replace("RETRIES", &(attempts - 1).to_string())
            .replace("ATTEMPTS", &attempts.to_string())
            .replace("SECONDS", &timeout)
    };
    let options: Vec<_> = used.map(|(_, option)| filled(option)).collect();
    let on_one_line = sdk.code.replace("OPTIONS", &options.join(", "));
    if on_one_line.len() <= 100 {
        on_one_line
    } else {
        sdk.code
            .replace("OPTIONS", &format!("\n    {},\n", options.join(",\n    ")))
    }
}
