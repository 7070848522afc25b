//! A formula as a tree, and its value.

use crate::engine::Random;

/// Whole powers up to this are worked out by multiplying, which is exact for doubling and far quicker.
const LARGEST_MULTIPLIED_POWER: f64 = 64.0;

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Number(f64),
    Variable(Variable),
    Unary(Unary, Box<Self>),
    Binary(Binary, Box<[Self; 2]>),
    /// The test, then the value if it holds, then the value if not. Only one of those is worked out.
    If(Box<[Self; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Variable {
    N,
    Previous,
    Hint,
    Hinted,
    Status,
    Elapsed,
    Now,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unary {
    Negate,
    Floor,
    Ceil,
    Round,
    Abs,
    Sqrt,
    Ln,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
    Min,
    Max,
    Uniform,
}

/// What a formula may ask about one retry. Times are in nanoseconds.
pub(super) struct Inputs<'a> {
    pub n: u32,
    pub previous: f64,
    pub hint: Option<f64>,
    pub status: u16,
    pub elapsed: f64,
    pub now: f64,
    pub random: &'a mut Random,
    /// Where in its range every `uniform` falls, in place of a draw.
    pub pinned_share: Option<f64>,
}

impl Expression {
    /// Once any part is not a number, neither is the whole: no comparison or `min` hides it.
    #[inline(always)]
    pub fn value(&self, inputs: &mut Inputs) -> f64 {
        // Half of a tree's nodes are leaves, which are not worth a call.
        match self {
            Self::Number(number) => *number,
            branch => branch.value_of_branch(inputs),
        }
    }

    fn value_of_branch(&self, inputs: &mut Inputs) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Variable(variable) => variable.value(inputs),
            Self::Unary(operation, operand) => operation.apply(operand.value(inputs)),
            Self::Binary(operation, operands) => {
                let left = operands[0].value(inputs);
                let right = operands[1].value(inputs);
                if left.is_nan() || right.is_nan() {
                    return f64::NAN;
                }
                operation.apply(left, right, inputs)
            }
            Self::If(parts) => {
                let [test, then, otherwise] = &**parts;
                match test.value(inputs) {
                    0.0 => otherwise.value(inputs),
                    unknown if unknown.is_nan() => unknown,
                    _ => then.value(inputs),
                }
            }
        }
    }

    /// Whether `is_it` holds for this or for any part of it.
    pub fn contains(&self, is_it: &impl Fn(&Self) -> bool) -> bool {
        let parts: &[Self] = match self {
            Self::Number(_) | Self::Variable(_) => &[],
            Self::Unary(_, operand) => std::slice::from_ref(operand),
            Self::Binary(_, operands) => &operands[..],
            Self::If(parts) => &parts[..],
        };
        is_it(self) || parts.iter().any(|part| part.contains(is_it))
    }

    pub fn names(&self, variable: Variable) -> bool {
        self.contains(&|part| matches!(part, Self::Variable(own) if *own == variable))
    }
}

impl Variable {
    pub const NAMED: [(&str, Self); 7] = [
        ("n", Self::N),
        ("previous", Self::Previous),
        ("hint", Self::Hint),
        ("hinted", Self::Hinted),
        ("status", Self::Status),
        ("elapsed", Self::Elapsed),
        ("now", Self::Now),
    ];

    /// Times are in seconds.
    #[inline(always)]
    fn value(self, inputs: &Inputs) -> f64 {
        match self {
            Self::N => inputs.n.into(),
            Self::Previous => inputs.previous / 1e9,
            Self::Hint => inputs.hint.unwrap_or(0.0) / 1e9,
            Self::Hinted => inputs.hint.is_some().into(),
            Self::Status => inputs.status.into(),
            Self::Elapsed => inputs.elapsed / 1e9,
            Self::Now => inputs.now / 1e9,
        }
    }
}

impl Unary {
    #[inline(always)]
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Negate => -value,
            Self::Floor => value.floor(),
            Self::Ceil => value.ceil(),
            Self::Round => value.round(),
            Self::Abs => value.abs(),
            Self::Sqrt => value.sqrt(),
            Self::Ln => libm::log(value),
        }
    }
}

impl Binary {
    #[inline(always)]
    fn apply(self, left: f64, right: f64, inputs: &mut Inputs) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            // Infinity would be held to the cap, and the mistake would go unseen.
            Self::Divide if right == 0.0 => f64::NAN,
            Self::Divide => left / right,
            Self::Remainder => left - right * (left / right).floor(),
            Self::Power => power(left, right),
            Self::Less => (left < right).into(),
            Self::LessOrEqual => (left <= right).into(),
            Self::Greater => (left > right).into(),
            Self::GreaterOrEqual => (left >= right).into(),
            Self::Equal => (left == right).into(),
            Self::NotEqual => (left != right).into(),
            // As in Python and JavaScript, so that `hint or 5` is a wait.
            Self::And if left == 0.0 => left,
            Self::Or if left != 0.0 => left,
            Self::And | Self::Or => right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::Uniform => match inputs.pinned_share {
                None => inputs.random.between(left, right),
                Some(share) => left + (right - left) * share,
            },
        }
    }
}

/// The same on every platform, which the standard library's powers are not.
fn power(base: f64, exponent: f64) -> f64 {
    let mut bits = exponent as u32;
    if f64::from(bits) != exponent || exponent > LARGEST_MULTIPLIED_POWER {
        // An infinity would make nonsense of a later `uniform` or product with zero.
        return libm::pow(base, exponent).clamp(f64::MIN, f64::MAX);
    }
    let mut product = 1.0;
    let mut square = base;
    while bits > 0 {
        if bits % 2 == 1 {
            product *= square;
        }
        square *= square;
        bits /= 2;
    }
    product
}
