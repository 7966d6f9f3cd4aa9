//! Whole proofs as conformance cases. They are here, and not in the suite's crate, so that a
//! backend's tests need not compile the provers.

use lockstep_backend_api::{Curve, Device, Error, Result};
use lockstep_backend_cpu::CpuBackend;
use lockstep_conformance::sample::Rng;
use lockstep_conformance::{Answer, Level, Suite};
use lockstep_groth16::{LoadOptions, ProveOptions, ProvingKey, TestCircuit, WitnessKind};

use crate::{AirKind, kzg, stark};

/// Adds Groth16 and STARK proofs, and KZG's polynomials and openings, to a suite, from its quick
/// level on. Each must pass its verifier, and its bytes are the digest's.
pub fn with_proofs(mut suite: Suite) -> Suite {
    use Level::{Default, Large, Quick};
    for &curve in Curve::ALL {
        for (level, log, kind, tables) in [
            (Quick, 6, WitnessKind::Dense, true),
            (Quick, 9, WitnessKind::Bits, false),
            (Default, 14, WitnessKind::Bits, true),
            (Default, 16, WitnessKind::Dense, false),
            (Large, 20, WitnessKind::Dense, true),
        ] {
            let name =
                format!("groth16/{curve}/{kind}/2^{log}{}", if tables { "/tables" } else { "" });
            suite = suite.case(level, name, move |device, rng| {
                let circuit = TestCircuit::new(curve, log, kind);
                match circuit.and_then(|circuit| groth16(device, rng, circuit, tables)) {
                    Ok(answer) => Ok(answer),
                    Err(lockstep_groth16::Error::Device(error)) => Err(error),
                    Err(error) => Err(Error::Io(error.to_string())),
                }
            });
        }
    }
    for (air, logs) in [
        (AirKind::Fibonacci, [8, 18, 22]),
        (AirKind::Lookup, [10, 17, 20]),
        (AirKind::Keccak, [5, 11, 14]),
    ] {
        for (level, log) in [Quick, Default, Large].into_iter().zip(logs) {
            let name = format!("stark/goldilocks/keccak256/{air}/2^{log}");
            suite =
                suite.case(level, name, move |device, rng| stark::answer(device, rng, air, log));
        }
    }
    for (level, log) in [(Quick, 3), (Quick, 9), (Default, 17), (Large, 21)] {
        let name = format!("stark/koalabear/poseidon2-16/cubes/2^{log}");
        suite = suite.case(level, name, move |device, rng| stark::cubes::answer(device, rng, log));
    }
    kzg::cases::add(suite)
}

fn groth16(
    device: &Device,
    rng: &mut Rng,
    circuit: TestCircuit,
    tables: bool,
) -> crate::Result<Answer> {
    // The key is an input, so the device under test has no part in it.
    let zkey = circuit.zkey(&Device::new(CpuBackend::new()?))?;
    let table_bytes = if tables { 8 * circuit.zkey_bytes() } else { 0 };
    let options = LoadOptions::new().table_bytes(table_bytes.min(device.meter().available() / 3));
    let key = ProvingKey::load_with(device, &zkey, &options)?;
    let [r, s] = [(); 2].map(|()| std::array::from_fn(|_| rng.word() as u8));
    let options = ProveOptions::new().verify(false).insecure_fixed_blinding(r, s);
    let (proof, public) = key.prove_with(&circuit.witness(rng.word()), &options)?;
    let verdict = zkey.verifying_key()?.verify(&public, &proof).map_err(|error| error.to_string());
    Ok(Answer::new((proof.to_json() + &public.to_json()).into_bytes(), verdict))
}

/// A STARK proof in postcard, with what Plonky3's verifier said of it.
pub(crate) fn stark_answer(
    bytes: postcard::Result<Vec<u8>>,
    verdict: Result<(), impl std::fmt::Debug>,
) -> Result<Answer> {
    let bytes = bytes.map_err(|error| Error::Io(format!("cannot encode the proof: {error}")))?;
    Ok(Answer::new(bytes, verdict.map_err(|why| format!("Plonky3 rejects the proof: {why:?}"))))
}
