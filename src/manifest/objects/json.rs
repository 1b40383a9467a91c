//! A stream of JSON documents. Of a very large one, only the start and one item are held at a time.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufReader, Read};

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Error, Object, Sink, offer};

/// Up to this much is parsed in memory, which is faster than from a stream.
const HOLD_BYTES: u64 = 256 << 20;

pub(super) fn read(mut source: impl Read, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut head = Vec::new();
    if (source.by_ref().take(HOLD_BYTES).read_to_end(&mut head)? as u64) < HOLD_BYTES {
        return documents(serde_json::Deserializer::from_slice(&head), sink);
    }
    documents(serde_json::Deserializer::from_reader(BufReader::with_capacity(1 << 16, head.chain(source))), sink)
}

fn documents<'de>(
    mut parser: serde_json::Deserializer<impl serde_json::de::Read<'de>>,
    sink: &mut Sink<'_>,
) -> Result<(), Error> {
    while parser.end().is_err() {
        let mut document = Document { sink, kind: None, kindless: Vec::new(), failure: None };
        let parsed = (&mut document).deserialize(&mut parser);
        parsed.map_err(|error| document.failure.take().unwrap_or(Error::Json(error)))?;
        document.finish()?;
    }
    Ok(())
}

/// An object, a List, or an array of objects.
struct Document<'d, 's> {
    sink: &'d mut Sink<'s>,
    kind: Option<String>,
    /// Items that wait for their list's `kind`, which comes after them where keys are sorted.
    kindless: Vec<String>,
    /// Serde's errors carry only text, so the sink's own is kept here.
    failure: Option<Error>,
}

impl Document<'_, '_> {
    fn implied_kind(&self) -> String {
        self.kind.as_deref().and_then(|kind| kind.strip_suffix("List")).unwrap_or_default().into()
    }

    fn item<E: de::Error>(&mut self, json: &str) -> Result<(), E> {
        let offered = offer(json, &self.implied_kind(), &mut |object: Object<'_>| {
            if object.kind.is_empty() {
                self.kindless.push(object.json.into());
                return Ok(());
            }
            (self.sink)(object)
        });
        self.failure = offered.err();
        self.failure.as_ref().map_or(Ok(()), |failure| Err(E::custom(failure)))
    }

    fn finish(self) -> Result<(), Error> {
        let kind = self.implied_kind();
        self.kindless.iter().try_for_each(|json| offer(json, &kind, self.sink))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Document<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Document<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object, or a list of them")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            self.item(item.get())?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (mut fields, mut is_list) = (BTreeMap::<String, Box<RawValue>>::new(), false);
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                is_list = true;
                map.next_value_seed(&mut *self)?;
                continue;
            }
            let value: Box<RawValue> = map.next_value()?;
            if key == "kind" {
                self.kind = serde_json::from_str(value.get()).ok();
            }
            fields.insert(key, value);
        }
        if is_list { Ok(()) } else { self.item(&serde_json::to_string(&fields).map_err(de::Error::custom)?) }
    }
}
