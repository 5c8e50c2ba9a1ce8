//! What can go wrong in loading a model, and in generating with it.

use std::path::PathBuf;

use maskwright::{MatchError, VocabularyError};

/// Why a model was not loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The name is neither a path that exists nor shaped like a hub id.
    #[error(
        "`{0}` is not a folder, a .gguf file or a hub id; \
         a hub id looks like owner/name, owner/name@revision or owner/name/file.gguf"
    )]
    Name(String),
    /// The model lacks a file that it needs.
    #[error("{model} has no {file}")]
    Missing {
        /// The model, as it was named.
        model: String,
        /// The file.
        file: String,
    },
    /// A file would have to be downloaded, and that is forbidden.
    #[error("{file} of {model} is not in the cache; unset HF_HUB_OFFLINE to download it")]
    Offline {
        /// The model, as it was named.
        model: String,
        /// The file.
        file: String,
    },
    /// The hub did not deliver a file.
    #[error("cannot get {file} of {model} from the Hugging Face hub: {source}")]
    Hub {
        /// The model, as it was named.
        model: String,
        /// The file.
        file: String,
        /// The hub client's error.
        source: Box<hf_hub::HFError>,
    },
    /// A file could not be read, or does not hold what it should.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The model is of a kind that the decoder does not run.
    #[error("{what} is not supported; {instead}")]
    Unsupported {
        /// The trait of the model.
        what: String,
        /// What would work.
        instead: &'static str,
    },
    /// A tensor is absent, or does not fit the model's configuration.
    #[error("the tensor {name} {problem}")]
    Tensor {
        /// Its name in the file.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The bytes of the tokenizer's tokens cannot be known.
    #[error(transparent)]
    Vocabulary(#[from] VocabularyError),
    /// The device could not be opened, or could not take the weights.
    #[error("the device failed: {0}")]
    Device(#[from] candle_core::Error),
}

impl LoadError {
    /// Whether the fault lies with the model that was named, not with the network or the device.
    pub fn is_bad_input(&self) -> bool {
        use hf_hub::HFError::{AuthRequired, Forbidden, RepoNotFound, RevisionNotFound};
        match self {
            Self::Hub { source, .. } => matches!(
                **source,
                RepoNotFound { .. }
                    | RevisionNotFound { .. }
                    | AuthRequired { .. }
                    | Forbidden { .. }
            ),
            Self::Device(_) => false,
            _ => true,
        }
    }

    /// Blames a failure on the file at `path`.
    pub(crate) fn in_file<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        path: &std::path::Path,
    ) -> impl Fn(E) -> Self {
        |cause| Self::File { path: path.into(), cause: cause.into() }
    }
}

/// Why a request was refused before it began.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The model's chat template refused the messages.
    #[error("the model's chat template failed: {0}")]
    Template(#[from] minijinja::Error),
    /// The tokenizer could not encode the text.
    #[error("the prompt cannot be tokenized: {0}")]
    Encoding(Box<dyn std::error::Error + Send + Sync>),
    /// The prompt has no token.
    #[error("the prompt is empty")]
    EmptyPrompt,
    /// The prompt or a bias names a token that the model does not have.
    #[error("the request holds token {0}, which is not in the model's vocabulary")]
    UnknownToken(u32),
    /// The prompt leaves no room for an answer.
    #[error(
        "the prompt has at least {prompt} tokens, which leaves no room for an answer in the \
         model's context of {context}; shorten it"
    )]
    PromptTooLong {
        /// Tokens in the prompt, or a lower bound for a text far too long to be worth counting.
        prompt: usize,
        /// Tokens that the model can attend to.
        context: usize,
    },
    /// The token limit is below the shortest valid document.
    #[error(transparent)]
    Budget(#[from] MatchError),
}

/// Why a request that had begun did not finish.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GenerationError {
    /// Its [`Ticket`](crate::Ticket) was dropped.
    #[error("the request was cancelled")]
    Cancelled,
    /// The constraint reached one of its limits.
    #[error(transparent)]
    Constraint(std::sync::Arc<MatchError>),
    /// A forward pass failed, and with it every request that was running.
    #[error("the device failed: {0}")]
    Device(std::sync::Arc<candle_core::Error>),
    /// The decoding thread panicked.
    #[error("the decoding thread has stopped")]
    Stopped,
}

impl From<MatchError> for GenerationError {
    fn from(error: MatchError) -> Self {
        Self::Constraint(error.into())
    }
}
