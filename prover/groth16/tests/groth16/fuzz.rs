//! Seeded mutation of every file that is parsed. Whatever the bytes are, nothing panics or hangs,
//! and the outcome is an error or a valid proof.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant, SystemTime};

use lockstep_backend_api::{Curve, Device};
use lockstep_groth16::{Proof, PublicSignals, VerifyingKey, WitnessKind};

use crate::case::{Case, Random, cpu};

const WORDS: [u32; 10] = [0, 1, 2, 3, 32, 48, 1 << 27, 1 << 28, 1 << 31, u32::MAX];
const TOKENS: [&str; 12] =
    ["[", "]", "{", "}", ",", "\"", "null", "0x", "-1", "1e999", "\"0\",", "\\ud800"];

fn mutate(original: &[u8], random: &mut Random) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..=random.below(3) {
        // Half of the changes go to the start, where the headers are.
        let reach = if random.below(2) == 0 { bytes.len().min(160) } else { bytes.len() };
        let (at, run) = (random.below(reach), 1 + random.below(64));
        let end = |len: usize| original.len().min(bytes.len()).min(at + len).max(at);
        let (range, new) = match random.below(7) {
            0 => (at..end(1), bytes[at..end(1)].iter().map(|b| b ^ 1 << random.below(8)).collect()),
            1 => (at & !3..(at & !3) + end(4) - at, WORDS[random.below(10)].to_le_bytes().to_vec()),
            2 => (at..end(run), vec![[0, 255][random.below(2)]; end(run) - at]),
            3 => (at..end(run), original[random.below(original.len() - run)..][..run].to_vec()),
            4 => (at..end(run), Vec::new()),
            5 => (at..at, TOKENS[random.below(12)].into()),
            _ => (at..bytes.len(), Vec::new()),
        };
        bytes.splice(range, new);
    }
    bytes
}

struct Target {
    case: Case,
    device: Device,
    proof: Proof,
    public: PublicSignals,
}

impl Target {
    fn new(curve: Curve) -> Self {
        let case = Case::new(curve, 2, WitnessKind::Dense);
        let (proof, public) = case.prove().unwrap();
        Target { case, device: cpu(), proof, public }
    }

    fn prove(&self, case: Case) {
        if let Ok((proof, public)) = case.prove_on(&self.device) {
            let (zkey, _) = case.open().unwrap();
            zkey.verifying_key().unwrap().verify(&public, &proof).unwrap();
        }
    }

    fn zkey(&self, random: &mut Random) {
        self.prove(Case { zkey: mutate(&self.case.zkey, random), ..self.case.clone() });
    }

    fn wtns(&self, random: &mut Random) {
        self.prove(Case { wtns: mutate(&self.case.wtns, random), ..self.case.clone() });
    }

    /// A document that still verifies must still mean the same.
    fn json(&self, random: &mut Random) {
        let Target { case: Case { key, .. }, proof, public, .. } = self;
        let mut changed = |text: String| mutate(text.as_bytes(), random);
        if let Ok(other) = Proof::from_json(changed(proof.to_json())) {
            let points = |proof: &Proof| proof.to_json().split("protocol").next().map(String::from);
            assert_eq!(key.verify(public, &other).is_ok(), points(&other) == points(proof));
        }
        let padded = public.to_json() + &" ".repeat(64);
        if let Ok(other) = PublicSignals::from_json(changed(padded)) {
            assert_eq!(key.verify(&other, proof).is_ok(), other == *public);
        }
        if let Ok(other) = VerifyingKey::from_json(changed(key.to_json())) {
            assert_eq!(other.verify(public, proof).is_ok(), other.to_json() == key.to_json());
        }
    }
}

const PARSERS: [fn(&Target, &mut Random); 3] = [Target::zkey, Target::wtns, Target::json];

fn run(parser: fn(&Target, &mut Random), seeds: impl Iterator<Item = u64>) {
    let targets: Vec<_> = Curve::ALL.iter().map(|&curve| Target::new(curve)).collect();
    let mut count = 0;
    for seed in seeds {
        let mut random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1);
        let target = &targets[seed as usize % targets.len()];
        let outcome = catch_unwind(AssertUnwindSafe(|| parser(target, &mut random)));
        assert!(outcome.is_ok(), "seed {seed}");
        count += 1;
    }
    println!("{count} inputs");
}

#[test]
fn mutated_files_give_an_error_or_a_valid_proof() {
    PARSERS.into_iter().for_each(|parser| run(parser, 0..400));
}

/// Fresh seeds, for `LOCKSTEP_FUZZ_SECONDS` a parser.
#[test]
#[ignore = "slow"]
fn slow_mutated_files_with_fresh_seeds() {
    let seconds = std::env::var("LOCKSTEP_FUZZ_SECONDS").map_or(60, |text| text.parse().unwrap());
    let first = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    for parser in PARSERS {
        let end = Instant::now() + Duration::from_secs(seconds);
        run(parser, (first..).take_while(|_| Instant::now() < end));
    }
}
