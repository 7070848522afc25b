//! Connections and requests, within bounds.

use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::reply::{Reply, refusal};
use super::server::LiveServer;

/// Further connections wait in the kernel's backlog.
const MOST_CONNECTIONS: usize = 4_096;
const LARGEST_HEAD: usize = 64 << 10;
/// Bodies are counted and thrown away, never held.
const LARGEST_BODY: u64 = 32 << 20;
/// For a request's head to arrive, and again for its body.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn accept(listener: TcpListener, server: Rc<LiveServer>) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            // Most likely out of file descriptors, until a connection ends.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let server = server.clone();
        tokio::task::spawn_local(async move {
            let _ = stream.set_nodelay(true);
            let service = service_fn(|request| respond(&server, peer.ip(), request));
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .max_buf_size(LARGEST_HEAD);
            // A malformed request or a dropped connection concerns no one else.
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}

/// An error closes the connection with no answer.
async fn respond(
    server: &LiveServer,
    peer: IpAddr,
    request: Request<Incoming>,
) -> Result<Reply, &'static str> {
    let (head, body) = request.into_parts();
    let bytes = if body.is_end_stream() {
        0
    } else {
        tokio::time::timeout(PATIENCE, measure(body))
            .await
            .map_err(|_| "the body is too slow")??
    };
    if bytes > LARGEST_BODY {
        return Ok(refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is past the limit of 32 MiB",
        ));
    }
    let cost = match server.cost(&head.headers, bytes) {
        Ok(cost) => cost,
        Err(header) => {
            return Ok(refusal(
                StatusCode::BAD_REQUEST,
                &format!("the {header} header must be a whole number"),
            ));
        }
    };
    let response = server
        .answer(&head.headers, peer, cost)
        .await
        .ok_or("the server is stopping")?;
    Ok(server.replies.to(&response, &cost))
}

/// The body's size, or some size past [`LARGEST_BODY`].
async fn measure(mut body: Incoming) -> Result<u64, &'static str> {
    let mut bytes = 0;
    while bytes + body.size_hint().lower() <= LARGEST_BODY {
        let Some(frame) = body.frame().await else {
            return Ok(bytes);
        };
        bytes += frame
            .map_err(|_| "the body broke off")?
            .data_ref()
            .map_or(0, |data| data.len() as u64);
    }
    Ok(u64::MAX)
}
