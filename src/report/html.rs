//! A page as one HTML file that needs no network, and no scripts to be read.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::{ChartOptions, PageChart, Theme, colour, darkening_rules, draw_for_page};
use super::context::Context;
use super::figures::{listed, plain};
use super::page::{Block, Grid, Page};
use super::reproduce::Recipe;
use crate::results::Recordings;

const CONTENT_POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// Tables with more lines than this go to the very end.
const SHORT_TABLE: usize = 15;
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("page_assets/axes.js"),
    include_str!("page_assets/redraw.js"),
    include_str!("page_assets/readout.js"),
    include_str!("page_assets/report.js"),
);

/// The verdict comes first, then the warnings, the assumptions and the charts.
pub(crate) fn render(
    page: &Page,
    context: &Context,
    recordings: &Recordings,
    options: &ChartOptions,
) -> String {
    let blocks_that = |is_wanted: fn(&Block) -> bool| {
        page.blocks
            .iter()
            .filter(move |block| is_wanted(block))
            .map(block)
    };
    let tables = html! { @for part in blocks_that(|block| matches!(block, Block::Grid(_) | Block::Heading(_))) { (part) } };
    let has_long_table = page
        .blocks
        .iter()
        .any(|block| matches!(block, Block::Grid(grid) if grid.lines.len() > SHORT_TABLE));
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
                @for part in blocks_that(|block| matches!(block, Block::Verdict(_))) { (part) }
                (labelled("Warning", &page.warnings))
                @for part in blocks_that(|block| matches!(block, Block::Notes(_))) { (part) }
                @for part in blocks_that(|block| matches!(block, Block::Facts(_) | Block::Text(_) | Block::Code(_, _))) { (part) }
                (switches(context))
                @for chart in draw_for_page(context, recordings, options) { (figure(&chart)) }
                @if !has_long_table { h2 { "Figures" } (tables) }
                (reproduce(context))
                @if has_long_table { h2 { "Figures" } (tables) }
                footer { (plain(&page.footer)) }
            }
            script { (PreEscaped(SCRIPT)) } }
        }
    };
    markup.into_string() + "\n"
}

impl Page {
    /// Its blocks in the order of a terminal, to go inside another page.
    pub(crate) fn html_fragment(&self) -> String {
        html! { @for part in &self.blocks { (block(part)) } }.into_string()
    }

    /// A result's page in two parts, to go above and below its charts: what it finds, and what that rests on.
    pub(crate) fn findings_and_grounds(&self) -> [String; 2] {
        let blocks_that = |is_wanted: fn(&Block) -> bool| html! { @for part in self.blocks.iter().filter(|part| is_wanted(part)) { (block(part)) } };
        let findings = html! {
            (blocks_that(|block| matches!(block, Block::Verdict(_))))
            (blocks_that(|block| matches!(block, Block::Grid(_) | Block::Heading(_))))
            (labelled("Warning", &self.warnings))
            (blocks_that(|block| matches!(block, Block::Notes(_))))
        };
        let grounds = blocks_that(|block| {
            matches!(block, Block::Facts(_) | Block::Text(_) | Block::Code(..))
        });
        [findings, grounds].map(Markup::into_string)
    }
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
        figure data-name=(chart.wide.name) {
            div .scroll { (PreEscaped(&chart.wide.svg)) }
            template { (PreEscaped(&chart.narrow.svg)) }
        }
    }
}

fn reproduce(context: &Context) -> Markup {
    let recipe = Recipe::of(context.results);
    let logs: Vec<_> = recipe.logs.iter().map(|name| format!("`{name}`")).collect();
    html! {
        h2 { "Reproduce" }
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
            Block::Verdict(lines) => div .verdict { @for line in lines { p { (prose(line)) } } },
            Block::Facts(facts) => dl { @for fact in facts { dt { (fact.label) } dd { (prose(&fact.text)) } } },
            Block::Notes(notes) => (labelled("Note", notes)),
            Block::Grid(grid) => (table(grid)),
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
                        td .number[index >= grid.labels] data-value=[cell.value] title=[&cell.detail] {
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
