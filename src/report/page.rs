//! A report's content, before it is set as terminal text, Markdown or HTML.

/// The heading of a page's details.
pub(super) const DETAILS: &str = "All figures";
/// That of the charts which have no place of their own.
pub(super) const MORE_CHARTS: &str = "More charts";

/// Headings, sentences and tables, ready to be set as text.
#[derive(Default)]
pub struct Page {
    pub(super) title: String,
    pub(super) blocks: Vec<Block>,
    pub(super) footer: String,
    /// Further figures. The HTML report folds them away, and other forms have them only on request.
    pub(super) details: Vec<Block>,
}

pub(super) enum Block {
    Heading(String),
    Text(String),
    /// Lines that belong together, each with a label.
    Facts(Vec<Fact>),
    /// What the reader should take away.
    Verdict(Vec<String>),
    /// What the figures leave out, or could be mistaken for.
    Notes(Vec<String>),
    Grid(Grid),
    /// Its language, and text to copy as it is.
    Code(&'static str, String),
    /// A terminal has had these on its standard error, so only documents show them.
    Warnings(Vec<String>),
    /// Where a chart goes, in a document that has it.
    Chart(ChartSlot),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ChartSlot {
    Named(&'static str),
    /// The first of those that have no slot by name.
    Main,
    /// All the others.
    Rest,
}

/// PASS or FAIL, if a line of a verdict begins with it, and the rest of the line.
pub(super) fn opening_verdict(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = line.split_at_checked(4)?;
    (matches!(word, "PASS" | "FAIL") && rest.starts_with([':', ','])).then_some((word, rest))
}

pub(super) struct Fact {
    pub label: String,
    pub text: String,
    /// In a tree, how many levels it is below the root.
    pub depth: usize,
}

impl Fact {
    pub fn new(label: &str, text: impl Into<String>) -> Self {
        Self {
            label: label.to_owned(),
            text: text.into(),
            depth: 0,
        }
    }

    pub fn each(label: &str, texts: &[String]) -> Vec<Self> {
        texts.iter().map(|text| Self::new(label, text)).collect()
    }
}

#[derive(Default)]
pub(super) struct Grid {
    pub caption: String,
    pub headers: Vec<String>,
    /// This many columns, from the left, hold text rather than numbers.
    pub labels: usize,
    pub lines: Vec<GridRow>,
}

#[derive(Default)]
pub(super) struct GridRow {
    /// The place of its policy in `compare`.
    pub policy: Option<usize>,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Default)]
pub(super) struct Cell {
    pub text: String,
    /// What to sort by.
    pub value: Option<f64>,
    /// More about it, shown on hover.
    pub detail: Option<String>,
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}

impl Grid {
    /// In characters, with a gap of two before each column.
    pub fn width(&self) -> usize {
        let column_width = |(column, header): (usize, &String)| {
            let cells = self.lines.iter().map(|line| &line.cells[column].text);
            cells
                .chain([header])
                .map(|text| text.chars().count())
                .max()
                .unwrap_or(0)
        };
        self.headers
            .iter()
            .enumerate()
            .map(column_width)
            .map(|width| width + 2)
            .sum()
    }

    pub fn new(
        headers: &[&str],
        labels: usize,
        lines: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let line = |cells: Vec<String>| GridRow {
            policy: None,
            cells: cells.into_iter().map(Cell::from).collect(),
        };
        let headers = headers.iter().map(|header| (*header).to_owned()).collect();
        Self {
            caption: String::new(),
            headers,
            labels,
            lines: lines.into_iter().map(line).collect(),
        }
    }
}

impl Page {
    pub(super) fn titled(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }

    /// The same page with its further tables, as `--details` prints it.
    pub fn with_details(mut self) -> Self {
        if !self.details.is_empty() {
            self.blocks.push(Block::Heading(DETAILS.into()));
            self.blocks.append(&mut self.details);
        }
        self
    }

    /// Those of `charts` that go in `slot`.
    pub(super) fn charts_in<'c, C>(
        &self,
        slot: ChartSlot,
        charts: &'c [C],
        name: fn(&C) -> &str,
    ) -> Vec<&'c C> {
        let has_slot = |slot: ChartSlot| {
            self.blocks
                .iter()
                .any(|block| matches!(block, Block::Chart(own) if *own == slot))
        };
        let has_own_slot = |chart: &&C| {
            (self.blocks.iter()).any(
                |block| matches!(block, Block::Chart(ChartSlot::Named(own)) if *own == name(chart)),
            )
        };
        let others = charts.iter().filter(|chart| !has_own_slot(chart));
        match slot {
            ChartSlot::Named(wanted) => charts
                .iter()
                .filter(|chart| name(chart) == wanted)
                .collect(),
            ChartSlot::Main => others.take(1).collect(),
            ChartSlot::Rest => others.skip(has_slot(ChartSlot::Main).into()).collect(),
        }
    }

    pub(super) fn extend(&mut self, blocks: impl IntoIterator<Item = Block>) {
        for block in blocks {
            self.push(block);
        }
    }

    pub(super) fn push(&mut self, block: Block) {
        let is_empty = match &block {
            Block::Facts(facts) => facts.is_empty(),
            Block::Verdict(lines) | Block::Notes(lines) | Block::Warnings(lines) => {
                lines.is_empty()
            }
            Block::Chart(_) => false,
            Block::Grid(grid) => grid.lines.is_empty() || grid.headers.is_empty(),
            Block::Heading(text) | Block::Text(text) | Block::Code(_, text) => text.is_empty(),
        };
        if !is_empty {
            self.blocks.push(block);
        }
    }
}
