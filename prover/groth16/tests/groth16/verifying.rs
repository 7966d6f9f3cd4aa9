//! The verifier, on forged proofs and on JSON in its many spellings.

use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_ff::Field;
use lockstep_backend_api::Curve;
use lockstep_groth16::{Proof, PublicSignals, Result, VerifyingKey};
use num_bigint::BigUint;
use serde_json::{Value, json};

use crate::case::{Case, assert_fails};

/// A verification key, public signals and a proof.
#[derive(Clone)]
struct Documents([Value; 3]);

const KEY: usize = 0;
const PUBLIC: usize = 1;
const PROOF: usize = 2;

fn verify([key, public, proof]: [Vec<u8>; 3]) -> Result<()> {
    VerifyingKey::from_json(key)?
        .verify(&PublicSignals::from_json(public)?, &Proof::from_json(proof)?)
}

impl Documents {
    fn new(curve: Curve) -> Self {
        let case = Case::small(curve);
        let (proof, public) = case.prove().unwrap();
        let texts = [case.key.to_json(), public.to_json(), proof.to_json()];
        Documents(texts.map(|text| serde_json::from_str(&text).unwrap()))
    }

    fn verify_as(&self, spell: impl Fn(&Value) -> Vec<u8>) -> Result<()> {
        verify(self.0.each_ref().map(spell))
    }

    fn verify_changed(&self, document: usize, change: impl FnOnce(&mut Value)) -> Result<()> {
        let mut changed = self.clone();
        change(&mut changed.0[document]);
        changed.verify_as(|value| value.to_string().into_bytes())
    }
}

fn add(number: &mut Value, limbs: &[u64]) {
    let old: BigUint = number.as_str().unwrap().parse().unwrap();
    *number = (old + BigUint::from_bytes_le(bytemuck::cast_slice(limbs))).to_string().into();
}

/// A point of the curve that is outside the prime-order subgroup.
fn stray_point<G: SWCurveConfig>() -> Value {
    let mut points =
        (1u8..).filter_map(|x| Affine::<G>::get_point_from_x_unchecked(x.into(), true));
    let point = points.find(|point| !point.is_in_correct_subgroup_assuming_on_curve()).unwrap();
    let coordinate = |value: G::BaseField| {
        let parts: Vec<_> = value.to_base_prime_field_elements().map(|x| x.to_string()).collect();
        if parts.len() == 1 { json!(parts[0]) } else { json!(parts) }
    };
    json!([point.x, point.y, G::BaseField::ONE].map(coordinate))
}

#[test]
fn every_coordinate_must_be_reduced_and_on_the_curve() {
    for &curve in Curve::ALL {
        let documents = Documents::new(curve);
        documents.verify_changed(PROOF, |_| {}).unwrap();
        for (document, name, pointer) in [
            (PROOF, "pi_a", "/pi_a/0"),
            (PROOF, "pi_a", "/pi_a/1"),
            (PROOF, "pi_b", "/pi_b/0/0"),
            (PROOF, "pi_b", "/pi_b/1/1"),
            (PROOF, "pi_c", "/pi_c/1"),
            (KEY, "vk_alpha_1", "/vk_alpha_1/0"),
            (KEY, "vk_delta_2", "/vk_delta_2/1/0"),
            (KEY, "IC[1]", "/IC/1/0"),
        ] {
            let plus = |limbs: &[u64]| {
                documents
                    .verify_changed(document, |all| add(all.pointer_mut(pointer).unwrap(), limbs))
            };
            let unreduced = format!("{name} has a coordinate that is not below");
            assert_fails(plus(&[1]), &format!("{name} is not on the curve"));
            assert_fails(plus(&curve.base_modulus().prime), &unreduced);
            assert_fails(plus(&[0, 0, 0, 0, 0, 0, 1]), &unreduced);
        }
    }
}

#[test]
fn points_outside_the_subgroup_are_refused() {
    let bls_g1 = stray_point::<ark_bls12_381::g1::Config>;
    for (curve, document, name, point) in [
        (Curve::Bn254, PROOF, "pi_b", stray_point::<ark_bn254::g2::Config>()),
        (Curve::Bn254, KEY, "vk_gamma_2", stray_point::<ark_bn254::g2::Config>()),
        (Curve::Bls12381, PROOF, "pi_a", bls_g1()),
        (Curve::Bls12381, PROOF, "pi_b", stray_point::<ark_bls12_381::g2::Config>()),
        (Curve::Bls12381, PROOF, "pi_c", bls_g1()),
        (Curve::Bls12381, KEY, "vk_alpha_1", bls_g1()),
    ] {
        let result = Documents::new(curve).verify_changed(document, |all| all[name] = point);
        assert_fails(result, &format!("{name} is not in the prime-order subgroup"));
    }
}

#[test]
fn public_signals_must_match_in_number_range_and_value() {
    for &curve in Curve::ALL {
        let documents = Documents::new(curve);
        let plus = |limbs: &[u64]| documents.verify_changed(PUBLIC, |all| add(&mut all[0], limbs));
        assert_fails(plus(&[1]), "it does not prove these public signals");
        assert_fails(plus(&curve.scalar_field().modulus().prime), "public signal 0 is not below");
        assert_fails(plus(&[0, 0, 0, 0, 1]), "public signal 0 is not below");
        let none = documents.verify_changed(PUBLIC, |all| *all = json!([]));
        assert_fails(none, "the key takes 1 public signals, not 0");
        let extra = documents.verify_changed(PUBLIC, |all| *all = json!([all[0], "0"]));
        assert_fails(extra, "the key takes 1 public signals, not 2");
    }
}

#[test]
fn malformed_documents_are_named() {
    let documents = Documents::new(Curve::Bn254);
    let infinity2 = json!([["0", "0"], ["1", "0"], ["0", "0"]]);
    for (document, field, value, expected) in [
        (PROOF, "pi_a", json!(["0", "1", "0"]), "it does not prove"),
        (PROOF, "pi_b", infinity2.clone(), "it does not prove"),
        (PROOF, "pi_c", json!(["1", "2", "1"]), "it does not prove"),
        (PROOF, "pi_c", json!(["1", "2", "0"]), "a point must be affine"),
        (PROOF, "pi_c", json!(["1", "2", "2"]), "a point must be affine"),
        (PROOF, "pi_c", json!(["1"]), "two or three coordinates"),
        (PROOF, "pi_c", json!(["1", "2", "1", "1"]), "two or three coordinates"),
        (PROOF, "pi_b", json!(["1", "2", "1"]), "the proof: not a proof"),
        (PROOF, "curve", json!("bls12381"), "it is on bls12-381, but the key is on bn254"),
        (PROOF, "curve", json!("pallas"), "its curve \"pallas\" is neither"),
        (PROOF, "protocol", json!("plonk"), "it is for \"plonk\", not for Groth16"),
        (KEY, "vk_gamma_2", infinity2, "the point at infinity"),
        (KEY, "nPublic", json!(2), "nPublic is 2, but IC has 2 points"),
        (KEY, "IC", json!([]), "IC is empty"),
        (KEY, "curve", Value::Null, "the field `curve` is missing"),
    ] {
        assert_fails(documents.verify_changed(document, |all| all[field] = value), expected);
    }
    for order in [[1, 0, 2], [0, 2, 1], [2, 1, 0]] {
        let swapped = order.map(|index| documents.0[index].to_string().into_bytes());
        assert_fails(verify(swapped), "are the arguments swapped?");
    }
    assert_fails(Proof::from_json(&documents.0[PROOF].to_string()[..200]), "the proof: truncated");
    assert_fails(
        PublicSignals::from_json("[\"1\",\n]"),
        "malformed JSON: trailing comma at line 2",
    );
}

#[test]
fn numbers_are_read_exactly_or_refused() {
    let large = "21888242871839275222246405745257275088548364400416034343698204186575808495616";
    let text = format!(r#"["12", 12, "0xC", "0X0c", "012", " 12 ", "\u00312", {large}]"#);
    let read = PublicSignals::from_json(text).unwrap().to_decimal();
    assert_eq!(read, ["12", "12", "12", "12", "12", "12", "12", large]);
    for number in [
        "-1",
        "1.0",
        "1e3",
        "null",
        "true",
        "[1]",
        "\"\"",
        "\"0x\"",
        "\"+1\"",
        "\"1_0\"",
        "\"1,000\"",
    ] {
        assert_fails(PublicSignals::from_json(format!("[{number}]")), "a non-negative integer");
    }
    assert_fails(PublicSignals::from_json(format!("[{}]", "9".repeat(1 << 20))), "over 256 digits");
    assert!(PublicSignals::from_json("[".repeat(1 << 20)).is_err());
}

#[test]
fn encodings_and_optional_fields_change_nothing() {
    let documents = Documents::new(Curve::Bn254);
    let text = |value: &Value| format!("\u{feff}{value:#}\n").replace('\n', "\r\n");
    documents.verify_as(|value| text(value).into_bytes()).unwrap();
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        documents.verify_as(|value| text(value).encode_utf16().flat_map(unit).collect()).unwrap();
    }
    let remove = |field| move |all: &mut Value| drop(all.as_object_mut().unwrap().remove(field));
    documents.verify_changed(PROOF, remove("curve")).unwrap();
    documents.verify_changed(PROOF, remove("protocol")).unwrap();
    documents.verify_changed(KEY, remove("nPublic")).unwrap();
    documents.verify_changed(KEY, remove("vk_alphabeta_12")).unwrap();
    documents.verify_changed(PROOF, |all| drop(all["pi_b"].as_array_mut().unwrap().pop())).unwrap();
}

#[test]
fn infinity_is_written_as_snarkjs_writes_it() {
    let text = r#"{"pi_a": [0, 0], "pi_b": [[0, 0], [0, 0]], "pi_c": [1, 2]}"#;
    let written: Value = serde_json::from_str(&Proof::from_json(text).unwrap().to_json()).unwrap();
    let expected = json!({
        "pi_a": ["0", "1", "0"],
        "pi_b": [["0", "0"], ["1", "0"], ["0", "0"]],
        "pi_c": ["1", "2", "1"],
        "protocol": "groth16",
    });
    assert_eq!(written, expected);
}
