//! Runs the server's `fuzz::request` under libFuzzer. It takes the server's modules by their paths,
//! since the whole crate would bring candle with it.
#![no_main]

use server::settings::Settings;
use server::{ask, constraint, error, fuzz};

#[path = "../../crates/maskwright-server/src"]
#[allow(dead_code, unused_imports)]
mod server {
    pub mod ask;
    pub mod constraint;
    pub mod error;
    pub mod fuzz;
    pub mod settings;
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    fuzz::request(input);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    match rng.bool().then(|| fuzz::mutated(&data[..size], &mut rng)) {
        Some(body) if body.len() <= most => {
            data[..body.len()].copy_from_slice(&body);
            body.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
});
