//! Registers a backend from outside Lockstep, runs the conformance suite on it, and proves with it.
//!
//! `cargo run --release --example backend`

mod toy;

use std::error::Error;

use lockstep::Registry;
use lockstep::groth16::{ProvingKey, Witness, Zkey};
use lockstep_conformance::{Level, Suite};

fn main() -> Result<(), Box<dyn Error>> {
    let registry = Registry::new().register(toy::ToyProvider);

    let report = Suite::new(Level::Tiny).run(&registry.open(Some("toy"))?, &mut |_| {});
    println!("{report}");
    if report.failures().next().is_some() {
        return Err("the backend does not conform".into());
    }

    let device = registry.open(Some("toy+cpu"))?;
    let example = |file| format!("{}/examples/sudoku/{file}", env!("CARGO_MANIFEST_DIR"));
    let key = ProvingKey::load(&device, &Zkey::open(example("circuit.zkey"))?)?;
    let (proof, public) = key.prove(&Witness::open(example("witness.wtns"))?)?;
    key.verifying_key().verify(&public, &proof)?;
    println!("{} made a valid proof, and delegated:", device.info().id);
    for it in device.meter().delegated() {
        println!("  {} on {}: {} calls, {} bytes", it.operation, it.element, it.calls, it.bytes);
    }
    Ok(())
}

#[test]
fn the_toy_conforms_and_proves() {
    main().unwrap();
}
