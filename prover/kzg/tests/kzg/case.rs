//! Devices, seeded data and reference strings.

use std::fmt::Debug;
use std::sync::LazyLock;

use ark_ff::PrimeField;
use lockstep_backend_api::Device;
use lockstep_kzg::{ArkCurve, CommitKey, Point, ReferenceString, Result, Size};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// A device with counters and a budget of its own. New buffers hold rubbish.
pub fn own_device() -> Device {
    let backend = std::env::var("LOCKSTEP_BACKEND").unwrap_or("cpu".into());
    let device = lockstep::init(Some(&backend)).unwrap();
    device.meter().set_poison(true);
    device
}

pub static DEVICE: LazyLock<Device> = LazyLock::new(own_device);

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let word = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        word ^ word >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.word() % bound.max(1) as u64) as usize
    }

    pub fn uniform<F: PrimeField>(&mut self) -> F {
        F::from_le_bytes_mod_order([(); 5].map(|()| self.word().to_le_bytes()).as_flattened())
    }

    /// Uniform, or now and then 0, 1 or -1.
    pub fn scalar<F: PrimeField>(&mut self) -> F {
        [F::ZERO, F::ONE, -F::ONE].get(self.below(12)).copied().unwrap_or_else(|| self.uniform())
    }

    pub fn point<F: PrimeField>(&mut self) -> Point<F> {
        (self.scalar(), self.scalar())
    }
}

/// Sizes that are often empty, thin or tiny.
pub fn sizes(most: usize) -> impl Strategy<Value = Size> {
    let len = move || prop_oneof![1 => Just(0), 5 => Just(1), 4 => 2..4usize, 16 => 2..=most];
    (len(), len()).prop_map(Size::from)
}

/// Runs a property with a fixed seed, on inputs that shrink and data that follow from a word.
#[track_caller]
pub fn for_all<S: Strategy>(
    cases: u32,
    inputs: S,
    property: impl Fn(S::Value, &mut Random) -> Result<()>,
) {
    let config =
        Config { cases, failure_persistence: None, max_shrink_iters: 64, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let run = |(input, seed)| Ok(property(input, &mut Random(seed))?);
    runner.run(&(inputs, any::<u64>().no_shrink()), run).unwrap();
}

pub fn trapdoor<F: PrimeField>() -> Point<F> {
    (Random(1).uniform(), Random(2).uniform())
}

pub fn reference<E: ArkCurve>(size: (usize, usize)) -> ReferenceString<E> {
    ReferenceString::insecure(&DEVICE, size, trapdoor()).unwrap()
}

pub fn key<E: ArkCurve>(size: (usize, usize)) -> CommitKey<E> {
    CommitKey::load(&DEVICE, &reference(size)).unwrap()
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, expected: &str) {
    let message = result.expect_err(expected).to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

/// Makes two tests of each generic function: with each curve's `Fr`, or with its pairing.
macro_rules! on_both {
    (fields: $($test:ident),* $(,)?) => {
        $crate::case::on_both!(ark_bls12_381::Fr, ark_bn254::Fr; $($test),*);
    };
    (curves: $($test:ident),* $(,)?) => {
        $crate::case::on_both!(ark_bls12_381::Bls12_381, ark_bn254::Bn254; $($test),*);
    };
    ($bls:ty, $bn:ty; $($test:ident),*) => {$(
        mod $test {
            #[test]
            fn bls12_381() {
                super::$test::<$bls>();
            }

            #[test]
            fn bn254() {
                super::$test::<$bn>();
            }
        }
    )*};
}
pub(crate) use on_both;
