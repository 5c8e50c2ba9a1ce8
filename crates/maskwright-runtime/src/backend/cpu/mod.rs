//! The CPU backend: kernels for passes of a few tokens, which cost little more than a pass of one.
//!
//! A token's results are the same bits in any batch, on any number of threads.

mod arena;
mod attention;
mod head;
mod matmul;
mod matrix;
mod pool;
mod rowwise;
mod simd;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::arena::Arena;
use self::attention::Pages;
use self::head::{Outputs, Shortlist};
use self::matmul::{Inputs, multiply};
use self::matrix::{Format, Matrix};
use self::pool::{Disjoint, Pool};
use self::rowwise::{Block, floats, floats_mut};
pub(crate) use self::simd::LANES;
use self::simd::{Isa, Lanes, dispatch};
use super::{Angles, Backend, Choice, Result, Segment};
use crate::Quantization;
use crate::checkpoint::{Config, Stored};

/// Fewer vectors than this are not worth another thread.
const VECTORS_PER_TASK: usize = 256;

/// `count` rows of `width` vectors.
#[derive(Default)]
pub(crate) struct Rows {
    /// May be longer than the rows, since buffers are reused.
    values: Vec<Lanes>,
    count: usize,
    width: usize,
}

impl Rows {
    #[inline(always)]
    fn row(&self, index: usize) -> &[Lanes] {
        &self.values[index * self.width..][..self.width]
    }

    fn for_each(&mut self, pool: &mut Pool, job: impl Fn(usize, &mut [Lanes]) + Sync) {
        let values = &mut self.values[..self.count * self.width];
        pool.chunks(values, self.width, VECTORS_PER_TASK.div_ceil(self.width), job);
    }
}

/// The threads and buffers of one model.
pub(crate) struct Cpu {
    config: Config,
    quantization: Quantization,
    isa: Isa,
    pool: Pool,
    arena: Arena,
    angles: Angles,
    spare: Vec<Vec<Lanes>>,
    blocks: Vec<Block>,
    /// The last whole output projection.
    logits: Rows,
    shortlist: Option<Shortlist>,
}

impl Cpu {
    /// The model's hidden, intermediate and head sizes must be multiples of [`LANES`].
    pub(crate) fn new(config: &Config, quantization: Quantization, threads: usize) -> Result<Self> {
        Ok(Self {
            config: config.clone(),
            quantization,
            isa: Isa::available()[0],
            pool: Pool::new(threads)?,
            arena: Arena::default(),
            angles: Angles { cos: Vec::new(), sin: Vec::new() },
            spare: Vec::new(),
            blocks: Vec::new(),
            logits: Rows::default(),
            shortlist: None,
        })
    }

    /// Rows that hold anything.
    fn rows(&mut self, count: usize, width: usize) -> Rows {
        let mut values = self.spare.pop().unwrap_or_default();
        values.resize(values.len().max(count * width), Lanes::default());
        Rows { values, count, width }
    }

    fn recycle(&mut self, rows: Rows) {
        self.spare.push(rows.values);
    }

    fn gather(&mut self, rows: &Rows, indices: impl ExactSizeIterator<Item = usize>) -> Rows {
        let mut out = self.rows(indices.len(), rows.width);
        for (out, index) in out.values.chunks_mut(rows.width).zip(indices) {
            out.copy_from_slice(rows.row(index));
        }
        out
    }

    /// Multiplies `rows` by `matrix`, or by only some of its panels, in rising order.
    fn product(&mut self, rows: Rows, matrix: &Matrix, only: Option<&[usize]>) -> Rows {
        let (isa, count, width) = (self.isa, rows.count, matrix.panels());
        let mut out = self.rows(count, width);
        if matrix.format == Format::Q8 {
            let len = count * rows.width;
            self.blocks.resize(self.blocks.len().max(len), Block::default());
            let grain = VECTORS_PER_TASK.div_ceil(count);
            self.pool.chunks(&mut self.blocks[..len], count, grain, |column, blocks| {
                dispatch!(isa, |_simd| for (row, block) in blocks.iter_mut().enumerate() {
                    *block = rowwise::quantize(&rows.values[row * rows.width + column].0);
                });
            });
        }
        let inputs = Inputs { count, values: &rows.values, blocks: &self.blocks };
        assert!(only.unwrap_or_default().iter().chain([&width]).is_sorted_by(|a, b| a < b));
        let parts = Disjoint::new(&mut out.values);
        self.pool.run(only.map_or(width, <[_]>::len), |task| {
            let panel = only.map_or(task, |panels| panels[task]);
            let emit = |row: usize, values| {
                let at = row * width + panel;
                // SAFETY: no panel has two tasks, as asserted, and its place in each row is its own.
                unsafe { parts.get(at..at + 1)[0] = values };
            };
            dispatch!(isa, |simd| multiply(simd, matrix, panel, inputs, emit));
        });
        self.recycle(rows);
        out
    }
}

impl Backend for Cpu {
    type Rows = Rows;
    type Matrix = Matrix;
    type Vector = Vec<Lanes>;
    type Cache = Pages;
    type Outputs = Outputs;

    fn matrix(&mut self, parts: &[Stored]) -> Result<Matrix> {
        Matrix::pack(&mut self.arena, &mut self.pool, self.isa, parts, self.quantization)
    }

    fn vector(&mut self, values: &[f32]) -> Result<Vec<Lanes>> {
        Ok(values.as_chunks().0.iter().copied().map(Lanes).collect())
    }

    fn spare_rows(&self, weights: &Matrix) -> usize {
        match (self.isa, weights.format) {
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(_), Format::Q8) => 16,
            (Isa::Portable(_), _) => 2,
            #[cfg(target_arch = "x86_64")]
            _ => 6,
        }
    }

    fn cache_bytes_per_token(&self) -> usize {
        Pages::bytes_per_token(&self.config)
    }

    fn embed(&mut self, table: &Matrix, tokens: &[u32]) -> Result<Rows> {
        let mut out = self.rows(tokens.len(), table.columns / LANES);
        out.for_each(&mut self.pool, |row, out| {
            table.read_row(tokens[row] as usize, floats_mut(out));
        });
        Ok(out)
    }

    fn normalize(&mut self, rows: &Rows, scale: &Vec<Lanes>) -> Result<Rows> {
        let (isa, epsilon) = (self.isa, self.config.norm_epsilon);
        let mut out = self.rows(rows.count, rows.width);
        out.for_each(&mut self.pool, |row, out| {
            out.copy_from_slice(rows.row(row));
            dispatch!(isa, |_simd| rowwise::normalize(out, scale, epsilon));
        });
        Ok(out)
    }

    fn project(&mut self, rows: Rows, weights: &Matrix, bias: Option<&Vec<Lanes>>) -> Result<Rows> {
        let (isa, mut out) = (self.isa, self.product(rows, weights, None));
        if let Some(bias) = bias {
            out.for_each(&mut self.pool, |_, out| dispatch!(isa, |_simd| rowwise::add(out, bias)));
        }
        Ok(out)
    }

    fn begin(&mut self, segments: &mut [Segment<Pages>], angles: Angles) -> Result<()> {
        for segment in segments {
            segment.cache.grow(segment.tokens.len(), &self.config);
        }
        self.angles = angles;
        Ok(())
    }

    fn attend(
        &mut self,
        rows: Rows,
        layer: usize,
        norms: Option<&[Vec<Lanes>; 2]>,
        segments: &mut [Segment<Pages>],
    ) -> Result<Rows> {
        let out = self.attention(&rows, layer, norms, segments);
        self.recycle(rows);
        Ok(out)
    }

    fn gate(&mut self, rows: Rows) -> Result<Rows> {
        let (isa, mut out) = (self.isa, self.rows(rows.count, rows.width / 2));
        out.for_each(&mut self.pool, |row, out| {
            let (gates, values) = rows.row(row).split_at(out.len());
            dispatch!(isa, |_simd| rowwise::gate(gates, values, out));
        });
        self.recycle(rows);
        Ok(out)
    }

    fn add(&mut self, mut rows: Rows, more: Rows) -> Result<Rows> {
        let isa = self.isa;
        rows.for_each(&mut self.pool, |row, out| {
            dispatch!(isa, |_simd| rowwise::add(out, more.row(row)));
        });
        self.recycle(more);
        Ok(rows)
    }

    fn select(&mut self, rows: Rows, indices: &[u32]) -> Result<Rows> {
        let out = self.gather(&rows, indices.iter().map(|&index| index as usize));
        self.recycle(rows);
        Ok(out)
    }

    fn outputs(&mut self, rows: Rows) -> Outputs {
        // A copy, so that the buffer stays here when the outputs are dropped.
        let values = rows.values[..rows.count * rows.width].to_vec();
        let outputs = Outputs::new(Rows { values, ..rows });
        self.recycle(rows);
        outputs
    }

    fn logits(&mut self, outputs: Outputs, head: &Matrix) -> Result<Vec<Vec<f32>>> {
        let logits = self.product(outputs.hidden, head, None);
        Ok((0..logits.count).map(|row| floats(logits.row(row))[..head.rows].to_vec()).collect())
    }

    fn first_logits(
        &mut self,
        outputs: &mut Outputs,
        head: &Matrix,
        rows: &[Range<usize>],
    ) -> Result<Vec<Vec<f32>>> {
        Ok(self.whole_rows(outputs, head, rows))
    }

    fn choose(
        &mut self,
        outputs: &mut Outputs,
        head: &Matrix,
        choices: &[Choice],
    ) -> Result<Vec<Option<u32>>> {
        self.draw(outputs, head, choices)
    }
}
