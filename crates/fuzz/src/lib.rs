//! Seeded damage to sound input, for the tests of parsers. It keeps most of the input's structure, so
//! that a case gets past the first check. `OG_FUZZ_TIMES=100` makes every test that much longer.

mod bytes;
mod json;

use std::{cell::Cell, env, panic};

use rand::{RngExt, SeedableRng, rngs::StdRng};

pub struct Fuzzer(StdRng);

thread_local! {
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `case` with one seed after another. A panic on this thread fails the test and names the
/// seed, even if a runtime has caught it in a task.
pub fn fuzz(cases: u64, mut case: impl FnMut(&mut Fuzzer)) {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        HAS_PANICKED.set(true);
        report(panic);
    }));
    for seed in seeds(cases) {
        _ = panic::catch_unwind(panic::AssertUnwindSafe(|| case(&mut Fuzzer::new(seed))));
        assert!(!HAS_PANICKED.get(), "the case with seed {seed} failed");
    }
}

pub fn seeds(cases: u64) -> std::ops::Range<u64> {
    0..cases * env::var("OG_FUZZ_TIMES").map_or(1, |times| times.parse().expect("a number"))
}

impl Fuzzer {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// Drops, repeats and swaps a few items.
    pub fn disorder<T: Clone>(&mut self, items: &[T]) -> Vec<T> {
        let mut disordered = items.to_vec();
        for _ in 0..self.below(4).min(items.len()) {
            let [here, there] = [(); 2].map(|()| self.below(disordered.len()));
            match self.below(3) {
                0 => drop(disordered.remove(here)),
                1 => disordered.insert(here, self.pick(items).clone()),
                _ => disordered.swap(here, there),
            }
        }
        disordered
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(..bound)
    }
}
