//! What the checked layer works out on the host: scalars, plans and room.

use std::sync::{Arc, Mutex};

use lockstep_backend_api::raw::{BackendQueue, Reservation};
use lockstep_backend_api::{
    ComputeBackend, Curve, Device, DeviceInfo, DeviceKind, Error, ExtScalar, Extension, Field,
    Group, Meter, Operation, Result, Scalar, Work,
};

#[test]
fn scalars_add_subtract_and_multiply_in_their_field() {
    for &field in Field::ALL {
        let [zero, one, six, seven] = [0, 1, 6, 7].map(|value| Scalar::from_u64(field, value));
        assert_eq!([six + one, seven - six, -zero, -six + seven], [seven, one, zero, one]);
        assert_eq!([(six * seven).low_u64(), (-six * -seven).low_u64()], [42, 42]);
        assert_eq!(six * six.inverse(), one);
    }
    for &extension in Extension::ALL {
        let minus_six = -Scalar::from_u64(extension.base(), 6);
        assert_eq!(ExtScalar::from_base(extension, minus_six), -ExtScalar::from_u64(extension, 6));
    }
}

#[test]
#[should_panic(expected = "different fields")]
fn scalars_of_different_fields_do_not_mix() {
    let _ = Scalar::from_u64(Field::BabyBear, 1) * Scalar::from_u64(Field::KoalaBear, 1);
}

/// A backend that keeps its last plan, and a cache of 60 of its 100 bytes.
struct Recorder {
    info: DeviceInfo,
    meter: Meter,
    planned: Arc<Mutex<Vec<Work>>>,
    cache: Mutex<Option<Reservation>>,
}

fn recorder(planned: Arc<Mutex<Vec<Work>>>) -> Device {
    let (info, meter) = (DeviceInfo::new("recorder", "", DeviceKind::Cpu, 100, 1), Meter::new(100));
    let cache = Mutex::new(meter.reserve(60, "a cache").ok());
    Device::new(Recorder { info, meter, planned, cache })
}

impl ComputeBackend for Recorder {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn meter(&self) -> &Meter {
        &self.meter
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        Err(Error::DeviceLost("it has no queues".into()))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        *self.planned.lock().unwrap() = work.to_vec();
        Ok(0)
    }

    fn trim(&self) -> Result<()> {
        self.cache.lock().unwrap().take();
        Ok(())
    }
}

#[test]
fn a_backend_plans_all_msms_as_one_batch() {
    let (g1, g2) = (Group::G1(Curve::Bn254), Group::G2(Curve::Bn254));
    let msm = |group, rows, tasks| Work::new(Operation::Msm, group, rows, tasks);
    let (ntt, planned) = (Work::new(Operation::Ntt, Field::Bn254Fr, 4096, 3), Arc::default());
    recorder(Arc::clone(&planned)).plan(&[msm(g1, 10, 4), ntt, msm(g2, 30, 1)]).unwrap();
    assert_eq!(*planned.lock().unwrap(), [msm(g1, 30, 5), ntt, msm(g2, 30, 5)]);
}

#[test]
fn room_is_made_only_when_it_is_needed() {
    let device = recorder(Arc::default());
    for (wanted, left) in [(40u64, 40), (100, 100)] {
        device.require_room(wanted, "a job").unwrap();
        assert_eq!(device.meter().available(), left);
    }
    let refused = device.require_room(u128::MAX, "a job");
    assert!(matches!(refused, Err(Error::OutOfMemory { wanted: u64::MAX, free: 100, .. })));
}
