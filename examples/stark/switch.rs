//! Switches a Plonky3 prover to Lockstep, by changing one call.

mod config;

use std::time::Instant;

use p3_keccak_air::KeccakAir;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (config, fri) = config::config();
    let air = KeccakAir {};
    let trace = air.generate_random_trace_rows(40, 0);

    let start = Instant::now();
    let before = p3_uni_stark::prove(&config, &air, trace.clone(), &[])?;
    println!("Plonky3: {:.0?}", start.elapsed());

    let (device, start) = (lockstep::init(None)?, Instant::now());
    let after = lockstep::stark::prove(&device, &config, &fri, &air, &trace, &[])?;
    println!(
        "Lockstep on {}, set-up and verification included: {:.0?}",
        device.info().id,
        start.elapsed()
    );

    p3_uni_stark::verify(&config, &air, &after, &[])?;
    let (before, after) = (postcard::to_allocvec(&before)?, postcard::to_allocvec(&after)?);
    assert!(before == after, "Plonky3 on one thread gives the same bytes");
    println!("Plonky3 accepts the proof, whose {} bytes equal its own", after.len());
    Ok(())
}
