//! Breaks the network, the output and the process under `generate`, which must lose nothing.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const TINY: &str = "fixtures/models/llama";

fn generate(model: &str) -> Command {
    generate_under("grammars/ticket.json", model)
}

fn generate_under(schema: &str, model: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_maskwright"));
    command.current_dir(ROOT).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.args(["generate", "--max-tokens=99", "--schema", schema, "--model", model]);
    command
}

/// What the hub does when it is asked for something.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Hub {
    Works,
    CutsTheWeightsShort,
    StallsInTheWeights,
    SendsAnErrorPageForTheWeights,
    HangsUp,
}

/// Serves the tiny model under any name, and gives its address.
fn serve(hub: Arc<Mutex<Hub>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let mode = *hub.lock().unwrap();
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let request: Vec<_> = head[0].split(' ').collect();
            let (is_get, file) = (request[0] == "GET", request[1].rsplit('/').next().unwrap());
            let whole = fs::read(Path::new(ROOT).join(TINY).join(file)).unwrap_or_default();
            let (status, len, body) = match (mode, file) {
                (Hub::HangsUp, _) => continue,
                _ if whole.is_empty() => (404, 0, &[][..]),
                _ if !is_get => (200, whole.len(), &[][..]),
                (Hub::CutsTheWeightsShort | Hub::StallsInTheWeights, "model.safetensors") => {
                    (200, whole.len(), &whole[..999])
                }
                (Hub::SendsAnErrorPageForTheWeights, "model.safetensors") => (403, 2, &b"no"[..]),
                _ => (200, whole.len(), &whole[..]),
            };
            let head = format!(
                "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {len}\r\n\
                 ETag: \"{file}\"\r\nX-Repo-Commit: {}\r\n\r\n",
                "a".repeat(40)
            );
            stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
            stalled.extend((mode == Hub::StallsInTheWeights && body.len() < len).then_some(stream));
        }
    });
    address
}

#[test]
fn a_failed_download_leaves_no_trace_and_a_finished_one_needs_no_network() {
    let (hub, cache) = (Arc::new(Mutex::new(Hub::Works)), tempfile::tempdir().unwrap());
    let address = serve(Arc::clone(&hub));
    let run = |mode| {
        *hub.lock().unwrap() = mode;
        let mut command = generate("owner/tiny");
        command.env_clear().env("HF_ENDPOINT", &address).env("HF_HOME", cache.path());
        command.envs((mode == Hub::StallsInTheWeights).then_some(("HF_HUB_DOWNLOAD_TIMEOUT", "1")));
        command.arg("?").output().unwrap()
    };
    for mode in
        [Hub::CutsTheWeightsShort, Hub::StallsInTheWeights, Hub::SendsAnErrorPageForTheWeights]
    {
        let output = run(mode);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{mode:?}: {stderr}");
        assert!(stderr.contains("cannot get model.safetensors of owner/tiny"), "{stderr}");
    }
    let expected = generate(TINY).arg("?").output().unwrap().stdout;
    assert!(expected.starts_with(b"{"));
    for mode in [Hub::Works, Hub::HangsUp] {
        let output = run(mode);
        assert_eq!(output.stdout, expected, "{mode:?}: {:?}", String::from_utf8(output.stderr));
    }
}

#[test]
fn a_cache_that_another_tool_filled_needs_no_network() {
    let (sharded, cache) = ("fixtures/models/mistral", tempfile::tempdir().unwrap());
    let (repository, commit) = (cache.path().join("hub/models--owner--tiny"), "a".repeat(40));
    let snapshot = repository.join("snapshots").join(&commit);
    fs::create_dir_all(&snapshot).unwrap();
    fs::create_dir(repository.join("refs")).unwrap();
    fs::write(repository.join("refs/main"), commit).unwrap();
    for file in fs::read_dir(Path::new(ROOT).join(sharded)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), snapshot.join(file.file_name())).unwrap();
    }
    let address = serve(Arc::new(Mutex::new(Hub::HangsUp)));
    let generate = |model| generate_under(r#"{"type": "object"}"#, model);
    let run = |offline| {
        let mut command = generate("owner/tiny");
        command.env_clear().env("HF_ENDPOINT", &address).env("HF_HOME", cache.path());
        let output = command.env("HF_HUB_OFFLINE", offline).arg("?").output().unwrap();
        (output.stdout, String::from_utf8(output.stderr).unwrap())
    };
    let (stdout, stderr) = run("0");
    assert!(stdout.starts_with(b"{"), "{stderr}");
    assert_eq!(stdout, generate(sharded).arg("?").output().unwrap().stdout);

    fs::remove_file(snapshot.join("tokenizer.json")).unwrap();
    let (_, stderr) = run("1");
    assert!(stderr.contains("tokenizer.json of owner/tiny is not in the cache"), "{stderr}");
}

/// A batch whose results are far more than a pipe holds.
fn long_batch(command: &mut Command) -> Child {
    let mut child = command.arg("--input=-").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all("\"?\"\n".repeat(100_000).as_bytes()).unwrap();
    child
}

#[test]
fn a_closed_pipe_ends_the_run_with_its_cause() {
    let closed = || std::io::pipe().unwrap().1;
    let single = generate(TINY).arg("?").stdout(closed()).spawn().unwrap();
    for child in [single, long_batch(generate(TINY).stdout(closed()))] {
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write the output"));
    }
    let both = generate(TINY).arg("?").stdout(closed()).stderr(closed()).status().unwrap();
    assert_eq!(both.code(), Some(1));
    let without_timings = generate(TINY).arg("?").stderr(closed()).output().unwrap();
    assert_eq!(without_timings.status, generate(TINY).arg("?").output().unwrap().status);
}

#[cfg(unix)]
#[test]
fn ctrl_c_reports_every_line_that_had_started() {
    let mut child = long_batch(&mut generate(TINY));
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next();
    let kill = format!("kill -INT {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());

    let mut next = 1;
    for line in first.into_iter().chain(lines) {
        let result: serde_json::Value = serde_json::from_str(&line).unwrap();
        assert_eq!(result["line"], next);
        assert!(result["output"].is_object() || result["error"] == "the request was cancelled");
        next += 1;
    }
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr.ends_with(&format!("interrupted before line {next}\n")), "{stderr}");
}
