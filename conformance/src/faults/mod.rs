//! Faults at each step of a whole job in turn, for the tests of provers.
//!
//! A job checks its own result, and panics on a bad one. A sweep panics if memory stays allocated,
//! or if the job fails with no fault.

mod wrapper;

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use lockstep_backend_api::raw::{View, lock};
use lockstep_backend_api::{Device, Element, Operation, Result};
pub use wrapper::{Fault, Sound};

/// Runs `job` with a fault at step 0, 1 and so on, until it has no such step. `arm` sets the next
/// fault, and `disarm` tells the one that struck.
fn sweep<Step: Debug, E: Debug>(
    device: &Device,
    (arm, disarm): (impl Fn(u64), impl Fn() -> Option<Step>),
    job: impl Fn(&Device) -> Result<(), E>,
) -> Vec<(Step, Option<E>)> {
    let held = || device.trim().map(|()| device.meter().counters().device_bytes).expect("a trim");
    // The first run may build what lasts as long as the device.
    job(device).expect("the job fails with no fault");
    let (idle, mut trials) = (held(), Vec::new());
    loop {
        arm(trials.len() as u64);
        let (result, step) = (job(device), disarm());
        println!("step {}, {step:?}: {result:?}", trials.len());
        assert_eq!(held(), idle, "memory has leaked");
        match step {
            Some(step) => trials.push((step, result.err())),
            None => return result.map(|()| trials).expect("the job fails after the faults"),
        }
    }
}

/// Fails each allocation in turn. Returns the job's error for each, if it gave one.
pub fn each_allocation<E: Debug>(
    device: &Device,
    job: impl Fn(&Device) -> Result<(), E>,
) -> Vec<Option<E>> {
    let arm = |step| _ = device.meter().inject_failure(Some(step));
    let disarm = || (!device.meter().inject_failure(None)).then_some(());
    sweep(device, (arm, disarm), job).into_iter().map(|(_, error)| error).collect()
}

/// Which bit of a cell is flipped.
#[derive(Clone, Copy)]
enum Bit {
    Lowest,
    /// This leaves most elements unreduced.
    Highest,
    Any,
}

#[derive(Default)]
struct Aim {
    /// The steps that are yet to pass, the bit, and a number that picks the cell.
    next: Option<(u64, Bit, u64)>,
    struck: Option<Operation>,
}

impl Aim {
    /// Counts a step. If it is the one, returns its bit and its number.
    fn step(&mut self, operation: Operation) -> Option<(Bit, usize)> {
        let (left, bit, pick) = self.next.take()?;
        self.next = left.checked_sub(1).map(|left| (left, bit, pick));
        self.struck = (left == 0).then_some(operation);
        self.struck.map(|_| (bit, pick as usize))
    }
}

fn flip(bytes: &mut [u8], element: Element, (bit, pick): (Bit, usize)) {
    let (cells, bits) = (bytes.len() / element.bytes(), 8 * element.bytes());
    let bit = match bit {
        Bit::Lowest => 0,
        Bit::Highest => bits - 1,
        Bit::Any => pick / cells % bits,
    };
    bytes[pick % cells * element.bytes() + bit / 8] ^= 1 << (bit % 8);
}

fn strike(aim: &Mutex<Aim>, sound: &Sound, operation: Operation, view: View<'_>) -> Result<()> {
    let Some(shot) = lock(aim).step(operation) else { return Ok(()) };
    sound.edit(view, |bytes| flip(bytes, view.element, shot))
}

/// Flips a bit in each output of each operation, in each upload and in each download, in turn: the
/// lowest of a cell, the highest, and any. Returns what was struck each time, with the job's error
/// if it gave one.
///
/// Uploaded indices are spared: a backend trusts them, and a wrong one is a wrong address.
pub fn each_wrong_bit<E: Debug>(
    device: &Device,
    job: impl Fn(&Device) -> Result<(), E>,
) -> Vec<(Operation, Option<E>)> {
    let aim = Arc::<Mutex<Aim>>::default();
    let [computed, uploaded, downloaded] = [(); 3].map(|()| aim.clone());
    let fault = Fault {
        uploaded: Box::new(move |sound, view| match view.element {
            Element::U32 => Ok(()),
            _ => strike(&uploaded, sound, Operation::Transfer, view),
        }),
        downloaded: Box::new(move |element, bytes| {
            if let Some(shot) = lock(&downloaded).step(Operation::Transfer) {
                flip(bytes, element, shot);
            }
        }),
        ..Fault::in_submit(move |sound, op| {
            sound.submit(op)?;
            let mut outputs = op.outputs().into_iter().filter(|view| !view.layout.is_empty());
            outputs.try_for_each(|view| strike(&computed, sound, op.operation(), view))
        })
    };
    let device = fault.over(device.clone());
    let with = |bit: Bit| {
        let pick = |step: u64| (3 * step + bit as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        let arm = |step| lock(&aim).next = Some((step, bit, pick(step)));
        sweep(&device, (arm, || std::mem::take(&mut *lock(&aim)).struck), &job)
    };
    [Bit::Lowest, Bit::Highest, Bit::Any].into_iter().flat_map(with).collect()
}
