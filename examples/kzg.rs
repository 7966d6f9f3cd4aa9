//! Proves that `U * V - W` vanishes on a grid, with six commitments and one batch opening. The
//! prover and the verifier are in `benches/src/kzg/vanishing.rs`, which `lockstep bench kzg` times.
//!
//! `cargo run --release --example kzg`

use std::error::Error;

use ark_bls12_381::{Bls12_381, Fr};
use lockstep::kzg::{CommitKey, Grid, ReferenceString, Ring, Size};
use lockstep_benches::vanishing;

fn main() -> Result<(), Box<dyn Error>> {
    let (device, size) = (lockstep::init(None)?, Size::new(64, 16));
    // A real prover reads the points of a ceremony: `ReferenceString::open("powers.srs")`.
    let (powers, trapdoor) = (vanishing::reference_size(size), (Fr::from(1234), Fr::from(5678)));
    let reference = ReferenceString::<Bls12_381>::insecure(&device, powers, trapdoor)?;
    let key = CommitKey::load(&device, &reference)?;

    let (ring, grid) = (Ring::new(&device)?, Grid::from_generator(size, 5)?);
    let values = |value: fn(u64) -> u64| (0..size.len() as u64).map(value).map(Fr::from).collect();
    let mut witness =
        [values(|i| i + 1), values(|i| i * i), values(|i| (i + 1) * i * i), values(|i| 7 * i)];

    let before = device.meter().counters().d2h_bytes;
    let proof = vanishing::prove(&key, &ring, &grid, &witness)?;
    let returned = device.meter().counters().d2h_bytes - before;
    vanishing::verify(reference.verifying_key(), size, &proof)?;
    println!("U * V - W vanishes on the grid of {size}: the proof verifies");
    println!("{returned} bytes came back from {}", device.info().id);

    witness[2][3] += Fr::from(1);
    let error =
        vanishing::prove(&key, &ring, &grid, &witness).err().ok_or("a wrong W was proved")?;
    println!("with one wrong value in W, {error}");
    Ok(())
}

#[test]
fn the_example_runs() {
    main().unwrap();
}
