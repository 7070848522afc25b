//! A page as one HTML file that needs no network, and no scripts to be read.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::{Chart, hex};
use super::figures::plain;
use super::page::{Block, Grid, Page};
use crate::study::Results;

const CONTENT_POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(crate) fn render(page: &Page, charts: &[Chart], results: &Results) -> String {
    let policies = results
        .by_point()
        .next()
        .unwrap_or_default()
        .iter()
        .map(|row| &row.policy);
    let scenario =
        toml::to_string(&results.scenario).unwrap_or_else(|_| format!("{:#}", results.scenario));
    let shard = results
        .shard
        .map_or(String::new(), |shard| format!(" --shard {shard}"));
    let verb = if results
        .observed
        .as_ref()
        .is_some_and(|observed| observed.alone)
    {
        "serve"
    } else {
        "run"
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                link rel="icon" href="data:,";
                title { (plain(&page.title)) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                h1 { (plain(&page.title)) }
                fieldset #policies hidden {
                    legend { "Show" }
                    @for (index, name) in policies.enumerate() {
                        label { input type="checkbox" checked value=(index); (swatch(index)) (plain(name)) }
                    }
                }
                @for part in &page.blocks { (block(part)) }
                @for chart in charts {
                    figure data-name=(chart.name) {
                        // Charts escape their own text.
                        div .scroll { (PreEscaped(&chart.svg)) }
                    }
                }
                h2 { "Reproduce" }
                p { "Save the scenario below as " code { "scenario.toml" } " and run this with retrystorm " (results.version) ":" }
                pre #command { "retrystorm " (verb) " scenario.toml" (shard) " --out out" }
                details open { summary { "The scenario, with every default written out" } pre #scenario { (scenario) } }
                footer { (plain(&page.footer)) }
                script { (PreEscaped(include_str!("report.js"))) }
            }
        }
    };
    page.into_string() + "\n"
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
    html! { span .swatch style={ "background:" (hex(policy)) } {} }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Heading(text) => h2 { (plain(text)) },
            Block::Text(text) => p { (prose(text)) },
            Block::Code(text) => pre { (text) },
            Block::Verdict(lines) => div .verdict { @for line in lines { p { (prose(line)) } } },
            Block::Facts(facts) => dl { @for fact in facts { dt { (fact.label) } dd { (prose(&fact.text)) } } },
            Block::Notes(notes) => dl { @for note in notes { dt { "Note" } dd { (prose(note)) } } },
            Block::Grid(grid) => (table(grid)),
        }
    }
}

fn table(grid: &Grid) -> Markup {
    html! {
        div .scroll {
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
