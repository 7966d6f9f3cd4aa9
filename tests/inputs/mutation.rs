//! Seeded mutation of files, and the tests that drive a parser with it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant, SystemTime};

const WORDS: [u32; 10] = [0, 1, 2, 3, 32, 48, 1 << 27, 1 << 28, 1 << 31, u32::MAX];
const TOKENS: [&str; 16] = [
    "[",
    "]",
    "{",
    "}",
    ",",
    "\"",
    "null",
    "0x",
    "-1",
    "1e999",
    "\"0\",",
    "\\ud800",
    "\n",
    "=",
    "99999999999999999999",
    "\u{feff}",
];

/// Xorshift, which is all that picking mutations needs.
pub struct Random(u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 11) as usize % bound.max(1)
    }

    /// Makes one to three changes to a file of over 64 bytes.
    pub fn mutate(&mut self, original: impl AsRef<[u8]>) -> Vec<u8> {
        let original = original.as_ref();
        let mut bytes = original.to_vec();
        for _ in 0..=self.below(3) {
            // Half of the changes go to the start, where the headers are.
            let reach = if self.below(2) == 0 { bytes.len().min(200) } else { bytes.len() };
            let (at, run) = (self.below(reach), 1 + self.below(64));
            let span = |at: usize, len: usize| at..bytes.len().min(at + len);
            let (range, new) = match self.below(8) {
                0 => (
                    span(at, 1),
                    bytes[span(at, 1)].iter().map(|b| b ^ 1 << self.below(8)).collect(),
                ),
                1 => (span(at & !3, 4), WORDS[self.below(WORDS.len())].to_le_bytes().to_vec()),
                2 => (span(at, run), vec![[0, 255][self.below(2)]; span(at, run).len()]),
                3 => (span(at, run), original[self.below(original.len() - run)..][..run].to_vec()),
                4 => (span(at, run), Vec::new()),
                5 => (at..at, TOKENS[self.below(TOKENS.len())].into()),
                6 => (span(at, 1), vec![b'0' + self.below(10) as u8]),
                _ => (at..bytes.len(), Vec::new()),
            };
            bytes.splice(range, new);
        }
        bytes
    }

    /// The same for text, a quarter of which is first saved as UTF-16.
    pub fn mutate_text(&mut self, text: &str) -> Vec<u8> {
        if self.below(4) > 0 {
            return self.mutate(text);
        }
        self.mutate(crate::spellings::utf16(text, u16::to_le_bytes))
    }
}

/// Runs a trial for each seed. A trial says whether its input was accepted; this returns how
/// many were.
pub fn run(seeds: &mut dyn Iterator<Item = u64>, trial: &dyn Fn(&mut Random) -> bool) -> usize {
    let (mut trials, mut accepted) = (0, 0);
    for seed in seeds {
        let mut random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1);
        let outcome = catch_unwind(AssertUnwindSafe(|| trial(&mut random)));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")));
        trials += 1;
    }
    println!("{trials} trials, {accepted} accepted");
    accepted
}

/// New seeds, for `LOCKSTEP_FUZZ_SECONDS`.
pub fn fresh_seeds() -> impl Iterator<Item = u64> {
    let seconds = std::env::var("LOCKSTEP_FUZZ_SECONDS").map_or(300, |text| text.parse().unwrap());
    let first = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let end = Instant::now() + Duration::from_secs(seconds);
    (first..).take_while(move |_| Instant::now() < end)
}

/// Gives a function that makes a trial two tests: one on so many fixed seeds, and a timed one.
macro_rules! fuzzers {
    ($($(#[$attribute:meta])* $parser:ident: $seeded:ident = $seeds:literal,)+) => {$(
        mod $parser {
            use $crate::mutation::{fresh_seeds, run};

            #[test]
            $(#[$attribute])*
            fn $seeded() {
                let accepted = run(&mut (0..$seeds), &super::$parser());
                assert!(accepted > 0, "nothing got past the parser, so nothing behind it was tried");
            }

            #[test]
            #[ignore = "slow"]
            fn timed() {
                let trial = super::$parser();
                run(&mut fresh_seeds(), &trial);
            }
        }
    )+};
}
pub(crate) use fuzzers;
