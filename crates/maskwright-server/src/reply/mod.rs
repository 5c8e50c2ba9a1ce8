//! Sends the answers to a request, as one body or as a stream of events.

mod chat;
mod responses;

use std::convert::Infallible;
use std::time::{SystemTime, UNIX_EPOCH};

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

pub(crate) use self::chat::ChatReply;
pub(crate) use self::responses::ResponsesReply;
use crate::answer::{Answers, Step, Usage};
use crate::error::{ApiError, Result};

/// One API's way of writing answers. It builds the body and the stream's events together, so that
/// the two cannot differ.
pub(crate) trait Reply: Send + 'static {
    /// What follows the last event.
    const TRAILER: Option<&'static str>;

    fn begin(&mut self, warnings: &[String]) -> Vec<Value>;
    fn step(&mut self, step: Step) -> Vec<Value>;
    /// The last events, and the body.
    fn finish(self, usage: Usage) -> (Vec<Value>, Value);
    /// The last event of a stream that has failed.
    fn fail(self, error: &ApiError) -> Value;
}

pub(crate) async fn respond<R: Reply>(
    mut answers: Answers,
    mut reply: R,
    stream: bool,
) -> Result<Response> {
    let first = reply.begin(&answers.warnings);
    if !stream {
        while let Some(step) = answers.next().await? {
            reply.step(step);
        }
        return Ok(json(&reply.finish(answers.usage).1));
    }
    let rest = stream::unfold(Some((answers, reply)), |state| async {
        let (mut answers, mut reply) = state?;
        Some(match answers.next().await {
            Ok(Some(step)) => (reply.step(step), Some((answers, reply))),
            Ok(None) => (reply.finish(answers.usage).0, None),
            Err(error) => (vec![reply.fail(&error)], None),
        })
    });
    let events = stream::iter([first]).chain(rest).flat_map(stream::iter).map(|data| {
        let named = data["type"].as_str().into_iter().fold(Event::default(), Event::event);
        named.data(line(&data))
    });
    let trailer = stream::iter(R::TRAILER.map(|text| Event::default().data(text)));
    let events = events.chain(trailer).map(Ok::<_, Infallible>);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = json(&json!({"error": self.json()}));
        *response.status_mut() = self.status;
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS => (RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

pub(crate) fn json(body: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], line(body)).into_response()
}

/// `json` as one line, even for readers such as httpx that also break lines at these characters.
fn line(json: &Value) -> String {
    let (text, breaks) = (json.to_string(), ['\u{85}', '\u{2028}', '\u{2029}']);
    if !text.contains(breaks) {
        return text;
    }
    breaks.into_iter().fold(text, |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c))))
}

/// Seconds since 1970.
pub(crate) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}{}", uuid::Uuid::new_v4().simple())
}

/// `base` with the fields of `more`.
fn with(mut base: Value, more: Value) -> Value {
    if let (Value::Object(base), Value::Object(more)) = (&mut base, more) {
        base.extend(more);
    }
    base
}

/// Adds `more` to a string, which may still be null.
fn append(text: &mut Value, more: &str) {
    match text {
        Value::String(text) => text.push_str(more),
        _ => *text = more.into(),
    }
}
