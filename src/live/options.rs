//! How a live server reads its requests.

use std::io::Write;

use hyper::header::HeaderName;

use crate::units::Nanos;

#[derive(Clone, Debug)]
pub(crate) enum CostSource {
    Header(HeaderName),
    /// The body's size, in units of this many bytes.
    Body(u64),
}

pub(crate) struct Options {
    pub client_header: Option<HeaderName>,
    pub key_header: Option<HeaderName>,
    pub call_header: HeaderName,
    pub costs: Vec<(String, CostSource)>,
    pub duration: Option<Nanos>,
    pub log: Box<dyn Write>,
}
