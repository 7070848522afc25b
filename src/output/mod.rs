//! Whole outputs: a study's data, handed to the report, and then to a string or to files.

#[cfg(not(target_family = "wasm"))]
mod files;
#[cfg(not(target_family = "wasm"))]
mod folder;
#[cfg(not(target_family = "wasm"))]
mod manifest;
#[cfg(not(target_family = "wasm"))]
mod picture;
mod render;
mod report;

#[cfg(not(target_family = "wasm"))]
pub use folder::Folder;
#[cfg(not(target_family = "wasm"))]
pub use picture::Picture;
pub use render::Format;
pub use report::Report;
