//! Tests of the API on a tiny model with random weights, which strays wherever it is let.

mod connections;
mod formats;
mod models;
mod refusals;
mod responses;
mod thinking;
mod tools;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use axum::response::Response;
use serde_json::{Value, json};
use tower::ServiceExt;

const CHAT: &str = "/v1/chat/completions";

struct Api(Router);

/// `base` with the fields of `more`.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// A chat request with these fields.
fn ask(fields: Value) -> Value {
    let messages = json!([{"role": "user", "content": "hi"}]);
    with(json!({"model": "tiny", "messages": messages, "max_tokens": 150, "seed": 1}), fields)
}

fn format(schema: &Value) -> Value {
    json!({"type": "json_schema", "json_schema": {"name": "x", "schema": schema}})
}

#[track_caller]
fn assert_valid(schema: &Value, text: &Value) {
    let text = text.as_str().expect("there is text");
    let value = serde_json::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    assert!(jsonschema::is_valid(schema, &value), "{text} under {schema}");
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

async fn text(response: Response) -> String {
    String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
}

/// Adds a chunk's delta to a message, as clients do.
fn merge(whole: &mut Value, delta: &Value) {
    match (whole, delta) {
        (Value::String(text), Value::String(more)) => text.push_str(more),
        (whole, Value::Object(fields)) => {
            let fields = fields.iter().filter(|(name, _)| *name != "index");
            fields.for_each(|(name, value)| merge(&mut whole[name], value));
        }
        (whole, Value::Array(calls)) => {
            let mut all = items(whole).to_vec();
            for call in calls {
                let index = call["index"].as_u64().unwrap() as usize;
                all.extend((index == all.len()).then_some(Value::Null));
                merge(&mut all[index], call);
            }
            *whole = all.into();
        }
        (whole, delta) => *whole = delta.clone(),
    }
}

impl Api {
    async fn send(&self, path: &str, headers: &[(&str, &str)], body: Option<String>) -> Response {
        let request = if body.is_some() { Request::post(path) } else { Request::get(path) };
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        self.0
            .clone()
            .oneshot(request.body(Body::from(body.unwrap_or_default())).unwrap())
            .await
            .unwrap()
    }

    async fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        let response = self.send(path, &[], Some(body.to_string())).await;
        (response.status().as_u16(), serde_json::from_str(&text(response).await).unwrap())
    }

    async fn ok(&self, path: &str, body: &Value) -> Value {
        let (status, answer) = self.post(path, body).await;
        assert_eq!(status, 200, "{body}: {answer}");
        answer
    }

    async fn events(&self, path: &str, body: &Value) -> Vec<Value> {
        let body = with(body.clone(), json!({"stream": true})).to_string();
        let stream = text(self.send(path, &[], Some(body)).await).await;
        assert_eq!(stream.ends_with("data: [DONE]\n\n"), path == CHAT, "{stream}");
        let data = stream.lines().filter_map(|line| line.strip_prefix("data: "));
        data.filter(|data| *data != "[DONE]")
            .map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }

    /// The choices of a chat completion, which must be those that its stream adds up to.
    async fn choices(&self, fields: Value) -> Vec<Value> {
        let request = ask(fields);
        let mut choices = items(&self.ok(CHAT, &request).await["choices"]).to_vec();
        let start = json!({"message": {"content": null, "refusal": null}});
        let mut streamed = vec![start; choices.len()];
        for chunk in self.events(CHAT, &request).await {
            let choice = &chunk["choices"][0];
            let whole = &mut streamed[choice["index"].as_u64().unwrap() as usize];
            merge(&mut whole["message"], &choice["delta"]);
            whole["finish_reason"] = choice["finish_reason"].clone();
        }
        for choice in choices.iter_mut().chain(&mut streamed) {
            let calls = choice["message"].get_mut("tool_calls").and_then(Value::as_array_mut);
            for call in calls.into_iter().flatten() {
                assert_eq!(call["id"].take().as_str().unwrap().matches("call_").count(), 1);
            }
        }
        for (choice, streamed) in choices.iter().zip(&streamed) {
            assert_eq!(choice["message"], streamed["message"]);
            assert_eq!(choice["finish_reason"], streamed["finish_reason"]);
        }
        choices
    }
}
