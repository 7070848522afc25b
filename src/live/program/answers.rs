//! The answer to one of a program's requests: whole, or as a stream in two parts.

use std::time::{Duration, UNIX_EPOCH};

use super::messages::AnswerPart;
use crate::live::driven::HttpAnswer;
use crate::live::prompt::split_after_first_token;
use crate::live::reader::PricedRequest;
use crate::live::reply::Replies;
use crate::protocol::{EPOCH, Response};
use crate::trial::Model;
use crate::units::Nanos;

pub(super) struct OpenRequest {
    pub id: u64,
    pub priced: PricedRequest,
    /// From its first token to its end. Zero unless it is a stream.
    pub time_of_stream: Nanos,
    /// What is left of a stream that has begun.
    pub rest_of_stream: Option<String>,
    pub first_token_at: Option<Nanos>,
}

impl OpenRequest {
    /// Up to the first token of the `success` that is to come.
    pub fn first_part(&mut self, replies: &Replies, success: &Response, now: Nanos) -> AnswerPart {
        let mut part = self.whole(replies, success, now);
        let rest = split_after_first_token(&mut part.body);
        part.more = rest.len();
        self.first_token_at = Some(now);
        self.rest_of_stream = Some(rest).filter(|rest| !rest.is_empty());
        part
    }

    /// The rest of a stream that has begun, or else the whole answer.
    pub fn last_part(mut self, replies: &Replies, response: &Response, now: Nanos) -> AnswerPart {
        let Some(rest) = self.rest_of_stream.take() else {
            return self.whole(replies, response, now);
        };
        AnswerPart {
            id: self.id,
            status: if response.succeeded() {
                response.status().0
            } else {
                HttpAnswer::RESET
            },
            headers: Vec::new(),
            body: rest,
            more: 0,
        }
    }

    fn whole(&self, replies: &Replies, response: &Response, now: Nanos) -> AnswerPart {
        let answer = HttpAnswer::from(replies.to(response, &self.priced, EPOCH + now));
        let date = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from(EPOCH + now));
        AnswerPart {
            id: self.id,
            status: answer.status,
            headers: [answer.headers, vec![("date".into(), date)]].concat(),
            body: answer.body,
            more: 0,
        }
    }
}

/// For a request that is ignored.
pub(super) fn plain_success(id: u64, model: &Model) -> AnswerPart {
    let body = model.nodes[0].settings.success_body.clone();
    AnswerPart {
        id,
        status: 200,
        headers: vec![("content-type".into(), "application/json".into())],
        body: body.unwrap_or_else(|| "{}".into()),
        more: 0,
    }
}
