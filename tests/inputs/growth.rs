//! Measures each reader on a file of the usual size, and on one at least ten times as large.
//!
//! `cargo bench --bench growth` prints the processor time and the peak memory of each, from the median
//! of three processes. It needs Linux, and 2 GB in the temporary folder.

mod samples;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use ark_bls12_381::{Bls12_381, Fr};
use lockstep::Curve;
use lockstep::circom::Generator;
use lockstep::groth16::{
    ProveOptions, ProvingKey, PublicSignals, R1cs, TestCircuit, VerifyingKey, Witness, WitnessKind,
    Zkey, prove_once,
};
use lockstep::kzg::ReferenceString;
use lockstep::server::Server;
use lockstep_conformance::Report;
use serde_json::{Value, json};

use crate::samples::{Files, cpu};

/// The name, the file or folder, and the work, which runs in the folder of the files.
const READERS: [(&str, &str, fn()); 11] = [
    (".zkey", "zkey", || drop(ProvingKey::load(&cpu(), &Zkey::open("zkey").unwrap()).unwrap())),
    (".wtns", "wtns", || drop(witness())),
    ("witness in JSON", "witness.json", || drop(Witness::open("witness.json").unwrap())),
    (".r1cs, with its check", "r1cs", || R1cs::open("r1cs").unwrap().check(&witness()).unwrap()),
    ("a whole proof", "zkey", || {
        prove_once(&cpu(), &Zkey::open("zkey").unwrap(), &witness(), &ProveOptions::new()).unwrap();
    }),
    ("public signals", "public.json", || drop(PublicSignals::open("public.json").unwrap())),
    ("verification key", "key.json", || drop(VerifyingKey::open("key.json").unwrap())),
    ("circom input", "input.json", || {
        let generator = Generator::open("generator", Curve::Bn254).unwrap();
        generator.parse(&fs::read("input.json").unwrap()).unwrap();
    }),
    ("reference string", "srs", || drop(ReferenceString::<Bls12_381>::open("srs").unwrap())),
    ("report", "report.json", || drop(Report::open("report.json").unwrap())),
    ("stored jobs", "jobs", || {
        drop(Server::start(&samples::server_config(Path::new(".")), [cpu()]).unwrap());
    }),
];

fn witness() -> Witness {
    Witness::open("wtns").unwrap()
}

/// Writes files of `scale` times the usual size. Circuits round that up to a power of two.
fn write_files(folder: &Path, scale: usize) {
    let write = |name: &str, bytes: &[u8]| fs::write(folder.join(name), bytes).unwrap();
    let write_json = |name, value: Value| write(name, format!("{value:#}").as_bytes());
    let log_size = 16 + scale.next_power_of_two().ilog2();
    let files = Files::of(TestCircuit::new(Curve::Bn254, log_size, WitnessKind::Dense).unwrap());
    write("zkey", &files.zkey);
    write("wtns", &files.wtns);
    write("witness.json", files.witness_json.as_bytes());
    write("r1cs", &files.r1cs);

    let values: Vec<Value> = serde_json::from_str(&files.witness_json).unwrap();
    let values = &values[..50_000 * scale];
    write_json("public.json", values.into());
    write_json("input.json", json!({ "a": values }));
    // A native generator that is never run, with the table of its one input signal.
    let mut table = [0; 3 * 257];
    table[..3].copy_from_slice(&[0xaf63_dc4c_8601_ec8c, 1, values.len() as u64]);
    table[3 * 256 + 1] = 1;
    write("generator.dat", table.map(u64::to_le_bytes).as_flattened());
    fs::copy("/bin/true", folder.join("generator")).unwrap();

    let key = Zkey::from_bytes(files.zkey).unwrap().verifying_key().unwrap().to_json();
    let mut key: Value = serde_json::from_str(&key).unwrap();
    (key["IC"], key["nPublic"]) = (vec![key["IC"][1].clone(); 10_000 * scale].into(), Value::Null);
    write_json("key.json", key);
    write_json("report.json", samples::report(10_000 * scale));
    let string = ReferenceString::<Bls12_381>::insecure(
        &cpu(),
        (256 * scale, 256),
        (Fr::from(5), Fr::from(7)),
    );
    string.unwrap().save(folder.join("srs")).unwrap();

    // Their key is missing, so they are read and not run.
    fs::create_dir(folder.join("jobs")).unwrap();
    for id in (0..1000 * scale).map(|index| format!("{index:032x}")) {
        write(&format!("jobs/{id}.job"), &samples::stored_job(&id, &[0; 1000]));
    }
}

/// The bytes of a file, or of the files in a folder.
fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

/// This process's processor time in milliseconds, and its peak memory in MB.
fn usage() -> [f64; 2] {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
    let kibibytes: f64 = peak.unwrap().parse().unwrap();
    [time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6, kibibytes * 1024.0 / 1e6]
}

/// The [`usage`] of a process that runs one of the [`READERS`].
fn measure(index: usize, folder: &Path) -> [f64; 2] {
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args(["--reader", &index.to_string()]).current_dir(folder).output().unwrap();
    let (name, errors) = (READERS[index].0, String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{name}: {errors}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let [flag, index] = &arguments[..]
        && flag == "--reader"
    {
        READERS[index.parse::<usize>().unwrap()].2();
        return println!("{}", json!(usage()));
    }
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let folders = [1, 10].map(|scale| {
        let folder = tempfile::tempdir().unwrap();
        write_files(folder.path(), scale);
        folder
    });
    println!("| Reader | File, MB | Processor time, ms | Peak memory, MB |\n|---|---|---|---|");
    for (index, (name, file, _)) in READERS.iter().enumerate() {
        let [usual, large] = folders.each_ref().map(|folder| {
            // A virtual machine's first touch of a page can cost more than the reading.
            let mut runs = [(); 3].map(|()| measure(index, folder.path()));
            runs.sort_by(|a, b| a[0].total_cmp(&b[0]));
            let [time, memory] = runs[1];
            [size(&folder.path().join(file)) as f64 / 1e6, time, memory]
        });
        let cell = |(usual, large): (f64, f64)| {
            format!("{usual:.1} to {large:.0} ({:.1}x)", large / usual)
        };
        println!(
            "| {name} | {} |",
            usual.into_iter().zip(large).map(cell).collect::<Vec<_>>().join(" | ")
        );
    }
}
