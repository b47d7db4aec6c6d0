//! Ctrl-C and SIGTERM: stop sending, wait briefly for what is in flight, and publish.

use std::io;
use std::time::Duration;

use tokio::runtime::Runtime;

use crate::error::{Diagnostic, Exit};
use crate::halt::Halt;
use crate::terminal;

/// Short enough to publish within the 30 s that Slurm and Kubernetes allow before they kill.
const GRACE: Duration = Duration::from_secs(8);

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
    runtime.spawn(async move {
        signals.next().await;
        halt.stop(Diagnostic::new(Exit::Interrupted, "interrupted"));
    });
    Ok(())
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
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
