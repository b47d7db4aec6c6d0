//! Text files as people save them, read as UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::limits;

const CHUNK: usize = 64 << 10;

pub fn read_to_string(path: &Path) -> io::Result<String> {
    read_whole(std::fs::File::open(path)?, path)
}

pub fn read_whole(bytes: impl Read, name: &Path) -> io::Result<String> {
    let mut bytes = bytes.take(limits::TEXT_BYTES + 1);
    let text = io::read_to_string(decode(&mut bytes, name)?);
    if bytes.limit() == 0 {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MB",
            limits::TEXT_BYTES >> 20
        )));
    }
    text
}

/// Accepts UTF-8 and UTF-16, with or without a byte-order mark, and Windows-1252. Every line of the
/// result ends in `\n`.
pub fn decode(bytes: impl Read, name: &Path) -> io::Result<impl BufRead> {
    let (start, bytes) = peek(bytes, 3)?;
    let evidence = if start == "\u{feff}".as_bytes() { Evidence::Utf8 } else { Evidence::Ascii };
    let unmarked = match start[..] {
        [1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    };
    let bytes = DecodeReaderBytesBuilder::new()
        .encoding(unmarked)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    let text = Utf8 {
        bytes,
        ready: Cursor::default(),
        partial: Vec::new(),
        name,
        evidence,
        follows_return: false,
    };
    Ok(BufReader::with_capacity(CHUNK, text))
}

/// A command such as `\frac` or `\boxed` whose start JSON or YAML has taken for an escape.
pub fn mangled(text: &str) -> Option<String> {
    memchr::memchr2_iter(8, 12, text.as_bytes()).find_map(|at| {
        let rest: String = text[at + 1..].chars().take_while(char::is_ascii_lowercase).collect();
        (rest.len() > 1)
            .then(|| format!("\\{}{rest}", if text.as_bytes()[at] == 8 { 'b' } else { 'f' }))
    })
}

pub fn mangled_advice(command: &str) -> String {
    format!(
        "`{command}` with one backslash, which makes it a control character; within double quotes, write each backslash twice"
    )
}

/// The first bytes of a stream, and the stream with them put back.
pub fn peek<R: Read>(mut stream: R, length: usize) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut start = Vec::new();
    stream.by_ref().take(length as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(stream)))
}

/// What the bytes so far show about the encoding. The first that is not ASCII settles it.
#[derive(PartialEq)]
enum Evidence {
    Ascii,
    Utf8,
    Windows1252,
}

struct Utf8<'a, R> {
    name: &'a Path,
    bytes: R,
    ready: Cursor<Vec<u8>>,
    /// Bytes that were read but not checked: the start of a character, or of an error.
    partial: Vec<u8>,
    evidence: Evidence,
    /// The last chunk ended in `\r`.
    follows_return: bool,
}

impl<R: Read> Utf8<'_, R> {
    fn refill(&mut self) -> io::Result<()> {
        let mut chunk = std::mem::take(&mut self.partial);
        self.bytes.by_ref().take(CHUNK as u64).read_to_end(&mut chunk)?;
        if self.evidence != Evidence::Windows1252 {
            let valid = encoding_rs::Encoding::utf8_valid_up_to(&chunk);
            if self.evidence == Evidence::Ascii && !chunk[..valid].is_ascii() {
                self.evidence = Evidence::Utf8;
            }
            if valid > 0 || chunk.is_empty() {
                self.partial = chunk.split_off(valid);
            } else if self.evidence == Evidence::Utf8 {
                let cause = "the text is UTF-8 up to here, and then is not";
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            } else {
                tracing::warn!(
                    "`{}` is not UTF-8, so it is read as Windows-1252; if it has another encoding, save it as UTF-8",
                    self.name.display()
                );
                self.evidence = Evidence::Windows1252;
            }
        }
        if self.evidence == Evidence::Windows1252 {
            // In Windows-1252 these would be the likes of `Ã©` and `â€`.
            if chunk.windows(2).any(|pair| matches!(pair, [0xC3, 0x80..=0xBF] | [0xE2, 0x80])) {
                return Err(io::Error::other(
                    "from here on, the text is partly UTF-8 and partly not",
                ));
            }
            chunk = WINDOWS_1252.decode_without_bom_handling(&chunk).0.into_owned().into_bytes();
        }
        let has_ended = chunk.is_empty();
        if self.follows_return || memchr::memchr(b'\r', &chunk).is_some() {
            chunk.retain_mut(|byte| {
                let was_return = std::mem::replace(&mut self.follows_return, *byte == b'\r');
                let is_kept = !(was_return && *byte == b'\n');
                *byte = if self.follows_return { b'\n' } else { *byte };
                is_kept
            });
        }
        self.ready = Cursor::new(chunk);
        if self.ready.get_ref().is_empty() && !has_ended { self.refill() } else { Ok(()) }
    }
}

impl<R: Read> Read for Utf8<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.fill_buf()?.is_empty() {
            self.refill()?;
        }
        self.ready.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(bytes: &[u8]) -> io::Result<String> {
        io::read_to_string(decode(bytes, Path::new("a"))?)
    }

    #[test]
    fn every_usual_encoding_gives_the_same_text() {
        let little: Vec<u8> = "né €".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let marked: Vec<u8> = "\u{feff}né €".encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in ["né €".as_bytes(), "\u{feff}né €".as_bytes(), b"n\xe9 \x80", &little, &marked]
        {
            assert_eq!(decoded(bytes).unwrap(), "né €");
        }
    }

    #[test]
    fn a_character_may_straddle_two_chunks() {
        let text = format!("{}€", "a".repeat(CHUNK - 1));
        assert_eq!(decoded(text.as_bytes()).unwrap(), text);
    }

    #[test]
    fn every_line_end_becomes_a_line_feed() {
        assert_eq!(decoded(b"a\r\nb\rc\n\r\r\n").unwrap(), "a\nb\nc\n\n\n");
        let start = "a".repeat(CHUNK - 1);
        assert_eq!(decoded(format!("{start}\r\nb").as_bytes()).unwrap(), start + "\nb");
    }

    #[test]
    fn mixed_encodings_are_an_error() {
        assert!(decoded(b"\xc3\xa9 and \xe9 ").is_err());
        assert!(decoded(b"\xe9 and \xc3\xa9 ").is_err());
        assert!(decoded(b"\xef\xbb\xbfcaf\xe9 ").is_err());
    }
}
