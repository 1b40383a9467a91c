//! A stream of JSON documents, of which about one item is held at a time.
//!
//! serde_json takes a reader byte by byte, which is several times slower than a slice. So the brackets and commas of a
//! List are read here, and each item is parsed from a buffer.

use std::collections::BTreeMap;
use std::io::Read;

use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde_json::value::RawValue;

use super::{Error, Head, Object, Sink, offer, without_position};

const CHUNK_BYTES: usize = 1 << 20;

pub(super) fn read(source: impl Read, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut stream = Stream { source, buffer: Vec::new(), at: 0, end: 0, is_whole: false, origin: (1, 0) };
    while let Some(first) = stream.peek()? {
        let mut document = Document { sink, kind: String::new(), kindless: Vec::new() };
        if first == b'{' { document.object(&mut stream) } else { document.items(&mut stream) }?;
        let Document { kind, kindless, .. } = document;
        kindless.iter().try_for_each(|json| offer(json, &kind, sink))?;
    }
    Ok(())
}

/// An object, a List, or an array of objects.
struct Document<'d, 's> {
    sink: &'d mut Sink<'s>,
    /// Of items that name none.
    kind: String,
    /// Items that wait for their list's `kind`, which comes after them where keys are sorted.
    kindless: Vec<String>,
}

impl Document<'_, '_> {
    fn object(&mut self, stream: &mut Stream<impl Read>) -> Result<(), Error> {
        let (mut fields, mut is_list) = (BTreeMap::<String, Box<RawValue>>::new(), false);
        stream.each(b'}', |stream| {
            let (key, _) = stream.value::<String>()?;
            stream.expect(b':')?;
            if key == "items" {
                is_list = true;
                return self.items(stream);
            }
            let (value, text) = stream.value()?;
            if key == "kind" {
                let kind: String = serde_json::from_str(text).unwrap_or_default();
                self.kind = kind.strip_suffix("List").unwrap_or_default().into();
            }
            fields.insert(key, value);
            Ok(())
        })?;
        if is_list { Ok(()) } else { offer(&serde_json::to_string(&fields).map_err(Error::Json)?, "", self.sink) }
    }

    fn items(&mut self, stream: &mut Stream<impl Read>) -> Result<(), Error> {
        match stream.peek()? {
            Some(b'[') => stream.each(b']', |stream| self.item(stream)),
            Some(b'n') => stream.value::<()>().map(drop),
            _ => self.item(stream),
        }
    }

    fn item(&mut self, stream: &mut Stream<impl Read>) -> Result<(), Error> {
        let mut sink = |object: Object<'_>| {
            if object.kind.is_empty() {
                self.kindless.push(object.json.into());
                return Ok(());
            }
            (self.sink)(object)
        };
        // One pass finds both the item's name and its end. An odd item is read again, to say what is wrong with it.
        if stream.peek()? == Some(b'{') {
            match stream.value::<Head>() {
                Ok((head, json)) => return head.offer(json, &self.kind, &mut sink),
                Err(Error::Json(_)) => {}
                Err(other) => return Err(other),
            }
        }
        offer(stream.value::<IgnoredAny>()?.1, &self.kind, &mut sink)
    }
}

struct Stream<R> {
    source: R,
    buffer: Vec<u8>,
    /// What is yet to be parsed. It ends at a bracket, so that no number or word is cut short.
    at: usize,
    end: usize,
    is_whole: bool,
    /// The line and column of the buffer's start.
    origin: (usize, usize),
}

impl<R: Read> Stream<R> {
    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>, Error> {
        loop {
            let rest = self.buffer[self.at..self.end].trim_ascii_start();
            self.at = self.end - rest.len();
            if !rest.is_empty() || self.is_whole {
                return Ok(rest.first().copied());
            }
            self.refill()?;
        }
    }

    fn expect(&mut self, sign: u8) -> Result<(), Error> {
        let cause = match self.peek()? {
            Some(found) if found == sign => {
                self.at += 1;
                return Ok(());
            }
            Some(_) => format!("expected `{}`", char::from(sign)),
            None => "EOF before the end of a list or an object".into(),
        };
        Err(self.fault(&cause, (1, 1)))
    }

    /// Reads the bracket at hand, and then one entry after another up to `closing`.
    fn each(&mut self, closing: u8, mut entry: impl FnMut(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.at += 1;
        if self.peek()? != Some(closing) {
            entry(self)?;
        }
        while self.peek()? != Some(closing) {
            self.expect(b',')?;
            entry(self)?;
        }
        self.expect(closing)
    }

    /// The next value, and its text.
    fn value<T: DeserializeOwned>(&mut self) -> Result<(T, &str), Error> {
        self.peek()?;
        let (value, length) = loop {
            let mut values = serde_json::Deserializer::from_slice(&self.buffer[self.at..self.end]).into_iter();
            match values.next() {
                Some(Ok(value)) => break (value, values.byte_offset()),
                Some(Err(error)) if error.is_eof() && !self.is_whole => self.refill()?,
                Some(Err(error)) => return Err(self.fault(&without_position(&error), (error.line(), error.column()))),
                None => return Err(self.fault("EOF while parsing a value", (1, 0))),
            }
        };
        let text = simdutf8::basic::from_utf8(&self.buffer[self.at..][..length]);
        let text = text.map_err(|_| self.fault("invalid UTF-8 in the value", (1, 1)))?;
        self.at += length;
        Ok((value, text))
    }

    /// At least doubles what is held, so that a large item is not parsed over and over.
    fn refill(&mut self) -> Result<(), Error> {
        self.origin = self.position();
        self.buffer.drain(..std::mem::take(&mut self.at));
        let wanted = CHUNK_BYTES.max(self.buffer.len());
        self.is_whole = self.source.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        let bracket = memchr::memrchr2(b'}', b']', &self.buffer).map_or(0, |at| at + 1);
        self.end = if self.is_whole { self.buffer.len() } else { bracket };
        Ok(())
    }

    fn position(&self) -> (usize, usize) {
        let done = &self.buffer[..self.at];
        let column = memchr::memrchr(b'\n', done).map_or(self.origin.1 + done.len(), |at| done.len() - at - 1);
        (self.origin.0 + memchr::memchr_iter(b'\n', done).count(), column)
    }

    /// `line` and `column` count from the place at hand.
    fn fault(&self, cause: &str, (line, column): (usize, usize)) -> Error {
        let here = self.position();
        let (line, column) = if line > 1 { (here.0 + line - 1, column) } else { (here.0, here.1 + column) };
        Error::Json(serde_json::Error::custom(format!("{cause} at line {line} column {column}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(text: &str) -> Result<usize, Error> {
        let mut count = 0;
        read(text.as_bytes(), &mut |_: Object<'_>| {
            count += 1;
            Ok(())
        })?;
        Ok(count)
    }

    #[test]
    fn reads_the_same_wherever_a_chunk_ends() {
        let tail =
            r#""n": -1.5e3, "items": [{"kind": "Pod", "x": [1.5, true, "\u00e9}\"é"]}, {"kind": "Pod"}]} null []"#;
        for shift in 0..tail.len() {
            assert_eq!(count(&format!("{{{}{tail}", " ".repeat(CHUNK_BYTES - shift))).unwrap(), 2);
        }
    }

    #[test]
    fn places_a_fault_within_the_whole_file() {
        let start = format!("{{\"items\": [{}", format!("{{\"kind\": \"Pod\"}},{}\n", " ".repeat(9000)).repeat(300));
        for end in ["{\"kind\": Pod}]}", " {\n\"a\" 1}]}", "{} {}]}", "{}]} {", "{},]}", "{}], }"] {
            let text = format!("{start}{end}");
            let whole =
                serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>().find_map(Result::err).unwrap();
            let found = count(&text).unwrap_err().to_string();
            assert!(
                found.ends_with(&format!("at line {} column {}", whole.line(), whole.column())),
                "{found}; {whole}"
            );
        }
    }
}
