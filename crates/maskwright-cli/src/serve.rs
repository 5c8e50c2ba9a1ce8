//! `maskwright serve`: its flags, and the start of the server.

use std::net::{IpAddr, SocketAddr, TcpListener};
use std::num::NonZero;
use std::time::Duration;

use maskwright_runtime::Quantization;
use maskwright_server::{Server, Settings};

use crate::failure::Failure;
use crate::model::ModelFlags;
use crate::schema::EngineFlags;

const KEY_VARIABLE: &str = "MASKWRIGHT_API_KEY";

/// The arguments of `serve`.
#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on; any but loopback needs --api-key or --no-auth
    #[arg(long, default_value = "127.0.0.1", value_parser = address)]
    host: IpAddr,
    /// The port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// Another name that requests may call the model by; may be repeated
    #[arg(long)]
    name: Vec<String>,
    /// Require `Authorization: Bearer KEY` [default: $MASKWRIGHT_API_KEY]
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// Serve whoever can reach --host, without a key
    #[arg(long, conflicts_with = "api_key")]
    no_auth: bool,
    /// Without a key, a host name that clients may use besides localhost; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// The token limit of a request that gives none
    #[arg(long, default_value_t = const { NonZero::new(Settings::MAX_TOKENS).unwrap() })]
    max_tokens: NonZero<usize>,
    /// The most tokens in a prompt and its answer, if the model takes that many
    #[arg(long, default_value_t = const { NonZero::new(Settings::CONTEXT).unwrap() })]
    context: NonZero<usize>,
    /// The most answers running or waiting; past it, requests get a 429
    #[arg(long, default_value_t = Settings::QUEUE, value_parser = clap::value_parser!(u16).range(1..))]
    queue: u16,
    /// The largest request; past it, requests get a 413
    #[arg(long, default_value_t = Settings::BODY_BYTES)]
    body_bytes: usize,
    /// How long a client may take to send its headers, to send its body, or to read more of an answer
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::CLIENT_TIMEOUT.as_secs(),
        value_parser = clap::value_parser!(u64).range(1..=86_400))]
    client_timeout: u64,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

fn address(text: &str) -> Result<IpAddr, std::net::AddrParseError> {
    if text == "localhost" { "127.0.0.1" } else { text }.parse()
}

impl Serve {
    /// Runs the command.
    pub fn run(self) -> Result<(), Failure> {
        let mut settings = Settings::new(&self.model.model, "");
        settings.api_key = self.key()?;
        settings.names.extend(self.name);
        settings.hosts = self.allow_host;
        settings.options = self.engine.options(settings.options)?;
        (settings.max_tokens, settings.context) = (self.max_tokens.get(), self.context.get());
        (settings.queue, settings.body_bytes) = (self.queue, self.body_bytes);
        settings.client_timeout = Duration::from_secs(self.client_timeout);

        // Before the model loads, which can take minutes.
        let address = SocketAddr::new(self.host, self.port);
        let deaf = |error| Failure::Other(format!("cannot listen on {address}: {error}"));
        let listener = TcpListener::bind(address).map_err(deaf)?;

        let mut checkpoint = self.model.open()?;
        let rounding = if self.model.quantize == Quantization::Q8_0 { "_q8_0" } else { "" };
        settings.fingerprint = format!("fp_{}{rounding}", &checkpoint.fingerprint()?[..16]);
        let server = Server::new(self.model.start(checkpoint)?, settings)?;
        let (name, address) = (&self.model.model, listener.local_addr().map_err(deaf)?);
        eprintln!("serving {name} at http://{address}/v1, with a playground at http://{address}/");
        server.run(listener).map_err(deaf)
    }

    fn key(&self) -> Result<Option<String>, Failure> {
        let inherited = || std::env::var_os(KEY_VARIABLE).map(|key| key.to_string_lossy().into());
        let cause = match self.api_key.clone().or_else(inherited) {
            Some(key) if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                "the API key must be printable ASCII without spaces, and not empty".into()
            }
            None if !self.host.is_loopback() && !self.no_auth => format!(
                "other machines can reach {}; set --api-key or {KEY_VARIABLE}, or pass --no-auth",
                self.host
            ),
            key => return Ok(key),
        };
        Err(Failure::Input(cause))
    }
}
