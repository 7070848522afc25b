//! The playground: a page, and the engine that answers it.
//!
//! The engine keeps nothing between requests. Each holds the scenario's text and files, and asks one thing.
//! `page/protocol.js` describes the same messages from the page's side.

mod controls;
mod description;
mod diagram;
mod document;
mod engine;
#[cfg(feature = "serve")]
mod http;
mod key_table;
mod parts;
mod playground;
mod request;
mod run;
mod storm;
mod tools;
mod wording;

#[cfg(feature = "serve")]
pub(crate) use http::serve;
pub use playground::Playground;
