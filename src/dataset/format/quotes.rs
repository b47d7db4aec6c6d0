//! Checking that a table's quotes pair up. The `csv` crate reads on past one that does not, and so
//! joins rows.

use std::io::{self, Read};

/// Passes a table through, and fails where a quoted cell goes on after its closing quote.
pub struct Paired<R> {
    text: R,
    separator: u8,
    state: State,
    line: u64,
    opened_on: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    CellStart,
    Plain,
    Quoted,
    /// At a quote that either ends the cell or is the first of two.
    Closing,
    /// The table has no quoting.
    Off,
}

impl<R: Read> Paired<R> {
    pub fn new(text: R, separator: u8, is_quoted: bool) -> Self {
        let state = if is_quoted { State::CellStart } else { State::Off };
        Self { text, separator, state, line: 1, opened_on: 0 }
    }
}

/// Whether the start of a table has no fault in its quotes.
pub fn pair_up(sample: &[u8], separator: u8) -> bool {
    io::copy(&mut Paired::new(sample, separator, true), &mut io::sink()).is_ok()
}

impl<R: Read> Read for Paired<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.text.read(buffer)?;
        for &byte in &buffer[..read] {
            self.line += u64::from(byte == b'\n');
            self.state = match (self.state, byte) {
                (State::Off, _) => break,
                (State::CellStart, b'"') => {
                    self.opened_on = self.line;
                    State::Quoted
                }
                (State::Quoted, b'"') | (State::Closing, b' ') => State::Closing,
                (State::Quoted, _) | (State::Closing, b'"') => State::Quoted,
                _ if byte == b'\n' || byte == self.separator => State::CellStart,
                (State::Closing, _) => return Err(io::Error::other(Unpaired(self.opened_on))),
                _ => State::Plain,
            };
        }
        Ok(read)
    }
}

/// The line on which the cell starts.
#[derive(Debug, thiserror::Error)]
#[error("a cell starts with a quote, and does not end with one")]
pub struct Unpaired(pub u64);
