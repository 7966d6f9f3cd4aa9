//! The books of one device: its workers, its memory and its keys.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Action, Release, Submission};
use crate::key::Resident;
use crate::{DeviceSnapshot, Error, KeyPlan, KeySnapshot, Result, Usage};

/// A key that has been unused for so long gives way even to memory that only makes others faster.
const STALE: Duration = Duration::from_secs(10);

/// A key on a device.
pub(super) struct Tenant {
    pub id: u64,
    pub name: Arc<str>,
    pub bytes: u64,
    /// None while it loads.
    pub resident: Option<Resident>,
    pub users: usize,
    pub last_used: Instant,
}

impl Tenant {
    fn is_stale(&self) -> bool {
        self.resident.is_some() && self.users == 0 && self.last_used.elapsed() > STALE
    }
}

pub(crate) struct Station {
    pub(super) index: usize,
    pub(super) id: String,
    pub(super) workers: usize,
    pub(super) active: usize,
    pub(super) memory: Usage,
    /// The pinned memory of one queue.
    pub(super) staging_bytes: u64,
    pub(super) keys: Vec<Tenant>,
    /// Evicted keys that are yet to be freed.
    pub(super) leaving: usize,
    /// Keys that failed to load here, for as long as another device has them or may take them.
    pub(super) shunned: Vec<u64>,
    pub(super) lost: Option<String>,
}

/// What a partition takes of a device.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub plan: KeyPlan,
    pub bytes: u64,
    pub pinned: u64,
}

impl Demand {
    /// The device memory of the partition, and of its key at its least.
    pub fn with_key(&self) -> u64 {
        self.plan.resident_bytes + self.bytes
    }
}

impl Station {
    pub fn new(index: usize, id: String, workers: usize, budget: u64, staging_bytes: u64) -> Self {
        let (memory, keys, shunned) = (Usage::new(budget), Vec::new(), Vec::new());
        let (active, leaving, lost) = (0, 0, None);
        Station { index, id, workers, active, memory, staging_bytes, keys, leaving, shunned, lost }
    }

    /// What one of the job's partitions needs here, or why it can never run here.
    pub(super) fn demand(&self, job: &Submission, pinned_budget: u64) -> Result<Demand> {
        let plan = job.key.plans[self.index].clone()?;
        let bytes = plan.partition_bytes.saturating_add(job.footprint.device);
        let pinned = self
            .staging_bytes
            .saturating_add(plan.pinned_bytes)
            .saturating_add(job.footprint.pinned);
        for (memory, wanted, budget) in [
            ("device", plan.resident_bytes.saturating_add(bytes), self.memory.budget),
            ("pinned", pinned, pinned_budget),
        ] {
            if wanted > budget {
                return Err(Error::TooLarge { memory, wanted, budget });
            }
        }
        match &self.lost {
            Some(cause) => Err(Error::NoDevice(format!("{} is lost: {cause}", self.id))),
            None => Ok(Demand { plan, bytes, pinned }),
        }
    }

    pub(super) fn tenant(&self, key: u64) -> Option<&Tenant> {
        self.keys.iter().find(|tenant| tenant.id == key)
    }

    pub(super) fn tenant_mut(&mut self, key: u64) -> Option<&mut Tenant> {
        self.keys.iter_mut().find(|tenant| tenant.id == key)
    }

    /// The key that is being loaded. There is one at a time.
    pub(super) fn loading(&self) -> Option<u64> {
        self.keys.iter().find(|tenant| tenant.resident.is_none()).map(|tenant| tenant.id)
    }

    /// The memory that the keys leave.
    pub(super) fn beside_keys(&self) -> u64 {
        self.memory.budget - self.keys.iter().map(|tenant| tenant.bytes).sum::<u64>()
    }

    /// The same, were the stale ones evicted.
    pub(super) fn beside_fresh_keys(&self) -> u64 {
        let stale = self.keys.iter().filter(|tenant| tenant.is_stale());
        self.beside_keys() + stale.map(|tenant| tenant.bytes).sum::<u64>()
    }

    /// Evicts idle keys, the longest unused first, until `needed` bytes are left beside the keys,
    /// and stale ones until `wished` are. `own` goes only if it alone is too large, so that it comes
    /// back with smaller tables. Returns how many went.
    pub(super) fn make_room(
        &mut self,
        own: u64,
        (needed, wished): (u64, u64),
        actions: &mut Vec<Action>,
    ) -> u64 {
        let mut evicted = 0;
        loop {
            let (room, budget) = (self.beside_keys(), self.memory.budget);
            let may_go = |tenant: &&Tenant| match tenant {
                Tenant { resident: None, .. } | Tenant { users: 1.., .. } => false,
                _ if tenant.id == own => budget - tenant.bytes < needed,
                _ => room < needed || room < wished && tenant.is_stale(),
            };
            let oldest = self.keys.iter().filter(may_go);
            let Some(oldest) = oldest.min_by_key(|tenant| (tenant.id != own, tenant.last_used))
            else {
                return evicted;
            };
            self.evict(oldest.id, actions);
            evicted += 1;
        }
    }

    /// Its memory stays reserved until it is freed.
    pub(super) fn evict(&mut self, key: u64, actions: &mut Vec<Action>) {
        for Tenant { resident, bytes, .. } in self.keys.extract_if(.., |tenant| tenant.id == key) {
            self.leaving += 1;
            let release = Release::Key { device: self.index, bytes };
            actions.push(Action::Free { garbage: Box::new(resident), release });
        }
    }

    pub(super) fn snapshot(&self) -> DeviceSnapshot {
        let key = |tenant: &Tenant| KeySnapshot {
            name: tenant.name.to_string(),
            bytes: tenant.bytes,
            loading: tenant.resident.is_none(),
            users: tenant.users,
        };
        DeviceSnapshot {
            id: self.id.clone(),
            lost: self.lost.clone(),
            workers: self.workers,
            active: self.active,
            memory: self.memory,
            keys: self.keys.iter().map(key).collect(),
            ..DeviceSnapshot::default()
        }
    }
}
