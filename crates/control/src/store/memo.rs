//! Remembers what was read, for a path that cannot afford a query each time.
//!
//! Every commit outdates every memo, unless it says that it need not. So no change, such as the
//! revoking of a key, has to know who remembers it.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use parking_lot::Mutex;

use crate::{Control, Result};

pub struct Memo<K, V>(Mutex<(Edition, HashMap<K, Arc<V>>)>);

/// Bounds how late a write by another process, such as `ongoing user add`, is seen on SQLite.
const LIFE_MILLIS: i64 = 10_000;

/// The writer's generation, and the stretch of time.
type Edition = (u64, i64);

impl<K: Clone + Eq + Hash, V> Memo<K, V> {
    /// An error is not remembered.
    pub async fn get(
        &self,
        control: &Control,
        key: &K,
        read: impl Future<Output = Result<V>>,
    ) -> Result<Arc<V>> {
        let edition = (control.store.writer.generation(), control.now().0 / LIFE_MILLIS);
        {
            let mut memo = self.0.lock();
            if memo.0 != edition {
                *memo = (edition, HashMap::new());
            } else if let Some(value) = memo.1.get(key) {
                return Ok(value.clone());
            }
        }
        let value = Arc::new(read.await?);
        let mut memo = self.0.lock();
        if memo.0 == edition {
            memo.1.insert(key.clone(), value.clone());
        }
        Ok(value)
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
