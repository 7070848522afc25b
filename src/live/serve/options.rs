//! How a live server reads its requests.

use std::io::Write;

use http::header::HeaderName;

use crate::live::pricing::CostSource;
use crate::units::Nanos;

pub(crate) struct Options {
    pub client_header: Option<HeaderName>,
    pub key_header: Option<HeaderName>,
    pub call_header: HeaderName,
    pub costs: Vec<(String, CostSource)>,
    pub duration: Option<Nanos>,
    pub log: Box<dyn Write>,
}
