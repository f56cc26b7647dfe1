//! Works through a stream on every core, in order and in bounded memory.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Result;

const BATCH_BYTES: usize = 1 << 20;
const BATCH_ITEMS: usize = 4096;

/// Without threads, as under a tight `ulimit`, the work is done in place.
static POOL: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().stack_size(crate::STACK_BYTES).build().ok());

/// Gives `sink` the `work` of each item, in order. One batch is read and sunk while another is worked on.
pub(crate) fn map_in_order<T: Send, R: Send>(
    mut items: impl Iterator<Item = T> + Send,
    bytes_of: impl Fn(&T) -> usize + Sync,
    work: impl Fn(T) -> R + Sync,
    mut sink: impl FnMut(R) -> Result<()> + Send,
) -> Result<()> {
    let mut next_batch = || {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES && batch.len() < BATCH_ITEMS {
            let Some(item) = items.next() else { break };
            bytes += bytes_of(&item);
            batch.push(item);
        }
        (batch, bytes)
    };
    let (mut batch, bytes) = next_batch();
    if batch.len() <= 1 && bytes < BATCH_BYTES {
        return batch.into_iter().map(work).try_for_each(sink);
    }
    let Some(pool) = &*POOL else { return batch.into_iter().chain(items).map(work).try_for_each(sink) };
    pool.install(|| {
        let mut done = Vec::new();
        while !batch.is_empty() {
            let (next, results) = rayon::join(
                || done.into_iter().try_for_each(&mut sink).map(|()| next_batch().0),
                || batch.into_par_iter().map(&work).collect::<Vec<_>>(),
            );
            (batch, done) = (next?, results);
        }
        done.into_iter().try_for_each(sink)
    })
}
