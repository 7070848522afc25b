//! How the rows of a result relate: which are repeats, which compete, and which lie along a scale.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::judge::Row;
use crate::scenario::{Plan, Point, Scale};

#[derive(Debug)]
pub(crate) struct RowLayout {
    /// Pairs of a policy and a varied key that belongs to other policies, and changes nothing for this one.
    unaffected: IndexSet<(String, String)>,
    /// The indexes of the rows, without those that such a key only repeats.
    pub distinct: Vec<usize>,
    /// For each row, a number that it shares with the rows that meet the same faults and traffic. Only those compete.
    pub cases: Vec<usize>,
    /// The last varied key whose values are quantities.
    pub scale: Option<ScaleKey>,
}

#[derive(Debug)]
pub(crate) struct ScaleKey {
    pub key: String,
    /// Whether it is a policy's setting, so that its values compete. More traffic or fewer workers is no rival design.
    pub is_a_choice: bool,
}

impl RowLayout {
    pub fn new(plan: &Plan, rows: &[Row]) -> Self {
        let is_a_quantity = |key: &&String| {
            let values: IndexSet<&Value> = rows.iter().map(|row| &row.point[*key]).collect();
            values.len() > 1 && Scale::of_key(key, values).is_some()
        };
        let quantities = rows[0].point.keys().filter(is_a_quantity);
        let mut scales: Vec<_> = quantities
            .map(|key| ScaleKey {
                key: key.clone(),
                is_a_choice: key.starts_with("policy.") || key.contains(".policy."),
            })
            .collect();
        let mut known = IndexSet::new();
        let mut cases = Vec::new();
        for at_one_point in rows.chunk_by(|a, b| a.point == b.point) {
            let point = &at_one_point[0].point;
            let given = scales.iter().filter(|scale| !scale.is_a_choice);
            let values: Vec<_> = given.map(|scale| &point[&scale.key]).collect();
            let (case, _) = known.insert_full((plan.incident_at(point), values));
            cases.extend(at_one_point.iter().map(|_| case));
        }
        let mut layout = Self {
            unaffected: unaffected(plan, rows),
            distinct: Vec::new(),
            cases,
            scale: scales.pop(),
        };
        let mut seen = IndexSet::new();
        let is_new = |index: &usize| {
            let row = &rows[*index];
            layout.unaffected.is_empty()
                || seen.insert((&row.policy, Vec::from_iter(layout.own_point(row))))
        };
        layout.distinct = (0..rows.len()).filter(is_new).collect();
        layout
    }

    pub fn affects(&self, key: &str, policy: &str) -> bool {
        !self
            .unaffected
            .iter()
            .any(|(own, other)| own == policy && other == key)
    }

    /// The row's point, without the keys that change nothing for its policy.
    pub fn own_point(&self, row: &Row) -> Point {
        let mut point = row.point.clone();
        point.retain(|key, _| self.affects(key, &row.policy));
        point
    }

    /// Each set of rows that differ only in `key`, in the order of its size. The rows that it does not affect are left out.
    pub fn lines<'r>(&self, rows: &'r [Row], key: &str) -> Vec<Vec<&'r Row>> {
        let distinct = self.distinct.iter().map(|index| &rows[*index]);
        let affected = distinct.filter(|row| self.affects(key, &row.policy));
        let mut lines: Vec<_> = grouped_apart_from(affected, key).into_values().collect();
        let size = |row: &Row| Scale::number(&row.point[key]).unwrap_or(0.0);
        for line in &mut lines {
            line.sort_by(|a, b| size(a).total_cmp(&size(b)));
        }
        lines
    }
}

/// The rows, by their policy and by the value of every varied key but `key`.
fn grouped_apart_from<'r>(
    rows: impl Iterator<Item = &'r Row>,
    key: &str,
) -> IndexMap<(&'r str, Vec<&'r Value>), Vec<&'r Row>> {
    let mut groups: IndexMap<_, Vec<&Row>> = IndexMap::new();
    for row in rows {
        let others = row.point.iter().filter(|(own, _)| *own != key);
        let group = (row.policy(), others.map(|(_, value)| value).collect());
        groups.entry(group).or_default().push(row);
    }
    groups
}

/// The figures decide, since one policy may start from another, or a server may call with it.
fn unaffected(plan: &Plan, rows: &[Row]) -> IndexSet<(String, String)> {
    let mut pairs = IndexSet::new();
    for key in rows[0].point.keys() {
        let Some(owners) = plan.policies_of(key) else {
            continue;
        };
        let mut is_alike: IndexMap<&str, bool> = IndexMap::new();
        let of_others = rows.iter().filter(|row| !owners.contains(&row.policy));
        for ((policy, _), line) in grouped_apart_from(of_others, key) {
            let repeats = |row: &&Row| row.metrics().eq(line[0].metrics());
            *is_alike.entry(policy).or_insert(true) &=
                line.len() > 1 && line[1..].iter().all(repeats);
        }
        is_alike.retain(|_, is_alike| *is_alike);
        pairs.extend(
            is_alike
                .keys()
                .map(|policy| ((*policy).to_owned(), key.clone())),
        );
    }
    pairs
}
