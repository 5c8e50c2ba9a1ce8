//! Follows the answers to one request as the decoding thread writes them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use axum::http::StatusCode;
use maskwright_runtime::{Event, Finish, GenerationError, Odds, Request, RequestError, Ticket};
use prometheus::IntGauge;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::Service;
use super::reader::{Delta, Reader, Signs};
use crate::error::{ApiError, Result};

/// What OpenAI reports for a token that is all but impossible.
const LEAST_LOGPROB: f32 = -9999.0;

/// Why an answer ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Stop,
    Calls,
    Length,
}

impl End {
    /// Its `finish_reason`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Calls => "tool_calls",
            Self::Length => "length",
        }
    }
}

/// What one token, or the end, adds to an answer.
pub(crate) struct Step {
    pub(crate) index: usize,
    pub(crate) deltas: Vec<Delta>,
    pub(crate) logprob: Option<Value>,
    pub(crate) end: Option<End>,
}

/// The tokens of a request, whose prompt counts once.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) prompt: usize,
    pub(crate) reused: usize,
    pub(crate) output: usize,
    pub(crate) reasoning: usize,
}

/// A request's places in the queue, until it is dropped.
pub(super) struct Places(OwnedSemaphorePermit, IntGauge);

impl Places {
    pub(super) fn take(service: &Service, count: usize) -> Result<Self> {
        let permit =
            Arc::clone(&service.queue).try_acquire_many_owned(count as u32).map_err(|_| {
                let message = format!("the queue of {} answers is full", service.settings.queue);
                ApiError::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded", message)
            })?;
        service.metrics.queued.add(count as i64);
        Ok(Self(permit, service.metrics.queued.clone()))
    }
}

impl Drop for Places {
    fn drop(&mut self) {
        self.1.sub(self.0.num_permits() as i64);
    }
}

/// The answers to one request. Dropping them cancels those that are still being written.
pub(crate) struct Answers {
    pub(crate) warnings: Vec<String>,
    pub(crate) usage: Usage,
    /// Those that have not ended.
    open: Vec<Option<(Reader, Ticket)>>,
    /// The token limit bounds this, however slowly the client reads.
    events: mpsc::UnboundedReceiver<(usize, Event)>,
    started: Instant,
    _places: Places,
    service: Arc<Service>,
}

impl Answers {
    pub(super) fn start(
        service: Arc<Service>,
        requests: impl Iterator<Item = Request>,
        signs: &Signs,
        warnings: Vec<String>,
        places: Places,
    ) -> std::result::Result<Self, RequestError> {
        let (sender, events) = mpsc::unbounded_channel();
        let (mut open, mut usage) = (Vec::new(), Usage::default());
        for (index, request) in requests.enumerate() {
            usage.prompt = request.prompt.len();
            let sender = sender.clone();
            let listener = move |event| drop(sender.send((index, event)));
            open.push(Some((
                Reader::new(signs.clone()),
                service.generator.submit(request, listener)?,
            )));
        }
        service.metrics.prompt_tokens.inc_by(usage.prompt as u64);
        Ok(Self {
            warnings,
            usage,
            open,
            events,
            started: Instant::now(),
            _places: places,
            service,
        })
    }

    /// The next step of any answer, until all have ended.
    pub(crate) async fn next(&mut self) -> Result<Option<Step>> {
        while self.open.iter().any(Option::is_some) {
            let (index, event) = self.events.recv().await.ok_or(GenerationError::Stopped)?;
            let Some((reader, _)) = &mut self.open[index] else { continue };
            let metrics = &self.service.metrics;
            let mut logprob = None;
            let (deltas, has_ended, is_cut) = match event {
                Event::Token { id, text, forced, odds } => {
                    let is_reasoning = reader.is_reasoning(id, &text);
                    self.usage.output += 1;
                    self.usage.reasoning += usize::from(is_reasoning);
                    metrics.output_tokens.inc();
                    metrics.forced_tokens.inc_by(forced.into());
                    logprob = odds
                        .filter(|_| !is_reasoning)
                        .map(|odds| describe(&self.service, id, forced, &odds));
                    (reader.read(id, &text), reader.has_ended(), reader.is_cut())
                }
                Event::Done(Ok(completion)) => {
                    if index == 0 {
                        self.usage.reused = completion.usage.reused_tokens;
                        metrics.reused_tokens.inc_by(self.usage.reused as u64);
                    }
                    let is_cut = completion.finish == Finish::Length;
                    (reader.finish(is_cut), true, is_cut)
                }
                Event::Done(Err(error)) => {
                    let has_stopped = matches!(error, GenerationError::Stopped);
                    self.service.has_stopped.fetch_or(has_stopped, Ordering::Relaxed);
                    self.close(index, "error");
                    return Err(error.into());
                }
            };
            let chosen = if reader.has_calls() { End::Calls } else { End::Stop };
            let end = has_ended.then_some(if is_cut { End::Length } else { chosen });
            end.inspect(|end| self.close(index, end.name()));
            return Ok(Some(Step { index, deltas, logprob, end }));
        }
        Ok(None)
    }

    fn close(&mut self, index: usize, how: &str) {
        if self.open[index].take().is_some() {
            self.service.metrics.answers.with_label_values(&[how]).inc();
            self.service.metrics.answer_seconds.observe(self.started.elapsed().as_secs_f64());
        }
    }
}

impl Drop for Answers {
    fn drop(&mut self) {
        (0..self.open.len()).for_each(|index| self.close(index, "cancelled"));
    }
}

impl From<GenerationError> for ApiError {
    fn from(error: GenerationError) -> Self {
        match error {
            GenerationError::Constraint(_) => {
                Self::new(StatusCode::BAD_REQUEST, "invalid_schema", error)
            }
            _ => Self::internal(error),
        }
    }
}

/// A token's entry in `logprobs`.
fn describe(service: &Service, token: u32, forced: bool, odds: &Odds) -> Value {
    let tokenizer = service.generator.tokenizer();
    let entry = |&(token, logprob): &(u32, f32)| {
        let bytes = tokenizer.vocabulary().token_bytes(token);
        let text = bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let text = text.or_else(|| tokenizer.token_name(token)).unwrap_or_default();
        json!({"token": text, "logprob": logprob.max(LEAST_LOGPROB), "bytes": bytes.unwrap_or_default()})
    };
    let mut described = entry(&(token, odds.logprob));
    described["top_logprobs"] = odds.likeliest.iter().map(entry).collect();
    described["forced"] = forced.into();
    described["overruled"] = odds.overruled.into();
    described
}
