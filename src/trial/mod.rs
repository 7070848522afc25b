//! One trial: the model, and the wiring that moves attempts between clients and servers.
//!
//! Within one instant, events go in this order, and otherwise as they were scheduled:
//! 1. service ends and answers arrive, so that capacity comes free;
//! 2. attempts arrive, or are shed;
//! 3. timeouts and deadlines fire;
//! 4. retries and waiting attempts are sent;
//! 5. new calls start, shuffled across clients and groups.

mod attempts;
mod calls;
mod direct;
mod guard;
mod health;
mod latencies;
mod metric;
mod model;
mod observer;
mod tally;
mod world;

pub(crate) use guard::Overrun;
pub(crate) use health::Recovery;
pub(crate) use latencies::Latencies;
pub(crate) use metric::{Column, Metric, Section};
pub(crate) use model::{Group, Layer, Model, Node, Target};
pub(crate) use observer::{CallId, Ending, Note, Observer};
pub(crate) use tally::Tally;
#[cfg(feature = "serve")]
pub(crate) use world::World;

use crate::protocol::EPOCH;

/// Memory that one thread reuses from trial to trial.
#[derive(Default)]
pub(crate) struct Workspace {
    direct: Option<direct::Storage>,
    world: Option<world::Storage>,
}

impl Workspace {
    /// Runs trial number `trial` and appends its value for each of the model's columns; NaN if it has none.
    pub fn run<'a>(
        &mut self,
        model: &'a Model,
        trial: u64,
        observer: Option<Box<dyn Observer + 'a>>,
        values: &mut Vec<f64>,
    ) -> Result<(), Overrun> {
        if model.is_direct {
            return direct::run(
                model,
                trial,
                self.direct.get_or_insert_default(),
                observer,
                values,
            );
        }
        let mut world = world::World::new(
            model,
            trial,
            EPOCH,
            self.world.take().unwrap_or_default(),
            observer,
        );
        world.run()?;
        self.world = Some(world.finish(values));
        Ok(())
    }
}
