//! How much memory the process has used.

use anyhow::{Context, Result};

/// The peak of the process's resident memory in megabytes, as Linux reports it.
pub fn peak_megabytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<u64>()? / 1024)
}
