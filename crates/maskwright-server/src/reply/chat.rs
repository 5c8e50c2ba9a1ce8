//! Writes a chat completion and its chunks.

use serde_json::{Value, json};

use super::{Reply, append, new_id, now, with};
use crate::Settings;
use crate::answer::{Delta, End, Step, Usage};
use crate::ask::Ask;
use crate::error::ApiError;

pub(crate) struct ChatReply {
    /// The fields that the body and every chunk have.
    envelope: Value,
    choices: Vec<Choice>,
    /// The `warnings` field, if there are any.
    warnings: Value,
    sends_usage: bool,
}

#[derive(Clone)]
struct Choice {
    message: Value,
    calls: Vec<Value>,
    /// Those for the body. A stream keeps none, since they are far larger than the text.
    logprobs: Option<Vec<Value>>,
    end: Option<End>,
}

impl Choice {
    /// Adds `delta`, and gives it as a chunk has it.
    fn add(&mut self, delta: Delta) -> Value {
        let mut say = |field: &str, text: String| {
            append(&mut self.message[field], &text);
            json!({field: text})
        };
        let call = match delta {
            Delta::Reasoning(text) => return say("reasoning_content", text),
            Delta::Text(text) => return say("content", text),
            Delta::Call(name) => {
                let function = json!({"name": name, "arguments": ""});
                let call = json!({"id": new_id("call_"), "type": "function", "function": function});
                self.calls.push(call.clone());
                call
            }
            Delta::Arguments(text) => {
                let call = self.calls.last_mut().expect("arguments follow their call");
                append(&mut call["function"]["arguments"], &text);
                json!({"function": {"arguments": text}})
            }
        };
        json!({"tool_calls": [with(json!({"index": self.calls.len() - 1}), call)]})
    }

    fn finish(mut self, index: usize) -> Value {
        if !self.calls.is_empty() {
            self.message["tool_calls"] = self.calls.into();
        }
        json!({"index": index, "message": self.message, "logprobs": logprobs(self.logprobs),
            "finish_reason": self.end.map(End::name)})
    }
}

fn logprobs(entries: Option<Vec<Value>>) -> Value {
    entries.map(|entries| json!({"content": entries, "refusal": null})).into()
}

impl ChatReply {
    pub(crate) fn new(ask: &Ask, sends_usage: bool, settings: &Settings) -> Self {
        let choice = Choice {
            message: json!({"role": "assistant", "content": null, "refusal": null}),
            calls: Vec::new(),
            logprobs: ask.sampling.odds.filter(|_| !ask.stream).map(|_| Vec::new()),
            end: None,
        };
        let envelope = json!({"id": new_id("chatcmpl-"), "object": "chat.completion.chunk",
            "created": now(), "model": ask.model, "system_fingerprint": settings.fingerprint});
        let choices = vec![choice; ask.sampling.answers];
        Self { envelope, choices, warnings: Value::Null, sends_usage }
    }

    fn chunk(
        &self,
        index: usize,
        delta: &Value,
        logprob: Option<Value>,
        end: Option<End>,
    ) -> Value {
        let logprobs = logprobs(logprob.map(|entry| vec![entry]));
        let choice = json!({"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": end.map(End::name)});
        with(self.envelope.clone(), json!({"choices": [choice]}))
    }
}

impl Reply for ChatReply {
    const TRAILER: Option<&'static str> = Some("[DONE]");

    fn begin(&mut self, warnings: &[String]) -> Vec<Value> {
        if !warnings.is_empty() {
            self.warnings = json!({"warnings": warnings});
        }
        let first = |index| self.chunk(index, &json!({"role": "assistant"}), None, None);
        let mut chunks: Vec<_> = (0..self.choices.len()).map(first).collect();
        chunks[0] = with(chunks[0].take(), self.warnings.clone());
        chunks
    }

    fn step(&mut self, Step { index, deltas, mut logprob, end }: Step) -> Vec<Value> {
        let choice = &mut self.choices[index];
        let mut deltas: Vec<_> = deltas.into_iter().map(|delta| choice.add(delta)).collect();
        if let Some(entries) = &mut choice.logprobs {
            entries.extend(logprob.take());
        } else if logprob.is_some() {
            deltas.resize(deltas.len().max(1), json!({}));
        }
        choice.end = end;
        if end.is_some() && choice.calls.is_empty() && choice.message["content"].is_null() {
            deltas.push(choice.add(Delta::Text(String::new())));
        }
        let chunks = deltas.iter().map(|delta| self.chunk(index, delta, logprob.take(), None));
        chunks.chain(end.map(|_| self.chunk(index, &json!({}), None, end))).collect()
    }

    fn finish(self, Usage { prompt, reused, output, reasoning }: Usage) -> (Vec<Value>, Value) {
        let usage = json!({"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output,
            "prompt_tokens_details": {"cached_tokens": reused},
            "completion_tokens_details": {"reasoning_tokens": reasoning}});
        let last = with(self.envelope, json!({"choices": [], "usage": usage}));
        let choices =
            self.choices.into_iter().enumerate().map(|(index, choice)| choice.finish(index));
        let whole = json!({"object": "chat.completion", "choices": choices.collect::<Value>()});
        let body = with(with(last.clone(), whole), self.warnings);
        (Vec::from_iter(self.sends_usage.then_some(last)), body)
    }

    fn fail(self, error: &ApiError) -> Value {
        json!({"error": error.json()})
    }
}
