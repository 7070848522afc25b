//! A page as Markdown.

use super::charts::Chart;
use super::figures::plain;
use super::page::{Block, ChartSlot, Fact, Grid, MORE_CHARTS, Page, opening_verdict};

/// `text`, with nothing left that Markdown would act on but simple code spans, whose content stays text.
fn escaped(text: &str) -> String {
    let text = plain(text);
    let parts: Vec<&str> = text.trim().split('`').collect();
    let is_simple = |code: &&str| !code.trim().is_empty() && !code.contains(['|', '\\']);
    if parts.len().is_multiple_of(2)
        || text.contains("``")
        || !parts.iter().skip(1).step_by(2).all(is_simple)
    {
        return literal(text.trim());
    }
    let part = |(index, part): (usize, &&str)| {
        if index % 2 == 1 {
            format!("`{part}`")
        } else {
            literal(part)
        }
    };
    parts.iter().enumerate().map(part).collect()
}

fn literal(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let is_word = |index: Option<usize>| {
        index
            .and_then(|index| chars.get(index))
            .is_some_and(|c| c.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (index, c) in chars.iter().enumerate() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            '_' if is_word(index.checked_sub(1)) && is_word(Some(index + 1)) => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => {
                escaped.extend(['\\', *c])
            }
            '>' | '-' | '+' | '=' if index == 0 => escaped.extend(['\\', *c]),
            _ => escaped.push(*c),
        }
    }
    escaped
}

impl Page {
    /// As Markdown, with a link to the SVG file of each of `charts`.
    pub fn markdown(&self, charts: &[Chart]) -> String {
        let images = |slot: ChartSlot| {
            let link = |chart: &Chart| format!("![{}]({}.svg)", escaped(&chart.title), chart.name);
            let placed = self.charts_in(slot, charts, |chart| chart.name);
            Vec::from_iter(placed.into_iter().map(link)).join("\n\n")
        };
        let block = |block: &Block| match block {
            Block::Heading(text) => format!("## {}", escaped(text)),
            Block::Text(text) => escaped(text),
            Block::Code(language, text) => fenced(language, text),
            Block::Notes(notes) => list(&Fact::each("Note", notes)),
            Block::Warnings(warnings) => list(&Fact::each("Warning", warnings)),
            Block::Verdict(lines) => lines
                .iter()
                .map(|line| with_bold_verdict(&escaped(line)))
                .collect::<Vec<_>>()
                .join("\n\n"),
            Block::Facts(facts) => list(facts),
            Block::Grid(grid) if grid.caption.is_empty() => table(grid),
            Block::Grid(grid) => format!("{}\n\n{}", table(grid), escaped(&grid.caption)),
            Block::Chart(ChartSlot::Rest) => match images(ChartSlot::Rest) {
                none if none.is_empty() => none,
                images => format!("## {MORE_CHARTS}\n\n{images}"),
            },
            Block::Chart(slot) => images(*slot),
        };
        let has_slots = self
            .blocks
            .iter()
            .any(|block| matches!(block, Block::Chart(_)));
        let title = (!self.title.is_empty()).then(|| format!("# {}", escaped(&self.title)));
        let parts = title
            .into_iter()
            .chain(self.blocks.iter().map(block))
            .chain((!has_slots).then(|| images(ChartSlot::Rest)))
            .chain([escaped(&self.footer)]);
        parts
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
            + "\n"
    }
}

fn with_bold_verdict(line: &str) -> String {
    match opening_verdict(line) {
        Some((word, rest)) => format!("**{word}**{rest}"),
        None => line.to_owned(),
    }
}

fn list(facts: &[Fact]) -> String {
    let item = |Fact { label, text, depth }: &Fact| {
        format!(
            "{}- **{}:** {}",
            "  ".repeat(*depth),
            escaped(label),
            escaped(text)
        )
    };
    facts.iter().map(item).collect::<Vec<_>>().join("\n")
}

/// The fence is longer than any run of backticks within, so that nothing there can close it.
fn fenced(language: &str, code: &str) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let lines: Vec<_> = code.lines().map(plain).collect();
    format!("{fence}{language}\n{}\n{fence}", lines.join("\n"))
}

fn table(grid: &Grid) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let header = line(grid.headers.iter().map(|header| escaped(header)).collect());
    let rule = line(
        (0..grid.headers.len())
            .map(|index| if index < grid.labels { "---" } else { "--:" }.to_owned())
            .collect(),
    );
    let body = grid
        .lines
        .iter()
        .map(|row| line(row.cells.iter().map(|cell| escaped(&cell.text)).collect()));
    [header, rule]
        .into_iter()
        .chain(body)
        .collect::<Vec<_>>()
        .join("\n")
}
