//! The choice of a backend, with providers from outside the crate.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lockstep::backend::raw::{BackendProvider, BackendQueue};
use lockstep::backend::{ComputeBackend, DeviceInfo, DeviceKind, Meter, Work};
use lockstep::groth16::{
    LoadOptions, ProveOptions, ProvingKey, TestCircuit, WitnessKind, prove_once,
};
use lockstep::{Curve, Device, Error, Job, Registry, Result};

const GIB: u64 = 1 << 30;

/// The CPU under another description.
struct Disguised(Device, DeviceInfo);

impl ComputeBackend for Disguised {
    fn info(&self) -> &DeviceInfo {
        &self.1
    }

    fn meter(&self) -> &Meter {
        self.0.meter()
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        self.0.backend().queue()
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        self.0.plan(work)
    }
}

/// A family of devices, given by their products a second and their memory.
#[derive(Clone)]
struct Family {
    name: &'static str,
    devices: Vec<(u64, u64)>,
    startup: Duration,
    opens: bool,
    calls: Arc<Mutex<usize>>,
}

impl Family {
    fn new(name: &'static str, startup_ms: u64, devices: &[(u64, u64)]) -> Self {
        let (devices, startup) = (devices.to_vec(), Duration::from_millis(startup_ms));
        Family { name, devices, startup, opens: true, calls: Arc::default() }
    }

    fn missing(&self) -> Error {
        Error::Unavailable { what: self.name.into(), remedy: "install its driver".into() }
    }
}

impl BackendProvider for Family {
    fn name(&self) -> &str {
        self.name
    }

    fn devices(&self) -> Vec<Result<DeviceInfo>> {
        *self.calls.lock().unwrap() += 1;
        if self.devices.is_empty() {
            return vec![Err(self.missing())];
        }
        let describe = |(index, &(rate, memory))| {
            Ok(DeviceInfo::new(format!("{}:{index}", self.name), "", DeviceKind::Gpu, memory, rate))
        };
        self.devices.iter().enumerate().map(describe).collect()
    }

    fn open(&self, selector: Option<&str>) -> Result<Device> {
        let index = selector.map_or(0, |index| index.parse().unwrap());
        let info = self.devices().into_iter().nth(index).filter(|_| self.opens);
        Ok(Device::new(Disguised(lockstep::init(Some("cpu"))?, info.ok_or(self.missing())??)))
    }

    fn startup(&self) -> Duration {
        self.startup
    }
}

/// A host that does 1,000 products a second, beside `other`.
fn beside_host(other: &Family) -> Registry {
    Registry::empty().register(other.clone()).register(Family::new("host", 0, &[(1000, 64 * GIB)]))
}

fn id(device: Result<Device>) -> String {
    device.unwrap().info().id.clone()
}

#[test]
fn auto_takes_the_fastest_device_and_a_name_takes_its_own() {
    let registry = beside_host(&Family::new("card", 500, &[(5000, GIB), (9000, GIB)]));
    assert_eq!(id(registry.open(Some("auto"))), "card:1");
    assert_eq!(id(registry.open(Some("card:0"))), "card:0");
    assert_eq!(id(registry.open(Some("host"))), "host:0");
    assert_eq!(id(registry.open_for(Some("card"), Job::new(1, 0))), "card:0");
}

#[test]
fn auto_touches_no_driver_for_a_job_that_the_host_finishes_sooner() {
    let card = Family::new("card", 500, &[(2000, GIB)]);
    let choose = |products| id(beside_host(&card).open_for(Some("auto"), Job::new(products, 0)));
    assert_eq!(choose(499), "host:0");
    assert_eq!(*card.calls.lock().unwrap(), 0);
    assert_eq!(choose(999), "host:0");
    assert_eq!(choose(1001), "card:0");
}

#[test]
fn auto_passes_over_a_device_that_is_too_small_for_the_job() {
    let registry = beside_host(&Family::new("card", 0, &[(9000, GIB), (5000, 8 * GIB)]));
    let choose = |bytes| id(registry.open_for(Some("auto"), Job::new(1 << 20, bytes)));
    assert_eq!([GIB, 2 * GIB, 9 * GIB].map(choose), ["card:0", "card:1", "host:0"]);
}

#[test]
fn only_auto_passes_over_an_unusable_backend() {
    let absent = Family::new("card", 0, &[]);
    let broken = Family { opens: false, ..Family::new("card", 0, &[(9000, GIB)]) };
    for card in [absent, broken] {
        let registry = beside_host(&card);
        assert_eq!(id(registry.open(Some("auto"))), "host:0");
        let error = registry.open(Some("card")).unwrap_err();
        assert_eq!(error.to_string(), "card is unavailable: install its driver");
        assert!(Registry::empty().register(card).open(Some("auto")).is_err());
    }
}

#[test]
fn an_unknown_name_lists_the_known_ones_once() {
    let card = Family::new("card", 0, &[]);
    let error = beside_host(&card).register(card).open(Some("tpu")).unwrap_err().to_string();
    assert!(error.ends_with("unknown backend \"tpu\" (known: auto, card, host)"), "{error}");
}

/// A key, and proofs of it with fixed blinding: one-off, and resident without and with tables.
fn everything(device: &Device, circuit: &TestCircuit) -> (Vec<u8>, Vec<String>) {
    let mut bytes = Vec::new();
    circuit.write_zkey(device, &mut bytes, None).unwrap();
    let zkey = lockstep::groth16::Zkey::from_bytes(bytes.clone()).unwrap();
    let options = ProveOptions::new().insecure_fixed_blinding([3; 32], [5; 32]);
    let witness = circuit.witness(0);
    let mut proofs = vec![prove_once(device, &zkey, &witness, &options)];
    for load in [LoadOptions::new().table_bytes(0), LoadOptions::new()] {
        let key = ProvingKey::load_with(device, &zkey, &load).unwrap();
        proofs.push(key.prove_with(&witness, &options));
    }
    (bytes, proofs.into_iter().map(|proof| proof.unwrap().0.to_json()).collect())
}

fn assert_same_bytes_as_the_cpu(device: &Device, log_sizes: &[u32]) {
    let cpu = lockstep::init(Some("cpu")).unwrap();
    for &curve in Curve::ALL {
        for kind in [WitnessKind::Dense, WitnessKind::Bits] {
            for &log_size in log_sizes {
                let circuit = TestCircuit::new(curve, log_size, kind).unwrap();
                let (found, expected) = (everything(device, &circuit), everything(&cpu, &circuit));
                assert!(found.0 == expected.0, "the keys of {circuit:?} differ");
                assert_eq!(found.1, expected.1, "{circuit:?}");
            }
        }
    }
}

#[test]
fn a_registered_backend_proves() {
    let registry = Registry::new().register(Family::new("card", 0, &[(1, GIB)]));
    assert_same_bytes_as_the_cpu(&registry.open(Some("card")).unwrap(), &[4]);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_keys_and_proofs_have_the_same_bytes_as_the_cpu() {
    assert_same_bytes_as_the_cpu(&lockstep::init(Some("cuda")).unwrap(), &[2, 5, 10, 16]);
}
