//! The names of pairs, and what `auto` leaves alone.

use lockstep::backend::{DeviceKind, Field, Operation, Work};
use lockstep::{Error, Job, Registry};

use crate::partner::{NAME, Partner};

fn id(registry: &Registry, name: &str) -> String {
    registry.open(Some(name)).unwrap().info().id.clone()
}

#[test]
fn a_pair_is_two_named_devices() {
    let registry = Partner::sound().registry();
    assert_eq!(id(&registry, " Partner:0 + cpu "), "partner+cpu");
    assert_eq!(id(&registry, "cpu+cpu"), "cpu+cpu");
    let error = |name| registry.open(Some(name)).unwrap_err().to_string();
    for name in ["cpu+", "+cpu", "+", "cpu++cpu", "cpu+cpu+cpu", "auto+cpu", "cpu+AUTO"] {
        assert!(error(name).contains(&format!("{name:?} is no pair of backends")), "{name}");
    }
    assert!(error("cpu+tpu").contains("unknown backend \"tpu\""));
    assert!(error("partner+cpu:7").starts_with("cpu:7 is unavailable"));
}

#[test]
fn auto_leaves_software_devices_and_manual_backends_to_those_who_name_them() {
    assert_eq!(id(&Partner::sound().registry(), "auto"), NAME);
    let software = Partner { kind: DeviceKind::Software, ..Partner::sound() };
    let manual = Partner { automatic: false, ..Partner::sound() };
    for partner in [software, manual] {
        assert_eq!(["auto", NAME].map(|name| id(&partner.registry(), name)), ["cpu", NAME]);
        assert!(Registry::empty().register(partner).open(Some("auto")).is_err());
    }
}

#[test]
fn a_strict_auto_passes_over_a_device_that_would_delegate() {
    let choose = |strict| {
        let work = Work::new(Operation::Ntt, Field::Goldilocks, 16, 1);
        let registry = Partner::idle().registry().strict(strict);
        let plan = |device: &lockstep::Device| device.plan(&[work]).map(drop);
        registry.open_for(Some("auto"), Job::new(1 << 40, 0), plan).unwrap()
    };
    assert_eq!(choose(false).device.info().id, NAME);
    let choice = choose(true);
    assert_eq!(choice.device.info().id, "cpu");
    assert!(matches!(&choice.passed_over[..], [(id, Error::Unsupported { .. })] if id == NAME));
}

#[test]
fn a_backend_that_the_build_leaves_out_names_its_feature() {
    let built = Registry::new();
    for name in ["cuda", "wgpu", "icicle"] {
        let error = Registry::empty().open(Some(&format!("{name}:0"))).unwrap_err().to_string();
        let is_built = built.providers().any(|provider| provider.name() == name);
        assert_eq!(error.ends_with(&format!("with the `{name}` feature")), !is_built, "{error}");
    }
}

#[test]
fn the_variable_makes_a_registry_strict_unless_the_code_says_otherwise() {
    const VARIABLE: &str = "LOCKSTEP_STRICT";
    if std::env::var(VARIABLE).as_deref() != Ok("1") {
        // The environment is the whole process's, so this test runs again in one of its own.
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let output = again.arg("the_variable_makes").env(VARIABLE, "1").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(printed.contains("ok. 1 passed"), "{printed}");
    }
    let work = Work::new(Operation::Ntt, Field::Goldilocks, 16, 1);
    let plan =
        |registry: Registry| registry.register(Partner::idle()).open(Some(NAME))?.plan(&[work]);
    assert!(plan(Registry::empty()).unwrap_err().to_string().contains(VARIABLE));
    plan(Registry::empty().strict(false)).unwrap();
}
