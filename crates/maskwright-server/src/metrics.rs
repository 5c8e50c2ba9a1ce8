//! The counters behind `/metrics`.

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
};

pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) requests: IntCounterVec,
    pub(crate) answers: IntCounterVec,
    pub(crate) queued: IntGauge,
    pub(crate) cache_bytes: IntGauge,
    pub(crate) prompt_tokens: IntCounter,
    pub(crate) reused_tokens: IntCounter,
    pub(crate) output_tokens: IntCounter,
    pub(crate) forced_tokens: IntCounter,
    pub(crate) compile_seconds: Histogram,
    pub(crate) answer_seconds: Histogram,
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> M {
    let metric = metric.expect("the name is well formed");
    registry.register(Box::new(metric.clone())).expect("the name is new");
    metric
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let registry = Registry::new();
        let opts = |name, help| Opts::new(name, help).namespace("maskwright");
        let counter = |name, help| register(&registry, IntCounter::with_opts(opts(name, help)));
        let by =
            |label, name, help| register(&registry, IntCounterVec::new(opts(name, help), &[label]));
        let histogram = |name, help, least: f64| {
            let buckets = (0..10).map(|step| least * 4f64.powi(step)).collect();
            let opts = HistogramOpts::from(opts(name, help)).buckets(buckets);
            register(&registry, Histogram::with_opts(opts))
        };
        let gauge = |name, help| register(&registry, IntGauge::with_opts(opts(name, help)));
        Self {
            requests: by("status", "requests_total", "Requests to /v1"),
            answers: by("end", "answers_total", "Answers that have ended"),
            queued: gauge("queued_answers", "Answers running or waiting"),
            cache_bytes: gauge("cache_bytes", "Memory in the compiler's caches"),
            prompt_tokens: counter("prompt_tokens_total", "Tokens in prompts"),
            reused_tokens: counter("reused_tokens_total", "Tokens of prompts that were cached"),
            output_tokens: counter("output_tokens_total", "Tokens in answers"),
            forced_tokens: counter("forced_tokens_total", "Tokens that a constraint forced"),
            compile_seconds: histogram("compile_seconds", "Compiling a request's constraint", 1e-4),
            answer_seconds: histogram(
                "answer_seconds",
                "From submitting an answer to its end",
                1e-2,
            ),
            registry,
        }
    }

    /// The Prometheus text format.
    pub(crate) fn text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).expect("metrics are text")
    }
}
