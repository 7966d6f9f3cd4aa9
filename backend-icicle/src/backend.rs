//! An open device, and what its queues share.

use std::sync::{Arc, LazyLock, Mutex};

use lockstep_backend_api::raw::{BackendQueue, Reservation};
use lockstep_backend_api::{
    ComputeBackend, DeviceInfo, Element, Error, Meter, Operation, Result, Work,
};

use crate::check::{Abilities, Ability};
use crate::library::abi::Address;
use crate::library::{Fault, Function, Setting, Target};
use crate::memory::Pool;
use crate::ntt::CosetTable;
use crate::queue::Queue;
use crate::{combine, domain, extension, inverse, lock, matrix, merkle, msm, ntt, rows};

pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

pub struct Context {
    pub target: &'static Target,
    pub info: DeviceInfo,
    pub meter: Meter,
    pub pool: Arc<Pool>,
    /// The most recently used is last.
    pub cosets: Mutex<Vec<CosetTable>>,
    /// `None` during the known-answer check, which tries everything.
    abilities: Option<Abilities>,
}

impl Context {
    pub fn new(
        target: &'static Target,
        info: DeviceInfo,
        budget: u64,
        abilities: Option<Abilities>,
    ) -> Self {
        let (meter, pool) = (Meter::new(budget), Arc::new(Pool::new(target, budget)));
        Context { target, info, meter, pool, cosets: Mutex::default(), abilities }
    }

    pub fn has(&self, ability: Ability) -> bool {
        self.abilities.as_ref().is_none_or(|abilities| abilities.contains(&ability))
    }

    pub fn lacks(&self, what: String) -> Error {
        Error::Unsupported { backend: self.info.id.clone(), what }
    }

    /// Whether buffers may hold the element. One that ICICLE cannot work on is best left on the
    /// host.
    pub fn holds(&self, element: Element) -> bool {
        match element {
            Element::U32 => true,
            Element::Field(field) => self.has(Ability::Vectors(field)),
            Element::Point(group) => self.has(Ability::Sums(group)),
            Element::Digest => lockstep_backend_api::Field::SMALL
                .iter()
                .any(|&field| self.has(Ability::Trees(field))),
            _ => false,
        }
    }

    /// The bytes that some work needs beyond its arguments, if the device can do it.
    pub fn workspace(&self, work: &Work) -> Result<u64> {
        use Operation as Op;
        let Work { operation, element, rows, columns, .. } = *work;
        let bytes = match (operation, element) {
            _ if !self.holds(element) => None,
            (Op::Clear | Op::Copy | Op::Gather, _)
            | (Op::Powers | Op::Transpose, Element::Field(_)) => Some(0),
            (Op::Inverse, Element::Field(field)) => {
                Some(inverse::workspace(field, rows.saturating_mul(columns)))
            }
            (Op::Ntt | Op::Lde, Element::Field(field)) if self.has(Ability::Transforms(field)) => {
                ntt::workspace(self, field, rows)
            }
            (Op::Combine, Element::Field(field)) => Some(combine::workspace(field, rows, columns)),
            (Op::MatMul, Element::Field(field)) if self.has(Ability::Products(field)) => {
                Some(matrix::workspace(field))
            }
            (Op::Msm, Element::Point(group)) => Some(msm::workspace(group, rows, columns)),
            (Op::MapRows, Element::Field(field)) => Some(rows::workspace(self, field, rows)),
            (Op::InverseExtension | Op::Fold, Element::Field(field)) => {
                Some(extension::workspace(self, field, rows))
            }
            (Op::Merkle, Element::Field(field)) if self.has(Ability::Trees(field)) => {
                Some(merkle::workspace(field, rows, columns))
            }
            _ => None,
        };
        bytes.ok_or_else(|| operation.unsupported(&self.info.id, element))
    }

    pub fn error(&self, fault: Fault) -> Error {
        if fault.is_out_of_memory() {
            return self.out_of_memory(&format!("ICICLE's own workspace ({fault})"), 0);
        }
        // Once the check is over, an operation may have written part of its output.
        if fault.is_lack() && self.abilities.is_none() {
            return self.lacks(fault.to_string());
        }
        fault.error(self.target.place)
    }

    /// The error of a refused allocation. A lost device refuses them too.
    pub fn out_of_memory(&self, label: &str, wanted: u64) -> Error {
        let free = match self.target.memory() {
            Ok((_, free)) => free,
            Err(fault) if fault.is_lack() => 0,
            Err(fault) => return fault.error(self.target.place),
        };
        Error::OutOfMemory { label: label.to_owned(), wanted: wanted.max(free + 1), free }
    }

    /// # Safety
    /// The function may be called with these arguments.
    pub unsafe fn call(&self, function: Function, arguments: &[usize]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.target.call(function, arguments) }.map_err(|fault| self.error(fault))
    }

    /// The extension of a configuration, which is null without a setting.
    pub fn extension(&self, setting: Option<Setting>) -> Result<Address> {
        let extension = setting.map_or(Ok(0), |setting| self.target.extension(setting));
        extension.map_err(|fault| self.error(fault))
    }

    /// The setting that gives each thread of the CPU backend at least `share` of `len` items. It
    /// starts them anew for each call.
    pub fn threads(&self, len: usize, share: usize) -> Option<Setting> {
        self.target.is_cpu().then(|| Setting::Threads((len / share).clamp(1, cores())))
    }

    /// Books memory, if need be in place of cached tables.
    pub fn reserve(&self, bytes: u64, label: &str) -> Result<Reservation> {
        if self.meter.available() < bytes {
            self.drop_tables();
        }
        self.meter.reserve(bytes, label)
    }

    /// Frees the tables that no thread is using.
    pub fn drop_tables(&self) {
        lock(&self.cosets).clear();
        domain::release_idle(self);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        domain::release_own(self);
    }
}

pub struct IcicleBackend(pub Arc<Context>);

impl ComputeBackend for IcicleBackend {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn meter(&self) -> &Meter {
        &self.0.meter
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        Ok(Box::new(Queue::new(self.0.clone())?))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        work.iter().try_fold(0, |most, item| Ok(self.0.workspace(item)?.max(most)))
    }

    fn trim(&self) -> Result<()> {
        lock(&self.0.cosets).clear();
        domain::release_own(&self.0);
        self.0.pool.trim();
        Ok(())
    }
}
