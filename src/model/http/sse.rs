//! Server-sent events. Only their data is needed: all three APIs repeat the event's type in it.

use std::ops::ControlFlow;

/// Reassembles events from chunks that may end anywhere.
#[derive(Default)]
pub struct Decoder {
    /// The start of a line whose end has not come.
    line: Vec<u8>,
    /// The `data` lines of an event whose end has not come.
    data: Vec<u8>,
}

impl Decoder {
    /// Hands the data of each finished event to `event`, until that breaks or fails.
    pub fn feed<E>(
        &mut self,
        mut chunk: &[u8],
        mut event: impl FnMut(&[u8]) -> Result<ControlFlow<()>, E>,
    ) -> Result<ControlFlow<()>, E> {
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            let mut line = &chunk[..end];
            chunk = &chunk[end + 1..];
            if !self.line.is_empty() {
                self.line.extend_from_slice(line);
                line = &self.line;
            }
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let mut flow = ControlFlow::Continue(());
            match (line.strip_prefix(b"data:").map(<[u8]>::trim_ascii_start), chunk) {
                // Nearly every event is one line, and needs no copying.
                (Some(data @ [_, ..]), [b'\n', rest @ ..]) if self.data.is_empty() => {
                    (flow, chunk) = (event(data)?, rest);
                }
                (Some(data), _) => {
                    if !self.data.is_empty() {
                        self.data.push(b'\n');
                    }
                    self.data.extend_from_slice(data);
                }
                _ if line.is_empty() && !self.data.is_empty() => {
                    flow = event(&self.data)?;
                    self.data.clear();
                }
                _ => {}
            }
            self.line.clear();
            if flow.is_break() {
                return Ok(flow);
            }
        }
        self.line.extend_from_slice(chunk);
        Ok(ControlFlow::Continue(()))
    }

    /// How many bytes are waiting for the end of their event.
    pub fn pending(&self) -> usize {
        self.line.len() + self.data.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_chunks_end() {
        let stream =
            ": ping\r\n\r\nevent: a\r\ndata: é1\r\n\r\ndata:2\ndata: 3\n\ndata: torn".as_bytes();
        for size in 1..=stream.len() {
            let (mut decoder, mut events) = (Decoder::default(), Vec::new());
            for chunk in stream.chunks(size) {
                let flow = decoder.feed(chunk, |data| {
                    events.push(String::from_utf8(data.to_vec())?);
                    Ok::<_, std::string::FromUtf8Error>(ControlFlow::Continue(()))
                });
                assert!(flow.unwrap().is_continue());
            }
            assert_eq!(events, ["é1", "2\n3"]);
        }
    }
}
