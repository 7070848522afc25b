//! An axis: its range, its unit and its ticks.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use serde_json::{Value, json};

use crate::metrics::{Metric, MetricUnit};

/// On a logarithmic axis, values under this share of the greatest are drawn at the bottom.
const LOG_DEPTH: f64 = 1e-7;

#[derive(Clone)]
pub struct Axis {
    name: String,
    unit: MetricUnit,
    low: f64,
    high: f64,
    is_logarithmic: bool,
    /// Ticks that are given rather than chosen.
    named: Option<Vec<String>>,
    /// The least value above zero, on an axis whose range follows the values that are drawn.
    least: Option<f64>,
    has_zero: bool,
    /// Whether it measures what was found, and so is logarithmic if the user asks for that.
    is_of_values: bool,
    /// If only these values were simulated, a reader is given no value between them.
    stops: Option<Vec<f64>>,
}

impl Axis {
    /// From `low` to `high`, whatever is drawn.
    pub fn fixed(name: &str, unit: MetricUnit, low: f64, high: f64) -> Self {
        Self {
            name: name.to_owned(),
            unit,
            low,
            high: if high > low { high } else { low + 1.0 },
            is_logarithmic: false,
            named: None,
            least: None,
            has_zero: false,
            is_of_values: false,
            stops: None,
        }
    }

    /// From zero to a little past the greatest of `values`.
    pub fn of_values(name: &str, unit: MetricUnit, values: impl IntoIterator<Item = f64>) -> Self {
        if unit.is_fraction() {
            return Self::fixed(name, unit, 0.0, 1.0);
        }
        let (positive, zeros): (Vec<f64>, Vec<f64>) = values
            .into_iter()
            .filter(|value| value.is_finite())
            .partition(|value| *value > 1e-12);
        let most = positive.iter().copied().fold(0.0, f64::max);
        Self {
            least: positive.into_iter().reduce(f64::min),
            has_zero: !zeros.is_empty(),
            is_of_values: true,
            ..Self::fixed(name, unit, 0.0, most * 1.06)
        }
    }

    /// The same for a metric. It is logarithmic if a few values would flatten the rest.
    pub fn of_metric(metric: Metric, values: impl IntoIterator<Item = f64>) -> Self {
        Self::of_figures(metric.label(), metric.unit(), values)
    }

    pub fn of_figures(name: &str, unit: MetricUnit, values: impl IntoIterator<Item = f64>) -> Self {
        let axis = Self::of_values(name, unit, values);
        if axis.has_zero {
            axis
        } else {
            axis.logarithmic_past(100.0)
        }
    }

    /// From zero to `seconds`. `least` is the shortest time that must show if it is made logarithmic.
    pub fn time(seconds: f64, least: f64) -> Self {
        Self {
            least: Some(least),
            ..Self::fixed("time", MetricUnit::Seconds, 0.0, seconds)
        }
    }

    /// Places 0, 1, 2 and so on, each with a name.
    pub fn of_names(name: &str, names: Vec<String>) -> Self {
        let axis = Self::fixed(name, MetricUnit::Count, -0.5, names.len() as f64 - 0.5);
        Self {
            named: Some(names),
            ..axis
        }
    }

    /// Logarithmic if its values span more than this `factor`.
    pub fn logarithmic_past(self, factor: f64) -> Self {
        match self.least {
            Some(least) if !self.is_logarithmic && self.high > factor * least => {
                // Zero is drawn at the low end, which must then be far below the other values.
                let least = if self.has_zero {
                    least.min(self.high / 100.0)
                } else {
                    least
                };
                let low = least.max(self.high * LOG_DEPTH) / 1.3;
                let high = self.high * 1.25;
                self.logarithmic_between(low, high)
            }
            _ => self,
        }
    }

    pub fn logarithmic_between(self, low: f64, high: f64) -> Self {
        Self {
            low,
            high,
            is_logarithmic: true,
            ..self
        }
    }

    pub fn with_stops(self, stops: Vec<f64>) -> Self {
        Self {
            stops: Some(stops),
            ..self
        }
    }

    pub fn is_logarithmic(&self) -> bool {
        self.is_logarithmic
    }

    /// As the user has chosen.
    pub fn styled(&self, log_axis: bool) -> Self {
        if log_axis && self.is_of_values {
            self.clone().logarithmic_past(1.0)
        } else {
            self.clone()
        }
    }

    pub fn high(&self) -> f64 {
        self.high
    }

    pub fn names(&self) -> &[String] {
        self.named.as_deref().unwrap_or_default()
    }

    /// Its name, with its unit.
    pub fn label(&self) -> String {
        let mut label = self.name.clone();
        let (_, unit) = self.scale();
        if !unit.is_empty() {
            label += &format!(" ({})", unit.trim());
        }
        if self.is_logarithmic {
            label += ", log";
        }
        label
    }

    /// `value` for a label within the panel, which has one unit of time throughout.
    pub fn show(&self, value: f64) -> String {
        if self.unit != MetricUnit::Seconds {
            return self.unit.show(value);
        }
        let (factor, unit) = self.scale();
        format!("{}{unit}", self.unit.digits(value * factor))
    }

    /// How far along `value` is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let scale = |value: f64| {
            if self.is_logarithmic {
                libm::log(value.max(self.low))
            } else {
                value
            }
        };
        ((scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))).clamp(0.0, 1.0)
    }

    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        if let Some(named) = &self.named {
            return (0..).map(f64::from).zip(named.iter().cloned()).collect();
        }
        let (factor, _) = self.scale();
        let low = self.low * factor;
        let high = self.high * factor;
        let ticks = if self.is_logarithmic {
            logarithmic_ticks(low, high)
        } else {
            RangedCoordf64::from(low..high).key_points(most.max(3))
        };
        let label = |tick: f64| {
            let magnitude = if self.is_logarithmic || tick == 0.0 {
                tick
            } else {
                high
            };
            let (factor, suffix) = MetricUnit::Count.scale(magnitude);
            // Adding zero turns -0 into 0.
            format!("{}{suffix}", (tick * factor * 1e9).round() / 1e9 + 0.0)
        };
        ticks
            .into_iter()
            .map(|tick| (tick / factor, label(tick)))
            .collect()
    }

    /// What the script of the HTML report needs, to read values off it and to fit it to fewer policies.
    pub fn to_json(&self) -> Value {
        let unit = match self.unit {
            MetricUnit::Seconds => "seconds",
            MetricUnit::Share | MetricUnit::Probability => "share",
            MetricUnit::Count | MetricUnit::Ratio => "count",
        };
        json!({
            "name": self.name,
            "unit": unit,
            "low": self.low,
            "high": self.high,
            "log": self.is_logarithmic,
            "fits": self.least.is_some(),
            "names": self.named,
            "stops": self.stops,
        })
    }

    /// From a value to the number on its tick, and the unit of that number.
    fn scale(&self) -> (f64, &'static str) {
        match self.unit {
            MetricUnit::Count | MetricUnit::Ratio => (1.0, ""),
            _ if self.is_logarithmic => self.unit.scale(self.high.min(100.0)),
            _ => self.unit.scale(self.high),
        }
    }
}

fn logarithmic_ticks(low: f64, high: f64) -> Vec<f64> {
    let digits: &[f64] = match high / low {
        300.0.. => &[1.0],
        6.0.. => &[1.0, 2.0, 5.0],
        _ => &[1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0],
    };
    let ticks = (-9..19).flat_map(|power| {
        digits
            .iter()
            .map(move |digit| digit * libm::exp10(power.into()))
    });
    ticks.filter(|tick| (low..=high).contains(tick)).collect()
}
