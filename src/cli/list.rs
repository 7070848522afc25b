use clap::{Args, ValueEnum};

use super::output::PageFormat;
use crate::error::Result;
use crate::{Page, Topic};

#[derive(Args)]
pub(super) struct List {
    /// One topic, in full. Without it: scenarios, policies and providers in brief
    topic: Option<Choice>,
    /// How to print it
    #[arg(long, value_enum, default_value = "table")]
    format: PageFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    Scenarios,
    #[value(alias = "presets")]
    Policies,
    Options,
    Providers,
    Metrics,
    Keys,
}

impl List {
    pub fn execute(self) -> Result {
        let topics: &[Topic] = match self.topic {
            None => &[Topic::Scenarios, Topic::Policies, Topic::Providers],
            Some(Choice::Scenarios) => &[Topic::Scenarios],
            Some(Choice::Policies) => &[Topic::Policies],
            Some(Choice::Options) => &[Topic::Options],
            Some(Choice::Providers) => &[Topic::Providers],
            Some(Choice::Metrics) => &[Topic::Metrics],
            Some(Choice::Keys) => &[Topic::Keys],
        };
        self.format
            .print(&Page::listing(topics, self.topic.is_some()))
    }
}
