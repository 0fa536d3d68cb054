//! Server-sent events, as the HTML standard defines them.

use std::fmt;
use std::mem::take;

use crate::Error;

/// One event. It displays as it is sent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// Its `event` field.
    pub name: Option<String>,
    /// Its `data` lines, joined.
    pub data: String,
}

/// Reads events from bytes that may be cut anywhere. The caller bounds how many bytes it is given.
///
/// ```
/// let mut decoder = llm_wire::sse::Decoder::default();
/// assert_eq!(decoder.push(b": hello\r\nevent: ping\r\nda")?, []);
/// assert_eq!(decoder.push(b"ta: {}\r\n\r\n")?[0].to_string(), "event: ping\ndata: {}\n\n");
/// # Ok::<(), llm_wire::Error>(())
/// ```
#[derive(Default)]
pub struct Decoder {
    line: Vec<u8>,
    /// Whether the last byte was a carriage return, which a line feed may follow.
    after_return: bool,
    name: Option<String>,
    data: Option<String>,
}

impl Decoder {
    /// Takes the next bytes, and returns the events that they complete.
    ///
    /// # Errors
    /// A line is not UTF-8.
    pub fn push(&mut self, mut bytes: &[u8]) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        while !bytes.is_empty() {
            if take(&mut self.after_return) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let end = memchr::memchr2(b'\r', b'\n', bytes).unwrap_or(bytes.len());
            let (line, rest) = bytes.split_at(end);
            self.line.extend_from_slice(line);
            let Some((&ending, rest)) = rest.split_first() else {
                break;
            };
            (self.after_return, bytes) = (ending == b'\r', rest);
            events.extend(self.end_line()?);
        }
        Ok(events)
    }

    fn end_line(&mut self) -> Result<Option<Event>, Error> {
        let line = String::from_utf8(take(&mut self.line))
            .map_err(|_| Error::Malformed("the stream is not UTF-8"))?;
        let line = line.trim_start_matches('\u{feff}');
        if line.is_empty() {
            let name = self.name.take();
            return Ok(self.data.take().map(|data| Event { name, data }));
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match (field, &mut self.data) {
            ("event", _) => self.name = Some(value.into()),
            ("data", Some(data)) => data.extend(["\n", value]),
            ("data", None) => self.data = Some(value.into()),
            _ => {}
        }
        Ok(None)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            writeln!(f, "event: {name}")?;
        }
        for line in self.data.split('\n') {
            writeln!(f, "data: {line}")?;
        }
        writeln!(f)
    }
}
