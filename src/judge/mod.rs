//! From the values of trials to a conclusion: summaries, requirements, and which row is better.

mod certainty;
mod criteria;
mod measure;
mod requirement;
mod row;
mod score;
mod statistic;
mod summary;
mod values;
mod verdict;

pub(crate) use certainty::NEGLIGIBLE;
pub(crate) use criteria::Criteria;
pub(crate) use measure::{Concern, Measure, Owner, SLIGHT_LOSS};
pub use requirement::{Check, HiddenFailure};
pub(crate) use requirement::{FEW_TRIALS, Relation, Requirement};
pub use row::{Fate, Row};
pub(crate) use row::{Metrics, Part, as_setting, full_name};
pub(crate) use score::{Contrast, Score, is_bounded, rank};
pub(crate) use statistic::{Aggregate, MetricNames, Statistic};
pub(crate) use summary::trials_to_show;
pub use summary::{Difference, Summary};
pub(crate) use values::TrialValues;
pub use values::Trials;
pub(crate) use verdict::{ComparedRow, judge, most_comparisons};
pub use verdict::{Comparison, Finding, Verdict};
