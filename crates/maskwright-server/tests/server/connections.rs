//! Clients that stall, and the drain, over real sockets.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::models::{PLAIN, STOP, server};
use crate::{CHAT, ask};

const HALF_A_HEAD: &str = "GET /health HTTP/1.1\r\nHost: local";
const SHORT: Duration = Duration::from_millis(200);
/// Longer than any test may run.
const ENDLESS: Duration = Duration::from_secs(86_400);

struct Running {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

/// Its buffers are small, so that a client that does not read soon holds up the server.
fn socket() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_send_buffer_size(16 << 10).unwrap();
    socket.set_recv_buffer_size(16 << 10).unwrap();
    socket
}

impl Running {
    fn start(timeout: Duration) -> Self {
        let server = server(PLAIN, |settings| settings.client_timeout = timeout);
        let socket = socket();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(8).unwrap();
        let (address, (stop, stopped)) = (listener.local_addr().unwrap(), oneshot::channel());
        let serve = async move { server.serve(listener, async { drop(stopped.await) }).await };
        Self { address, stop, task: tokio::spawn(serve) }
    }

    async fn send(&self, text: &str) -> TcpStream {
        let mut stream = socket().connect(self.address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    /// A stream far larger than the sockets hold, which has begun.
    async fn long_answer(&self) -> TcpStream {
        let body = ask(json!({"stream": true, "top_logprobs": 20, "logit_bias": {STOP: -100}}));
        let mut stream = self.send(&post(&body.to_string())).await;
        stream.read_u8().await.unwrap();
        stream
    }

    fn drain(self) -> JoinHandle<()> {
        drop(self.stop);
        self.task
    }
}

fn post(body: &str) -> String {
    format!(
        "POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// All that comes before the server hangs up.
async fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes).await;
    String::from_utf8_lossy(&bytes).into()
}

#[tokio::test]
async fn a_client_that_stops_sending_is_dropped() {
    let server = Running::start(SHORT);
    let cases = [
        (server.send("").await, ""),
        (server.send(HALF_A_HEAD).await, ""),
        (server.send(post("{}").trim_end_matches('}')).await, "HTTP/1.1 408 Request Timeout"),
        (server.send(&post("{}")).await, "HTTP/1.1 400 Bad Request"),
    ];
    for (stream, status) in cases {
        assert_eq!(rest(stream).await.lines().next().unwrap_or_default(), status);
    }
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped() {
    let server = Running::start(SHORT);
    let unread = server.long_answer().await;
    server.drain().await.unwrap();
    assert!(!rest(unread).await.contains("[DONE]"));
}

#[tokio::test]
async fn a_drain_finishes_answers_and_waits_for_no_headers() {
    let server = Running::start(ENDLESS);
    let mut waiting = Vec::new();
    for text in [String::new(), HALF_A_HEAD.into(), post("{}") + HALF_A_HEAD] {
        waiting.push(server.send(&text).await);
    }
    let answer = server.long_answer().await;
    let drain = server.drain();
    for stream in waiting {
        rest(stream).await;
    }
    assert!(!drain.is_finished());
    assert!(rest(answer).await.contains("data: [DONE]"));
    drain.await.unwrap();
}
