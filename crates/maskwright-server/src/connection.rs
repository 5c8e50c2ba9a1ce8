//! Accepts connections, drops those whose client has stalled, and drains the rest.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_io_timeout::TimeoutWriter;

/// Stands in for `axum::serve`, which waits on a client for ever.
pub(crate) async fn serve(
    mut listener: TcpListener,
    router: Router,
    timeout: Duration,
    stop: impl Future<Output = ()>,
) {
    let (drain, mut stop) = (watch::Sender::new(()), pin!(stop));
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            () = &mut stop => break,
        };
        tokio::spawn(converse(stream, router.clone(), timeout, drain.subscribe()));
    }
    drop(listener);
    drain.send_replace(());
    drain.closed().await;
}

/// Answers one client. The drain lasts as long as any connection holds its receiver.
async fn converse(
    stream: TcpStream,
    router: Router,
    timeout: Duration,
    mut drain: watch::Receiver<()>,
) {
    let _ = stream.set_nodelay(true);
    let mut stream = pin!(TimeoutWriter::new(stream));
    stream.as_mut().set_timeout_pinned(Some(timeout));

    let (router, has_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let service = service_fn(|request| {
        has_asked.store(true, Ordering::Relaxed);
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeout);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = drain.changed() => {}
    }
    // hyper closes a connection between requests, but would wait for the headers of the first.
    if has_asked.load(Ordering::Relaxed) {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
