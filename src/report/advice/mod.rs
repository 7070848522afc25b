//! Advice, in a few lines.

mod finding;
mod page;
mod tables;
mod trades;
