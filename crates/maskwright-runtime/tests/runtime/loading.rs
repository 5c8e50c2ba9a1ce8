//! Checks that a model which cannot be run is refused with its cause, and that variants load.

use std::fs;
use std::path::Path;

use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use maskwright_runtime::{Checkpoint, Device, LoadError, LoadOptions, Model, Quantization};
use serde_json::{Value, json};

use crate::{devices, fixture, load};

fn try_load(path: &Path) -> Result<Model, LoadError> {
    Checkpoint::open(path.to_str().unwrap(), |_| {})?.load(&LoadOptions::default())
}

fn refusal(path: &Path) -> String {
    let error = try_load(path).err().expect("the model is refused");
    assert!(error.is_bad_input(), "{error}");
    error.to_string()
}

fn copy_of(family: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(fixture(family)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    folder
}

fn edit(path: &Path, changes: &Value) {
    let mut json: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    json.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::write(path, json.to_string()).unwrap();
}

fn logits(mut model: Model) -> Vec<f32> {
    model.logits(&[&Vec::from_iter(1..60)], 64).unwrap().concat().concat()
}

#[test]
fn a_configuration_that_would_run_wrongly_is_refused() {
    let cases = [
        (json!({"model_type": "gemma3"}), "the architecture `gemma3` is not supported"),
        (json!({"rope_scaling": {"type": "yarn"}}), "rope scaling of type `yarn`"),
        (json!({"rope_scaling": {"type": "linear"}}), "rope parameters are incomplete"),
        (json!({"hidden_act": "gelu"}), "the activation `gelu`"),
        (json!({"quantization_config": {"bits": 4}}), "quantization_config"),
        (json!({"num_key_value_heads": 0}), "not a multiple of num_key_value_heads"),
        (json!({"num_attention_heads": 0}), "out of range"),
        (json!({"head_dim": 20}), "head size of 20"),
        (json!({"num_hidden_layers": 3}), "model.layers.2.input_layernorm.weight is missing"),
        (
            json!({"intermediate_size": 96}),
            "has shape [64, 64], but the configuration says [96, 64]",
        ),
        (json!({"vocab_size": 100}), "with weights for 100"),
        (json!({"vocab_size": 32_000}), "with weights for 32000"),
        (json!({"num_hidden_layers": 1}), "layers.1.input_layernorm.weight is in the weights"),
    ];
    for (changes, cause) in cases {
        let folder = copy_of("llama");
        edit(&folder.path().join("config.json"), &changes);
        let error = refusal(folder.path());
        assert!(error.contains(cause), "{changes}: {error}");
    }
    let folder = copy_of("qwen3");
    edit(&folder.path().join("config.json"), &json!({"model_type": "llama"}));
    assert!(refusal(folder.path()).contains("q_norm.weight is in the weights"));
}

#[test]
fn a_missing_or_truncated_file_is_named() {
    for file in ["config.json", "tokenizer.json", "model-00002-of-00002.safetensors"] {
        let folder = copy_of("mistral");
        let path = folder.path().join(file);
        fs::write(&path, &fs::read(&path).unwrap()[..300]).unwrap();
        let error = refusal(folder.path());
        assert_eq!(error.matches(file).count(), 1, "{error}");
        assert_eq!(error.contains("truncated"), file.ends_with("safetensors"), "{error}");
        fs::remove_file(&path).unwrap();
        assert!(refusal(folder.path()).ends_with(&format!("has no {file}")));
    }
    let folder = tempfile::tempdir().unwrap();
    let (path, whole) = (folder.path().join("m.gguf"), fs::read(fixture("llama.gguf")).unwrap());
    for (len, cause) in [(100, "m.gguf"), (whole.len() - 100, "truncated")] {
        fs::write(&path, &whole[..len]).unwrap();
        assert!(refusal(&path).contains(cause), "{}", refusal(&path));
    }
    assert!(refusal(Path::new("./absent")).contains("is not a folder"));
}

#[test]
fn older_configurations_and_windows_files_give_the_same_logits() {
    let folder = copy_of("llama");
    let scaling = json!({"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0,
        "high_freq_factor": 4.0, "original_max_position_embeddings": 64});
    let older = json!({"rope_parameters": null, "rope_theta": 500, "rope_scaling": scaling});
    edit(&folder.path().join("config.json"), &older);
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json"] {
        let text = fs::read_to_string(folder.path().join(file)).unwrap();
        fs::write(folder.path().join(file), format!("\u{feff}{text}\n").replace('\n', "\r\n"))
            .unwrap();
    }
    let clean = try_load(Path::new(&fixture("llama"))).unwrap();
    assert!(logits(try_load(folder.path()).unwrap()) == logits(clean));
}

#[test]
fn a_gguf_file_of_another_type_loads_with_a_tokenizer_beside_it() {
    let cpu = candle_core::Device::Cpu;
    let mut source = fs::File::open(fixture("llama.gguf")).unwrap();
    let mut content = gguf_file::Content::read(&mut source).unwrap();
    content.metadata.remove("tokenizer.ggml.pre");
    let mut requantize = |name: &String| {
        let tensor = content.tensor(&mut source, name, &cpu).unwrap().dequantize(&cpu).unwrap();
        let dtype = if tensor.rank() == 2 { GgmlDType::Q5_0 } else { GgmlDType::F32 };
        QTensor::quantize(&tensor, dtype).unwrap()
    };
    let tensors: Vec<_> =
        content.tensor_infos.keys().map(|name| (name, requantize(name))).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let metadata: Vec<_> =
        content.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("q5.gguf");
    gguf_file::write(&mut fs::File::create(&path).unwrap(), &metadata, &tensors).unwrap();

    assert!(refusal(&path).contains("put the model's tokenizer.json in the same folder"));
    fs::copy(fixture("llama/tokenizer.json"), folder.path().join("tokenizer.json")).unwrap();
    let on = |device: Device| logits(load(path.to_str().unwrap(), device, Quantization::Q8_0));
    let (own, candle) = (on(Device::Cpu), on(devices().remove(1)));
    let errors: f32 = own.iter().zip(&candle).map(|(a, b)| (a - b).powi(2)).sum();
    let share = (errors / candle.iter().map(|logit| logit * logit).sum::<f32>()).sqrt();
    assert!(share < 0.04, "{share}");
}
