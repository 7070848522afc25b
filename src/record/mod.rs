//! One trial in detail: its timeline, its trace, and its playback in the playground.

mod bottleneck;
mod playback;
mod recorder;
mod thinned;
mod timeline;
mod trace;
mod traffic;

pub(crate) use bottleneck::{Bottleneck, BottleneckWatch, Problem};
pub(crate) use playback::playback;
pub(crate) use playback::{Play, Playback};
pub(crate) use recorder::Recorder;
pub(crate) use timeline::CallTrack;
pub use timeline::{Counts, LimitTimeline, NodeTimeline, Outcome, Timeline, WindowOutcome};
pub(crate) use trace::trace;
pub use trace::{TraceEvent, Traced, TracedTrial};
pub use traffic::Edge;
pub(crate) use traffic::edges_of;
