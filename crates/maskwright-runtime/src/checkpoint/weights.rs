//! Looks tensors up by their role, in safetensors files or in a GGUF file.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use candle_core::quantized::GgmlDType;
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{CpuStorage, DType};

use super::gguf::Gguf;
use crate::LoadError;

/// A tensor's role, with its layer.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Embedding,
    AttentionNorm(usize),
    Query(usize),
    Key(usize),
    Value(usize),
    QueryNorm(usize),
    KeyNorm(usize),
    AttentionOutput(usize),
    MlpNorm(usize),
    Gate(usize),
    Up(usize),
    Down(usize),
    Norm,
    Head,
}

impl Part {
    /// Its names in safetensors and in GGUF.
    fn names(self) -> (String, String) {
        let top = |plain: &str, gguf: &str| (plain.into(), gguf.into());
        let of = |n, plain, gguf| (format!("model.layers.{n}.{plain}"), format!("blk.{n}.{gguf}"));
        match self {
            Self::Embedding => top("model.embed_tokens", "token_embd"),
            Self::AttentionNorm(n) => of(n, "input_layernorm", "attn_norm"),
            Self::Query(n) => of(n, "self_attn.q_proj", "attn_q"),
            Self::Key(n) => of(n, "self_attn.k_proj", "attn_k"),
            Self::Value(n) => of(n, "self_attn.v_proj", "attn_v"),
            Self::QueryNorm(n) => of(n, "self_attn.q_norm", "attn_q_norm"),
            Self::KeyNorm(n) => of(n, "self_attn.k_norm", "attn_k_norm"),
            Self::AttentionOutput(n) => of(n, "self_attn.o_proj", "attn_output"),
            Self::MlpNorm(n) => of(n, "post_attention_layernorm", "ffn_norm"),
            Self::Gate(n) => of(n, "mlp.gate_proj", "ffn_gate"),
            Self::Up(n) => of(n, "mlp.up_proj", "ffn_up"),
            Self::Down(n) => of(n, "mlp.down_proj", "ffn_down"),
            Self::Norm => top("model.norm", "output_norm"),
            Self::Head => top("lm_head", "output"),
        }
    }
}

/// A matrix or a vector as a file holds it, row after row.
pub(crate) struct Stored<'a> {
    pub(crate) dtype: GgmlDType,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) bytes: Cow<'a, [u8]>,
}

impl Stored<'_> {
    pub(crate) fn each_row(&self) -> std::slice::ChunksExact<'_, u8> {
        self.bytes.chunks_exact(self.bytes.len() / self.rows)
    }

    pub(crate) fn to_f32(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.rows * self.columns];
        dequantize(self.dtype, &self.bytes, &mut values);
        values
    }

    /// Undoes the order in which GGUF keeps a Llama head: each row next to its rotary twin.
    /// A row of a matrix, or an element of a bias, takes `size` bytes.
    fn separate_twins(&mut self, head_size: usize, size: usize) {
        let mut bytes = Vec::with_capacity(self.bytes.len());
        for head in self.bytes.chunks(head_size * size) {
            for first in 0..2 {
                head.chunks(size).skip(first).step_by(2).for_each(|row| bytes.extend(row));
            }
        }
        self.bytes = bytes.into();
    }
}

/// Fills `values` from as many in `bytes`, which need not be aligned.
pub(crate) fn dequantize(dtype: GgmlDType, bytes: &[u8], values: &mut [f32]) {
    if dtype == GgmlDType::BF16 {
        for (value, &[low, high]) in values.iter_mut().zip(bytes.as_chunks().0) {
            *value = f32::from_bits(u32::from(u16::from_le_bytes([low, high])) << 16);
        }
        return;
    }
    let mut words = vec![0u32; bytes.len().div_ceil(4)];
    let aligned = &mut bytemuck::cast_slice_mut(&mut words)[..bytes.len()];
    aligned.copy_from_slice(bytes);
    let blocks = dtype.from_data(Cow::Borrowed(aligned));
    match blocks.dequantize(values.len()) {
        Ok(CpuStorage::F32(floats)) => values.copy_from_slice(&floats),
        _ => unreachable!("blocks in main memory always dequantise to f32"),
    }
}

/// The mapped files of a model.
pub(crate) enum Weights {
    Safetensors(MmapedSafetensors),
    Gguf(Box<Gguf>),
}

impl Weights {
    pub(super) fn safetensors(paths: &[PathBuf], index: &Path) -> Result<Self, LoadError> {
        // SAFETY: the files are mapped only while the model loads, and must not change meanwhile.
        let files = unsafe { MmapedSafetensors::multi(paths) };
        Ok(Self::Safetensors(files.map_err(|error| super::unreadable_weights(index, error))?))
    }

    pub(crate) fn weight(&self, part: Part, shape: &[usize]) -> Result<Stored<'_>, LoadError> {
        let name = self.name(part, "weight");
        let missing = || LoadError::Tensor { name: name.clone(), problem: "is missing".into() };
        self.find(part, &name, shape)?.ok_or_else(missing)
    }

    pub(crate) fn bias(&self, part: Part, len: usize) -> Result<Option<Stored<'_>>, LoadError> {
        self.find(part, &self.name(part, "bias"), &[len])
    }

    /// Refuses a tensor that the configuration has no place for, since it would be ignored.
    pub(crate) fn expect_absent(&self, part: Part) -> Result<(), LoadError> {
        let name = self.name(part, "weight");
        let is_present = match self {
            Self::Gguf(gguf) => gguf.tensor(&name)?.is_some(),
            Self::Safetensors(files) => files.get(&name).is_ok(),
        };
        let problem = "is in the weights, but not in the configuration".into();
        if is_present { Err(LoadError::Tensor { name, problem }) } else { Ok(()) }
    }

    fn name(&self, part: Part, suffix: &str) -> String {
        let (plain, gguf) = part.names();
        format!("{}.{suffix}", if matches!(self, Self::Gguf(_)) { gguf } else { plain })
    }

    fn find(
        &self,
        part: Part,
        name: &str,
        shape: &[usize],
    ) -> Result<Option<Stored<'_>>, LoadError> {
        let fault = |problem| LoadError::Tensor { name: name.into(), problem };
        let (dtype, found, bytes) = match self {
            Self::Gguf(gguf) => match gguf.tensor(name)? {
                Some(tensor) => tensor,
                None => return Ok(None),
            },
            Self::Safetensors(files) => {
                let Ok(view) = files.get(name) else { return Ok(None) };
                let dtype = match DType::try_from(view.dtype()) {
                    Ok(DType::F32) => GgmlDType::F32,
                    Ok(DType::F16) => GgmlDType::F16,
                    Ok(DType::BF16) => GgmlDType::BF16,
                    _ => return Err(fault(format!("is {}, not F32, F16 or BF16", view.dtype()))),
                };
                (dtype, view.shape().to_vec(), view.data())
            }
        };
        if found != shape {
            return Err(fault(format!(
                "has shape {found:?}, but the configuration says {shape:?}"
            )));
        }
        let columns = shape[shape.len() - 1];
        let rows = shape.iter().product::<usize>() / columns;
        let mut stored = Stored { dtype, rows, columns, bytes: bytes.into() };
        if let (Self::Gguf(gguf), Part::Query(_) | Part::Key(_)) = (self, part)
            && let Some(head_size) = gguf.interleaved_head_size
        {
            stored.separate_twins(head_size, bytes.len() / shape[0]);
        }
        Ok(Some(stored))
    }
}
