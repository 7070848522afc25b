//! The simulation kernel: ordered events, random streams and storage. It knows nothing of retries.

mod fifo;
mod queue;
mod random;
mod slab;
mod wheel;

pub(crate) use fifo::Fifo;
pub(crate) use queue::{Queue, Turn};
pub use random::Random;
pub(crate) use random::{Seed, mix};
pub(crate) use slab::{Handle, Slab, Slot};
pub(crate) use wheel::Wheel;
