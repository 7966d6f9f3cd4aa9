//! Where nvcc is present, compiles `cuda/` against sppark's headers. A macro picks sppark's field,
//! so each gets a shared library of its own. The program embeds them, and stays one file.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The name, the source and the macros of each library.
const LIBRARIES: &[(&str, &str, &[&str])] = &[
    ("ntt-goldilocks", "ntt.cu", &["-DFEATURE_GOLDILOCKS"]),
    ("ntt-babybear", "ntt.cu", &["-DFEATURE_BABY_BEAR"]),
    ("ntt-bn254-fr", "ntt.cu", &["-DFEATURE_BN254"]),
    ("msm-bn254-g1", "msm.cu", &["-DFEATURE_BN254"]),
    ("msm-bn254-g2", "msm.cu", &["-DFEATURE_BN254", "-DIN_G2"]),
    ("msm-bls12-381-g1", "msm.cu", &["-DFEATURE_BLS12_381"]),
    ("msm-bls12-381-g2", "msm.cu", &["-DFEATURE_BLS12_381", "-DIN_G2"]),
];

fn variable(name: &str) -> Option<String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).ok()
}

fn folder(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("{name} is not set")).into()
}

fn run(command: &mut Command) {
    let succeeded = command.status().is_ok_and(|status| status.success());
    assert!(succeeded, "{command:?} failed; NVCC=off builds without sppark");
}

fn compile(nvcc: &str, out: &Path) {
    let (sppark, blst) = (folder("DEP_SPPARK_ROOT"), folder("DEP_BLST_C_SRC"));
    let arch = variable("VERSUS_CUDA_ARCH").unwrap_or("native".into());
    let features = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let adx = features.split(',').any(|feature| feature == "adx").then_some("-D__ADX__");
    // sppark's arithmetic on the host is blst's.
    let arithmetic = out.join("blst.o");
    let source = blst.join("../build/assembly.S");
    run(Command::new("cc").args(adx).args(["-fPIC", "-c", "-o"]).args([&arithmetic, &source]));
    for (name, source, macros) in LIBRARIES {
        run(Command::new(nvcc)
            .args(["-O3", "-std=c++17", "-shared", &format!("-arch={arch}")])
            .arg("-Xcompiler=-fPIC,-fvisibility=hidden,-static-libstdc++,-static-libgcc")
            .arg("-Xlinker=-Bsymbolic,--no-undefined,--strip-all,--exclude-libs=ALL")
            .args(adx)
            .args(*macros)
            .args([&sppark, &blst].map(|headers| format!("-I{}", headers.display())))
            .args([&Path::new("cuda").join(source), &arithmetic])
            .arg("-o")
            .arg(out.join(name)));
    }
}

fn main() {
    println!("cargo:rerun-if-changed=cuda");
    let (out, nvcc) = (folder("OUT_DIR"), variable("NVCC").unwrap_or("nvcc".into()));
    let mut entries = String::new();
    if Command::new(&nvcc).arg("--version").output().is_ok() {
        compile(&nvcc, &out);
        for (name, ..) in LIBRARIES {
            entries += &format!("({name:?}, include_bytes!({:?})),", out.join(name));
        }
    }
    std::fs::write(out.join("libraries.rs"), format!("&[{entries}]")).expect("OUT_DIR is writable");
}
