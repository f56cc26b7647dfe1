//! Works through a stream on every core, in order and in bounded memory.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{LazyLock, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Result;

/// Small enough to stay in one core's cache.
pub(crate) const BATCH_BYTES: usize = 128 << 10;
const BATCH_ITEMS: usize = 1024;

/// Without threads, as under a tight `ulimit`, the work is done in place.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .stack_size(crate::STACK_BYTES)
        .build()
        .ok()
});

/// Gives `sink` the `work` of each item, in order.
///
/// One thread reads a batch, works on it and sinks it, because handing the data to another costs a quarter more. What
/// is handed on is the sink, from each batch to the next. After a failure it is not, and the others stop.
pub(crate) fn map_in_order<T: Send, R>(
    items: impl Iterator<Item = T> + Send,
    bytes_of: impl Fn(&T) -> usize + Sync,
    work: impl Fn(T) -> R + Sync,
    sink: impl FnMut(R) -> Result<()> + Send,
) -> Result<()> {
    let mut batches = batches(items, &bytes_of).peekable();
    let first = batches.next();
    // Within another's work, the cores are taken, and waiting for them would never end.
    let is_nested = rayon::current_thread_index().is_some();
    let pool = batches
        .peek()
        .filter(|_| !is_nested)
        .and_then(|_| POOL.as_ref());
    let batches = first.into_iter().chain(batches);
    let Some(pool) = pool else {
        return batches.flatten().map(work).try_for_each(sink);
    };

    let (hand_on, first_turn) = sync_channel(1);
    let _ = hand_on.send(sink);
    let queue = Mutex::new((batches, first_turn));
    let work_on_next = || {
        let (batch, turn, hand_on) = {
            let (batches, last_turn) = &mut *queue.lock().ok()?;
            let (batch, (hand_on, next_turn)) = (batches.next()?, sync_channel(1));
            (batch, std::mem::replace(last_turn, next_turn), hand_on)
        };
        let results = batch.into_iter().map(&work).collect();
        Some(Done {
            results,
            turn,
            hand_on,
        })
    };
    let results = pool.broadcast(|_| sink_each(std::iter::from_fn(&work_on_next)));
    results.into_iter().collect()
}

/// A batch that has been worked on, and waits for the sink.
struct Done<R, S> {
    results: Vec<R>,
    turn: Receiver<S>,
    hand_on: SyncSender<S>,
}

/// Rather than sleep until the turn of a batch comes, it works one ahead.
fn sink_each<R, S: FnMut(R) -> Result<()>>(
    batches: impl Iterator<Item = Done<R, S>>,
) -> Result<()> {
    let mut batches = batches.peekable();
    while let Some(done) = batches.next() {
        let sink = done.turn.try_recv().or_else(|_| {
            batches.peek();
            done.turn.recv()
        });
        let Ok(mut sink) = sink else { break };
        done.results.into_iter().try_for_each(&mut sink)?;
        let _ = done.hand_on.send(sink);
    }
    Ok(())
}

fn batches<T>(
    items: impl Iterator<Item = T>,
    bytes_of: impl Fn(&T) -> usize,
) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.fuse();
    std::iter::from_fn(move || {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES && batch.len() < BATCH_ITEMS {
            let Some(item) = items.next() else { break };
            bytes += bytes_of(&item);
            batch.push(item);
        }
        (!batch.is_empty()).then_some(batch)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::{Code, Problem};

    #[test]
    fn order_is_kept_and_the_first_failure_ends_an_endless_stream() {
        let mut seen = Vec::new();
        let sink = |doubled: usize| {
            seen.push(doubled);
            if doubled < 20_000 {
                Ok(())
            } else {
                Err(Problem::error(Code::InternalFault, doubled.to_string()).into())
            }
        };
        let result = map_in_order(0.., |_| BATCH_BYTES / 7, |number: usize| 2 * number, sink);
        assert_eq!(result.unwrap_err().to_string(), "20000");
        assert!(seen.into_iter().eq((0..=20_000).step_by(2)));
    }
}
