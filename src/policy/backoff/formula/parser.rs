//! From the text of a formula to its tree.

use std::ops::Range;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::expression::{Binary, Expression, Unary, Variable};
use crate::settings::{Checked, Problem, unknown};
use crate::units::Nanos;

const MOST_CHARACTERS: usize = 1_000;
const DEEPEST_NESTING: usize = 32;

/// Operators that group from the left, the loosest first. Comparisons stand between the first two rows
/// and the last two.
const DISJUNCTION: &[(&str, Binary)] = &[("or", Binary::Or)];
const CONJUNCTION: &[(&str, Binary)] = &[("and", Binary::And)];
const SUM: &[(&str, Binary)] = &[("+", Binary::Add), ("-", Binary::Subtract)];
const PRODUCT: &[(&str, Binary)] = &[
    ("*", Binary::Multiply),
    ("/", Binary::Divide),
    ("%", Binary::Remainder),
];

const COMPARISON: &[(&str, Binary)] = &[
    ("<", Binary::Less),
    ("<=", Binary::LessOrEqual),
    (">", Binary::Greater),
    (">=", Binary::GreaterOrEqual),
    ("==", Binary::Equal),
    ("!=", Binary::NotEqual),
];
const POWER: &[(&str, Binary)] = &[("^", Binary::Power), ("**", Binary::Power)];

#[derive(Clone, Copy)]
enum Function {
    OfOne(Unary),
    OfTwo(Binary),
    OfTwoOrMore(Binary),
    If,
}

const FUNCTIONS: [(&str, Function); 11] = [
    ("min", Function::OfTwoOrMore(Binary::Min)),
    ("max", Function::OfTwoOrMore(Binary::Max)),
    ("uniform", Function::OfTwo(Binary::Uniform)),
    ("pow", Function::OfTwo(Binary::Power)),
    ("if", Function::If),
    ("floor", Function::OfOne(Unary::Floor)),
    ("ceil", Function::OfOne(Unary::Ceil)),
    ("round", Function::OfOne(Unary::Round)),
    ("abs", Function::OfOne(Unary::Abs)),
    ("sqrt", Function::OfOne(Unary::Sqrt)),
    ("ln", Function::OfOne(Unary::Ln)),
];

/// A number with its unit, a name, an operator of two characters, or any one character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9.]+(?:[eE][-+]?[0-9]+)?\w*|\w+|\*\*|[<>=!]=|\S").expect("a valid pattern")
});

/// The tree of `text`, where each of the `parameters` is replaced by its number.
pub(super) fn parse(text: &str, parameters: &IndexMap<&str, f64>) -> Checked<Expression> {
    if text.chars().count() > MOST_CHARACTERS {
        return Err(format!("is past the limit of {MOST_CHARACTERS} characters").into());
    }
    let mut parser = Parser {
        text,
        tokens: TOKEN.find_iter(text).map(|token| token.range()).collect(),
        position: 0,
        depth: 0,
        parameters,
    };
    let expression = parser.expression()?;
    if parser.position < parser.tokens.len() {
        return Err(parser.expected("an operator, such as `*`"));
    }
    Ok(expression)
}

/// Whether `name` already means something in a formula.
pub(super) fn is_reserved(name: &str) -> bool {
    look_up(&Variable::NAMED, name).is_some()
        || look_up(&FUNCTIONS, name).is_some()
        || look_up(DISJUNCTION, name).is_some()
        || look_up(CONJUNCTION, name).is_some()
}

/// Whether `name` is a whole word of `text`.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    TOKEN.find_iter(text).any(|token| token.as_str() == name)
}

fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    let entry = table.iter().find(|(known, _)| *known == name);
    entry.map(|(_, meaning)| *meaning)
}

fn binary(operation: Binary, left: Expression, right: Expression) -> Expression {
    Expression::Binary(operation, Box::new([left, right]))
}

struct Parser<'a> {
    text: &'a str,
    /// The bytes of each token.
    tokens: Vec<Range<usize>>,
    /// The index of the next token.
    position: usize,
    depth: usize,
    parameters: &'a IndexMap<&'a str, f64>,
}

type GrammarRule<'a> = fn(&mut Parser<'a>) -> Checked<Expression>;

impl<'a> Parser<'a> {
    fn expression(&mut self) -> Checked<Expression> {
        self.chain(DISJUNCTION, Self::conjunction)
    }

    fn conjunction(&mut self) -> Checked<Expression> {
        self.chain(CONJUNCTION, Self::comparison)
    }

    fn comparison(&mut self) -> Checked<Expression> {
        let left = self.sum()?;
        let Some(operation) = self.take_operator(COMPARISON) else {
            return Ok(left);
        };
        let right = self.sum()?;
        if look_up(COMPARISON, self.peek()).is_some() {
            return Err(self.problem_at(
                self.position,
                "comparisons do not chain; join them with `and`",
            ));
        }
        Ok(binary(operation, left, right))
    }

    fn sum(&mut self) -> Checked<Expression> {
        self.chain(SUM, Self::product)
    }

    fn product(&mut self) -> Checked<Expression> {
        self.chain(PRODUCT, Self::signed)
    }

    /// As in mathematics, -2^2 is -4.
    fn signed(&mut self) -> Checked<Expression> {
        if self.take("-") {
            let operand = self.nested(Self::signed)?;
            return Ok(Expression::Unary(Unary::Negate, Box::new(operand)));
        }
        let base = self.operand()?;
        match self.take_operator(POWER) {
            Some(power) => Ok(binary(power, base, self.nested(Self::signed)?)),
            None => Ok(base),
        }
    }

    fn operand(&mut self) -> Checked<Expression> {
        let token = self.peek();
        if self.take("(") {
            let inner = self.nested(Self::expression)?;
            self.expect(")", "`)`")?;
            Ok(inner)
        } else if token.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            self.number()
        } else if let Some(function) = look_up(&FUNCTIONS, token) {
            self.call(function)
        } else if token.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            self.name()
        } else {
            Err(self.expected("a number, a name or `(`"))
        }
    }

    fn number(&mut self) -> Checked<Expression> {
        let token = self.peek();
        let plain = token.parse().ok().filter(|number: &f64| number.is_finite());
        let Some(number) = plain.or_else(|| Nanos::parse(token).ok().map(Nanos::as_secs)) else {
            let message =
                format!("`{token}` is not a number or a duration; a product needs its `*`");
            return Err(self.problem_at(self.position, &message));
        };
        self.position += 1;
        Ok(Expression::Number(number))
    }

    fn name(&mut self) -> Checked<Expression> {
        let name = self.peek();
        let meaning = match self.parameters.get(name) {
            Some(number) => Some(Expression::Number(*number)),
            None => look_up(&Variable::NAMED, name).map(Expression::Variable),
        };
        let Some(meaning) = meaning else {
            let message = if self.token(self.position + 1) == "(" {
                unknown("function", name, FUNCTIONS.map(|(known, _)| known))
            } else {
                let variables = Variable::NAMED.map(|(known, _)| known);
                unknown("name", name, variables.iter().chain(self.parameters.keys()))
            };
            return Err(self.problem_at(self.position, &message));
        };
        self.position += 1;
        Ok(meaning)
    }

    fn call(&mut self, function: Function) -> Checked<Expression> {
        let name = self.position;
        self.position += 1;
        self.expect("(", "`(`")?;
        let mut arguments = vec![self.nested(Self::expression)?];
        while self.take(",") {
            arguments.push(self.nested(Self::expression)?);
        }
        self.expect(")", "`,` or `)`")?;

        let count = arguments.len();
        let mut arguments = arguments.into_iter();
        let mut next = || arguments.next().expect("they have been counted");
        let wanted = match (function, count) {
            (Function::OfOne(operation), 1) => {
                return Ok(Expression::Unary(operation, Box::new(next())));
            }
            (Function::OfTwo(operation), 2) | (Function::OfTwoOrMore(operation), 2..) => {
                let first = next();
                return Ok(arguments.fold(first, |left, right| binary(operation, left, right)));
            }
            (Function::If, 3) => return Ok(Expression::If(Box::new([next(), next(), next()]))),
            (Function::OfOne(_), _) => "1 value",
            (Function::OfTwo(_), _) => "2 values",
            (Function::OfTwoOrMore(_), _) => "2 values or more",
            (Function::If, _) => "a test and 2 values",
        };
        let message = format!("`{}` takes {wanted}, but has {count}", self.token(name));
        Err(self.problem_at(name, &message))
    }

    /// One `part` or more, with these `operators` between them.
    fn chain(
        &mut self,
        operators: &[(&str, Binary)],
        part: GrammarRule<'a>,
    ) -> Checked<Expression> {
        let mut left = part(self)?;
        while let Some(operation) = self.take_operator(operators) {
            left = binary(operation, left, part(self)?);
        }
        Ok(left)
    }

    /// Every way back into the grammar goes through here, so the stack is bounded.
    fn nested(&mut self, rule: GrammarRule<'a>) -> Checked<Expression> {
        if self.depth == DEEPEST_NESTING {
            let message = format!("is nested past the limit of {DEEPEST_NESTING} levels");
            return Err(self.problem_at(self.position, &message));
        }
        self.depth += 1;
        let inner = rule(self);
        self.depth -= 1;
        inner
    }

    /// Past the last token, the end of the text.
    fn bytes_of(&self, position: usize) -> Range<usize> {
        let end = self.text.trim_end().len();
        self.tokens.get(position).cloned().unwrap_or(end..end)
    }

    fn token(&self, position: usize) -> &'a str {
        &self.text[self.bytes_of(position)]
    }

    fn peek(&self) -> &'a str {
        self.token(self.position)
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.position += 1;
        }
        is_next
    }

    fn take_operator(&mut self, operators: &[(&str, Binary)]) -> Option<Binary> {
        let operation = look_up(operators, self.peek())?;
        self.position += 1;
        Some(operation)
    }

    fn expect(&mut self, token: &str, wanted: &str) -> Checked {
        if self.take(token) {
            Ok(())
        } else {
            Err(self.expected(wanted))
        }
    }

    fn expected(&self, wanted: &str) -> Problem {
        let message = match self.peek() {
            "" => format!("expected {wanted}, but the formula ends"),
            found => format!("expected {wanted}, but this is `{found}`"),
        };
        self.problem_at(self.position, &message)
    }

    fn problem_at(&self, position: usize, message: &str) -> Problem {
        Problem::in_text(self.text, self.bytes_of(position), message)
    }
}
