//! Opens a model: first the small files that describe it, and its weights only when asked.

mod config;
mod files;
mod gguf;
mod tokenizer;
mod weights;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

pub(crate) use self::config::Config;
pub use self::files::Download;
use self::files::Files;
use self::gguf::Gguf;
pub use self::tokenizer::tokenizer_json;
pub(crate) use self::weights::{Part, Stored, Weights, dequantize};
use crate::{LoadError, LoadOptions, Model, Tokenizer};

/// A model whose configuration and tokenizer have been read. That is enough to compile schemas and
/// check prompts before the weights are downloaded.
pub struct Checkpoint {
    files: Files,
    gguf: Option<Gguf>,
    config: Config,
    tokenizer: Tokenizer,
}

impl Checkpoint {
    /// Opens a folder, a `.gguf` file, or a hub id: `owner/name` or `owner/name/file.gguf`, with an
    /// optional `@revision`. `on_download` hears of each download, now and in [`load`](Self::load).
    pub fn open(
        model: &str,
        on_download: impl Fn(Download) + Send + Sync + 'static,
    ) -> Result<Self, LoadError> {
        let mut files = Files::new(model, Arc::new(on_download))?;
        let (gguf, config, tokenizer) = match files.gguf.clone() {
            Some(file) => open_gguf(&mut files, &file)?,
            None => open_safetensors(&mut files)?,
        };
        let (tokens, rows) = (tokenizer.vocabulary().len(), config.vocabulary_size);
        // Weights are padded by a few percent at most.
        if tokens > rows || rows - tokens > (rows / 10).max(1024) {
            let what = format!("a tokenizer of {tokens} tokens with weights for {rows}");
            return Err(LoadError::Unsupported { what, instead: "use the model's own tokenizer" });
        }
        Ok(Self { files, gguf, config, tokenizer })
    }

    /// The model's tokenizer and chat template.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// The BLAKE3 hash of the files of weights, in hexadecimal. Downloads them if need be.
    pub fn fingerprint(&mut self) -> Result<String, LoadError> {
        let paths = match self.files.gguf.clone() {
            Some(file) => vec![self.files.require(&file)?],
            None => find_safetensors(&mut self.files)?.0,
        };
        let mut hasher = blake3::Hasher::new();
        for path in paths {
            let read = std::fs::File::open(&path).and_then(|file| hasher.update_reader(file));
            read.map_err(LoadError::in_file(&path))?;
        }
        Ok(hasher.finalize().to_string())
    }

    /// Loads the weights, downloading them if need be.
    pub fn load(self, options: &LoadOptions) -> Result<Model, LoadError> {
        let (config, tokenizer, weights) = self.into_parts()?;
        Model::new(&config, tokenizer, &weights, options)
    }

    pub(crate) fn into_parts(mut self) -> Result<(Config, Tokenizer, Weights), LoadError> {
        let weights = match self.gguf {
            Some(gguf) => Weights::Gguf(gguf.into()),
            None => {
                let (paths, index) = find_safetensors(&mut self.files)?;
                Weights::safetensors(&paths, &index)?
            }
        };
        Ok((self.config, self.tokenizer, weights))
    }
}

type Opened = Result<(Option<Gguf>, Config, Tokenizer), LoadError>;

fn open_safetensors(files: &mut Files) -> Opened {
    let path = files.require("config.json")?;
    let json = read_json(&path)?;
    let config = Config::read(&json, &path)?;
    let mut optional = |file| files.find(file)?.map_or(Ok(Value::Null), |path| read_json(&path));
    let generation = optional("generation_config.json")?;
    let mut settings = optional("tokenizer_config.json")?.as_object().cloned().unwrap_or_default();
    if settings.get("chat_template").is_none_or(Value::is_null)
        && let Some(path) = files.find("chat_template.jinja")?
    {
        settings.insert("chat_template".into(), read_text(&path)?.into());
    }
    let path = files.require("tokenizer.json")?;
    let stops = stop_tokens(&[&generation, &json]);
    let json = read_text(&path)?;
    let tokenizer = Tokenizer::new(&json, &settings.into(), stops, config.context, &path)?;
    Ok((None, config, tokenizer))
}

fn open_gguf(files: &mut Files, file: &str) -> Opened {
    let mut path = files.require(file)?;
    let (gguf, config) = Gguf::open(&path)?;
    let json = if let Some(json) = gguf.tokenizer() {
        json.to_string()
    } else {
        path = files.find("tokenizer.json")?.ok_or(LoadError::Unsupported {
            what: "the kind of tokenizer in this GGUF file".into(),
            instead: "put the model's tokenizer.json in the same folder",
        })?;
        read_text(&path)?
    };
    let stops = stop_tokens(&[&gguf.generation_config()]);
    let tokenizer = Tokenizer::new(&json, &gguf.tokenizer_config(), stops, config.context, &path)?;
    Ok((Some(gguf), config, tokenizer))
}

/// The files of weights, and the file that names them.
fn find_safetensors(files: &mut Files) -> Result<(Vec<PathBuf>, PathBuf), LoadError> {
    const WHOLE: &str = "model.safetensors";
    const INDEX: &str = "model.safetensors.index.json";
    // A cache that another tool filled does not record that the whole file is absent.
    let has_only_shards = files.is_at_hand(INDEX) && !files.is_at_hand(WHOLE);
    if !has_only_shards && let Some(path) = files.find(WHOLE)? {
        return Ok((vec![path.clone()], path));
    }
    let index = files.find(INDEX)?.ok_or_else(|| files.missing(WHOLE))?;
    let json = read_json(&index)?;
    let shards = json["weight_map"].as_object().into_iter().flat_map(|map| map.values());
    let shards: BTreeSet<_> = shards.filter_map(Value::as_str).collect();
    if shards.is_empty() || shards.iter().any(|shard| shard.contains(['/', '\\'])) {
        return Err(LoadError::in_file(&index)("weight_map must name files in the same folder"));
    }
    let paths = shards.iter().map(|shard| files.require(shard)).collect::<Result<Vec<_>, _>>()?;
    Ok((paths, index))
}

/// Every id under `eos_token_id`, which is a number or a list.
fn stop_tokens(configs: &[&Value]) -> BTreeSet<u32> {
    let listed = configs.iter().flat_map(|config| match &config["eos_token_id"] {
        Value::Array(ids) => ids.as_slice(),
        id => std::slice::from_ref(id),
    });
    listed.filter_map(|id| u32::try_from(id.as_u64()?).ok()).collect()
}

fn read_text(path: &Path) -> Result<String, LoadError> {
    let bytes = std::fs::read(path).map_err(LoadError::in_file(path))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into()),
        _ => Err(LoadError::in_file(path)("the file is not UTF-8 text")),
    }
}

fn read_json(path: &Path) -> Result<Value, LoadError> {
    serde_json::from_str(&read_text(path)?).map_err(LoadError::in_file(path))
}

/// Blames a file of weights: the one that candle names, or else the one at `path`.
fn unreadable_weights(path: &Path, error: candle_core::Error) -> LoadError {
    use candle_core::Error::{Io, WithBacktrace, WithPath};
    match error {
        WithBacktrace { inner, .. } => unreadable_weights(path, *inner),
        WithPath { inner, path } => unreadable_weights(&path, *inner),
        Io(error) if error.kind() != ErrorKind::UnexpectedEof => LoadError::in_file(path)(error),
        error => LoadError::in_file(path)(format!(
            "{error}; if the file is truncated or damaged, delete it and fetch it again"
        )),
    }
}
