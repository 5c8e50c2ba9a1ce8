//! Maps a GGUF file, and restates its metadata as the JSON files of a Hugging Face model.

use std::path::{Path, PathBuf};

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::{self, Content};
use memmap2::Mmap;
use serde_json::{Map, Value, json};

use super::config::{Config, check_family};
use super::weights::dequantize;
use crate::LoadError;

/// GGUF's numbers for unknown, control, user-defined and padding tokens, which no merge makes.
const ADDED: std::ops::RangeInclusive<u64> = 2..=5;
const USER_DEFINED: u64 = 4;

/// A tensor's type, shape and bytes.
type Tensor<'a> = (GgmlDType, Vec<usize>, &'a [u8]);

pub(crate) struct Gguf {
    path: PathBuf,
    file: Mmap,
    content: Content,
    metadata: Value,
    /// The size of a head, if the rows of its queries and keys are interleaved.
    pub(super) interleaved_head_size: Option<usize>,
}

fn to_json(value: gguf_file::Value) -> Value {
    use gguf_file::Value::*;
    match value {
        U8(n) => n.into(),
        I8(n) => n.into(),
        U16(n) => n.into(),
        I16(n) => n.into(),
        U32(n) => n.into(),
        I32(n) => n.into(),
        U64(n) => n.into(),
        I64(n) => n.into(),
        F32(n) => n.into(),
        F64(n) => n.into(),
        Bool(flag) => flag.into(),
        String(text) => text.into(),
        Array(items) => items.into_iter().map(to_json).collect(),
    }
}

impl Gguf {
    pub(super) fn open(path: &Path) -> Result<(Self, Config), LoadError> {
        let file = std::fs::File::open(path).map_err(LoadError::in_file(path))?;
        // SAFETY: the file is mapped only while the model loads, and must not change meanwhile.
        let file = unsafe { Mmap::map(&file) }.map_err(LoadError::in_file(path))?;
        let mut content = Content::read(&mut std::io::Cursor::new(&file[..]))
            .map_err(|error| super::unreadable_weights(path, error))?;
        let metadata = content.metadata.drain().map(|(key, value)| (key, to_json(value))).collect();
        let mut gguf =
            Self { path: path.into(), file, content, metadata, interleaved_head_size: None };
        let config = gguf.config()?;
        gguf.interleaved_head_size = (gguf.family() == "llama").then_some(config.head_size);
        Ok((gguf, config))
    }

    fn family(&self) -> &str {
        self.metadata["general.architecture"].as_str().unwrap_or_default()
    }

    fn config(&self) -> Result<Config, LoadError> {
        check_family(self.family())?;
        if self.metadata["split.count"].as_u64().is_some_and(|count| count > 1) {
            let what = "a GGUF file in several parts".into();
            return Err(LoadError::Unsupported { what, instead: "merge it with llama-gguf-split" });
        }
        let get = |key: &str| &self.metadata[format!("{}.{key}", self.family())];
        let tensors = &self.content.tensor_infos;
        let embedding = tensors.get("token_embd.weight").map(|info| info.shape.dims());
        let scaling = get("rope.scaling.type").as_str().filter(|&kind| kind != "none");
        let json = json!({
            "model_type": self.family(),
            "num_hidden_layers": get("block_count"),
            "hidden_size": get("embedding_length"),
            "intermediate_size": get("feed_forward_length"),
            "num_attention_heads": get("attention.head_count"),
            "num_key_value_heads": get("attention.head_count_kv"),
            "head_dim": get("attention.key_length"),
            "vocab_size": embedding.and_then(<[_]>::first),
            "rms_norm_eps": get("attention.layer_norm_rms_epsilon"),
            "tie_word_embeddings": !tensors.contains_key("output.weight"),
            "max_position_embeddings": get("context_length"),
            "sliding_window": get("attention.sliding_window").as_u64().filter(|&size| size > 0),
            "use_sliding_window": true,
            "rope_theta": get("rope.freq_base"),
            "rope_scaling":
                scaling.map(|kind| json!({"rope_type": kind, "factor": get("rope.scaling.factor")})),
        });
        if get("expert_count").as_u64().is_some_and(|count| count > 0) {
            check_family("mixtral")?;
        }
        let mut config = Config::read(&json, &self.path)?;
        if let Some((dtype, shape, bytes)) = self.tensor("rope_freqs.weight")? {
            let mut divisors = vec![0.0; shape.iter().product()];
            dequantize(dtype, bytes, &mut divisors);
            config.frequencies.iter_mut().zip(divisors).for_each(|(value, by)| *value /= by);
        }
        Ok(config)
    }

    pub(super) fn tensor(&self, name: &str) -> Result<Option<Tensor<'_>>, LoadError> {
        let Some(info) = self.content.tensor_infos.get(name) else { return Ok(None) };
        let (dtype, shape) = (info.ggml_dtype, info.shape.dims());
        let bytes = || {
            shape.last().filter(|columns| columns.is_multiple_of(dtype.block_size()))?;
            let elements = shape.iter().try_fold(1usize, |all, &size| all.checked_mul(size))?;
            let len = (elements / dtype.block_size()).checked_mul(dtype.type_size())?;
            let start = self.content.tensor_data_offset.checked_add(info.offset)?;
            self.file.get(usize::try_from(start).ok()?..)?.get(..len)
        };
        let problem = "does not fit in the file, which may be truncated".into();
        let bytes = bytes().ok_or(LoadError::Tensor { name: name.into(), problem })?;
        Ok(Some((dtype, shape.to_vec(), bytes)))
    }

    fn setting(&self, key: &str) -> &Value {
        &self.metadata[format!("tokenizer.ggml.{key}")]
    }

    /// As in `generation_config.json`.
    pub(super) fn generation_config(&self) -> Value {
        let ids = ["eos_token_id", "eot_token_id", "eom_token_id"].map(|key| self.setting(key));
        json!({ "eos_token_id": ids })
    }

    /// As in `tokenizer_config.json`.
    pub(super) fn tokenizer_config(&self) -> Value {
        let token = |key| self.setting(key).as_u64().map(|id| &self.setting("tokens")[id as usize]);
        json!({
            "chat_template": self.metadata["tokenizer.chat_template"],
            "bos_token": token("bos_token_id"),
            "eos_token": token("eos_token_id"),
        })
    }

    /// As in `tokenizer.json`. GGUF names its way of splitting text without describing it, so this
    /// is `None` for any but the byte-level tokenizers of SmolLM, Llama 3 and Qwen.
    pub(super) fn tokenizer(&self) -> Option<Value> {
        let bytes = |use_regex: bool| {
            json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false,
                "use_regex": use_regex})
        };
        let words = |digits: &str| {
            let pattern = format!(
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}|{}",
                r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
            );
            json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated",
                "invert": false})
        };
        let kind = self.setting("pre").as_str().filter(|_| self.setting("model") == "gpt2")?;
        let splitters = match kind {
            "smollm" => [json!({"type": "Digits", "individual_digits": true}), bytes(true)],
            "llama-bpe" => [words("{1,3}"), bytes(false)],
            "qwen2" => [words(""), bytes(false)],
            _ => return None,
        };
        let (mut vocab, mut added) = (Map::new(), Vec::new());
        let kinds = self.setting("token_type");
        for (id, token) in self.setting("tokens").as_array()?.iter().enumerate() {
            vocab.insert(token.as_str()?.into(), id.into());
            if let Some(kind) = kinds[id].as_u64().filter(|kind| ADDED.contains(kind)) {
                added.push(json!({"id": id, "content": token, "special": kind != USER_DEFINED,
                    "single_word": false, "lstrip": false, "rstrip": false, "normalized": false}));
            }
        }
        Some(json!({
            "added_tokens": added,
            "normalizer": (kind == "qwen2").then(|| json!({"type": "NFC"})),
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters},
            "decoder": bytes(false),
            "model": {"type": "BPE", "vocab": vocab, "merges": self.setting("merges"),
                "ignore_merges": kind == "llama-bpe"},
        }))
    }
}
