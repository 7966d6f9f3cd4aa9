//! After a proof, no part of its witness is left in the process's memory or in new device memory.
//! The process's memory holds the buffers of `cpu` and of software Vulkan, and every pinned one.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use lockstep::backend::raw::{BackendProvider, WipedBytes, lock};
use lockstep::backend::{DeviceKind, Encoding, Field, Scalar};
use lockstep::engine::{Engine, Groth16Job, Groth16Key, Options, Priority};
use lockstep::groth16::{ProveOptions, ProvingKey, TestCircuit, Witness, WitnessKind};
use lockstep::wgpu::WgpuProvider;
use lockstep::{Curve, Device};

const FIELD: Field = Field::Bn254Fr;
const CELL_BYTES: usize = 32;
/// Every wire but the first two has one value. Registers and stacks, which are not wiped, hold
/// single copies of it, so only this many in a row count.
const RUN: usize = 16;

fn secret() -> Scalar {
    Scalar::from_u64(FIELD, 0x5EC2E7).inverse()
}

/// The secret as a file has it, and as a device does.
fn forms() -> [Scalar; 2] {
    [secret() * FIELD.radix().inverse(), secret()]
}

fn holds_secret(bytes: &[u8]) -> bool {
    forms().iter().any(|form| {
        let (cell, first) = (form.stored(), &form.stored()[..4]);
        let is_run = |run: &[u8]| run.chunks(CELL_BYTES).all(|other| other == cell);
        let mut starts = bytes.as_chunks::<4>().0.iter().enumerate().filter(|it| it.1 == first);
        starts.any(|(word, _)| bytes[4 * word..].get(..RUN * CELL_BYTES).is_some_and(is_run))
    })
}

/// The mappings of this process that hold the secret.
fn mappings_with_secret() -> Vec<String> {
    let (memory, mut piece) = (File::open("/proc/self/mem").unwrap(), WipedBytes::new(1 << 20));
    let (maps, mut mapping) = (std::fs::read_to_string("/proc/self/smaps").unwrap(), "");
    let mut found = Vec::new();
    for line in maps.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        if !words[0].ends_with(':') {
            mapping = line;
        }
        // Drivers reserve far more addresses than could be read.
        if words[0] != "Rss:" || words[1] == "0" || !mapping.contains(" rw") {
            continue;
        }
        let mut ends = mapping.split(['-', ' ']).map(|end| u64::from_str_radix(end, 16).unwrap());
        let (start, end) = (ends.next().unwrap(), ends.next().unwrap());
        let holds = (start..end).step_by(piece.len()).any(|at| {
            let len = piece.len().min((end - at) as usize);
            let read = memory.read_at(&mut piece[..len], at).unwrap_or(0);
            holds_secret(&piece[..read])
        });
        found.extend(holds.then(|| mapping.to_owned()));
    }
    found
}

/// Some wiping is done in the background, but all before the memory serves again.
#[track_caller]
fn assert_wiped(device: &Device, wires: usize) {
    let end = Instant::now() + Duration::from_secs(30);
    while let found @ [_, ..] = &mappings_with_secret()[..] {
        assert!(Instant::now() < end, "the witness is still in {found:#?}");
        std::thread::sleep(Duration::from_millis(20));
    }
    let queue = device.queue().unwrap();
    let buffers = [1, 1, 2, 3, 4].map(|width| queue.alloc(FIELD, wires, width, "next").unwrap());
    for buffer in buffers {
        assert!(!holds_secret(&queue.download(buffer.view(), Encoding::Stored).unwrap()));
    }
}

/// Writes a cell at a time, so that no buffer ever holds a run.
fn write_witness(circuit: &TestCircuit, path: &Path) -> usize {
    let (honest, mut bytes) = (circuit.witness(0), Vec::new());
    honest.write(&mut bytes).unwrap();
    let (wires, mut file) = (honest.values().len(), File::create(path).unwrap());
    file.write_all(&bytes[..bytes.len() - (wires - 2) * CELL_BYTES]).unwrap();
    let plain = forms()[0];
    (2..wires).for_each(|_| file.write_all(plain.stored()).unwrap());
    wires
}

fn leaves_no_witness(backend: &str, log_size: u32) {
    static ALONE: Mutex<()> = Mutex::new(());
    let (_alone, device) = (lock(&ALONE), lockstep::init(Some(backend)).unwrap());
    let circuit = TestCircuit::new(Curve::Bn254, log_size, WitnessKind::Dense).unwrap();
    let (zkey, folder) = (circuit.zkey(&device).unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("witness.wtns");
    let wires = write_witness(&circuit, &path);
    let open = || Witness::open(&path).unwrap();

    // The search sees what has been uploaded, in the device's memory or on its way there.
    let queue = device.queue().unwrap();
    let uploaded = open().upload(&queue, Curve::Bn254).unwrap();
    assert!(!mappings_with_secret().is_empty(), "the search is blind to {backend}'s memory");
    drop((uploaded, queue));
    assert_wiped(&device, wires);

    // The witness satisfies nothing, so a proof succeeds only unverified.
    let key = ProvingKey::load(&device, &zkey).unwrap();
    key.prove_with(&open(), &ProveOptions::new().verify(false)).unwrap();
    assert_wiped(&device, wires);
    device.meter().inject_failure(Some(2));
    key.prove(&open()).unwrap_err();
    assert_wiped(&device, wires);
    drop(key);

    let engine = Engine::new([device.clone()], &Options::new()).unwrap();
    let key = engine.register(Groth16Key::new("test", zkey)).unwrap();
    let mut buffer = engine.buffer(key.wtns_bytes() as usize).unwrap();
    File::open(&path).unwrap().read_exact_at(&mut buffer, 0).unwrap();
    let job = engine.submit(Groth16Job::from_wtns(&key, buffer), Priority::Normal).unwrap();
    assert!(job.wait().result.unwrap_err().to_string().contains("does not satisfy"));
    assert_wiped(&device, wires);
}

#[test]
fn cpu_leaves_no_witness() {
    // Small buffers come from the heap, and large ones from the kernel.
    leaves_no_witness("cpu", 7);
    leaves_no_witness("cpu", 16);
}

#[test]
#[ignore = "needs software Vulkan"]
fn software_vulkan_leaves_no_witness() {
    let mut adapters = WgpuProvider::new().devices().into_iter().flatten();
    let software = adapters.find(|info| info.kind == DeviceKind::Software).expect("Mesa's Vulkan");
    leaves_no_witness(&software.id, 7);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_leaves_no_witness() {
    // A short upload and a long one take different paths.
    leaves_no_witness("cuda", 10);
    leaves_no_witness("cuda", 19);
}
