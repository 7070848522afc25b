//! Connections and requests, within bounds.

use std::cell::Cell;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::{Domain, SockRef, Socket, Type};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;

use super::body::AnswerBody;
use super::server::{LiveServer, Outcome};
use crate::live::reader::{Content, Refusal};

/// Further connections wait in the kernel's backlog.
const MOST_CONNECTIONS: usize = 4_096;
const LARGEST_HEAD: usize = 64 << 10;

const LARGEST_BODY: u64 = 32 << 20;
/// For a request's head to arrive, and again for its body.
const PATIENCE: Duration = Duration::from_secs(30);

/// Listens so that a whole herd can connect at once.
pub(crate) fn listen(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    // The standard library's backlog is 128, and a client that finds it full tries again only after a second.
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // On Windows this would let a second server take the same port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&address.into())?;
    socket.listen(MOST_CONNECTIONS as i32)?;
    // The usual soft limit is 1,024 files. If it cannot be raised, connections wait their turn.
    let _ = rlimit::increase_nofile_limit(2 * MOST_CONNECTIONS as u64);
    Ok(socket.into())
}

/// Accepts connections, except while the model has no replica to take one: the kernel then refuses them.
///
/// Returns only if the port cannot be had again after that.
pub(super) async fn accept(mut listener: TcpListener, server: Rc<LiveServer>) -> io::Result<()> {
    let address = listener.local_addr()?;
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let mut is_down = server.is_down.subscribe();
    loop {
        tokio::select! {
            () = accept_from(&listener, &server, &places) => return Ok(()),
            _ = is_down.wait_for(|is_down| *is_down) => drop(listener),
        }
        // A socket that is bound but does not listen keeps the port.
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let _ = is_down.wait_for(|is_down| !*is_down).await;
        listener = socket.listen(MOST_CONNECTIONS as u32)?;
    }
}

async fn accept_from(listener: &TcpListener, server: &Rc<LiveServer>, places: &Arc<Semaphore>) {
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((mut stream, peer)) = listener.accept().await else {
            // Most likely out of file descriptors, until a connection ends.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let server = server.clone();
        tokio::task::spawn_local(async move {
            let _ = stream.set_nodelay(true);
            let must_reset = Cell::new(false);
            let service = service_fn(|request| respond(&server, peer.ip(), request, &must_reset));
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .max_header_size(LARGEST_HEAD);
            // A malformed request or a dropped connection concerns no one else.
            let _ = http
                .serve_connection(TokioIo::new(&mut stream), service)
                .await;
            if must_reset.get() {
                // Closing with no time to linger sends a RST.
                let _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO));
            }
            drop(place);
        });
    }
}

/// An error closes the connection with no answer.
async fn respond(
    server: &Rc<LiveServer>,
    peer: IpAddr,
    request: Request<Incoming>,
    must_reset: &Cell<bool>,
) -> Result<http::Response<AnswerBody>, &'static str> {
    let (head, body) = request.into_parts();
    let endpoint = server.pricing.reader.endpoint(&head);
    let content = if body.is_end_stream() {
        Content::default()
    } else {
        let is_read = matches!(endpoint, Ok(Some(_)));
        let received = tokio::time::timeout(PATIENCE, receive(body, is_read)).await;
        received.map_err(|_| "the body is too slow")??
    };
    let call = if content.size > LARGEST_BODY {
        Err(Refusal {
            status: StatusCode::PAYLOAD_TOO_LARGE,
            message: "the body is past the limit of 32 MiB".into(),
        })
    } else {
        endpoint.and_then(|endpoint| server.pricing.read(&head, endpoint, content))
    };
    let call = match call {
        Ok(call) => call,
        Err(refusal) => return Ok(server.replies.refuse(0, refusal).map(AnswerBody::whole)),
    };
    let time_of_stream = server.pricing.reader.time_of_stream(&call);
    let outcome = server
        .answer(&head.headers, peer, call.cost, time_of_stream)
        .await;
    let response = match outcome.ok_or("the server is stopping")? {
        Outcome::Whole(response) => response,
        Outcome::Begun(success, pending) => {
            let answer = server.replies.to(&success, &call, server.clock());
            return Ok(answer.map(|events| AnswerBody::stream(events, pending)));
        }
    };
    if response.status().is_a_connection_failure() {
        must_reset.set(true);
        return Err("the replica is down");
    }
    Ok(server
        .replies
        .to(&response, &call, server.clock())
        .map(AnswerBody::whole))
}

/// Stops early, with some size past [`LARGEST_BODY`], if the body is that large.
async fn receive(mut body: Incoming, keep_bytes: bool) -> Result<Content, &'static str> {
    let mut content = Content::default();
    while content.size.saturating_add(body.size_hint().lower()) <= LARGEST_BODY {
        let Some(frame) = body.frame().await else {
            return Ok(content);
        };
        let frame = frame.map_err(|_| "the body broke off")?;
        let data = frame.into_data().unwrap_or_default();
        content.size += data.len() as u64;
        if keep_bytes {
            content.bytes.extend_from_slice(&data);
        }
    }
    content.size = u64::MAX;
    Ok(content)
}
