//! Reads the API's types in the browser, in a fraction of the code that `serde_json` needs for them.
//!
//! Only the code that a deserializer calls ends up in the WASM. This one hands a struct its fields
//! in order, names a variant by its number, and has no error messages. It also does the work of
//! `tag` and `flatten`, whose derived code is large, so the types leave those out on this target:
//!
//! - An enum's variant is named by `type`, or by `kind` with a `payload`.
//! - A field whose name starts with `..` is read from the object that holds it.
//! - A field that may be absent needs `default`, even an `Option`.

use std::fmt;

use leptos::server::codee::{Decoder, Encoder};
use serde::{
    Serialize,
    de::{
        self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
};
use serde_json::Value;

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    T::deserialize(Reader(&tree(text)?))
}

/// The text is not JSON, or not of the expected shape.
#[derive(Debug)]
pub struct Mismatch;

/// How a `Resource` travels from the server to the browser.
pub struct Codec;

impl<T: Serialize> Encoder<T> for Codec {
    type Error = serde_json::Error;
    type Encoded = String;

    fn encode(value: &T) -> serde_json::Result<String> {
        serde_json::to_string(value)
    }
}

impl<T: DeserializeOwned> Decoder<T> for Codec {
    type Error = Mismatch;
    type Encoded = str;

    fn decode(text: &str) -> Result<T> {
        parse(text)
    }
}

type Result<T> = std::result::Result<T, Mismatch>;

fn tree(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|_| Mismatch)
}

struct Reader<'a>(&'a Value);

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(number.as_f64().ok_or(Mismatch)?),
            },
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.iter().map(Reader)))
            }
            Value::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| (key.as_str(), Reader(value)));
                visitor.visit_map(MapDeserializer::new(entries))
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_seq(Fields { object: self.0, names: names.iter() })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(Variant::of(self.0, names).ok_or(Mismatch)?)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, Mismatch> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Fields<'a> {
    object: &'a Value,
    names: std::slice::Iter<'static, &'static str>,
}

impl<'a> Fields<'a> {
    fn next(&mut self) -> Option<&'a Value> {
        let name = self.names.next()?;
        if name.starts_with("..") { Some(self.object) } else { self.object.get(name) }
    }
}

impl<'de> de::SeqAccess<'de> for Fields<'_> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next().map(|value| seed.deserialize(Reader(value))).transpose()
    }
}

struct Variant<'a> {
    index: usize,
    content: &'a Value,
}

impl<'a> Variant<'a> {
    fn of(value: &'a Value, names: &[&str]) -> Option<Self> {
        let (name, content) = match (value.as_str().or(value["type"].as_str()), &value["kind"]) {
            (Some(name), _) => (name, value),
            (None, Value::String(name)) => (name.as_str(), &value["payload"]),
            // serde's own form, which a `Result` has.
            _ => value.as_object()?.iter().next().map(|(name, content)| (&**name, content))?,
        };
        Some(Self { index: names.iter().position(|known| *known == name)?, content })
    }
}

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Mismatch;
    type Variant = Reader<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Reader<'a>)> {
        Ok((seed.deserialize(self.index.into_deserializer())?, Reader(self.content)))
    }
}

impl<'de> de::VariantAccess<'de> for Reader<'_> {
    type Error = Mismatch;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_struct("", names, visitor)
    }
}

impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("unexpected JSON")
    }
}

impl std::error::Error for Mismatch {}

#[cfg(test)]
mod tests {
    use ongoing_types::*;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    fn survives<T: Serialize + DeserializeOwned + PartialEq + fmt::Debug>(value: T) {
        assert_eq!(parse::<T>(&serde_json::to_string(&value).unwrap()).unwrap(), value);
    }

    #[test]
    fn reads_what_serde_json_writes() {
        survives(ThreadChange { model: Some(None), ttl_seconds: Some(60), ..Default::default() });
        survives(NewThread { agent: Some(Agent::Codex), ..Default::default() });
        survives(Usage { input_tokens: u64::MAX, cost_usd: Some(0.5), ..Default::default() });
        survives(vec![Ok(()), Err(ApiError::invalid("name", "is empty"))]);
        survives((Timestamp(1), json!({ "any": [null, -1, 1.5, true, "thing"] })));
    }

    #[test]
    fn reads_tags_and_flattened_fields_without_their_attributes() {
        #[derive(Debug, PartialEq, Deserialize)]
        enum Shape {
            Dot,
            Line { length: u32 },
        }
        #[derive(Debug, PartialEq, Deserialize)]
        struct Drawing {
            first: Shape,
            #[serde(rename = "..second")]
            second: Shape,
        }
        let text = r#"{"kind":"Line","payload":{"length":2},"first":{"type":"Dot"},"new":1}"#;
        let expected = Drawing { first: Shape::Dot, second: Shape::Line { length: 2 } };
        assert_eq!(parse::<Drawing>(text).unwrap(), expected);
        assert_eq!(parse::<Shape>(r#"{"length":2,"type":"Line"}"#).unwrap(), expected.second);
    }

    #[test]
    fn refuses_other_shapes() {
        for text in ["", "<html>", "[]", "{}", r#"{"error":{"code":"new","message":""}}"#] {
            assert!(parse::<ErrorBody>(text).is_err(), "{text}");
        }
    }
}
