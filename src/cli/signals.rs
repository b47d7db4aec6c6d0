//! Ctrl-C and SIGTERM: stop sending, wait briefly for what is in flight, and publish.

use std::io;
use std::time::Duration;

use tokio::runtime::Runtime;
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Diagnostic, Exit};
use crate::halt::Halt;
use crate::terminal;

/// Short enough to publish within the 30 s that Slurm and Kubernetes allow before they kill.
pub const GRACE: Duration = Duration::from_secs(8);

pub fn watch(runtime: &Runtime, halt: Halt) -> io::Result<()> {
    let _context = runtime.enter();
    let mut signals = Signals::new()?;
    runtime.spawn(async move {
        signals.next().await;
        halt.stop(
            Diagnostic::new(Exit::Interrupted, "interrupted")
                .hint("run the same command again to continue"),
        );
        terminal::message(
            "Stopping: waiting for the replies in flight. Interrupt again to exit at once.",
        );
        if tokio::time::timeout(GRACE, signals.next()).await.is_err() {
            halt.abandon();
            signals.next().await;
        }
        // The journal is safe at any moment, so there is nothing to wait for.
        terminal::message("Run the same command again to continue.");
        std::process::exit(Exit::Interrupted as i32);
    });
    Ok(())
}

/// For work that has nothing to wait for, and must be left to clean up after itself.
pub fn only_stop(runtime: &Runtime, halt: Halt) -> io::Result<()> {
    let _context = runtime.enter();
    let mut signals = Signals::new()?;
    #[cfg(unix)]
    signals.add_hangup()?;
    runtime.spawn(async move {
        signals.next().await;
        halt.stop(Diagnostic::new(Exit::Interrupted, "interrupted"));
    });
    Ok(())
}

#[cfg(unix)]
struct Signals(Vec<Signal>);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        Ok(Self(vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    /// A closed terminal counts too, unless `nohup` has set the lowest bit of the ignored signals.
    fn add_hangup(&mut self) -> io::Result<()> {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        if ignored.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0) & 1 == 0
        {
            self.0.push(signal(SignalKind::hangup())?);
        }
        Ok(())
    }

    async fn next(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|it| Box::pin(it.recv()))).await;
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
