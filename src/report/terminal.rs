//! A page as plain text, 100 columns wide.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width};
use textwrap::Options;
use unicode_width::UnicodeWidthStr;

use super::figures::plain;
use super::page::{Block, Fact, Grid, Page};

const WIDTH: usize = 100;
/// Between the columns of a table.
const GAP: usize = 2;

impl Page {
    /// For a terminal 100 columns wide.
    pub fn terminal(&self) -> String {
        let mut parts = vec![fill(&self.title, "")];
        parts.extend(self.blocks.iter().map(block));
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n") + "\n"
    }
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(text) => fill(&format!("── {text} ──"), ""),
        Block::Text(text) => fill(text, ""),
        // Go is indented with tabs.
        Block::Code(_, text) => lines(
            text.lines()
                .map(|line| line.split('\t').map(plain).collect::<Vec<_>>().join("\t")),
        ),
        Block::Verdict(sentences) => lines(sentences.iter().map(|sentence| fill(sentence, "  "))),
        Block::Warnings(_) | Block::Chart(_) => String::new(),
        Block::Facts(facts) => labelled(facts),
        Block::Notes(notes) => labelled(&Fact::each("Note", notes)),
        Block::Grid(grid) if grid.caption.is_empty() => tables(grid),
        Block::Grid(grid) => format!("{}\n{}", tables(grid), fill(&grid.caption, "")),
    }
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("\n")
}

/// Lines break only at spaces, so that a name can be copied and searched for, and never before a unit of time.
fn fill(text: &str, indent: &str) -> String {
    const NO_BREAK: &str = "\u{a0}";
    let mut text = plain(text);
    let spaces: Vec<usize> = text.rmatch_indices(' ').map(|(place, _)| place).collect();
    for place in spaces {
        let next_word = text[place + 1..].split(|c: char| !c.is_alphabetic()).next();
        if text[..place].ends_with(|c: char| c.is_ascii_digit())
            && matches!(next_word, Some("ms" | "s" | "min" | "h"))
        {
            text.replace_range(place..=place, NO_BREAK);
        }
    }
    let options = Options::new(WIDTH)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&text, options).replace(NO_BREAK, " ")
}

fn labelled(facts: &[Fact]) -> String {
    let label = |fact: &Fact| match fact.depth {
        0 => plain(&fact.label),
        depth => format!("{}└▶ {}", "  ".repeat(depth - 1), plain(&fact.label)),
    };
    let longest_label = facts.iter().map(|fact| label(fact).width()).max();
    let width = longest_label.unwrap_or(0).min(24) + GAP;
    let indent = " ".repeat(width);
    lines(facts.iter().map(|fact| {
        fill(
            &format!("{:width$}{}", format!("{}  ", label(fact)), fact.text),
            &indent,
        )
    }))
}

/// One table, or several that repeat the labels if the figures do not all fit beside them.
fn tables(grid: &Grid) -> String {
    let labels: Vec<usize> = (0..grid.labels).collect();
    let width_of = |columns: &[usize]| {
        columns
            .iter()
            .map(|column| least_width(grid, *column) + GAP)
            .sum::<usize>()
    };
    let mut tables = Vec::new();
    let mut columns = labels.clone();
    for column in grid.labels..grid.headers.len() {
        let is_full = width_of(&columns) + least_width(grid, column) > WIDTH;
        if is_full && columns.len() > labels.len() {
            tables.push(table(grid, &columns));
            columns.clone_from(&labels);
        }
        columns.push(column);
    }
    tables.push(table(grid, &columns));
    tables.join("\n\n")
}

/// A figure or a policy's name stays whole. Other text may break between words.
fn least_width(grid: &Grid, column: usize) -> usize {
    let longest_word = |text: &str| {
        plain(text)
            .split(' ')
            .map(UnicodeWidthStr::width)
            .max()
            .unwrap_or(0)
    };
    let cells = grid.lines.iter().map(|line| {
        let text = &line.cells[column].text;
        if column >= grid.labels || (column == 0 && line.policy.is_some()) {
            plain(text).width()
        } else {
            longest_word(text)
        }
    });
    cells.fold(longest_word(&grid.headers[column]), usize::max)
}

fn table(grid: &Grid, columns: &[usize]) -> String {
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH as u16);
    table.set_header(columns.iter().map(|column| plain(&grid.headers[*column])));
    for line in &grid.lines {
        table.add_row(
            columns
                .iter()
                .map(|column| plain(&line.cells[*column].text)),
        );
    }
    for (column, index) in table.column_iter_mut().zip(columns) {
        let gap = if *index == 0 { 0 } else { GAP };
        let least = u16::try_from(least_width(grid, *index) + gap).unwrap_or(u16::MAX);
        column.set_padding((gap as u16, 0));
        column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(least)));
        if *index >= grid.labels {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
