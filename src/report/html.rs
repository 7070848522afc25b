//! A page as one HTML file that needs no network, and no scripts to be read.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::{ChartOptions, PageChart, Theme, colour, darkening_rules, draw_for_page};
use super::context::Context;
use super::figures::{listed, plain};
use super::page::{Block, ChartSlot, DETAILS, Grid, MORE_CHARTS, Page, opening_verdict};
use super::reproduce::Recipe;
use super::simulated;
use crate::results::Recordings;
use crate::units::counted;

const CONTENT_POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
const REPRODUCE: &str = "Reproduce";
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("page_assets/axes.js"),
    include_str!("page_assets/redraw.js"),
    include_str!("page_assets/readout.js"),
    include_str!("page_assets/print.js"),
    include_str!("page_assets/report.js"),
);

/// The page's blocks with the charts in their slots, then its details, and how to reproduce it.
pub(crate) fn render(
    page: &Page,
    context: &Context,
    recordings: &Recordings,
    options: &ChartOptions,
) -> String {
    let charts = draw_for_page(context, recordings, options);
    let charts_in = |slot: ChartSlot| page.charts_in(slot, &charts, |chart| chart.wide.name);
    // The contents go below the answer, and above the first figures.
    let is_figures = |block: &Block| matches!(block, Block::Grid(_) | Block::Chart(_));
    let (answer, rest) = page
        .blocks
        .split_at(page.blocks.iter().position(is_figures).unwrap_or(0));
    let mut contents = Vec::new();
    for part in rest {
        match part {
            Block::Heading(text) => contents.push((anchor(text), text.as_str())),
            Block::Chart(ChartSlot::Rest) => contents.extend(
                (charts_in(ChartSlot::Rest).iter())
                    .map(|chart| (anchor(chart.wide.name), chart.wide.title.as_str())),
            ),
            _ => {}
        }
    }
    contents.extend([DETAILS, REPRODUCE].map(|text| (anchor(text), text)));
    let is_dark = options.theme == Theme::Dark;
    let markup = html! {
        (DOCTYPE)
        html lang="en" .dark[is_dark] {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                link rel="icon" href="data:,";
                title { (plain(&page.title)) }
                style {
                    (PreEscaped(include_str!("page_assets/report.css")))
                    "@media screen and (prefers-color-scheme: dark) {" (PreEscaped(darkening_rules())) "}"
                }
            }
            body { main {
                h1 { (plain(&page.title)) }
                @for part in answer { (block(part)) }
                nav aria-label="Contents" { @for (anchor, text) in &contents { a href={ "#" (anchor) } { (plain(text)) } " " } }
                (switches(context))
                @for part in rest {
                    @match part {
                        Block::Heading(text) => h2 id=(anchor(text)) { (plain(text)) },
                        Block::Chart(slot) => {
                            @if *slot == ChartSlot::Rest && !charts_in(*slot).is_empty() { h2 { (MORE_CHARTS) } }
                            @for chart in charts_in(*slot) { (figure(chart)) }
                        }
                        _ => (block(part)),
                    }
                }
                (details(page))
                (reproduce(context))
                footer { (plain(&page.footer)) }
            }
            script { (PreEscaped(SCRIPT)) } }
        }
    };
    markup.into_string() + "\n"
}

impl Page {
    /// Its blocks without the warnings, to go inside another page.
    pub(crate) fn html_fragment(&self) -> String {
        let parts = self
            .blocks
            .iter()
            .filter(|part| !matches!(part, Block::Warnings(_)));
        html! { @for part in parts { (block(part)) } }.into_string()
    }

    /// A result's page in two parts, to go above and below its charts: what it finds, and what that rests on.
    pub(crate) fn findings_and_grounds(&self) -> [String; 2] {
        let begins_grounds =
            |part: &Block| matches!(part, Block::Heading(text) if text == simulated::HEADING);
        let (findings, grounds) = self
            .blocks
            .split_at(self.blocks.iter().position(begins_grounds).unwrap_or(0));
        [
            html! { @for part in findings { (block(part)) } },
            html! { @for part in grounds { (block(part)) } (details(self)) },
        ]
        .map(Markup::into_string)
    }
}

/// The `id` of a section or a chart.
fn anchor(name: &str) -> String {
    let letters = name
        .to_ascii_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("to-{letters}")
}

fn details(page: &Page) -> Markup {
    html! { details .all-figures id=(anchor(DETAILS)) { summary { (DETAILS) } @for part in &page.details { (block(part)) } } }
}

fn switches(context: &Context) -> Markup {
    let rows = context.results.by_point().next().unwrap_or_default();
    html! {
        fieldset #policies hidden {
            legend { "Show" }
            @for (index, row) in rows.iter().enumerate() {
                label { input type="checkbox" autocomplete="off" checked value=(index); (swatch(index)) (plain(&row.policy)) }
            }
        }
    }
}

/// Charts escape their own text.
fn figure(chart: &PageChart) -> Markup {
    html! {
        figure id=(anchor(chart.wide.name)) data-name=(chart.wide.name) {
            div .scroll { (PreEscaped(&chart.wide.svg)) }
            template { (PreEscaped(&chart.narrow.svg)) }
        }
    }
}

fn reproduce(context: &Context) -> Markup {
    let recipe = Recipe::of(context.results);
    let logs: Vec<_> = recipe.logs.iter().map(|name| format!("`{name}`")).collect();
    html! {
        h2 id=(anchor(REPRODUCE)) { (REPRODUCE) }
        p { "Save the scenario below as " code { "scenario.toml" } " and run this with retrystorm " (context.results.version) ":" }
        pre #command { (plain(&recipe.command)) }
        @if !logs.is_empty() {
            p #logs { (prose(&format!("It needs a log that is not in this page: put {} in the same folder.", listed(&logs)))) }
        }
        @if recipe.has_rust_policy {
            p { "One of its policies is a program's own code, and runs only from the program that defines it." }
        }
        details open { summary { "The scenario, with every default written out" } pre #scenario tabindex="0" { (recipe.scenario) } }
    }
}

fn labelled(label: &str, texts: &[String]) -> Markup {
    html! {
        @if !texts.is_empty() {
            dl .(label.to_lowercase() + "s") { @for text in texts { dt { (label) } dd { (prose(text)) } } }
        }
    }
}

fn verdict_line(line: &str) -> Markup {
    match opening_verdict(line) {
        Some((word, rest)) => html! { strong .(word.to_lowercase()) { (word) } (prose(rest)) },
        None => prose(line),
    }
}

/// Text between backticks is set as code.
fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, part) in plain(text).split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (plain(text)) }
    }
}

fn swatch(policy: usize) -> Markup {
    let [light, dark] = [Theme::Light, Theme::Dark].map(|theme| theme.hex(colour(Some(policy))));
    html! { span .swatch style={ "background:light-dark(" (light) "," (dark) ")" } {} }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Heading(text) => h3 { (plain(text)) },
            Block::Text(text) => p { (prose(text)) },
            Block::Code(_, text) => pre tabindex="0" { (text) },
            Block::Verdict(lines) => div .verdict { @for line in lines { p { (verdict_line(line)) } } },
            Block::Facts(facts) => dl { @for fact in facts { dt data-depth=[(fact.depth > 0).then_some(fact.depth)] { ("\u{2003}".repeat(fact.depth.saturating_sub(1))) (plain(&fact.label)) } dd { (prose(&fact.text)) } } },
            Block::Notes(notes) => (labelled("Note", notes)),
            Block::Grid(grid) => (table(grid)),
            Block::Warnings(warnings) => details .warning-list open {
                summary { (counted(warnings.len() as u64, "warning")) }
                (labelled("Warning", warnings))
            },
            Block::Chart(_) => {},
        }
    }
}

fn table(grid: &Grid) -> Markup {
    html! {
        div .scroll tabindex="0" {
            table {
                thead { tr { @for (index, header) in grid.headers.iter().enumerate() {
                    th scope="col" .number[index >= grid.labels] { (plain(header)) }
                } } }
                tbody { @for line in &grid.lines {
                    tr data-policy=[line.policy] { @for (index, cell) in line.cells.iter().enumerate() {
                        td .number[index >= grid.labels] data-heading=(plain(&grid.headers[index])) data-value=[cell.value] title=[&cell.detail] {
                            @if let (0, Some(policy)) = (index, line.policy) { (swatch(policy)) }
                            (plain(&cell.text))
                        }
                    } }
                } }
            }
        }
        @if !grid.caption.is_empty() { p .caption { (plain(&grid.caption)) } }
    }
}
