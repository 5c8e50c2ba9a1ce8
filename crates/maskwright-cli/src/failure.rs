//! The ways a command can fall short, and the exit code of each.

use std::io::Write;
use std::process::ExitCode;

use maskwright_runtime::{GenerationError, LoadError, RequestError};

/// Why a command does not exit with 0.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The token limit overruled the model.
    #[error("{0}")]
    Length(String),
    /// An endpoint openly declined some of what it was asked.
    #[error("{0}")]
    Declined(String),
    /// The user's arguments, files or schema are at fault.
    #[error("{0}")]
    Input(String),
    /// Anything else.
    #[error("{0}")]
    Other(String),
}

impl Failure {
    /// The exit code. The worse the failure, the lower it is.
    pub fn code(&self) -> u8 {
        match self {
            Self::Length(_) | Self::Declined(_) => 3,
            Self::Input(_) => 2,
            Self::Other(_) => 1,
        }
    }

    /// Prints the failure and gives its exit code.
    pub fn report(&self) -> ExitCode {
        let label = if self.code() == 3 { "warning" } else { "error" };
        // Standard error may be the very pipe whose closing is the failure.
        let _ = writeln!(std::io::stderr(), "{label}: {self}");
        ExitCode::from(self.code())
    }

    /// The same failure, said of `place`.
    pub fn at(mut self, place: &str) -> Self {
        let (Self::Length(cause) | Self::Declined(cause) | Self::Input(cause) | Self::Other(cause)) =
            &mut self;
        *cause = format!("{place}: {cause}");
        self
    }

    /// The token limit overruled the model.
    pub fn length() -> Self {
        Self::Length("the token limit shortened the answer; raise --max-tokens".into())
    }

    /// Standard output could not be written.
    pub fn output(error: std::io::Error) -> Self {
        Self::Other(format!("cannot write the output: {error}"))
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Hub { .. } if error.is_bad_input() => Self::Input(format!(
                "{error}; check the name, and set HF_TOKEN if the model is gated"
            )),
            _ if error.is_bad_input() => Self::Input(error.to_string()),
            LoadError::Hub { .. } => Self::Other(format!(
                "{error}; check the network and try again, or set HF_HUB_OFFLINE=1 to use only \
                 what is cached"
            )),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        Self::Input(match error {
            RequestError::PromptTooLong { .. } => {
                format!("{error}, or the schema, which is part of it (see --print-message)")
            }
            _ => error.to_string(),
        })
    }
}

impl From<GenerationError> for Failure {
    fn from(error: GenerationError) -> Self {
        Self::Other(error.to_string())
    }
}
