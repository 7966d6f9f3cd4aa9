//! Tells the tests which instruction sets the building machine has, so that those of the others
//! show as ignored. The library does not depend on this: it picks at run time.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(host_has_adx, host_has_avx512, host_has_ifma)");
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("adx")
        && is_x86_feature_detected!("avx2")
    {
        println!("cargo::rustc-cfg=host_has_adx");
        if is_x86_feature_detected!("avx512f") {
            println!("cargo::rustc-cfg=host_has_avx512");
        }
        if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512ifma") {
            println!("cargo::rustc-cfg=host_has_ifma");
        }
    }
}
