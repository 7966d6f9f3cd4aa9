//! Verification keys and the pairing check
//! `e(A, B) * e(sum_i x_i IC_i, -gamma) * e(C, -delta) * e(alpha, -beta) = 1`.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ark_ec::pairing::MillerLoopOutput;
use ark_ec::{AffineRepr, VariableBaseMSM};
use ark_ff::{Field, Zero};
use lockstep_backend_api::Curve;
use lockstep_backend_api::ark::ArkCurve;
use serde::{Deserialize, Serialize};

use crate::curve::{Point, reduced, with_curve};
use crate::error::ensure;
use crate::format::json::{self, Document, G1, G2, Number};
use crate::{Error, Proof, PublicSignals, Result};

/// A verification key, checked and prepared for any number of proofs. Clones share it.
#[derive(Clone)]
pub struct VerifyingKey(pub(crate) Arc<dyn Verify>);

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with vk_alpha_1, vk_beta_2, vk_gamma_2, vk_delta_2 and IC")]
struct KeyJson {
    #[serde(skip_deserializing)]
    protocol: &'static str,
    #[serde(skip_deserializing)]
    curve: String,
    #[serde(rename = "nPublic", serialize_with = "bare_number")]
    public: Option<Number>,
    vk_alpha_1: G1,
    vk_beta_2: G2,
    vk_gamma_2: G2,
    vk_delta_2: G2,
    /// `e(alpha, beta)`, which is written for other tools and never trusted.
    #[serde(skip_deserializing)]
    vk_alphabeta_12: Vec<Vec<Vec<String>>>,
    #[serde(rename = "IC")]
    inputs: Vec<G1>,
}

fn bare_number<S: serde::Serializer>(count: &Option<Number>, to: S) -> Result<S::Ok, S::Error> {
    count.as_ref().and_then(|count| u64::try_from(&count.0).ok()).serialize(to)
}

impl VerifyingKey {
    /// Reads a `verification_key.json` file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (name, bytes) = json::read_file(path.as_ref())?;
        Self::parse(&name, &bytes)
    }

    /// Reads the text of a `verification_key.json` file.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse("the verification key", text.as_ref())
    }

    fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let (key, curve): (KeyJson, _) = Document::VerifyingKey.parse(name, bytes)?;
        let points = key.inputs.len();
        ensure!(points > 0, name, "IC is empty");
        if let Some(Number(public)) = &key.public {
            let agree = *public == (points - 1).into();
            ensure!(agree, name, "nPublic is {public}, but IC has {points} points, not one more");
        }
        let curve = curve.ok_or_else(|| Error::input(name, "the field `curve` is missing"))?;
        with_curve!(curve, E => Ok(VerifyingKey(Arc::new(Prepared::<E>::from_json(name, &key)?))))
    }

    /// The text of a `verification_key.json` file.
    pub fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// The key's curve.
    pub fn curve(&self) -> Curve {
        self.0.curve()
    }

    /// The number of public signals.
    pub fn public_signals(&self) -> usize {
        self.0.public_signals()
    }

    /// Checks anyone's proof: the number and range of the signals, that each point lies in its
    /// prime-order subgroup, and the pairing equation. The error is [`Error::InvalidProof`].
    pub fn verify(&self, public: &PublicSignals, proof: &Proof) -> Result<()> {
        self.0.verify(public, proof)
    }
}

impl fmt::Debug for VerifyingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VerifyingKey")
            .field("curve", &self.curve())
            .field("public_signals", &self.public_signals())
            .finish_non_exhaustive()
    }
}

/// A [`Prepared`] key of any curve.
pub(crate) trait Verify: Send + Sync {
    fn curve(&self) -> Curve;
    fn public_signals(&self) -> usize;
    fn verify(&self, public: &PublicSignals, proof: &Proof) -> Result<()>;
    fn to_json(&self) -> String;
}

/// A verification key with all of the pairing check that no proof changes.
pub(crate) struct Prepared<E: ArkCurve> {
    pub alpha: E::G1Affine,
    pub beta: E::G2Affine,
    gamma: E::G2Affine,
    pub delta: E::G2Affine,
    inputs: Vec<E::G1Affine>,
    minus_gamma: E::G2Prepared,
    minus_delta: E::G2Prepared,
    /// The Miller loop of `(alpha, -beta)`.
    constant_factor: E::TargetField,
}

impl<E: ArkCurve> Prepared<E> {
    /// Takes points of the prime-order subgroups, and at least one of `inputs`.
    pub fn new(
        name: &str,
        alpha: E::G1Affine,
        [beta, gamma, delta]: [E::G2Affine; 3],
        inputs: Vec<E::G1Affine>,
    ) -> Result<Self> {
        ensure!(
            !alpha.is_zero() && [beta, gamma, delta].iter().all(|point| !point.is_zero()),
            name,
            "alpha, beta, gamma or delta is the point at infinity, so proofs could be forged"
        );
        let [minus_gamma, minus_delta] = [gamma, delta].map(|point| (-point).into());
        let constant_factor = miller_loop::<E>(alpha, (-beta).into());
        Ok(Prepared {
            alpha,
            beta,
            gamma,
            delta,
            inputs,
            minus_gamma,
            minus_delta,
            constant_factor,
        })
    }

    fn from_json(name: &str, key: &KeyJson) -> Result<Self> {
        let refuse = |role: &str, fault| Error::input(name, format_args!("{role} {fault}"));
        let g1 = |role: &str, point: &G1| point.0.checked().map_err(|fault| refuse(role, fault));
        let g2 = |role: &str, point: &G2| point.0.checked().map_err(|fault| refuse(role, fault));
        let inputs = key.inputs.iter().enumerate();
        Self::new(
            name,
            g1("vk_alpha_1", &key.vk_alpha_1)?,
            [
                g2("vk_beta_2", &key.vk_beta_2)?,
                g2("vk_gamma_2", &key.vk_gamma_2)?,
                g2("vk_delta_2", &key.vk_delta_2)?,
            ],
            inputs
                .map(|(index, point)| g1(&format!("IC[{index}]"), point))
                .collect::<Result<_>>()?,
        )
    }

    /// The factors of the check that follow from the key and the public signals alone.
    pub fn statement_factor(&self, public: &PublicSignals) -> Result<E::TargetField> {
        let (found, expected) = (public.0.len(), self.public_signals());
        if found != expected {
            let cause = format!("the key takes {expected} public signals, not {found}");
            return Err(Error::InvalidProof(cause));
        }
        let signals = public.0.iter().enumerate().map(|(index, value)| {
            reduced(value).ok_or_else(|| {
                Error::InvalidProof(format!("public signal {index} is not below the field's prime"))
            })
        });
        let signals: Vec<E::ScalarField> = signals.collect::<Result<_>>()?;
        let sum = E::G1::msm_unchecked(&self.inputs[1..], &signals) + self.inputs[0];
        Ok(miller_loop::<E>(sum.into(), self.minus_gamma.clone()) * self.constant_factor)
    }

    /// The factor of the proof's C.
    pub fn c_factor(&self, c: E::G1Affine) -> E::TargetField {
        miller_loop::<E>(c, self.minus_delta.clone())
    }
}

pub(crate) fn miller_loop<E: ArkCurve>(left: E::G1Affine, right: E::G2Prepared) -> E::TargetField {
    E::multi_miller_loop([left], [right]).0
}

/// Whether a product of Miller loops is that of pairings that multiply to 1.
pub(crate) fn is_unity<E: ArkCurve>(product: E::TargetField) -> bool {
    E::final_exponentiation(MillerLoopOutput(product)).is_some_and(|value| value.is_zero())
}

impl<E: ArkCurve> Verify for Prepared<E> {
    fn curve(&self) -> Curve {
        E::CURVE
    }

    fn public_signals(&self) -> usize {
        self.inputs.len() - 1
    }

    fn verify(&self, public: &PublicSignals, proof: &Proof) -> Result<()> {
        if let Some(curve) = proof.curve.filter(|&curve| curve != E::CURVE) {
            let cause = format!("it is on {curve}, but the key is on {}", E::CURVE);
            return Err(Error::InvalidProof(cause));
        }
        let refuse = |role| move |fault| Error::InvalidProof(format!("{role} {fault}"));
        let a = proof.a.checked().map_err(refuse("pi_a"))?;
        let b: E::G2Affine = proof.b.checked().map_err(refuse("pi_b"))?;
        let c = proof.c.checked().map_err(refuse("pi_c"))?;
        let statement = self.statement_factor(public)?;
        if !is_unity::<E>(statement * miller_loop::<E>(a, b.into()) * self.c_factor(c)) {
            let cause = "it does not prove these public signals under this key";
            return Err(Error::InvalidProof(cause.into()));
        }
        Ok(())
    }

    fn to_json(&self) -> String {
        let pairing = E::pairing(self.alpha, self.beta).0;
        let parts: Vec<_> = pairing.to_base_prime_field_elements().map(|x| x.to_string()).collect();
        let pairs = |half: &[String]| half.chunks(2).map(<[String]>::to_vec).collect();
        json::to_text(&KeyJson {
            protocol: json::PROTOCOL,
            curve: json::curve_name(E::CURVE),
            public: Some(Number(self.public_signals().into())),
            vk_alpha_1: G1(Point::new(&self.alpha)),
            vk_beta_2: G2(Point::new(&self.beta)),
            vk_gamma_2: G2(Point::new(&self.gamma)),
            vk_delta_2: G2(Point::new(&self.delta)),
            vk_alphabeta_12: parts.chunks(6).map(pairs).collect(),
            inputs: self.inputs.iter().map(|point| G1(Point::new(point))).collect(),
        })
    }
}
