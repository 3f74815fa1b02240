//! Slows downloads down while the agent's words stream. They share the link, and at full speed a
//! download keeps every buffer on the way full, so that each word has to queue.

use std::{
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

/// A stream that has been silent for this long has paused or ended.
const SILENCE: Duration = Duration::from_millis(100);
/// 40 MB a second.
const PER_BYTE: Duration = Duration::from_nanos(25);

static LAST_WORD: Mutex<Option<Instant>> = Mutex::new(None);

pub fn note_word() {
    *LAST_WORD.lock().expect("nothing panics with it") = Some(Instant::now());
}

/// Blocks its thread for as long as so many bytes may take.
pub fn give_way(bytes: usize) {
    let last_word = *LAST_WORD.lock().expect("nothing panics with it");
    if last_word.is_some_and(|time| time.elapsed() < SILENCE) {
        thread::sleep(PER_BYTE * bytes as u32);
    }
}
