//! The flags that choose a model and its device, and the progress bar of its download.

use std::io::IsTerminal;
use std::num::NonZero;
use std::sync::Mutex;

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use maskwright_runtime::{
    Capacity, Checkpoint, Device, Download, Generator, LoadOptions, Quantization,
};

use crate::failure::Failure;
use crate::schema::one_of;

/// Which model runs, and how.
#[derive(clap::Args)]
#[command(next_help_heading = "Model options")]
pub struct ModelFlags {
    /// A hub id (owner/name, owner/name@revision, owner/name/file.gguf), a folder or a .gguf file
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-360M-Instruct")]
    pub model: String,
    /// Round f32, f16 and bf16 weights to 8 bits as they load, or keep them
    #[arg(long, default_value = "q8_0", value_parser = one_of(&[
        ("q8_0", Quantization::Q8_0),
        ("none", Quantization::None),
    ]))]
    pub quantize: Quantization,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu", value_parser = device)]
    device: Device,
    /// CPU threads [default: one for each core, up to 16]
    #[arg(long)]
    threads: Option<NonZero<u8>>,
    /// How many prompts run at once
    #[arg(long, default_value_t = Capacity::default().batch)]
    pub batch: NonZero<usize>,
}

fn device(name: &str) -> Result<Device, &'static str> {
    match name {
        "cpu" => Some(Device::Cpu),
        "cuda" => Some(Device::Cuda(0)),
        _ => name.strip_prefix("cuda:").and_then(|number| number.parse().ok()).map(Device::Cuda),
    }
    .ok_or("write cpu, cuda or cuda:N")
}

/// A bar on standard error that shows only on a terminal, and clears itself.
pub fn progress_bar(len: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is well formed");
    ProgressBar::new(len).with_style(style).with_finish(ProgressFinish::AndClear)
}

impl ModelFlags {
    /// Reads the model's configuration and tokenizer.
    pub fn open(&self) -> Result<Checkpoint, Failure> {
        let current = Mutex::new(None::<ProgressBar>);
        let report = move |Download { file, bytes, total }: Download| {
            let mut current = current.lock().expect("drawing a bar does not panic");
            if bytes >= total {
                *current = None;
                return;
            }
            let start = || {
                if !std::io::stderr().is_terminal() {
                    anstream::eprintln!("downloading {file} ({})", HumanBytes(total));
                }
                let template = "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left";
                progress_bar(total, template).with_message(file.to_owned())
            };
            current.get_or_insert_with(start).set_position(bytes);
        };
        Ok(Checkpoint::open(&self.model, report)?)
    }

    /// Loads the weights and starts the decoding thread.
    pub fn start(&self, checkpoint: Checkpoint) -> Result<Generator, Failure> {
        let (device, threads) = (self.device.clone(), self.threads.map(NonZero::from));
        let model =
            checkpoint.load(&LoadOptions { device, quantization: self.quantize, threads })?;
        Ok(Generator::start(model, Capacity { batch: self.batch, ..Capacity::default() }))
    }
}
