//! The page and its engine on loopback, for this machine's browser and no other site.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{Notify, Semaphore};

use super::playground::Playground;
use super::request::LARGEST_REQUEST;
use crate::run::{Canceller, Runner};

const MOST_CONNECTIONS: usize = 64;
/// Further requests wait their turn.
const MOST_REQUESTS_AT_WORK: usize = 16;
const LARGEST_HEAD: usize = 64 << 10;
/// For a request's head to arrive, and again for its body.
const PATIENCE: Duration = Duration::from_secs(30);
const LOOPBACK_NAMES: [&str; 2] = ["127.0.0.1", "localhost"];

type HttpReply = Response<Either<Full<Bytes>, Messages>>;

/// Serves until `stop` is notified.
pub(crate) fn serve(
    playground: &Playground,
    listener: std::net::TcpListener,
    stop: &Notify,
) -> io::Result<()> {
    let page = Bytes::from(playground.page_for_a_server());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MOST_REQUESTS_AT_WORK)
        .build()?;
    listener.set_nonblocking(true)?;
    let served = runtime.block_on(async {
        tokio::spawn(accept(TcpListener::from_std(listener)?, page));
        stop.notified().await;
        Ok(())
    });
    runtime.shutdown_background();
    served
}

async fn accept(listener: TcpListener, page: Bytes) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of file descriptors, until a connection ends.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let page = page.clone();
        tokio::spawn(async move {
            let _ = stream.set_nodelay(true);
            let service = service_fn(|request| async {
                Ok::<_, Infallible>(respond(request, page.clone()).await)
            });
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .max_header_size(LARGEST_HEAD);
            // The page drops a connection whenever it cancels a request.
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}

async fn respond(request: Request<Incoming>, page: Bytes) -> HttpReply {
    if !is_from_our_page(request.headers()) {
        return refuse(
            StatusCode::FORBIDDEN,
            "the playground answers only its own page, at 127.0.0.1 or localhost",
        );
    }
    match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, "/") => reply(
            StatusCode::OK,
            "text/html; charset=utf-8",
            Either::Left(page.into()),
        ),
        (&Method::POST, "/engine") => match receive(request.into_body()).await {
            Ok(body) => reply(
                StatusCode::OK,
                "application/x-ndjson",
                Either::Right(Messages::answering(body)),
            ),
            Err(refusal) => *refusal,
        },
        _ => refuse(StatusCode::NOT_FOUND, "the playground is at /"),
    }
}

/// Another site's script shows its own `Origin`. One that has pointed its name at 127.0.0.1 shows that name as `Host`.
/// The port may be any, so that the page can be forwarded over SSH.
fn is_from_our_page(headers: &HeaderMap) -> bool {
    let Some(host) = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok())
    else {
        return false;
    };
    let (name, port) = host.split_once(':').unwrap_or((host, "80"));
    let is_loopback = LOOPBACK_NAMES.contains(&name) && port.parse::<u16>().is_ok();
    let is_same_origin = headers
        .get(header::ORIGIN)
        .is_none_or(|origin| *origin == format!("http://{host}"));
    is_loopback && is_same_origin
}

async fn receive(body: Incoming) -> Result<Bytes, Box<HttpReply>> {
    let too_large = || {
        refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!(
                "the request is past the limit of {} MiB",
                LARGEST_REQUEST >> 20
            ),
        )
    };
    if body.size_hint().lower() > LARGEST_REQUEST as u64 {
        return Err(too_large().into());
    }
    let refusal =
        match tokio::time::timeout(PATIENCE, Limited::new(body, LARGEST_REQUEST).collect()).await {
            Ok(Ok(whole)) => return Ok(whole.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => too_large(),
            Ok(Err(_)) => refuse(StatusCode::BAD_REQUEST, "the request broke off"),
            Err(_) => refuse(StatusCode::REQUEST_TIMEOUT, "the request is too slow"),
        };
    Err(refusal.into())
}

fn refuse(status: StatusCode, reason: &str) -> HttpReply {
    reply(
        status,
        "text/plain; charset=utf-8",
        Either::Left(format!("{reason}\n").into()),
    )
}

fn reply(
    status: StatusCode,
    content_type: &'static str,
    body: Either<Full<Bytes>, Messages>,
) -> HttpReply {
    let mut reply = Response::new(body);
    *reply.status_mut() = status;
    for (name, value) in [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ] {
        reply
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    reply
}

/// The engine's messages, a line each. When the page stops reading, this is dropped and the work is cancelled.
struct Messages {
    lines: UnboundedReceiver<String>,
    canceller: Canceller,
}

impl Messages {
    fn answering(request: Bytes) -> Self {
        let runner = Runner::new();
        let canceller = runner.canceller();
        let (sender, lines) = unbounded_channel();
        tokio::task::spawn_blocking(move || {
            Playground::answer(&request, runner, move |message| {
                let _ = sender.send(message + "\n");
            });
        });
        Self { lines, canceller }
    }
}

impl Body for Messages {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let line = self.lines.poll_recv(context);
        line.map(|line| line.map(|line| Ok(Frame::data(line.into()))))
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        self.canceller.cancel();
    }
}
