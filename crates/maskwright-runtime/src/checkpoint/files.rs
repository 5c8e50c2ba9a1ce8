//! Finds a model's files in a folder, or on the Hugging Face hub and in its local cache.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFClientSync, HFError, HFRepositorySync, RepoTypeModel};

use crate::LoadError;

/// How long a download may stand still, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const STALL_SECONDS: u64 = 60;

/// How far the download of one file has come.
#[derive(Clone, Copy, Debug)]
pub struct Download<'a> {
    /// The file's name in the repository.
    pub file: &'a str,
    /// Bytes received.
    pub bytes: u64,
    /// Bytes in the file.
    pub total: u64,
}

pub(super) type OnDownload = Arc<dyn Fn(Download) + Send + Sync>;

struct Reporter {
    file: String,
    report: OnDownload,
    /// The size that the hub gave for the file, if it is being downloaded.
    size: Arc<OnceLock<u64>>,
}

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        let (bytes, total) = match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => {
                self.size.get_or_init(|| *total_bytes);
                return;
            }
            ProgressEvent::Download(DownloadEvent::Progress { files }) if !files.is_empty() => {
                (files[0].bytes_completed, files[0].total_bytes)
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => (*bytes_completed, *total_bytes),
            _ => return,
        };
        (self.report)(Download { file: &self.file, bytes, total });
    }
}

/// The parts of `owner/name[/file.gguf][@revision]`.
#[derive(Debug, PartialEq)]
struct HubId<'a> {
    owner: &'a str,
    name: &'a str,
    gguf: Option<&'a str>,
    revision: Option<&'a str>,
}

impl<'a> HubId<'a> {
    fn parse(id: &'a str) -> Option<Self> {
        let (path, revision) = id.split_once('@').map_or((id, None), |(a, b)| (a, Some(b)));
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let mut parts = path.splitn(3, '/');
        let (owner, name, gguf) = (parts.next()?, parts.next()?, parts.next());
        let valid = path.split('/').chain(revision.iter().flat_map(|r| r.split('/'))).all(is_name);
        (valid && gguf.is_some() == is_gguf(Path::new(path))).then_some(Self {
            owner,
            name,
            gguf,
            revision,
        })
    }
}

fn is_gguf(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"))
}

enum Place {
    Folder(PathBuf),
    Hub { repository: HFRepositorySync<RepoTypeModel>, revision: Option<String> },
}

/// The files of one model.
pub(super) struct Files {
    model: String,
    place: Place,
    on_download: OnDownload,
    /// The file that holds the whole model, if it is a GGUF one.
    pub(super) gguf: Option<String>,
}

impl Files {
    pub(super) fn new(model: &str, on_download: OnDownload) -> Result<Self, LoadError> {
        let path = Path::new(model);
        let (place, gguf) = if path.is_dir() {
            (Place::Folder(path.into()), None)
        } else if path.is_file() && is_gguf(path) {
            let file = path.file_name().map(|name| name.to_string_lossy().into());
            (Place::Folder(path.with_file_name("")), file)
        } else {
            let id = HubId::parse(model).ok_or_else(|| LoadError::Name(model.into()))?;
            let client = client().map_err(|error| hub_error(model, "the files", error))?;
            let (repository, revision) = (client.model(id.owner, id.name), id.revision);
            let place = Place::Hub { repository, revision: revision.map(String::from) };
            (place, id.gguf.map(String::from))
        };
        Ok(Self { model: model.into(), place, on_download, gguf })
    }

    /// The local path of `file`, or `None` if the model has none.
    ///
    /// Without a revision, a cached file is used without asking the hub. The first file fixes the
    /// commit of the others, so that they belong together.
    pub(super) fn find(&mut self, file: &str) -> Result<Option<PathBuf>, LoadError> {
        self.locate(file, is_offline())
    }

    /// Whether `file` can be read without the network.
    pub(super) fn is_at_hand(&mut self, file: &str) -> bool {
        matches!(self.locate(file, true), Ok(Some(_)))
    }

    fn locate(&mut self, file: &str, offline: bool) -> Result<Option<PathBuf>, LoadError> {
        let (repository, revision) = match &mut self.place {
            Place::Folder(folder) => {
                return Ok(Some(folder.join(file)).filter(|path| path.exists()));
            }
            Place::Hub { repository, revision } => (repository, revision),
        };
        let fetch = |local_files_only| {
            let (report, size) = (Arc::clone(&self.on_download), Arc::new(OnceLock::new()));
            let reporter = Reporter { file: file.into(), report, size: Arc::clone(&size) };
            let request = repository.download_file().filename(file);
            let path = request
                .maybe_revision(revision.clone())
                .local_files_only(local_files_only)
                .progress(Progress::new(reporter))
                .send()?;
            size.get().map_or(Ok(()), |&size| discard_if_short(&path, size))?;
            Ok(path)
        };
        let is_commit = |revision: &str| revision.len() == 40;
        let found = match fetch(offline || revision.as_deref().is_none_or(is_commit)) {
            Err(HFError::LocalEntryNotFound { .. }) if !offline => fetch(false),
            found => found,
        };
        match found {
            Ok(path) => {
                let snapshot = path.ancestors().nth(file.split('/').count());
                *revision = snapshot.and_then(Path::file_name).map(|c| c.to_string_lossy().into());
                Ok(Some(path))
            }
            Err(HFError::EntryNotFound { .. } | HFError::LocalEntryNotFound { .. }) => Ok(None),
            Err(error) => Err(hub_error(&self.model, file, error)),
        }
    }

    pub(super) fn require(&mut self, file: &str) -> Result<PathBuf, LoadError> {
        self.find(file)?.ok_or_else(|| self.missing(file))
    }

    pub(super) fn missing(&self, file: &str) -> LoadError {
        let (model, file) = (self.model.clone(), file.into());
        match self.place {
            Place::Hub { .. } if is_offline() => LoadError::Offline { model, file },
            _ => LoadError::Missing { model, file },
        }
    }
}

fn is_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE").is_ok_and(|value| {
        ["1", "on", "yes", "true"].contains(&value.to_ascii_lowercase().as_str())
    })
}

/// The hub's own client would wait for ever on a connection that has gone silent.
fn client() -> Result<HFClientSync, HFError> {
    let seconds = std::env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|text| text.parse().ok());
    let http = reqwest::Client::builder()
        .user_agent(concat!("maskwright/", env!("CARGO_PKG_VERSION")))
        .read_timeout(Duration::from_secs(seconds.unwrap_or(STALL_SECONDS)));
    HFClient::builder().client(http.build()?).build_sync()
}

/// The hub's client caches whatever it is sent, even an error page in the place of a file.
fn discard_if_short(path: &Path, size: u64) -> std::io::Result<()> {
    let len = path.metadata()?.len();
    if len >= size {
        return Ok(());
    }
    // Where the cache has links, the next download replaces the one that is left dangling.
    std::fs::remove_file(path.canonicalize()?)?;
    Err(std::io::Error::other(format!("only {len} of its {size} bytes arrived")))
}

fn hub_error(model: &str, file: &str, source: HFError) -> LoadError {
    LoadError::Hub { model: model.into(), file: file.into(), source: source.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hub_ids_are_told_from_mistyped_paths() {
        let id = |gguf, revision| Some(HubId { owner: "o", name: "n-1.5", gguf, revision });
        let cases = [
            ("o/n-1.5", id(None, None)),
            ("o/n-1.5@refs/pr/2", id(None, Some("refs/pr/2"))),
            ("o/n-1.5/q8/m.gguf@v1", id(Some("q8/m.gguf"), Some("v1"))),
            ("o/n-1.5@", None),
            ("name", None),
            ("./name", None),
            ("/models/name", None),
            ("models/m.gguf", None),
            ("a/b/c", None),
        ];
        for (text, expected) in cases {
            assert_eq!(HubId::parse(text), expected, "{text}");
        }
    }
}
