//! Admits a request, prepares its prompt and grammar off the decoding thread, and submits it.

mod dialect;
mod prompt;
mod reader;
mod running;

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;
use maskwright::{Compiler, MatchError};
use maskwright_runtime::{
    Drafts, Generator, LoadError, Request, RequestError, Sampler, Scoring, Thinking,
};
use tokio::sync::Semaphore;

use self::dialect::Dialect;
pub(crate) use self::reader::Delta;
use self::reader::Signs;
use self::running::Places;
pub(crate) use self::running::{Answers, End, Step, Usage};
use crate::Settings;
use crate::ask::{Ask, Effort, Sampling, Tool};
use crate::constraint::{self, Body, Opening};
use crate::error::{ApiError, Result};
use crate::metrics::Metrics;

/// The fewest requests that are prepared at once, so that a heavy schema holds up no others.
const FEWEST_PREPARING: usize = 8;

/// All that requests share.
pub(crate) struct Service {
    pub(crate) settings: Settings,
    pub(crate) metrics: Metrics,
    pub(crate) context: usize,
    pub(crate) created: u64,
    generator: Generator,
    compiler: Compiler,
    dialect: Dialect,
    queue: Arc<Semaphore>,
    preparing: Arc<Semaphore>,
    has_stopped: AtomicBool,
}

impl Service {
    pub(crate) fn new(
        generator: Generator,
        settings: Settings,
    ) -> std::result::Result<Self, LoadError> {
        let dialect = Dialect::of(generator.tokenizer());
        let vocabulary = generator.tokenizer().json_vocabulary()?.reserving(&dialect.reserved())?;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Ok(Self {
            metrics: Metrics::new(),
            context: generator.context().min(settings.context),
            created: crate::reply::now(),
            compiler: Compiler::new(vocabulary),
            queue: Arc::new(Semaphore::new(settings.queue.into())),
            preparing: Arc::new(Semaphore::new(cores.max(FEWEST_PREPARING))),
            has_stopped: AtomicBool::new(false),
            settings,
            generator,
            dialect,
        })
    }

    pub(crate) fn check_health(&self) -> Result<()> {
        if self.has_stopped.load(Ordering::Relaxed) {
            let message = "the decoding thread has stopped; restart the server";
            return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "server_error", message));
        }
        Ok(())
    }

    /// The metrics in Prometheus's text format.
    pub(crate) fn report(&self) -> String {
        self.metrics.cache_bytes.set(self.compiler.memory_bytes() as i64);
        self.metrics.text()
    }

    /// Starts the answers to `ask`. Dropping them, or this future, frees their places.
    pub(crate) async fn start(self: Arc<Self>, ask: Ask) -> Result<Answers> {
        let places = Places::take(&self, ask.sampling.answers)?;
        let turn = Arc::clone(&self.preparing).acquire_owned().await.map_err(ApiError::internal)?;
        let prepare = move || {
            let _turn = turn;
            self.submit(&ask, places)
        };
        tokio::task::spawn_blocking(prepare).await.map_err(ApiError::internal)?
    }

    fn submit(self: Arc<Self>, ask: &Ask, places: Places) -> Result<Answers> {
        let (sampling, syntax) = (&ask.sampling, self.dialect.syntax);
        let body = Body::of(ask, syntax)?;
        let (asked, limit_place) = match &sampling.limit {
            Some((limit, place)) => (*limit, place.as_str()),
            None => (self.settings.max_tokens, "max_tokens"),
        };
        let refuse = |error| self.refusal(ask, error);
        let (prompt, truncation) = self.prompt(ask, &body, asked).map_err(refuse)?;
        let too_long =
            || refuse(RequestError::PromptTooLong { prompt: prompt.len(), context: self.context });
        let room = self.room(&prompt);
        if room == 0 {
            return Err(too_long());
        }
        let limit = asked.min(room);

        let opening = self.opening(&prompt, sampling.effort);
        let timer = self.metrics.compile_seconds.start_timer();
        let (grammar, mut warnings) =
            constraint::compile(&self.compiler, ask, syntax, &body, opening)?;
        timer.observe_duration();
        warnings.extend(truncation);

        let signs = self.signs(ask, &body, opening);
        let budget = match sampling.effort {
            Effort::Percent(percent) => limit * percent / 100,
            Effort::Tokens(tokens) => tokens,
        };
        let request = Request {
            max_tokens: limit + 1,
            drafts: if matches!(body, Body::Free) { Drafts::Off } else { Drafts::All },
            scoring: scoring(sampling),
            thinking: signs.think.map(|think| Thinking { end: think.close, budget }),
            ..Request::new(prompt.clone(), Some(grammar))
        };
        let sampler = sampler(sampling)?;
        let seed = sampling.seed.unwrap_or_else(|| uuid::Uuid::new_v4().as_u64_pair().1);
        let seeded = |index: usize| {
            let sampler = sampler.seed(seed.wrapping_add(index as u64));
            Request { sampler, ..request.clone() }
        };
        let requests = (0..sampling.answers).map(seeded);
        Answers::start(Arc::clone(&self), requests, &signs, warnings, places).map_err(|error| {
            match error {
                RequestError::Budget(MatchError::BudgetTooSmall { .. }) if room < asked => {
                    too_long()
                }
                RequestError::Budget(MatchError::BudgetTooSmall { needed, .. }) => {
                    let cause = format!(
                        "{limit} is too few: the shortest valid answer has {} tokens",
                        needed - 1
                    );
                    ApiError::invalid(limit_place, cause)
                }
                _ => refuse(error),
            }
        })
    }

    /// How many tokens an answer to `prompt` may have. The stop token takes a place in the context,
    /// and none of the caller's limit.
    fn room(&self, prompt: &[u32]) -> usize {
        self.context.saturating_sub(prompt.len() + 1)
    }

    /// The prompt for an answer of up to `limit` tokens, and a warning if it leaves turns out.
    fn prompt(
        &self,
        ask: &Ask,
        body: &Body,
        limit: usize,
    ) -> std::result::Result<(Vec<u32>, Option<String>), RequestError> {
        let from = |start| {
            let turns = prompt::turns_from(&ask.turns, start);
            self.generator.tokenizer().prompt(prompt::conversation(
                ask,
                &turns,
                &self.dialect,
                body,
            ))
        };
        let is_too_long = |prompt: &std::result::Result<Vec<u32>, _>| match prompt {
            Ok(prompt) => self.room(prompt) < limit.min(self.context / 2),
            Err(error) => matches!(error, RequestError::PromptTooLong { .. }),
        };
        let whole = from(0);
        if !ask.truncates || !is_too_long(&whole) {
            return Ok((whole?, None));
        }
        let starts = prompt::starts(&ask.turns);
        let fitting = starts.partition_point(|&start| is_too_long(&from(start)));
        let start = starts.get(fitting).or(starts.last()).copied().unwrap_or(0);
        let dropped = ask.turns.len() - prompt::turns_from(&ask.turns, start).len();
        let warning =
            format!("{}: truncation left out the oldest {dropped} turns", ask.turns_place);
        Ok((from(start)?, (dropped > 0).then_some(warning)))
    }

    fn refusal(&self, ask: &Ask, error: RequestError) -> ApiError {
        match error {
            RequestError::PromptTooLong { prompt, .. } => {
                let mut cause =
                    RequestError::PromptTooLong { prompt, context: self.context }.to_string();
                if ask.format.is_some() || !ask.tools.list.is_empty() {
                    cause.push_str(", or the format and tools that it shows the model");
                }
                ApiError::invalid(ask.turns_place, cause).code("context_length_exceeded")
            }
            RequestError::UnknownToken(_) => ApiError::invalid("logit_bias", error),
            _ => ApiError::invalid(ask.turns_place, error),
        }
    }

    /// A template may end by opening the thinking, or by closing it.
    fn opening(&self, prompt: &[u32], effort: Effort) -> Opening {
        let Some(think) = self.dialect.think else { return Opening::Direct };
        let vocabulary = self.compiler.vocabulary();
        let is_blank = |token| {
            vocabulary.token_bytes(token).is_some_and(|bytes| bytes.trim_ascii().is_empty())
        };
        match prompt.iter().copied().rfind(|&token| !is_blank(token)) {
            last if last == Some(think.open) => Opening::Thinking(think),
            last if last == Some(think.close) || effort.is_none() => Opening::Direct,
            _ => Opening::MayThink(think),
        }
    }

    fn signs(&self, ask: &Ask, body: &Body, opening: Opening) -> Signs {
        let (syntax, tools) = (self.dialect.syntax, &ask.tools.list);
        let head = |tool: &Tool| (syntax.head(&tool.name), Some(tool.name.clone()));
        let mut heads: Vec<_> = tools.iter().map(head).collect();
        if let Body::Wrapped(tool) = body {
            heads.push((syntax.head(&tool.name), None));
        }
        Signs {
            think: self.dialect.think.filter(|_| !matches!(opening, Opening::Direct)),
            starts_thinking: matches!(opening, Opening::Thinking(_)),
            only_calls: matches!(body, Body::Calls | Body::Wrapped(_)),
            opening_token: syntax.opening_token(),
            opening_text: syntax.opening_text().filter(|_| !tools.is_empty()),
            heads,
            stop: if matches!(body, Body::Free) { ask.sampling.stop.clone() } else { Vec::new() },
        }
    }
}

fn sampler(&Sampling { temperature, top_k, top_p, min_p, .. }: &Sampling) -> Result<Sampler> {
    let sampler = Sampler::greedy().top_k(top_k).temperature(temperature);
    sampler.and_then(|sampler| sampler.top_p(top_p)?.min_p(min_p)).map_err(ApiError::internal)
}

fn scoring(sampling: &Sampling) -> Scoring {
    let &Sampling { presence_penalty, frequency_penalty, odds, .. } = sampling;
    Scoring { presence_penalty, frequency_penalty, bias: sampling.bias.clone(), odds }
}
