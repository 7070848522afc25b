//! Which keys are asked for: the key of rank r in proportion to 1 / r^skew. Keys are numbered from 0.

/// The number of keys, from the most popular, whose weights are exact. Past them the weights change so little from one
/// key to the next that an integral gives their sum, and ten million keys cost no more than these.
const EXACT_KEYS: u32 = 1_024;

#[derive(Debug, Default)]
pub(super) struct Popularity {
    pub keys: u32,
    skew: f64,
    /// For each of the first keys: its weight, and that of all before it.
    running_weights: Vec<f64>,
    pub total_weight: f64,
    /// The start of the integral, to the power of its exponent.
    tail_scale: f64,
}

impl Popularity {
    pub fn new(keys: u32, skew: f64) -> Self {
        let mut popularity = Self {
            keys,
            skew,
            ..Self::default()
        };
        let (start, exponent) = popularity.tail();
        popularity.tail_scale = libm::pow(start, exponent);
        for key in 0..keys.min(EXACT_KEYS) {
            popularity.total_weight += popularity.weight(key.into());
            popularity.running_weights.push(popularity.total_weight);
        }
        if keys > EXACT_KEYS {
            popularity.total_weight += popularity.tail_weight(keys.into());
        }
        popularity
    }

    pub fn weight(&self, key: f64) -> f64 {
        libm::pow(key + 1.0, -self.skew)
    }

    /// The key at this `share` of the way through all requests, in order of popularity.
    pub fn key_at(&self, share: f64) -> u32 {
        let point = share * self.total_weight;
        let exact_weight = self.running_weights[self.running_weights.len() - 1];
        if point <= exact_weight {
            return self
                .running_weights
                .partition_point(|weight| *weight < point) as u32;
        }
        // The inverse of `tail_weight`.
        let (start, exponent) = self.tail();
        let area = (point - exact_weight) / self.tail_scale;
        let growth = if exponent == 0.0 {
            area
        } else {
            libm::log1p(area * exponent) / exponent
        };
        ((start * libm::exp(growth) - 0.5) as u32).min(self.keys - 1)
    }

    /// The weight of the keys past the exact ones, up to this many `keys` in all.
    fn tail_weight(&self, keys: f64) -> f64 {
        let (start, exponent) = self.tail();
        let growth = libm::log((keys + 0.5) / start);
        let area = if exponent == 0.0 {
            growth
        } else {
            libm::expm1(growth * exponent) / exponent
        };
        area * self.tail_scale
    }

    /// Where the integral over ranks starts, and its exponent. Rank r covers r − ½ to r + ½.
    fn tail(&self) -> (f64, f64) {
        (f64::from(EXACT_KEYS) + 0.5, 1.0 - self.skew)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_is_found_in_the_middle_of_its_exact_share() {
        for skew in [0.0, 0.7, 1.0, 1.3] {
            let popularity = Popularity::new(50_000, skew);
            let weights: Vec<f64> = (1..=50_000)
                .map(|rank| f64::from(rank).powf(-skew))
                .collect();
            let total: f64 = weights.iter().sum();
            let mut before = 0.0;
            for (key, weight) in (0..).zip(weights) {
                assert_eq!(popularity.key_at((before + weight / 2.0) / total), key);
                before += weight;
            }
        }
    }
}
