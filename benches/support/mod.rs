//! Running a whole process, and measuring it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

pub struct Measured {
    #[allow(dead_code, reason = "not every benchmark reports wall time")]
    pub seconds: f64,
    /// User and system time, of all its threads.
    pub cpu_seconds: f64,
    pub stdout: String,
    peak_bytes: u64,
}

impl Measured {
    #[allow(dead_code, reason = "not every benchmark reports memory")]
    pub fn peak_megabytes(&self) -> f64 {
        self.peak_bytes as f64 / 1e6
    }
}

/// The binary, with none of this machine's keys or URLs.
pub fn bestofn() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bestofn"));
    command.env_clear();
    command
}

/// A script under `benches/peers`, run by `$BESTOFN_PYTHON`.
pub fn peer(script: &str) -> Command {
    let mut command =
        Command::new(std::env::var("BESTOFN_PYTHON").unwrap_or_else(|_| "python3".into()));
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers").join(script));
    command
}

/// Panics unless the command succeeds.
pub fn measure(command: &mut Command) -> Measured {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
    let started = Instant::now();
    let ended = command.spawn().unwrap().wait4().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    let [stdout, stderr] = [stdout, stderr].map(|file| std::fs::read_to_string(file).unwrap());
    assert!(ended.status.success(), "{command:?} failed:\n{stderr}");
    let cpu_seconds = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
    Measured { seconds, cpu_seconds, stdout, peak_bytes: ended.rusage.maxrss }
}

/// The run with the median CPU time.
pub fn median_of(runs: usize, run: impl FnMut() -> Measured) -> Measured {
    let mut all: Vec<_> = std::iter::repeat_with(run).take(runs).collect();
    all.sort_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds));
    all.swap_remove(runs / 2)
}
