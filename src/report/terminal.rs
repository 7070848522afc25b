//! A page as plain text, 100 columns wide.

use comfy_table::{CellAlignment, ContentArrangement, Table};
use textwrap::Options;

use super::figures::plain;
use super::page::{Block, Fact, Grid, Page};

const WIDTH: usize = 100;

impl Page {
    /// For a terminal 100 columns wide.
    pub fn terminal(&self) -> String {
        let fill = |text: &str, options: Options| {
            textwrap::fill(
                &plain(text),
                options.word_splitter(textwrap::WordSplitter::NoHyphenation),
            )
        };
        let paragraph = |text: &str| fill(text, Options::new(WIDTH));
        let block = |block: &Block| match block {
            Block::Heading(text) => paragraph(&format!("── {text} ──")),
            Block::Text(text) => paragraph(text),
            Block::Code(text) => text.lines().map(plain).collect::<Vec<_>>().join("\n"),
            Block::Verdict(lines) => lines
                .iter()
                .map(|line| fill(line, Options::new(WIDTH).subsequent_indent("  ")))
                .collect::<Vec<_>>()
                .join("\n"),
            Block::Facts(facts) => {
                let width = facts
                    .iter()
                    .map(|fact| fact.label.chars().count())
                    .max()
                    .unwrap_or(0)
                    .min(24)
                    + 2;
                let indent = " ".repeat(width);
                let fact = |Fact { label, text }: &Fact| {
                    fill(
                        &format!("{:width$}{text}", format!("{label}  ")),
                        Options::new(WIDTH).subsequent_indent(&indent),
                    )
                };
                facts.iter().map(fact).collect::<Vec<_>>().join("\n")
            }
            Block::Grid(grid) if grid.caption.is_empty() => table(grid),
            Block::Grid(grid) => format!("{}\n{}", table(grid), paragraph(&grid.caption)),
        };
        let parts = [paragraph(&self.title)]
            .into_iter()
            .chain(self.blocks.iter().map(block));
        parts
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
            + "\n"
    }
}

fn table(grid: &Grid) -> String {
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH as u16);
    table.set_header(grid.headers.iter().map(|header| plain(header)));
    table.add_rows(
        grid.lines
            .iter()
            .map(|line| line.cells.iter().map(|cell| plain(&cell.text))),
    );
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
        if index >= grid.labels {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
