//! The `wgpu` backend, with the Vulkan drivers that each test chooses.

use std::fs;

use crate::sandbox::{PROVE, Sandbox, VERIFY};

/// A sandbox in which the Vulkan loader sees those drivers alone.
fn with_drivers(files: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    // Older loaders know only the second.
    sandbox.set("VK_DRIVER_FILES", files);
    sandbox.set("VK_ICD_FILENAMES", files);
    sandbox
}

fn with_software() -> Sandbox {
    let drivers = fs::read_dir("/usr/share/vulkan/icd.d").unwrap();
    let paths = drivers.map(|entry| entry.unwrap().path().display().to_string());
    with_drivers(&paths.filter(|path| path.contains("lvp_icd")).collect::<Vec<_>>().join(":"))
}

#[test]
fn no_adapter_says_what_to_install() {
    let sandbox = with_drivers("no-such-driver.json");
    sandbox.fails(&format!("{PROVE} --backend wgpu"), "mesa-vulkan-drivers");
    assert!(sandbox.succeeds("backends").stdout.contains("no Vulkan, Metal or DX12 adapter"));
}

#[test]
fn a_bad_option_is_named() {
    let mut sandbox = Sandbox::new();
    sandbox.set("LOCKSTEP_WGPU", "no-int64,binding=1KiB");
    let expected = "\"binding=1KiB\" in LOCKSTEP_WGPU needs a size";
    sandbox.fails(&format!("{PROVE} --backend wgpu"), expected);
    assert!(sandbox.succeeds("backends").stdout.contains(expected));
}

#[test]
#[ignore = "needs software Vulkan"]
fn wgpu_proves_in_step_with_the_cpu_on_software_vulkan() {
    let mut sandbox = with_software();
    sandbox.set("LOCKSTEP_STRICT", "1");
    sandbox.succeeds(&format!("{PROVE} --backend wgpu+cpu"));
    sandbox.succeeds(VERIFY);
}

#[test]
#[ignore = "needs software Vulkan"]
fn whole_proofs_have_the_digests_of_the_cpu_on_software_vulkan() {
    let sandbox = with_software();
    for backend in ["wgpu", "cpu"] {
        let run = "conformance run --quick --filter ^groth16/bn254,^stark,^kzg";
        sandbox.succeeds(&format!("{run} --backend {backend} --report {backend}.json"));
    }
    sandbox.succeeds("conformance diff wgpu.json cpu.json");
    assert_eq!(sandbox.json("wgpu.json")["kind"], "software");
}
