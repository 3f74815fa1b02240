//! The ids of tool calls, which stay in a conversation whichever provider it moves to.

use std::collections::HashSet;

/// The most that OpenAI takes.
const MAX_BYTES: usize = 64;
/// Begins an id whose dots and colons are spelt in other characters.
const ESCAPED: &str = "esc-";

/// Hands out ids that are unique within a conversation.
pub struct Ids {
    pub taken: HashSet<String>,
    /// Where the ids that have to be made up begin.
    pub seed: u32,
}

impl Ids {
    /// The server's own if it will do. Otherwise nine letters and digits, the only form Mistral takes.
    pub fn of(&mut self, given: &str) -> String {
        let is_plain = given.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.:".contains(&it));
        let mut id = given.to_owned();
        let mut will_do = is_plain && (1..=MAX_BYTES).contains(&for_client(given).len());
        while !(will_do && self.taken.insert(id.clone())) {
            self.seed = self.seed.wrapping_add(1);
            (id, will_do) = (format!("c{:08x}", self.seed), true);
        }
        id
    }
}

/// Kimi needs its `functions.Read:0` back, and Anthropic refuses a conversation with such an id.
pub fn for_client(id: &str) -> String {
    match id.contains(['.', ':']) || id.starts_with(ESCAPED) {
        true => ESCAPED.to_owned() + &id.replace('-', "-h").replace('.', "-d").replace(':', "-c"),
        false => id.to_owned(),
    }
}

pub fn for_server(id: &str) -> String {
    match id.strip_prefix(ESCAPED) {
        Some(spelt) => spelt.replace("-d", ".").replace("-c", ":").replace("-h", "-"),
        None => id.to_owned(),
    }
}
