//! Synthetic circuits of any size, with keys from a known trapdoor.

mod r1cs;
mod setup;

use std::fmt;
use std::io::{self, Write};
use std::str::FromStr;

use ark_ec::pairing::Pairing;
use ark_ff::{BigInt, PrimeField};
use lockstep_backend_api::{self as api, Curve, Device};

use crate::curve::{SCALAR_BYTES, with_curve};
use crate::format::zkey::Shape;
use crate::{Observer, Result, VerifyingKey, Witness, Zkey};

/// What the wires of a [`TestCircuit`] hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WitnessKind {
    /// Every wire but the constant is a full-size value, and every wire occurs in A and in B.
    Dense,
    /// Nine wires in ten are 0 or 1, as in circuits of hashes and range checks.
    Bits,
}

impl fmt::Display for WitnessKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            WitnessKind::Dense => "dense",
            WitnessKind::Bits => "bits",
        })
    }
}

impl FromStr for WitnessKind {
    type Err = api::Error;

    fn from_str(name: &str) -> Result<Self, api::Error> {
        let mut kinds = [WitnessKind::Dense, WitnessKind::Bits].into_iter();
        kinds.find(|kind| name.eq_ignore_ascii_case(&kind.to_string())).ok_or_else(|| {
            api::Error::InvalidArgument(format!("unknown witness {name:?} (known: dense, bits)"))
        })
    }
}

/// A circuit with `2^log_size` wires, a full domain of that size and one public signal.
///
/// **Its key is insecure**: the trapdoor is fixed, so anyone can forge proofs. Every device makes
/// the same key, byte for byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TestCircuit {
    curve: Curve,
    log_size: u32,
    kind: WitnessKind,
}

/// The coefficients that occur.
#[derive(Clone, Copy)]
enum Coefficient {
    One,
    MinusOne,
    /// A full-size constant.
    K,
}

impl Coefficient {
    /// The values, in the order of the variants.
    fn values<F: PrimeField>() -> [F; 3] {
        [F::ONE, -F::ONE, Random(0).scalar()]
    }
}

/// The matrices' numbers.
const A: u32 = 0;
const B: u32 = 1;
const C: u32 = 2;

/// The constraint that defines a wire `y` from an earlier wire `x`.
#[derive(Clone, Copy)]
enum Gate {
    /// `(x + k) * x = y`.
    Chain { x: u32 },
    /// `y * (y - 1) = 0`.
    Bit,
    /// `(k x - y) * (x + y + 1) = 0`, which brings the last wire and the constant into B.
    Last { x: u32 },
}

impl TestCircuit {
    /// The sizes that there are.
    pub const LOG_SIZES: std::ops::RangeInclusive<u32> = 2..=27;

    /// Describes a circuit. Nothing is computed yet.
    pub fn new(curve: Curve, log_size: u32, kind: WitnessKind) -> Result<Self> {
        if !Self::LOG_SIZES.contains(&log_size) {
            let (least, most) = Self::LOG_SIZES.into_inner();
            let cause = format!("a test key's log size must be {least} to {most}, not {log_size}");
            return Err(api::Error::InvalidArgument(cause).into());
        }
        with_curve!(curve, _E => Ok(TestCircuit { curve, log_size, kind }))
    }

    /// A satisfying witness. Each seed gives another, with another public signal.
    pub fn witness(&self, seed: u64) -> Witness {
        let mut words = vec![0; self.size() as usize * SCALAR_BYTES / 8].into_boxed_slice();
        let solved = with_curve!(self.curve, E => {
            self.solve::<<E as Pairing>::ScalarField>(seed, bytemuck::cast_slice_mut(&mut words));
            Ok::<_, crate::Error>(())
        });
        solved.expect("the curve was checked when the circuit was made");
        Witness::from_words(self.curve, words)
    }

    /// Makes the proving key in host memory.
    pub fn zkey(&self, device: &Device) -> Result<Zkey> {
        let (mut bytes, size) = (Vec::new(), self.zkey_bytes());
        bytes.try_reserve_exact(size as usize).map_err(|_| {
            api::Error::Io(format!("too little host memory for a key of {}", api::ByteSize(size)))
        })?;
        self.write_zkey(device, &mut bytes, None)?;
        Zkey::from_bytes(bytes)
    }

    /// Makes the proving key and writes it as a `.zkey` file, piece by piece. Returns the
    /// verification key.
    pub fn write_zkey(
        &self,
        device: &Device,
        out: &mut dyn Write,
        observer: Option<&dyn Observer>,
    ) -> Result<VerifyingKey> {
        with_curve!(self.curve, E => setup::write::<E>(self, device, out, observer))
    }

    /// Writes the circuit as a `.r1cs` file, in many small pieces.
    pub fn write_r1cs(&self, out: &mut dyn Write) -> io::Result<()> {
        with_curve!(self.curve, E => Ok(r1cs::write::<<E as Pairing>::ScalarField>(self, out)))
            .map_err(io::Error::other)?
    }

    /// The size of the `.zkey` file.
    pub fn zkey_bytes(&self) -> u64 {
        setup::file_bytes(&self.shape())
    }

    /// The device memory that making the key needs, beside a backend's workspace.
    pub fn device_bytes(&self) -> u64 {
        setup::device_bytes(&self.shape())
    }

    /// Checks that `device` has the operations and the free memory to make the key. Nothing is
    /// computed.
    pub fn plan(&self, device: &Device) -> api::Result<()> {
        setup::plan(device, &self.shape())
    }

    /// Roughly how many 256-bit Montgomery products making the key takes.
    pub fn products(&self) -> u64 {
        // Four vectors in G1 and one in G2, at some twenty additions of seven products a point.
        let limbs = self.curve.base_bytes() as u64 / 8;
        ((4 + 3) * 20 * 7 * limbs * limbs / 16) << self.log_size
    }

    fn size(&self) -> u32 {
        1 << self.log_size
    }

    fn shape(&self) -> Shape {
        let (curve, log_domain, wires) = (self.curve, self.log_size, self.size() as usize);
        // Three entries a gate, two more in a last gate, and one in each of the two closing rows.
        let last = matches!(self.gate(self.size() - 1), Gate::Last { .. });
        let entries = 3 * (wires - 2) + 2 * usize::from(last) + 2;
        Shape { curve, wires, public: 1, log_domain, entries }
    }

    /// The gate of any wire from 2 on. Wire 0 is the constant, and wire 1 the public input.
    fn gate(&self, y: u32) -> Gate {
        match self.kind {
            WitnessKind::Dense if y == self.size() - 1 => Gate::Last { x: y - 1 },
            WitnessKind::Dense => Gate::Chain { x: y - 1 },
            WitnessKind::Bits if y % 10 == 1 => Gate::Chain { x: y - 10 },
            WitnessKind::Bits => Gate::Bit,
        }
    }

    /// Gives `visit` the matrix, the wire and the coefficient of each term of the gate of `y`.
    fn with_terms<T>(&self, y: u32, visit: impl FnOnce(&[(u32, u32, Coefficient)]) -> T) -> T {
        use Coefficient::{K, MinusOne, One};
        match self.gate(y) {
            Gate::Chain { x } => visit(&[(A, 0, K), (A, x, One), (B, x, One), (C, y, One)]),
            Gate::Bit => visit(&[(A, y, One), (B, 0, MinusOne), (B, y, One)]),
            Gate::Last { x } => {
                visit(&[(A, x, K), (A, y, MinusOne), (B, 0, One), (B, x, One), (B, y, One)])
            }
        }
    }

    /// Calls `visit(matrix, row, wire, coefficient)` for each entry, row by row.
    fn entries(&self, mut visit: impl FnMut(u32, u32, u32, Coefficient)) {
        for y in 2..self.size() {
            self.with_terms(y, |terms| {
                terms.iter().for_each(|&(matrix, wire, value)| visit(matrix, y - 2, wire, value));
            });
        }
        // The rows that snarkjs adds for the constant and each public signal.
        (0..2).for_each(|wire| visit(A, self.size() - 2 + wire, wire, Coefficient::One));
    }

    fn solve<F: PrimeField<BigInt = BigInt<4>>>(&self, seed: u64, values: &mut [[u8; 32]]) {
        let [.., k] = Coefficient::values::<F>();
        let mut random = Random(seed ^ 0x7769_746e_6573_7300);
        let plain = |value: F| bytemuck::cast(value.into_bigint().0);
        // Every gate that reads a wire reads the latest full-size one.
        let mut x: F = random.scalar();
        (values[0], values[1]) = (plain(F::ONE), plain(x));
        for (y, value) in (2..).zip(&mut values[2..]) {
            match self.gate(y) {
                Gate::Chain { .. } => x *= x + k,
                Gate::Last { .. } => x *= k,
                Gate::Bit => {
                    value[0] = (random.word() & 1) as u8;
                    continue;
                }
            }
            *value = plain(x);
        }
    }
}

/// SplitMix64: predictable numbers that look random.
struct Random(u64);

impl Random {
    fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn scalar<F: PrimeField>(&mut self) -> F {
        let words: [[u8; 8]; 6] = std::array::from_fn(|_| self.word().to_le_bytes());
        F::from_le_bytes_mod_order(words.as_flattened())
    }
}
