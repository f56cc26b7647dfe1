//! What parallel work has found out already, in bounded memory. Each core has its own, since sharing one costs more
//! than finding an answer twice.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

const MOST_ENTRIES: usize = 1024;
const CORES_APART: usize = 16;

pub(crate) struct Memo<K, V>([OfCore<K, V>; CORES_APART]);

/// Two locks on one cache line would slow each other.
#[repr(align(128))]
struct OfCore<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Memo<K, V> {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(|_| OfCore(Mutex::default())))
    }

    /// This core's entries, with room for one more. All are forgotten when there is none.
    pub(crate) fn lock(&self) -> MutexGuard<'_, HashMap<K, V>> {
        let core = rayon::current_thread_index().unwrap_or(0) % CORES_APART;
        let mut entries = self.0[core]
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= MOST_ENTRIES {
            entries.clear();
        }
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_latest_entry_and_never_grows_past_its_bound() {
        let memo = Memo::new();
        for key in 0..MOST_ENTRIES + 10 {
            memo.lock().insert(key, ());
        }
        assert_eq!(memo.lock().len(), 10);
        assert!(memo.lock().contains_key(&(MOST_ENTRIES + 9)));
    }
}
