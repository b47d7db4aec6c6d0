//! Readers that fail once too much has come through them.

use std::cell::Cell;
use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

use crate::limits;

/// Counts the bytes that pass, and asks `check` about the total.
struct Metered<'a, R, F> {
    inner: R,
    bytes: &'a Cell<u64>,
    check: F,
}

impl<R: Read, F: Fn(u64) -> Option<String>> Read for Metered<'_, R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.bytes.update(|bytes| bytes + read as u64);
        (self.check)(self.bytes.get()).map_or(Ok(read), |cause| Err(io::Error::other(cause)))
    }
}

/// Fails on a row that is too large. The caller sets `since_row` to 0 after each.
pub fn rows(inner: impl Read, since_row: &Cell<u64>) -> impl Read {
    let check = |bytes| (bytes > limits::ROW_BYTES).then(limits::row_is_too_large);
    Metered { inner, bytes: since_row, check }
}

/// Fails on a file that unpacks to too much. The cells count the bytes in and out.
pub fn gunzip(inner: impl Read, [packed, unpacked]: &[Cell<u64>; 2]) -> impl Read {
    let inner = MultiGzDecoder::new(Metered { inner, bytes: packed, check: |_| None });
    let check = |bytes| {
        let most = limits::GZIP_BYTES.max(packed.get().saturating_mul(limits::GZIP_RATIO));
        (bytes > most).then(|| format!("it unpacks to over {} times its size, which is the limit; if that is right, unpack it first", limits::GZIP_RATIO))
    };
    Metered { inner, bytes: unpacked, check }
}
