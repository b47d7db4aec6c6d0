//! Why a request to a batch API failed, sorted by whether it may have been carried out.

use crate::error::Diagnostic;

#[derive(Debug)]
pub struct Fault {
    pub reason: Diagnostic,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// It was not carried out, and may be later.
    Busy,
    /// It may have been carried out.
    Unclear,
    NotFound,
    Refused,
}

pub fn unclear(cause: impl std::fmt::Display) -> Fault {
    let reason = Diagnostic::failed(format!("no usable answer came from the batch API ({cause})"));
    Fault { reason, kind: FaultKind::Unclear }
}

impl From<Fault> for Diagnostic {
    fn from(fault: Fault) -> Self {
        fault.reason
    }
}
