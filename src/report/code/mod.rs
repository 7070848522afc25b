//! An export as text. Each language is a template, and a few words for its formulas.

mod language;
mod program;
