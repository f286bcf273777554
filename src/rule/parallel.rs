//! Loading many files or rules on several cores.

use std::thread::{self, Builder};

/// With fewer items than this for each, a thread costs more memory than it saves time.
const ITEMS_FOR_A_THREAD: usize = 16;
const MAX_THREADS: usize = 4;
/// As much as the main thread has, for which the limits on nesting are set.
const STACK: usize = 8 << 20;

/// `work` of each item, in order.
pub(super) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let threads = (items.len() / ITEMS_FOR_A_THREAD).clamp(1, cores);
    let mut shares = items.chunks(items.len().div_ceil(threads).max(1));
    let run = |share: &[T]| share.iter().map(&work).collect::<Vec<R>>();
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let start = |share| (share, Builder::new().stack_size(STACK).spawn_scoped(scope, move || run(share)));
        let others: Vec<_> = shares.map(start).collect();
        let mut results = run(own);
        for (share, started) in others {
            results.extend(match started {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(_) => run(share),
            });
        }
        results
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_item_is_done_once_and_in_order() {
        for count in [0, 1, 31, 33, 100] {
            let items = Vec::from_iter(0..count);
            assert_eq!(super::map(&items, |item| *item), items);
        }
    }
}
