//! Which row does best among those that meet the same faults and traffic, over policies and variants alike.

use indexmap::IndexMap;

use super::saved::Results;
use super::setup::Setup;
use crate::judge::{Contrast, Row, Score, rank};

/// Rows that compete, and how they rank.
pub(crate) struct Contest<'r> {
    /// In the order of the result. The first is the one that the others are measured against.
    pub rows: Vec<&'r Row>,
    /// The best row, and then any that no difference sets apart from it.
    pub leaders: Vec<&'r Row>,
    /// The rows that are behind the best, but that another seed could put level with it or ahead.
    pub close: Vec<&'r Row>,
    /// The best of the rows that are surely behind, and what puts it there.
    pub next: Option<(&'r Row, Contrast)>,
}

impl<'r> Contest<'r> {
    /// Only a row for which `may_win` is true can be the best.
    fn new(rows: Vec<&'r Row>, setup: &Setup, may_win: impl Fn(usize) -> bool) -> Self {
        let scores: Vec<Score> = rows.iter().map(|row| setup.score(row)).collect();
        let mut ranked = rank(&scores);
        let best = ranked.remove(ranked.iter().position(|index| may_win(*index)).unwrap_or(0));
        let mut leaders = vec![best];
        let mut close = Vec::new();
        let mut next = None;
        for index in ranked {
            match scores[best].contrast(&scores[index]) {
                None => leaders.push(index),
                Some(contrast)
                    if contrast.is_better
                        && contrast.is_sure
                        && !scores[best].fails_more_before(&scores[index], &contrast.measure) =>
                {
                    next.get_or_insert((rows[index], contrast));
                }
                Some(_) => close.push(rows[index]),
            }
        }
        leaders.sort_unstable_by_key(|index| (!may_win(*index), *index));
        Self {
            leaders: leaders.into_iter().map(|index| rows[index]).collect(),
            close,
            next,
            rows,
        }
    }

    pub fn best(&self) -> &'r Row {
        self.leaders[0]
    }
}

impl Results {
    /// The indexes of the distinct rows, for each case: each set of faults and traffic that rows meet.
    pub(crate) fn cases(&self, setup: &Setup) -> Vec<Vec<usize>> {
        let mut cases: IndexMap<usize, Vec<usize>> = IndexMap::new();
        for index in &setup.layout.distinct {
            cases
                .entry(setup.layout.cases[*index])
                .or_default()
                .push(*index);
        }
        cases.into_values().collect()
    }

    /// The case that a report is about: the one whose first row does worst. Of equals, the last.
    pub(crate) fn hardest_case(&self, setup: &Setup) -> Vec<usize> {
        let mut cases = self.cases(setup);
        let scores: Vec<Score> = cases
            .iter()
            .map(|case| setup.score(&self.rows[case[0]]))
            .collect();
        cases.swap_remove(rank(&scores)[scores.len() - 1])
    }

    /// Among the rows with these indexes.
    pub(crate) fn contest(&self, setup: &Setup, case: &[usize]) -> Contest<'_> {
        // A verdict compares its point's rows trial by trial, and so sees smaller differences than summaries show.
        let policies = setup.document().compare.len();
        let may_win = |place: usize| {
            let verdict = self.verdicts.get(case[place] / policies);
            verdict.is_none_or(|verdict| verdict.fails_least(&self.rows[case[place]].policy))
        };
        let rows = case.iter().map(|index| &self.rows[*index]);
        Contest::new(rows.collect(), setup, may_win)
    }
}
