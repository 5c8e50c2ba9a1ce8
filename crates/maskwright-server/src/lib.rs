//! An OpenAI-compatible HTTP API where every schema and every tool call is enforced.
//!
//! ```no_run
//! use maskwright_runtime::{Capacity, Checkpoint, Generator, LoadOptions};
//! use maskwright_server::{Server, Settings};
//!
//! let mut checkpoint = Checkpoint::open("HuggingFaceTB/SmolLM2-135M-Instruct", |_| {})?;
//! let settings = Settings::new("smollm", checkpoint.fingerprint()?);
//! let generator = Generator::start(checkpoint.load(&LoadOptions::default())?, Capacity::default());
//! Server::new(generator, settings)?.run(std::net::TcpListener::bind("127.0.0.1:8000")?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The modules follow a request: `connection` receives it, `guard` admits it, `routes` takes it,
//! `ask` reads either API into one form, `constraint` makes that a grammar, `answer` runs it, and
//! `reply` writes the result in the API that asked.

mod answer;
mod ask;
mod connection;
mod constraint;
mod error;
#[cfg(test)]
mod fuzz;
mod guard;
mod metrics;
mod reply;
mod routes;
mod settings;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use maskwright_runtime::{Generator, LoadError};

use crate::answer::Service;
pub use crate::settings::Settings;

/// The compiler recurses as deeply as a schema nests.
const STACK_BYTES: usize = 16 << 20;

/// One model behind the API.
pub struct Server(Arc<Service>);

impl Server {
    /// Learns how the model writes its calls and its thinking, and prepares its vocabulary.
    pub fn new(generator: Generator, settings: Settings) -> Result<Self, LoadError> {
        Ok(Self(Arc::new(Service::new(generator, settings)?)))
    }

    /// Every endpoint, to serve or to nest in another application.
    pub fn router(&self) -> axum::Router {
        routes::router(Arc::clone(&self.0))
    }

    /// Serves until `stop` completes, and then until the requests under way are answered.
    pub async fn serve(&self, listener: tokio::net::TcpListener, stop: impl Future<Output = ()>) {
        connection::serve(listener, self.router(), self.0.settings.client_timeout, stop).await;
    }

    /// Serves until SIGTERM or Ctrl-C, and then until the requests under way are answered or a
    /// second signal comes.
    pub fn run(self, listener: TcpListener) -> io::Result<()> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.enable_all().thread_stack_size(STACK_BYTES).build()?;
        runtime.block_on(async {
            listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let mut signal = signals()?;
            let (drain, draining) = tokio::sync::oneshot::channel();
            let interrupted = async {
                signal().await;
                let _ = drain.send(());
                signal().await;
            };
            tokio::select! {
                () = self.serve(listener, async { drop(draining.await) }) => Ok(()),
                () = interrupted => Ok(()),
            }
        })
    }
}

/// A function that waits for the next request to stop.
#[cfg(unix)]
fn signals() -> io::Result<impl AsyncFnMut()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn signals() -> io::Result<impl AsyncFnMut()> {
    Ok(async || drop(tokio::signal::ctrl_c().await))
}
