//! What the operator of a server chooses.

use std::time::Duration;

use maskwright::{ExtraKeys, Options};

/// The model's names, who may call it, and the bounds on a request.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The names that a request's `model` may give.
    pub names: Vec<String>,
    /// Sent as `system_fingerprint`.
    pub fingerprint: String,
    /// The bearer token that every request but `/` and `/health` must carry.
    pub api_key: Option<String>,
    /// Without a key, the names that `Host` may give besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
    /// The engine's options, which a request may change.
    pub options: Options,
    /// The token limit of a request that gives none.
    pub max_tokens: usize,
    /// The most tokens in a prompt and its answer together, if the model takes that many.
    pub context: usize,
    /// The most answers that are running or waiting.
    pub queue: u16,
    /// The largest request.
    pub body_bytes: usize,
    /// How long a client may take to send its headers, to send its body, or to read more of an
    /// answer.
    pub client_timeout: Duration,
}

impl Settings {
    /// The default of [`max_tokens`](Self::max_tokens).
    pub const MAX_TOKENS: usize = 4096;
    /// The default of [`context`](Self::context).
    pub const CONTEXT: usize = 32_768;
    /// The default of [`queue`](Self::queue).
    pub const QUEUE: u16 = 128;
    /// The default of [`body_bytes`](Self::body_bytes).
    pub const BODY_BYTES: usize = 2 << 20;
    /// The default of [`client_timeout`](Self::client_timeout).
    pub const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);

    /// The defaults, for a model called `name` whose weights `fingerprint` identifies.
    pub fn new(name: impl Into<String>, fingerprint: impl Into<String>) -> Self {
        Self {
            names: vec![name.into()],
            fingerprint: fingerprint.into(),
            api_key: None,
            hosts: Vec::new(),
            options: Options::default().extra_keys(ExtraKeys::Avoid),
            max_tokens: Self::MAX_TOKENS,
            context: Self::CONTEXT,
            queue: Self::QUEUE,
            body_bytes: Self::BODY_BYTES,
            client_timeout: Self::CLIENT_TIMEOUT,
        }
    }
}
