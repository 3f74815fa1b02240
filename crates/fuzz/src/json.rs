//! Damage that leaves JSON well-formed.

use serde_json::{Value, json};

use crate::Fuzzer;

impl Fuzzer {
    /// Changes a few values. Some become another part of the same document, such as another's id.
    pub fn json(&mut self, sound: &Value) -> Value {
        let (mut damaged, places) = (sound.clone(), pointers(sound, String::new()));
        for _ in 0..=self.below(3) {
            let [here, there] = [(); 2].map(|()| self.pick(&places));
            let other = sound.pointer(there).cloned().unwrap_or_default();
            let Some(value) = damaged.pointer_mut(here) else { continue };
            match (self.below(4), &mut *value) {
                (0, _) => *value = other,
                (1, _) => *value = self.odd_value(),
                (_, Value::String(text)) => {
                    *text = String::from_utf8_lossy(&self.bytes(text.as_bytes())).into();
                }
                (_, Value::Array(items)) => *items = self.disorder(items),
                (_, Value::Object(fields)) => fields.retain(|_, _| !self.one_in(3)),
                _ => *value = self.odd_value(),
            }
        }
        damaged
    }

    /// Damages a series of messages as a whole, and gives what is left of it.
    pub fn messages(&mut self, sound: &[Value]) -> Vec<Value> {
        let disordered = self.disorder(sound).into();
        match self.json(&disordered) {
            Value::Array(messages) => messages,
            other => vec![other],
        }
    }

    fn odd_value(&mut self) -> Value {
        let odd = json!([
            null,
            true,
            0,
            -1,
            0.5,
            1e308,
            u32::MAX,
            i64::MIN,
            i64::MAX,
            u64::MAX,
            [],
            [[]],
            [null],
            {},
            "",
            " ",
            "..",
            "a\0b",
            "é",
            "😀".repeat(300),
        ]);
        self.pick(odd.as_array().expect("a list")).clone()
    }
}

fn pointers(value: &Value, own: String) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().zip(0..).map(|(it, at)| (at.to_string(), it)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
        _ => Vec::new(),
    };
    let inner = inner.into_iter().flat_map(|(key, it)| pointers(it, format!("{own}/{key}")));
    inner.chain([own.clone()]).collect()
}
