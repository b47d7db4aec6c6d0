//! Cutting a stream of JSON into its rows: one a line, indented one after another, or in an array.
//!
//! It only matches brackets and quotes. That leaves each row's text, with its line, to one parser.

use std::io::{self, BufRead};

pub struct Items<R> {
    text: R,
    /// The line that reading has reached.
    pub line: u64,
    place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Start,
    /// The first row was one line, so each is, and a broken one ends with its line.
    Lines,
    Indented,
    InArray,
    AfterArray,
}

impl<R: BufRead> Items<R> {
    pub fn new(text: R) -> Self {
        Self { text, line: 1, place: Place::Start }
    }

    /// Puts the next row in `item`, and returns the line that it starts on.
    pub fn next(&mut self, item: &mut Vec<u8>) -> io::Result<Option<u64>> {
        item.clear();
        while let Some(&byte) = self.text.fill_buf()?.first() {
            match (byte, self.place) {
                (b'\n', _) => self.line += 1,
                // Files that were joined with `cat` keep their byte-order marks.
                (b' ' | b'\t' | 0xEF | 0xBB | 0xBF, _) | (b',', Place::InArray) => {}
                (b'[', Place::Start | Place::AfterArray) => self.place = Place::InArray,
                (b']', Place::InArray) => self.place = Place::AfterArray,
                _ => return self.take(item).map(Some),
            }
            self.text.consume(1);
        }
        if self.place == Place::InArray {
            Err(io::Error::other("the file ends before its array does"))
        } else {
            Ok(None)
        }
    }

    fn take(&mut self, item: &mut Vec<u8>) -> io::Result<u64> {
        let start = self.line;
        if self.place == Place::Lines {
            self.text.read_until(b'\n', item)?;
            self.line += 1;
            return Ok(start);
        }
        let (mut depth, mut is_quoted, mut is_escaped) = (0_usize, false, false);
        loop {
            let chunk = self.text.fill_buf()?;
            let end = chunk.iter().position(|&byte| {
                match (byte, is_quoted) {
                    _ if std::mem::take(&mut is_escaped) => {}
                    (b'\\', true) => is_escaped = true,
                    (b'"', _) => is_quoted = !is_quoted,
                    (b'{' | b'[', false) => depth += 1,
                    (b'}' | b']', false) if depth > 1 => depth -= 1,
                    (b'}' | b']', false) => return true,
                    (b'\n', _) => return is_quoted || depth == 0,
                    _ => {}
                }
                false
            });
            let length = end.map_or(chunk.len(), |end| end + 1);
            item.extend_from_slice(&chunk[..length]);
            self.line += memchr::memchr_iter(b'\n', &chunk[..length]).count() as u64;
            self.text.consume(length);
            if end.is_some() || length == 0 {
                break;
            }
        }
        if self.place == Place::Start {
            self.place = if self.line == start { Place::Lines } else { Place::Indented };
        }
        Ok(start)
    }
}
