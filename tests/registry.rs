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
        self.0.backend().plan(work)
    }
}

/// A family of devices, given by their products a second and their memory.
#[derive(Clone)]
struct Family {
    name: &'static str,
    devices: Vec<(u64, u64)>,
    startup: Duration,
    opens: bool,
    /// What other processes leave of each device's memory.
    free: u64,
    calls: Arc<Mutex<usize>>,
}

impl Family {
    fn new(name: &'static str, startup_ms: u64, devices: &[(u64, u64)]) -> Self {
        let (devices, startup) = (devices.to_vec(), Duration::from_millis(startup_ms));
        Family { name, devices, startup, opens: true, free: GIB, calls: Arc::default() }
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
        let cpu = lockstep::init(Some("cpu"))?;
        cpu.meter().set_limit(self.free);
        Ok(Device::new(Disguised(cpu, info.ok_or(self.missing())??)))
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

/// The device for a job whose plan always passes.
fn id_for(registry: &Registry, backend: &str, job: Job) -> String {
    id(registry.open_for(Some(backend), job, |_| Ok(())).map(|choice| choice.device))
}

#[test]
fn auto_takes_the_fastest_device_and_a_name_takes_its_own() {
    let registry = beside_host(&Family::new("card", 500, &[(5000, GIB), (9000, GIB)]));
    assert_eq!(id(registry.open(Some("auto"))), "card:1");
    assert_eq!(id(registry.open(Some("card:0"))), "card:0");
    assert_eq!(id(registry.open(Some("host"))), "host:0");
    assert_eq!(id_for(&registry, "card", Job::new(1, 0)), "card:0");
}

#[test]
fn auto_touches_no_driver_for_a_job_that_the_host_finishes_sooner() {
    let card = Family::new("card", 500, &[(2000, GIB)]);
    let choose = |products| id_for(&beside_host(&card), "auto", Job::new(products, 0));
    assert_eq!(choose(499), "host:0");
    assert_eq!(*card.calls.lock().unwrap(), 0);
    assert_eq!(choose(999), "host:0");
    assert_eq!(choose(1001), "card:0");
}

#[test]
fn auto_passes_over_a_device_that_is_too_small_for_the_job() {
    let registry = beside_host(&Family::new("card", 0, &[(9000, GIB), (5000, 8 * GIB)]));
    let choose = |bytes| id_for(&registry, "auto", Job::new(1 << 20, bytes));
    assert_eq!([GIB, 2 * GIB, 9 * GIB].map(choose), ["card:0", "card:1", "host:0"]);
}

#[test]
fn only_auto_passes_over_a_device_that_fails_the_plan() {
    let circuit = TestCircuit::new(Curve::Bn254, 4, WitnessKind::Dense).unwrap();
    let zkey = circuit.zkey(&lockstep::init(Some("cpu")).unwrap()).unwrap();
    type Plan<'a> = &'a dyn Fn(&Device) -> Result<()>;
    let plans: [(u64, Plan<'_>); 2] = [
        (zkey.one_off_bytes(), &|device| zkey.plan_one_off(device)),
        (circuit.device_bytes(), &|device| circuit.plan(device)),
    ];
    for (bytes, plan) in plans {
        // There is room for the job's own bytes, but not for the workspace.
        let registry =
            beside_host(&Family { free: bytes, ..Family::new("card", 0, &[(9000, GIB)]) });
        let open = |backend| registry.open_for(Some(backend), Job::new(1 << 20, bytes), plan);
        let choice = open("auto").unwrap();
        assert_eq!(choice.device.info().id, "host:0");
        let passed_over = &choice.passed_over[..];
        assert!(matches!(passed_over, [(id, Error::OutOfMemory { .. })] if id == "card:0"));
        assert!(matches!(open("card"), Err(Error::OutOfMemory { .. })));
    }
}

#[test]
fn auto_turns_to_a_slow_starter_when_the_host_fails_the_plan() {
    let registry = beside_host(&Family::new("card", 500, &[(2000, GIB)]));
    let plan = |device: &Device| match &*device.info().id {
        "host:0" => Err(Error::DeviceLost("unplugged".into())),
        _ => Ok(()),
    };
    let choice = registry.open_for(Some("auto"), Job::new(1, 0), plan).unwrap();
    assert_eq!(choice.device.info().id, "card:0");
}

#[test]
fn auto_gives_every_reason_when_nothing_is_left() {
    let registry = beside_host(&Family::new("card", 500, &[])).memory_limit(0);
    let plan = |device: &Device| device.meter().reserve(1, "a byte").map(drop);
    let error = registry.open_for(Some("auto"), Job::new(1, 0), plan).unwrap_err();
    let expected = [
        "auto is unavailable: no device can be used",
        "host:0: too little device memory for a byte: 1 B wanted, 0 B free; free the device, \
         raise LOCKSTEP_MEMORY_LIMIT if it is set, or use another backend",
        "card: card is unavailable: install its driver",
    ];
    assert_eq!(error.to_string(), expected.join("\n  "));
}

/// Leaves `device` exactly the memory that `plan` asks for.
fn limit_to_plan(device: &Device, plan: impl Fn(&Device) -> Result<()>) {
    device.meter().set_limit(0);
    let Err(Error::OutOfMemory { wanted, .. }) = plan(device) else { panic!("it needs memory") };
    device.meter().set_limit(wanted);
}

fn circuits() -> impl Iterator<Item = TestCircuit> {
    let sizes = [(2, WitnessKind::Dense), (10, WitnessKind::Dense), (12, WitnessKind::Bits)];
    Curve::ALL.iter().flat_map(move |&curve| {
        sizes.map(|(log_size, kind)| TestCircuit::new(curve, log_size, kind).unwrap())
    })
}

#[test]
fn the_memory_that_a_test_key_plans_is_enough() {
    let device = lockstep::init(Some("cpu")).unwrap();
    for circuit in circuits() {
        limit_to_plan(&device, |device| circuit.plan(device));
        circuit.zkey(&device).unwrap_or_else(|error| panic!("{circuit:?}: {error}"));
    }
}

#[test]
fn the_memory_that_a_proof_plans_is_enough() {
    for circuit in circuits() {
        let device = lockstep::init(Some("cpu")).unwrap();
        let zkey = circuit.zkey(&device).unwrap();
        limit_to_plan(&device, |device| zkey.plan_one_off(device));
        prove_once(&device, &zkey, &circuit.witness(0), &ProveOptions::new())
            .unwrap_or_else(|error| panic!("{circuit:?}: {error}"));
    }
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
