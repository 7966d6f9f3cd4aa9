//! Loads a key once and proves from several threads.
//!
//! `cargo run --release --example prove_many [circuit.zkey witness.wtns...]`

use std::error::Error;
use std::thread;

use lockstep::groth16::{ProvingKey, Witness, Zkey};

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths: Vec<_> = std::env::args().skip(1).collect();
    if paths.is_empty() {
        let example = |file| format!("{}/examples/sudoku/{file}", env!("CARGO_MANIFEST_DIR"));
        paths = ["circuit.zkey", "witness.wtns", "witness.wtns"].map(example).into();
    }

    let device = lockstep::init(None)?;
    let key = &ProvingKey::load(&device, &Zkey::open(&paths[0])?)?;
    thread::scope(|scope| {
        let prove = |path| scope.spawn(move || key.prove(&Witness::open(path)?));
        let jobs: Vec<_> = paths[1..].iter().map(prove).collect();
        for (path, job) in paths[1..].iter().zip(jobs) {
            let (proof, public) = job.join().expect("proving does not panic")?;
            println!("{path} on {}: {:?}", device.info().id, public.to_decimal());
            println!("{}", proof.to_json());
        }
        Ok(())
    })
}
