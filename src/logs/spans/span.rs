//! Spans, once they have been read.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexSet;

use crate::units::Nanos;

/// An index into [`Spans::names`].
pub(crate) type Name = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SpanKind {
    #[default]
    Internal,
    Server,
    Client,
    /// A message that is produced or consumed, or other work that its parent does not wait for.
    Detached,
}

/// Ids are hashes of their text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub trace: u64,
    pub id: u64,
    pub parent: Option<u64>,
    pub start: Nanos,
    pub end: Nanos,
    /// A hash of its name, its address and its query. A retry has the same as the attempt before it.
    pub target: u64,
    pub service: Name,
    /// What a client span says that it calls.
    pub peer: Option<Name>,
    pub kind: SpanKind,
    /// `None` if there was no answer, or the span does not say. A status of gRPC is mapped to HTTP.
    pub http_status: Option<u16>,
    pub failed: bool,
    /// It says that it is a retry.
    pub is_resend: bool,
    pub from_proxy: bool,
    pub is_health_check: bool,
}

impl Span {
    pub fn duration(&self) -> Nanos {
        self.end - self.start
    }
}

/// A span whose names have no numbers yet.
#[derive(Default)]
pub(super) struct SpanWithNames {
    pub span: Span,
    pub peer: Option<Box<str>>,
    /// A sidecar's span names the application beside it.
    pub own_service: Option<Box<str>>,
}

/// The process that sent some spans.
#[derive(Default)]
pub(super) struct Process {
    pub service: Option<String>,
    pub instance: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Spans {
    pub all: Vec<Span>,
    /// Those of services and of peers.
    pub names: IndexSet<String>,
    /// Each service with each of its processes, and whether that is a sidecar.
    instances: HashSet<(Name, u64, bool)>,
}

impl Spans {
    pub(super) fn add(&mut self, process: &Process, named: SpanWithNames) {
        let service = named.own_service.as_deref().or(process.service.as_deref());
        let service = self.name(service.unwrap_or("unknown_service"));
        let peer = named.peer.map(|peer| self.name(&peer));
        if let Some(instance) = process.instance {
            self.instances
                .insert((service, instance, named.span.from_proxy));
        }
        self.all.push(Span {
            service,
            peer,
            ..named.span
        });
    }

    fn name(&mut self, text: &str) -> Name {
        let known = self.names.get_index_of(text);
        known.unwrap_or_else(|| self.names.insert_full(text.to_owned()).0) as Name
    }

    /// How many processes of `service` sent spans; 0 if they do not say who they are.
    pub fn instances_of(&self, service: Name) -> usize {
        // A sidecar and its application are one replica, though they may give different names.
        let count = |sidecars: bool| {
            self.instances
                .iter()
                .filter(|(name, _, is_sidecar)| *name == service && *is_sidecar == sidecars)
                .count()
        };
        count(false).max(count(true))
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// `None` for an id that is empty or all zeros. Jaeger drops leading zeros from some ids and not from others.
pub(super) fn id_of(text: &str) -> Option<u64> {
    let digits = text.trim_start_matches('0');
    (!digits.is_empty()).then(|| hash(digits))
}
