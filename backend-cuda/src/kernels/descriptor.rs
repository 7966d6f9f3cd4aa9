//! The constants of fields, extensions and permutations, as source text.

use std::fmt::{Display, Write};

use lockstep_backend_api::{ExtScalar, Extension, Field, Modulus, Poseidon2, Scalar};

pub(super) fn define(name: &str, value: impl Display) -> String {
    format!("#define {name} {value}\n")
}

/// A `constexpr` function that gives `values[index]`.
fn table(signature: &str, index: &str, values: impl IntoIterator<Item = u64>) -> String {
    let values = values.into_iter().fold(String::new(), |mut text, value| {
        let _ = write!(text, "{value}ull, ");
        text
    });
    format!(
        "static constexpr {signature} {{ \
         constexpr unsigned long long values[] = {{{values}}}; return values[{index}]; }}\n"
    )
}

/// The stored form of an element of a small field.
fn word(value: Scalar) -> u64 {
    value.stored().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// A large modulus as the struct that `field.cuh` takes.
pub(super) fn modulus(name: &str, modulus: &Modulus) -> String {
    let top = modulus.prime.last().copied().unwrap_or_default();
    let mut text = format!(
        "struct {name} {{\n\
         static constexpr int LIMBS = {}, PRIMES_BELOW_R = {};\n\
         static constexpr unsigned NEG_INVERSE = {}u;\n",
        2 * modulus.prime.len(),
        u64::MAX / (top + 1),
        modulus.neg_inverse as u32,
    );
    for (name, limbs) in [("prime", &modulus.prime), ("r", &modulus.r), ("r_squared", &modulus.r2)]
    {
        let words = limbs.iter().flat_map(|limb| [limb & 0xFFFF_FFFF, limb >> 32]);
        text += &table(&format!("unsigned {name}(int i)"), "i", words);
    }
    text + "};\n"
}

/// The file that defines `Fr`, and the constants that it takes.
pub(super) fn field(field: Field) -> (&'static str, String) {
    match field.bytes() {
        4 => ("monty31.cuh", define("PRIME31", format!("{}u", field.modulus().prime[0]))),
        8 => ("goldilocks.cuh", String::new()),
        _ => ("field.cuh", modulus("ScalarModulus", &field.modulus())),
    }
}

/// What `extension.cuh` takes.
pub(super) fn extension(extension: Extension) -> String {
    let [constant, linear] =
        extension.reduction().map(|n| word(Scalar::from_u64(extension.base(), n)));
    let conjugate = |i| ExtScalar::from_fn(extension, |j| u64::from(i == j)).frobenius();
    let conjugates: Vec<_> = (0..extension.degree()).map(conjugate).collect();
    let words = conjugates.iter().flat_map(ExtScalar::coefficients).map(word);
    define("DEGREE", extension.degree())
        + &define("REDUCTION_0", constant)
        + &define("REDUCTION_1", linear)
        + &table("unsigned long long frobenius(int i, int j)", "i * DEGREE + j", words)
}

/// What `poseidon2.cuh` takes.
pub(super) fn poseidon2(field: Field, sponge_width: usize) -> String {
    let prime = field.modulus().prime[0];
    let shapes: Vec<_> =
        [16, 24].iter().filter_map(|&width| Poseidon2::shape(field, width)).collect();
    let entry = |(numerator, log_denominator): (i32, u32)| {
        let inverse = Scalar::from_u64(field, 1 << log_denominator).inverse().low_u64();
        word(Scalar::from_u64(field, prime.wrapping_add_signed(numerator.into()) * inverse))
    };
    let words = shapes.iter().flat_map(Poseidon2::diagonal).map(entry);
    define("SPONGE_WIDTH", sponge_width)
        + &define("SBOX_DEGREE", shapes.first().map_or(0, Poseidon2::sbox_degree))
        + &define("MAX_FULL_ROUNDS", Poseidon2::MAX_FULL_ROUNDS)
        + &define("MAX_PARTIAL_ROUNDS", Poseidon2::MAX_PARTIAL_ROUNDS)
        + &table("unsigned diagonal(int width, int i)", "(width == 16 ? 0 : 16) + i", words)
}
