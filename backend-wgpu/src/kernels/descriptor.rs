//! What the shaders' templates are told about a field, an extension, a group or a hash.

use ark_ec::short_weierstrass::SWCurveConfig;
use ark_ff::{BigInteger, BitIteratorBE, Fp2, Fp2Config, PrimeField};
use lockstep_backend_api::{Curve, ExtScalar, Field, Group, Modulus, Poseidon2, Scalar};
use minijinja::{Value, context};

use super::Algebra;
use crate::hash::{Sponge, keccak_moves};

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn limb_bytes(limbs: &[u64]) -> Vec<u8> {
    limbs.iter().flat_map(|limb| limb.to_le_bytes()).collect()
}

/// Stored bytes as an `Fp`.
fn literal(bytes: &[u8]) -> String {
    let list =
        |words: &[u32]| words.iter().map(|word| format!("{word}u")).collect::<Vec<_>>().join(", ");
    match &words(bytes)[..] {
        few @ ([_] | [_, _]) => format!("Fp({})", list(few)),
        many => {
            let quads: Vec<_> =
                many.chunks(4).map(|quad| format!("vec4({})", list(quad))).collect();
            format!("Fp({})", quads.join(", "))
        }
    }
}

fn prime_field(modulus: &Modulus, one: &[u8]) -> Value {
    let prime = &limb_bytes(&modulus.prime)[..one.len()];
    let mut exponent = modulus.prime.clone();
    exponent[0] -= 2;
    context! {
        family => match one.len() {
            4 => "monty31",
            8 => "goldilocks",
            _ => "montgomery",
        },
        bits => modulus.bits,
        prime => words(prime),
        prime_literal => literal(prime),
        neg_inverse => modulus.neg_inverse as u32,
        inverse_exponent => words(&limb_bytes(&exponent)),
        one => literal(one),
    }
}

pub(super) fn field(field: Field) -> Value {
    context! { field => prime_field(&field.modulus(), Scalar::from_u64(field, 1).stored()) }
}

pub(super) fn algebra(algebra: Algebra) -> Value {
    let (base, degree) = (algebra.base(), algebra.degree());
    let (mut reduction, mut frobenius) = (Vec::new(), Vec::new());
    if let Algebra::Extension(extension) = algebra {
        for (power, factor) in
            extension.reduction().into_iter().enumerate().filter(|term| term.1 != 0)
        {
            reduction.push(Value::from([
                Value::from(power),
                literal(Scalar::from_u64(base, factor).stored()).into(),
            ]));
        }
        for power in 1..degree {
            let image = ExtScalar::from_fn(extension, |j| u64::from(j == power)).frobenius();
            frobenius
                .push(image.coefficients().map(|value| literal(value.stored())).collect::<Value>());
        }
    }
    context! { extension => context! { degree, reduction, frobenius }, ..field(base) }
}

/// The bits of `3b` below its highest, from the top.
fn small_three_b<C: SWCurveConfig<BaseField: PrimeField>>() -> Value {
    let three_b = (C::COEFF_B * C::BaseField::from(3u64)).into_bigint();
    BitIteratorBE::without_leading_zeros(three_b).skip(1).collect()
}

/// The stored coefficients of `3b`.
fn quadratic_three_b<C: SWCurveConfig<BaseField = Fp2<Q>>, Q: Fp2Config>(
    modulus: &Modulus,
) -> Value {
    let three_b = C::COEFF_B * Fp2::<Q>::from(3u64);
    let radix = Q::Fp::from_le_bytes_mod_order(&limb_bytes(&modulus.r));
    [three_b.c0, three_b.c1]
        .into_iter()
        .map(|c| literal(&(c * radix).into_bigint().to_bytes_le()))
        .collect()
}

/// `None` for an unknown group.
pub(super) fn group(group: Group) -> Option<Value> {
    let modulus = group.curve().base_modulus();
    let three_b = match group {
        Group::G1(Curve::Bn254) => small_three_b::<ark_bn254::g1::Config>(),
        Group::G1(Curve::Bls12381) => small_three_b::<ark_bls12_381::g1::Config>(),
        Group::G2(Curve::Bn254) => quadratic_three_b::<ark_bn254::g2::Config, _>(&modulus),
        Group::G2(Curve::Bls12381) => quadratic_three_b::<ark_bls12_381::g2::Config, _>(&modulus),
        _ => return None,
    };
    Some(context! {
        field => prime_field(&modulus, &limb_bytes(&modulus.r)),
        curve => context! { degree => group.degree(), three_b },
    })
}

/// `None` for an unknown width.
pub(super) fn sponge(sponge: Sponge) -> Option<Value> {
    let own = match sponge {
        Sponge::Keccak(_) => {
            context! { family => "keccak", moves => keccak_moves().collect::<Value>() }
        }
        Sponge::Poseidon2 { field, width } => {
            // The linear layers and the S-box do not depend on the constants.
            let permutation = Poseidon2::shape(field, width)?;
            let entry = |(numerator, log_denominator): (i32, u32)| {
                let size = Scalar::from_u64(field, numerator.unsigned_abs().into());
                let size = size * Scalar::from_u64(field, 1 << log_denominator).inverse();
                literal(if numerator < 0 { -size } else { size }.stored())
            };
            context! {
                family => "poseidon2",
                sbox_degree => permutation.sbox_degree(),
                diagonal => permutation.diagonal().into_iter().map(entry).collect::<Value>(),
                max_full_rounds => Poseidon2::MAX_FULL_ROUNDS,
                max_partial_rounds => Poseidon2::MAX_PARTIAL_ROUNDS,
            }
        }
    };
    let hash = context! { rate => sponge.rate(), state_words => sponge.state_words(), ..own };
    Some(context! { hash, ..field(sponge.field()) })
}
