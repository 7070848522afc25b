//! From TOML or JSON, presets and overrides to validated models, with errors that point at the line.
//!
//! A [`Scenario`] is a file as written and an ordered list of edits. [`read`] opens the file, and [`edit`] applies the
//! edits. A [`Plan`] does that for each point of a sweep, and [`compile`] makes a model of each row.

mod changes;
mod compile;
mod definition;
mod edit;
mod guess;
mod guess_wording;
mod overrides;
mod own_policies;
mod plan;
mod read;
mod record;
mod usual_ranges;

pub use changes::SettingChange;
pub(crate) use changes::setting_changes;
pub(crate) use compile::MOST_DEPENDENCIES;
pub use definition::Scenario;
pub(crate) use edit::edits::{BASED_ON, Override, VARIANT};
pub(crate) use edit::key_path::{KeyPath, key_of};
pub(crate) use edit::rewriting::rewrite::Rewrite;
pub(crate) use edit::rewriting::toml_tree::{as_typed, find as value_at};
pub(crate) use edit::sweep::{Scale, Span};
pub(crate) use guess::Guess;
pub use overrides::Overrides;
pub(crate) use plan::Plan;
pub use plan::Point;
pub(crate) use read::assumption::Range;
pub(crate) use read::attachments::{Attachments, PROGRAM_ROW};
pub(crate) use read::configs::{ConfigOnDisk, load_config};
pub(crate) use read::document::{Document, MOST_SERVICES, RequireAt};
pub(crate) use read::mistakes::with_advice_on_columns;
pub(crate) use read::packed::{LARGEST_FILES, MOST_POINTS_IN_A_PAGE, Packed};
pub use read::presets::Preset;
pub(crate) use read::schema;
pub(crate) use read::sources::{
    Sources, bare_names, file_name, logs_named_in, relative_path, rename_logs, rename_logs_under,
    resolved,
};
pub(crate) use read::text::{Contents, LARGEST_RESULT, read_file};
