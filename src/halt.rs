//! The one switch that stops a step from spending.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::error::Diagnostic;

/// Shared by everything in a step. Once it is set, no new request leaves; those in flight go on
/// until they finish or are abandoned.
#[derive(Clone, Default)]
pub struct Halt(Arc<State>);

#[derive(Default)]
struct State {
    reason: OnceLock<Diagnostic>,
    stopped: CancellationToken,
    abandoned: CancellationToken,
}

impl Halt {
    /// Stops new requests. The first reason is the one that the user sees.
    pub fn stop(&self, reason: Diagnostic) {
        self.0.reason.get_or_init(|| reason);
        self.0.stopped.cancel();
    }

    /// Gives up on the requests in flight.
    pub fn abandon(&self) {
        self.0.abandoned.cancel();
    }

    pub fn reason(&self) -> Option<&Diagnostic> {
        self.0.reason.get()
    }

    /// Awaits something that precedes a request, unless the step stops first.
    pub async fn unless_stopped<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let value = self.0.stopped.run_until_cancelled(wait).await;
        value.filter(|_| self.reason().is_none())
    }

    /// Awaits a request in flight, unless it is abandoned first.
    pub async fn unless_abandoned<T>(&self, request: impl Future<Output = T>) -> Option<T> {
        self.0.abandoned.run_until_cancelled(request).await
    }
}
