//! From one request to its messages: any number of `progress` and `figures`, and then `answer` or `error`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::request::{PackedAsJson, Question, Request};
use super::wording::without_flags;
use super::{description, run, storm, tools};
use crate::error::{Error, Result};
use crate::run::{Progress, Runner};

/// The page hears of progress about this many times in a run.
const STEPS_OF_PROGRESS: u64 = 20;

pub(super) fn answer(
    request: &[u8],
    runner: Runner,
    send: impl Fn(String) + Send + Sync + 'static,
) {
    let send = Arc::new(move |message: Value| send(message.to_string()));
    let send_progress = send.clone();
    let last_step = AtomicU64::new(u64::MAX);
    let runner = runner.with_progress(move |Progress { done, expected }| {
        // Each doubling counts too, so that a very long run has an estimate early.
        let step = done * STEPS_OF_PROGRESS / expected.max(1) + u64::from((done + 1).ilog2());
        if last_step.swap(step, Ordering::Relaxed) != step {
            send_progress(json!({ "progress": { "done": done, "expected": expected } }));
        }
    });
    let send_figures = |figures: Value| send(json!({ "figures": figures }));
    send(match work(request, &runner, &send_figures) {
        Ok(answer) => json!({ "answer": answer }),
        Err(error) => json!({ "error": problem(&error) }),
    });
}

fn work(request: &[u8], runner: &Runner, send_figures: &dyn Fn(Value)) -> Result<Value> {
    let Request { scenario, question } = Request::read(request)?;
    let packed = scenario.decode()?;
    match question {
        Question::Describe { rewrites } => description::describe(&packed, rewrites),
        Question::Run(options) => run::run(&packed, &options, runner, send_figures),
        Question::Charts { saved, options } => run::draw_again(&packed, &saved, options, runner),
        Question::Save { file, saved } => run::save(&packed, file, saved, runner),
        Question::Import => tools::import(&packed, runner),
        Question::Storm {
            policies,
            point,
            trial,
        } => storm::storm(&run::open(&packed)?, &policies, point, trial, runner),
        Question::Advise { policy, server } => {
            tools::advise(&run::open(&packed)?, policy.as_deref(), server, runner)
        }
        Question::Export { policy, target } => {
            tools::export(&run::open(&packed)?, &policy, &target, runner)
        }
        Question::Share => Ok(json!(PackedAsJson::of(&packed.for_a_link()?))),
        Question::ShareLog { file, columns } => tools::share_log(&packed, &file, &columns),
        Question::Fit { file, columns } => tools::fit(&packed, &file, &columns, runner),
    }
}

fn problem(error: &Error) -> Value {
    json!({ "message": without_flags(&error.to_string()), "key": error.key(), "line": error.position().map(|position| position.line) })
}
