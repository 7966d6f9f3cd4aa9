//! Times Plonky3's `prove_batch`, on all cores, on the workloads of `lockstep bench stark`. Given
//! the `lockstep` command, it runs that too and prints the ratios.

#[path = "../../src/stark/definitions.rs"]
mod definitions;

use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use definitions::AirKind;
use p3_batch_stark::{ProverData, StarkInstance, prove_batch, verify_batch};

const USAGE: &str = "\
Usage: versus-plonky3 [--lockstep PATH] [--backend NAME] [--runs COUNT] [--json] [AIR:N ...]

AIR is fibonacci, keccak, poseidon2 or lookup, and its tallest table has 2^N rows.
The default is fibonacci:22 keccak:17 lookup:22, with 3 runs each after one to warm up.
Build with RUSTFLAGS=-Ctarget-cpu=native, as Plonky3 picks its vector code when it is compiled.";

struct Args {
    lockstep: Option<String>,
    backend: Option<String>,
    runs: usize,
    json: bool,
    workloads: Vec<(AirKind, usize)>,
}

/// `None` asks for help.
fn parse(mut words: impl Iterator<Item = String>) -> Result<Option<Args>, String> {
    let mut args =
        Args { lockstep: None, backend: None, runs: 3, json: false, workloads: Vec::new() };
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or(format!("{word} needs a value"));
        match word.as_str() {
            "-h" | "--help" => return Ok(None),
            "--json" => args.json = true,
            "--lockstep" => args.lockstep = Some(value()?),
            "--backend" => args.backend = Some(value()?),
            "--runs" => {
                let runs = value()?.parse().ok().filter(|&runs| runs > 0);
                args.runs = runs.ok_or("--runs takes a positive number")?;
            }
            _ => {
                let (air, size) =
                    word.split_once(':').ok_or(format!("unexpected {word:?}\n\n{USAGE}"))?;
                let size = size.parse().ok().filter(|&size| size <= 30);
                args.workloads
                    .push((air.parse()?, size.ok_or(format!("{word}: N is from 0 to 30"))?));
            }
        }
    }
    if args.workloads.is_empty() {
        args.workloads =
            vec![(AirKind::Fibonacci, 22), (AirKind::Keccak, 17), (AirKind::Lookup, 22)];
    }
    Ok(Some(args))
}

/// The median in milliseconds. Every proof is verified, outside the timed span.
fn plonky3(air: AirKind, log_size: usize, runs: usize) -> Result<f64, String> {
    let ((config, _), (airs, log_heights)) = (definitions::config(1), air.tables(log_size)?);
    let (traces, public) = air.witness(&log_heights);
    let traces: Vec<_> = traces.iter().collect();
    let instances = StarkInstance::new_multiple(&airs, &traces, &public);
    let data = ProverData::from_instances(&config, &instances).map_err(|e| format!("{e:?}"))?;
    let mut times = Vec::new();
    for _ in 0..=runs {
        let start = Instant::now();
        let proof = prove_batch(&config, &instances, &data).map_err(|e| format!("{e:?}"))?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        verify_batch(&config, &airs, &proof, &public, &data.common)
            .map_err(|error| format!("Plonky3 rejects its own proof: {error:?}"))?;
    }
    let warm = &mut times[1..];
    warm.sort_by(f64::total_cmp);
    Ok((warm[(runs - 1) / 2] + warm[runs / 2]) / 2.0)
}

/// The median in milliseconds, and the line of JSON that it is from.
fn lockstep(
    path: &str,
    args: &Args,
    air: AirKind,
    log_size: usize,
) -> Result<(f64, String), String> {
    let output = Command::new(path)
        .args(["bench", "stark", "--json", "--air", air.name()])
        .args(["--log-size", &log_size.to_string(), "--runs", &args.runs.to_string()])
        .args(args.backend.iter().flat_map(|backend| ["--backend", backend]))
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run {path}: {error}"))?;
    let line = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let checked = output.status.success() && member(&line, "checked") == Some("true");
    let median = member(&line, "median_ms").and_then(|text| text.parse().ok()).filter(|_| checked);
    Ok((median.ok_or(format!("{path} gave no checked time ({})", output.status))?, line))
}

/// The first plain value of that name. The phases, which have such names too, come later.
fn member<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(&format!("\"{name}\":"))?;
    Some(rest.split([',', '}']).next()?.trim_matches('"'))
}

fn run(args: &Args) -> Result<(), String> {
    let threads = p3_maybe_rayon::prelude::current_num_threads();
    let lanes = <<definitions::F as p3_field::Field>::Packing as p3_field::PackedValue>::WIDTH;
    if lanes == 1 {
        eprintln!("Warning: Plonky3 has no vector code here; build with -Ctarget-cpu=native");
    }
    if !args.json {
        println!(
            "Plonky3 0.8.0 on {threads} threads, {lanes} lanes; medians of {} runs",
            args.runs
        );
    }
    for &(air, log_size) in &args.workloads {
        let ours =
            args.lockstep.as_ref().map(|path| lockstep(path, args, air, log_size)).transpose()?;
        let theirs = plonky3(air, log_size, args.runs)?;
        if args.json {
            let ours =
                ours.map(|(ms, line)| format!(r#","ratio":{},"lockstep":{line}"#, theirs / ms));
            println!(
                r#"{{"version":1,"air":"{air}","log_size":{log_size},"threads":{threads},"lanes":{lanes},"plonky3_ms":{theirs}{}}}"#,
                ours.unwrap_or_default()
            );
        } else {
            let ours = ours.map(|(ms, line)| {
                let backend = member(&line, "backend").unwrap_or_default();
                format!("  Lockstep ({backend}) {ms:>9.1} ms  {:>6.2}x", theirs / ms)
            });
            println!(
                "{air:<9} 2^{log_size:<2}  Plonky3 {theirs:>9.1} ms{}",
                ours.unwrap_or_default()
            );
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let result = parse(std::env::args().skip(1)).and_then(|args| match args {
        Some(args) => run(&args),
        None => {
            println!("{USAGE}");
            Ok(())
        }
    });
    result.map_or_else(
        |error| {
            eprintln!("Error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
