//! Reads how tokens are drawn, and how many.

use super::json::{Fields, Node};
use crate::error::Result;

const MOST_STOPS: usize = 16;
const MOST_TOKENS: usize = u32::MAX as usize;

/// How long a reasoning model may think.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    /// This share of the token limit, in percent.
    Percent(usize),
    Tokens(usize),
}

pub(crate) struct Sampling {
    pub(crate) answers: usize,
    pub(crate) temperature: f32,
    /// Zero keeps all.
    pub(crate) top_k: usize,
    pub(crate) top_p: f32,
    pub(crate) min_p: f32,
    /// The seed of the first answer. The others count on from it.
    pub(crate) seed: Option<u64>,
    pub(crate) presence_penalty: f32,
    pub(crate) frequency_penalty: f32,
    pub(crate) bias: Vec<(u32, f32)>,
    /// If log-probabilities are wanted, how many of the likeliest tokens come with each.
    pub(crate) odds: Option<usize>,
    pub(crate) stop: Vec<String>,
    /// The token limit, and the field that gave it.
    pub(crate) limit: Option<(usize, String)>,
    pub(crate) effort: Effort,
}

impl Effort {
    pub(crate) fn is_none(self) -> bool {
        matches!(self, Self::Percent(0) | Self::Tokens(0))
    }

    fn read(body: &mut Fields, level: Option<Node>) -> Result<Self> {
        let levels = [
            ("none", 0),
            ("minimal", 10),
            ("low", 25),
            ("medium", 50),
            ("high", 75),
            ("xhigh", 90),
            ("max", 90),
        ];
        let percent = level.map_or(Ok(50), |level| level.one_of(&levels))?;
        let tokens = body.with("thinking_token_budget", |budget| budget.within(0..=MOST_TOKENS))?;
        let enabled = body.with("chat_template_kwargs", |arguments| {
            let mut arguments = arguments.fields()?;
            let enabled = arguments.read("enable_thinking")?;
            arguments.finish(&[]).map(|()| enabled)
        })?;
        Ok(match enabled.flatten() {
            Some(false) => Self::Tokens(0),
            _ => tokens.map_or(Self::Percent(percent), Self::Tokens),
        })
    }
}

impl Sampling {
    /// The two APIs spell the last three arguments differently.
    pub(super) fn read(
        body: &mut Fields,
        limit: Option<Node>,
        effort: Option<Node>,
        logprobs: bool,
    ) -> Result<Self> {
        let top_k = body.with("top_k", |top_k| top_k.within(-1..=i32::MAX))?.unwrap_or(0);
        let mut number = |name, range, default: f32| {
            body.with(name, |number| number.within(range)).map(|given| given.unwrap_or(default))
        };
        let temperature = number("temperature", 0.0..=2.0, 1.0)?;
        let (top_p, min_p) = (number("top_p", 0.0..=1.0, 1.0)?, number("min_p", 0.0..=1.0, 0.0)?);
        let presence_penalty = number("presence_penalty", -2.0..=2.0, 0.0)?;
        let frequency_penalty = number("frequency_penalty", -2.0..=2.0, 0.0)?;
        let bias = body.with("logit_bias", biases)?.unwrap_or_default();
        let listed = body.with("top_logprobs", |listed| listed.within(0..=20))?;
        let odds = listed.filter(|&listed| listed > 0).or(logprobs.then_some(0));

        let seed = body.with("seed", |seed| seed.within(i128::from(i64::MIN)..=u64::MAX.into()))?;
        let read_limit = |limit: Node| Result::Ok((limit.within(1..=MOST_TOKENS)?, limit.place));
        Ok(Self {
            answers: 1,
            temperature,
            top_k: top_k.max(0) as usize,
            top_p,
            min_p,
            seed: seed.map(|seed| seed as u64),
            presence_penalty,
            frequency_penalty,
            bias,
            odds,
            stop: body.with("stop", stops)?.unwrap_or_default(),
            limit: limit.map(read_limit).transpose()?,
            effort: Effort::read(body, effort)?,
        })
    }
}

fn biases(node: &Node) -> Result<Vec<(u32, f32)>> {
    let bias = |(token, bias): (&str, Node)| {
        let token = token.parse().map_err(|_| bias.refuse("is not a token id"))?;
        Ok((token, bias.within(-100.0..=100.0)?))
    };
    node.fields()?.rest().map(bias).collect()
}

fn stops(node: &Node) -> Result<Vec<String>> {
    let stops: Vec<String> = if node.is_string() { vec![node.read()?] } else { node.read()? };
    if stops.len() > MOST_STOPS || stops.iter().any(String::is_empty) {
        return Err(node.refuse(format!("takes at most {MOST_STOPS} strings, none of them empty")));
    }
    Ok(stops)
}
