//! The decoder-only transformer of Llama, Mistral, Qwen2 and Qwen3, on any backend.
//!
//! The families differ only in their sizes and in which tensors exist: Qwen2 has biases, and Qwen3
//! normalises queries and keys.

use std::ops::Range;

use crate::LoadError;
use crate::backend::{Angles, Backend, Cache, Choice, Result, Segment};
use crate::checkpoint::{Config, Part, Weights};

struct Linear<B: Backend> {
    weights: B::Matrix,
    bias: Option<B::Vector>,
}

impl<B: Backend> Linear<B> {
    fn apply(&self, backend: &mut B, rows: B::Rows) -> Result<B::Rows> {
        backend.project(rows, &self.weights, self.bias.as_ref())
    }
}

struct Layer<B: Backend> {
    attention_norm: B::Vector,
    queries_keys_values: Linear<B>,
    head_norms: Option<[B::Vector; 2]>,
    attention_output: Linear<B>,
    mlp_norm: B::Vector,
    gate_up: Linear<B>,
    down: Linear<B>,
}

/// Moves tensors from a checkpoint to a backend, checking their shapes.
struct Loader<'a, B> {
    backend: &'a mut B,
    weights: &'a Weights,
}

type Loaded<T> = std::result::Result<T, LoadError>;

impl<B: Backend> Loader<'_, B> {
    fn vector(&mut self, part: Part, len: usize) -> Loaded<B::Vector> {
        Ok(self.backend.vector(&self.weights.weight(part, &[len])?.to_f32())?)
    }

    /// One matrix from `parts`, each given with its number of rows.
    fn linear(&mut self, parts: &[(Part, usize)], columns: usize) -> Loaded<Linear<B>> {
        let (mut stored, mut bias) = (Vec::new(), Vec::new());
        for &(part, rows) in parts {
            stored.push(self.weights.weight(part, &[rows, columns])?);
            bias.extend(self.weights.bias(part, rows)?.map_or(vec![0.0; rows], |b| b.to_f32()));
        }
        let has_bias = bias.iter().any(|&value| value != 0.0);
        let bias = has_bias.then(|| self.backend.vector(&bias)).transpose()?;
        Ok(Linear { weights: self.backend.matrix(&stored)?, bias })
    }

    fn layer(&mut self, n: usize, config: &Config) -> Loaded<Layer<B>> {
        let Config { hidden_size: hidden, intermediate_size: inner, head_size, .. } = *config;
        let (wide, narrow) = (config.heads * head_size, config.kv_heads * head_size);
        let attention = [(Part::Query(n), wide), (Part::Key(n), narrow), (Part::Value(n), narrow)];
        let head_norms = if config.normalizes_heads {
            let queries = self.vector(Part::QueryNorm(n), head_size)?;
            Some([queries, self.vector(Part::KeyNorm(n), head_size)?])
        } else {
            self.weights.expect_absent(Part::QueryNorm(n))?;
            None
        };
        Ok(Layer {
            attention_norm: self.vector(Part::AttentionNorm(n), hidden)?,
            queries_keys_values: self.linear(&attention, hidden)?,
            head_norms,
            attention_output: self.linear(&[(Part::AttentionOutput(n), hidden)], wide)?,
            mlp_norm: self.vector(Part::MlpNorm(n), hidden)?,
            gate_up: self.linear(&[(Part::Gate(n), inner), (Part::Up(n), inner)], hidden)?,
            down: self.linear(&[(Part::Down(n), hidden)], inner)?,
        })
    }
}

/// A model's weights on a backend.
pub(crate) struct Decoder<B: Backend> {
    backend: B,
    frequencies: Vec<f32>,
    layers: Vec<Layer<B>>,
    norm: B::Vector,
    head: B::Matrix,
    /// Absent where the head doubles as the embedding.
    embedding: Option<B::Matrix>,
}

impl<B: Backend> Decoder<B> {
    pub(crate) fn load(mut backend: B, config: &Config, weights: &Weights) -> Loaded<Self> {
        weights.expect_absent(Part::AttentionNorm(config.layers))?;
        let mut loader = Loader { backend: &mut backend, weights };
        let layers = (0..config.layers).map(|n| loader.layer(n, config)).collect::<Loaded<_>>()?;
        let norm = loader.vector(Part::Norm, config.hidden_size)?;
        let mut table = |part| -> Loaded<_> {
            let stored = weights.weight(part, &[config.vocabulary_size, config.hidden_size])?;
            Ok(backend.matrix(&[stored])?)
        };
        let (head, embedding) = match config.ties_embedding {
            true => (table(Part::Embedding)?, None),
            false => (table(Part::Head)?, Some(table(Part::Embedding)?)),
        };
        Ok(Self { backend, frequencies: config.frequencies.clone(), layers, norm, head, embedding })
    }

    /// See [`Backend::spare_rows`].
    pub(crate) fn spare_rows(&self) -> usize {
        self.backend.spare_rows(&self.head)
    }

    pub(crate) fn cache_bytes_per_token(&self) -> usize {
        self.backend.cache_bytes_per_token()
    }

    /// Appends each segment's tokens to its cache in one pass. The outputs are those that the
    /// segments ask for, in order, or `None` if they ask for none.
    pub(crate) fn forward(
        &mut self,
        segments: &mut [Segment<B::Cache>],
    ) -> Result<Option<B::Outputs>> {
        let (mut tokens, mut wanted) = (Vec::new(), Vec::new());
        let mut angles = Angles { cos: Vec::new(), sin: Vec::new() };
        for segment in segments.iter() {
            tokens.extend_from_slice(segment.tokens);
            wanted.extend((tokens.len() - segment.outputs) as u32..tokens.len() as u32);
            for position in (segment.cache.len()..).take(segment.tokens.len()) {
                let turns = self.frequencies.iter().map(|frequency| position as f32 * frequency);
                angles.cos.extend(turns.clone().map(f32::cos));
                angles.sin.extend(turns.map(f32::sin));
            }
        }

        let backend = &mut self.backend;
        backend.begin(segments, angles)?;
        let mut stream = backend.embed(self.embedding.as_ref().unwrap_or(&self.head), &tokens)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let rows = backend.normalize(&stream, &layer.attention_norm)?;
            let rows = layer.queries_keys_values.apply(backend, rows)?;
            let rows = backend.attend(rows, index, layer.head_norms.as_ref(), segments)?;
            let rows = layer.attention_output.apply(backend, rows)?;
            stream = backend.add(stream, rows)?;

            let rows = backend.normalize(&stream, &layer.mlp_norm)?;
            let rows = layer.gate_up.apply(backend, rows)?;
            let rows = backend.gate(rows)?;
            let rows = layer.down.apply(backend, rows)?;
            stream = backend.add(stream, rows)?;
        }
        if wanted.is_empty() {
            return Ok(None);
        }
        let rows = backend.normalize(&stream, &self.norm)?;
        let rows = backend.select(rows, &wanted)?;
        Ok(Some(backend.outputs(rows)))
    }

    /// See [`Backend::choose`].
    pub(crate) fn choose(
        &mut self,
        outputs: &mut B::Outputs,
        choices: &[Choice],
    ) -> Result<Vec<Option<u32>>> {
        self.backend.choose(outputs, &self.head, choices)
    }

    /// See [`Backend::first_logits`].
    pub(crate) fn first_logits(
        &mut self,
        outputs: &mut B::Outputs,
        rows: &[Range<usize>],
    ) -> Result<Vec<Vec<f32>>> {
        self.backend.first_logits(outputs, &self.head, rows)
    }

    /// The logits after each token of each of `sequences`, which are fed `step` tokens a pass.
    pub(crate) fn logits(
        &mut self,
        sequences: &[&[u32]],
        step: usize,
    ) -> Result<Vec<Vec<Vec<f32>>>> {
        let mut caches = vec![B::Cache::default(); sequences.len()];
        let mut logits = vec![Vec::new(); sequences.len()];
        loop {
            let (mut segments, mut owners) = (Vec::new(), Vec::new());
            for (index, (cache, tokens)) in caches.iter_mut().zip(sequences).enumerate() {
                if let Some(tokens) = tokens[cache.len()..].chunks(step).next() {
                    segments.push(Segment { cache, tokens, outputs: tokens.len() });
                    owners.extend(std::iter::repeat_n(index, tokens.len()));
                }
            }
            if segments.is_empty() {
                return Ok(logits);
            }
            let outputs = self.forward(&mut segments)?.expect("every token asks for an output");
            for (owner, row) in owners.into_iter().zip(self.backend.logits(outputs, &self.head)?) {
                logits[owner].push(row);
            }
        }
    }
}
