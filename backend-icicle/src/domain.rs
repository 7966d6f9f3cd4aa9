//! ICICLE's twiddle tables. It has one domain for each field and device in a process, and takes a
//! transform's root from it. A root that is not in the domain replaces the domain.

use std::sync::{Arc, PoisonError, RwLock, Weak};

use lockstep_backend_api::raw::Reservation;
use lockstep_backend_api::{Error, Field, Result, Scalar};

use crate::backend::Context;
use crate::library::abi::{DomainConfig, pointer};
use crate::library::{NttFunctions, Setting};
use crate::memory::Pool;
use crate::ntt::Transforms;
use crate::vector::Vectors;

/// Smaller domains are made this large, so that small transforms share one.
const LEAST_LOG_ORDER: u32 = 10;

pub struct Domain {
    root: Scalar,
    log_order: u32,
    fast_twiddles: bool,
    /// The device in whose meter it is booked.
    owner: Weak<Pool>,
    _booked: Reservation,
}

impl Domain {
    fn has(&self, root: Scalar, log_order: u32) -> bool {
        log_order <= self.log_order && self.root.pow(1 << (self.log_order - log_order)) == root
    }
}

/// Fast twiddles take four more tables.
fn has_fast_twiddles(context: &Context, field: Field, log_order: u32) -> bool {
    let tables = (5 * field.bytes() as u64) << log_order;
    !context.target.is_cpu() && tables <= context.meter.limit() / 8
}

pub fn bytes(context: &Context, field: Field, log_order: u32) -> u64 {
    let (log_order, cell) = (log_order.max(LEAST_LOG_ORDER), field.bytes() as u64);
    let per_point = match (context.target.is_cpu(), has_fast_twiddles(context, field, log_order)) {
        // The CPU backend also keeps a hash table of all points.
        (true, _) => 2 * cell + 32,
        (false, true) => 5 * cell,
        (false, false) => cell,
    };
    per_point << log_order
}

/// A root of order `2^to` of which `root`, of order `2^from`, is a power.
fn lift(root: Scalar, from: u32, to: u32) -> Scalar {
    if from == to {
        return root;
    }
    let mut generators = (2..).map(|number| Scalar::from_u64(root.field(), number));
    let top = generators.find_map(|number| number.root_of_unity(to).ok());
    let top = top.expect("half of all numbers are non-residues");
    // The logarithm of `root`, from its lowest bit.
    let inverse = top.pow(1 << (to - from)).inverse();
    let logarithm = (0..from).fold(0, |known, bit| {
        let rest = root * inverse.pow(known);
        known | u64::from(!rest.pow(1 << (from - 1 - bit)).is_one()) << bit
    });
    top.pow(logarithm)
}

/// Calls `enqueue` while ICICLE's domain has `root`, whose order is `len`.
pub fn with(
    vectors: &Vectors<'_>,
    root: Scalar,
    len: usize,
    enqueue: impl FnOnce(&Transforms<'_>) -> Result<()>,
) -> Result<()> {
    let (context, field, log_order) = (&vectors.queue.context, vectors.field, len.ilog2());
    let functions = context.target.library.transforms.get(&field);
    let functions = functions.ok_or_else(|| context.lacks(format!("transforms of {field}")))?;
    let fits = |domain: &Option<Domain>| domain.as_ref().is_some_and(|d| d.has(root, log_order));
    let enqueue = |domain: &Option<Domain>| {
        let fast_twiddles = domain.as_ref().is_some_and(|domain| domain.fast_twiddles);
        enqueue(&Transforms { vectors, functions, fast_twiddles })
    };
    let slot = &context.target.domains[&field];
    let shared = slot.read().unwrap_or_else(PoisonError::into_inner);
    if fits(&shared) {
        return enqueue(&shared);
    }
    drop(shared);
    let mut domain = slot.write().unwrap_or_else(PoisonError::into_inner);
    if !fits(&domain) {
        release(context, field, &mut domain)?;
        let lifted = log_order.max(LEAST_LOG_ORDER);
        let create = || create(vectors, functions, lift(root, log_order, lifted), lifted);
        *domain = Some(match create() {
            // Idle blocks are not booked, so the driver may lack what the budget has.
            Err(Error::OutOfMemory { .. }) => {
                context.pool.trim();
                create()?
            }
            other => other?,
        });
    }
    enqueue(&domain)
}

fn create(
    vectors: &Vectors<'_>,
    functions: &NttFunctions,
    root: Scalar,
    log_order: u32,
) -> Result<Domain> {
    let (context, field) = (&vectors.queue.context, vectors.field);
    let _booked = context.reserve(bytes(context, field, log_order), "ICICLE's twiddle tables")?;
    let fast_twiddles = has_fast_twiddles(context, field, log_order);
    let fast = fast_twiddles.then_some(Setting::FastTwiddles);
    let (stream, extension) = (vectors.queue.stream, context.extension(fast)?);
    let (integer, config) =
        (vectors.integer(root), DomainConfig { stream, asynchronous: false, extension });
    // SAFETY: the function reads a root and its configuration.
    let created =
        unsafe { context.call(functions.create_domain, &[pointer(&integer), pointer(&config)]) };
    if created.is_err() {
        let _ = release(context, field, &mut None);
    }
    let owner = Arc::downgrade(&context.pool);
    created.map(|()| Domain { root, log_order, fast_twiddles, owner, _booked })
}

/// Releases whatever ICICLE has, since it would silently keep that in place of a new domain.
fn release(context: &Context, field: Field, domain: &mut Option<Domain>) -> Result<()> {
    let library = context.target.library;
    let release = library.transforms[&field].release_domain;
    *domain = None;
    // SAFETY: the functions take nothing. No transform is being enqueued, and after the wait none
    // is running.
    unsafe {
        context.call(library.runtime.wait_for_all, &[])?;
        // On a card, the first call after a failed one only reports that failure again.
        context.call(release, &[]).or_else(|_| context.call(release, &[]))
    }
}

fn release_if_own(context: &Context, field: Field, domain: &mut Option<Domain>) {
    if domain.as_ref().is_some_and(|domain| domain.owner.as_ptr() == Arc::as_ptr(&context.pool)) {
        // It is released again before the next one is made.
        let _ = release(context, field, domain);
    }
}

fn slots(context: &Context) -> impl Iterator<Item = (Field, &RwLock<Option<Domain>>)> {
    context.target.domains.iter().map(|(&field, slot)| (field, slot))
}

/// Releases the domains that are booked in this device's meter.
pub fn release_own(context: &Context) {
    for (field, slot) in slots(context) {
        release_if_own(context, field, &mut slot.write().unwrap_or_else(PoisonError::into_inner));
    }
}

/// The same for those that no thread, this one included, is using.
pub fn release_idle(context: &Context) {
    for (field, slot) in slots(context) {
        if let Ok(mut domain) = slot.try_write() {
            release_if_own(context, field, &mut domain);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_root_is_a_power_of_its_lift() {
        let field = Field::BabyBear;
        for from in 1..=6 {
            let primitive = Scalar::from_u64(field, 31).root_of_unity(from).unwrap();
            for root in (1..1 << from).step_by(2).map(|odd| primitive.pow(odd)) {
                assert_eq!(lift(root, from, 10).pow(1 << (10 - from)), root);
            }
        }
    }
}
