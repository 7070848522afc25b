//! The product from outside, through its library and its binary. A file for each behaviour.

mod api;
mod architecture;
mod arrivals;
mod bad_input;
mod chains;
mod charts;
mod clients;
mod compatibility;
mod costs;
mod docs;
mod estimates;
mod files;
mod floors;
mod hints;
mod libraries;
mod logs;
mod overload;
mod overrides;
mod properties;
mod published;
mod recovery;
mod servers;
mod slos;
mod studies;
mod support;
