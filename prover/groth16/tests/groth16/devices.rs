//! Devices that are short of memory or lack an operation.

use lockstep_backend_api::raw::BackendQueue;
use lockstep_backend_api::{
    self as api, ComputeBackend, Curve, Device, DeviceInfo, Meter, Operation, Work,
};
use lockstep_groth16::{Error, ProvingKey, WitnessKind};

use crate::case::{Case, assert_fails, cpu, fixed_blinding};

/// The budget that `plan` asks for when it has none.
fn least(device: &Device, plan: impl Fn() -> Result<(), Error>) -> u64 {
    device.meter().set_limit(0);
    let Err(Error::Device(api::Error::OutOfMemory { wanted, .. })) = plan() else {
        panic!("it needs memory")
    };
    wanted
}

#[test]
fn points_that_do_not_fit_are_streamed_and_give_the_same_proof() {
    let sizes = [(3, WitnessKind::Dense), (8, WitnessKind::Dense), (9, WitnessKind::Bits)];
    for (curve, (log_size, kind)) in Curve::ALL.iter().flat_map(|&c| sizes.map(|size| (c, size))) {
        let (case, device) = (Case::new(curve, log_size, kind), cpu());
        let ((zkey, witness), expected) = (case.open().unwrap(), case.prove().unwrap());
        assert!(!ProvingKey::load(&device, &zkey).unwrap().is_streamed());

        device.meter().set_limit(least(&device, || case.prove_on(&device).map(drop)));
        assert_eq!(case.prove_on(&device).unwrap(), expected);

        device.meter().set_limit(least(&device, || ProvingKey::load(&device, &zkey).map(drop)));
        let key = ProvingKey::load(&device, &zkey).unwrap();
        assert_eq!(key.is_streamed(), zkey.plan(&device).unwrap().streamed);
        assert!(key.is_streamed() || log_size == 3);
        drop(zkey);
        for _ in 0..2 {
            assert_eq!(key.prove_with(&witness, &fixed_blinding()).unwrap(), expected);
        }
    }
}

#[test]
fn a_failure_at_each_allocation_is_an_error_that_leaks_nothing() {
    let (case, device) = (Case::small(Curve::Bn254), cpu());
    let ((zkey, witness), expected) = (case.open().unwrap(), case.prove().unwrap());
    let one_off = || case.prove_on(&device);
    let resident = || ProvingKey::load(&device, &zkey)?.prove_with(&witness, &fixed_blinding());
    let least = least(&device, || ProvingKey::load(&device, &zkey).map(drop));
    for (prove, limit) in
        [(&one_off as &dyn Fn() -> _, u64::MAX), (&resident, u64::MAX), (&resident, least)]
    {
        device.meter().set_limit(limit);
        for allocation in 0.. {
            device.trim().unwrap();
            assert_eq!(device.meter().counters().device_bytes, 0);
            device.meter().inject_failure(Some(allocation));
            let result = prove();
            let had_no_effect = device.meter().inject_failure(None);
            match result {
                Ok(proof) => assert_eq!(proof, expected),
                Err(Error::Device(api::Error::OutOfMemory { .. })) if !had_no_effect => {}
                Err(other) => panic!("allocation {allocation}: {other}"),
            }
            if had_no_effect {
                assert!(allocation >= 13, "only {allocation} allocations were tried");
                break;
            }
        }
    }
}

#[test]
fn too_little_memory_is_refused_before_any_upload() {
    let (case, device) = (Case::new(Curve::Bn254, 8, WitnessKind::Dense), cpu());
    let (zkey, _) = case.open().unwrap();
    device.meter().set_limit(zkey.one_off_bytes() - 1);
    assert_fails(case.prove_on(&device), "too little device memory for a proof");
    assert_fails(ProvingKey::load(&device, &zkey), "too little device memory for a key");
    assert_eq!(device.meter().counters().h2d_bytes, 0);
}

/// A device that admits to lacking one operation.
struct Lacking(Device, Operation);

impl ComputeBackend for Lacking {
    fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    fn meter(&self) -> &Meter {
        self.0.meter()
    }

    fn queue(&self) -> api::Result<Box<dyn BackendQueue>> {
        self.0.backend().queue()
    }

    fn plan(&self, work: &[Work]) -> api::Result<u64> {
        match work.iter().find(|work| work.operation == self.1) {
            Some(work) => Err(self.1.unsupported("lacking", work.element)),
            None => self.0.plan(work),
        }
    }
}

#[test]
fn a_missing_operation_is_refused_before_any_upload() {
    use Operation::{Clear, Lde, MapRows, Msm, SparseMul};
    let case = Case::small(Curve::Bn254);
    for operation in [Clear, SparseMul, MapRows, Lde, Msm] {
        let device = Device::new(Lacking(cpu(), operation));
        let expected = format!("lacking does not support {}", operation.name());
        assert_fails(case.prove_on(&device), &expected);
        assert_fails(ProvingKey::load(&device, &case.open().unwrap().0), &expected);
        assert_eq!(device.meter().counters().h2d_bytes, 0);
    }
}
