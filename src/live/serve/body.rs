//! The body of an answer: whole, or a stream that ends when the model's attempt does.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::body::{Body, Bytes, Frame, SizeHint};

use super::server::PendingAnswer;
use crate::live::prompt::split_after_first_token;

pub(super) struct AnswerBody {
    at_once: Option<Bytes>,
    at_the_end: Option<(Bytes, PendingAnswer)>,
}

impl AnswerBody {
    pub fn whole(text: String) -> Self {
        Self {
            at_once: Some(text.into()),
            at_the_end: None,
        }
    }

    /// The `events` up to the first token go at once.
    pub fn stream(mut events: String, pending: PendingAnswer) -> Self {
        let rest = split_after_first_token(&mut events);
        Self {
            at_once: Some(events.into()),
            at_the_end: Some((rest.into(), pending)),
        }
    }
}

impl Body for AnswerBody {
    type Data = Bytes;
    /// Returning one closes the connection in the middle of the stream.
    type Error = &'static str;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        if let Some(bytes) = self.at_once.take() {
            return Poll::Ready(Some(Ok(Frame::data(bytes))));
        }
        let Some((rest, pending)) = &mut self.at_the_end else {
            return Poll::Ready(None);
        };
        let answer = ready!(Pin::new(&mut pending.receiver).poll(context));
        let frame = match answer {
            Ok(response) if response.succeeded() => Ok(Frame::data(rest.clone())),
            _ => Err("the attempt failed after its first token"),
        };
        self.at_the_end = None;
        Poll::Ready(Some(frame))
    }

    fn is_end_stream(&self) -> bool {
        self.at_once.is_none() && self.at_the_end.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.at_the_end {
            None => {
                SizeHint::with_exact(self.at_once.as_ref().map_or(0, |bytes| bytes.len() as u64))
            }
            Some(_) => SizeHint::default(),
        }
    }
}
