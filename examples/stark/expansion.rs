//! Uploads two columns of 24-bit words, and derives the other 52 of their trace on the device.

mod config;

use config::F;
use lockstep::backend::{ByteSize, Field, ProgramBuilder, Scalar};
use lockstep::stark::{Expansion, Prover, Trace};
use p3_air::{Air, AirBuilder, BaseAir, WindowAccess};
use p3_field::PrimeCharacteristicRing;

const BITS: u32 = 24;
const LOG_HEIGHT: usize = 16;
const WIDTH: usize = 6 + 2 * BITS as usize;

/// A row is `a`, `b`, their XOR, its three bytes, the bits of `a` and the bits of `b`.
struct XorAir;

impl BaseAir<F> for XorAir {
    fn width(&self) -> usize {
        WIDTH
    }
}

impl<AB: AirBuilder<F = F>> Air<AB> for XorAir {
    fn eval(&self, builder: &mut AB) {
        let main = builder.main();
        let (words, bits) = main.current_slice().split_at(6);
        bits.iter().for_each(|&bit| builder.assert_bool(bit));
        let bits: Vec<AB::Expr> = bits.iter().map(|&bit| bit.into()).collect();
        let (a, b) = bits.split_at(BITS as usize);
        let xor: Vec<_> = a.iter().zip(b).map(|(a, b)| a.xor(b)).collect();
        for (&word, bits) in words.iter().zip([a, b, &xor].into_iter().chain(xor.chunks(8))) {
            let number = bits.iter().rfold(AB::Expr::ZERO, |high, bit| high.double() + bit.clone());
            builder.assert_eq(word, number);
        }
    }
}

/// Derives a row from `a` and `b`.
fn derivation() -> ProgramBuilder {
    let mut program = ProgramBuilder::new(Field::KoalaBear);
    let (a, b) = (program.load(0, 0), program.load(0, 1));
    let bits =
        [a, b].map(|word| (0..BITS).map(|bit| program.bits(word, bit, 1)).collect::<Vec<_>>());
    // a ^ b is a + b - 2 * (a & b).
    let mut xor = program.add(a, b);
    for (bit, (&a, &b)) in bits[0].iter().zip(&bits[1]).enumerate() {
        let (both, weight) =
            (program.mul(a, b), program.constant(Scalar::from_u64(Field::KoalaBear, 2 << bit)));
        let carry = program.mul(both, weight);
        xor = program.sub(xor, carry);
    }
    let bytes = [0, 8, 16].map(|shift| program.bits(xor, shift, 8));
    for (column, value) in (0..).zip([a, b, xor].into_iter().chain(bytes).chain(bits.concat())) {
        program.store(0, column, value);
    }
    program
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ((config, fri), device) = (config::config(), lockstep::init(None)?);
    let prepared = Prover::new(&device, &config, &fri)?.prepare(XorAir, LOG_HEIGHT)?;
    let expansion = Expansion::new(&device, &derivation())?;
    let word = |index: u32| F::from_u32(index.wrapping_mul(0x9E37_79B9) >> (32 - BITS));
    let compact: Vec<_> = (0..2 << LOG_HEIGHT).map(word).collect();

    let before = device.meter().counters().h2d_bytes;
    let proof = prepared.prove(Trace::from_rows(&compact, 2).expand(&expansion), &[])?;
    let sent = device.meter().counters().h2d_bytes - before;

    p3_uni_stark::verify(&config, &XorAir, &proof, &[])?;
    let whole = ((WIDTH * size_of::<F>()) << LOG_HEIGHT) as u64;
    let [saved, whole, sent] = [whole - sent, whole, sent].map(ByteSize);
    println!("The trace has {whole}, and the proof uploaded {sent}: {saved} saved");
    Ok(())
}
