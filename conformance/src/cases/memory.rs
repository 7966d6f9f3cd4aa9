//! What holds for the memory of every operation: failing allocations, `plan`, far offsets, poison
//! and wiping.

use lockstep_backend_api::{
    ByteSize, Device, Element, Encoding, Error, Field, Group, Meter, Scalar,
};

use super::{GIB, Typical};
use crate::call::Call;
use crate::case::{List, Stop, Verdict, ensure, require_memory};
use crate::frame::Placement;
use crate::sample::Rng;
use crate::{Level, digest, oracle};

pub(super) fn add(list: &mut List, typical: &[Typical]) {
    for typical in typical {
        let (name, points) = (&typical.name, typical.is_on_points());
        let mut add = |level, kind: &str, len: usize, check: fn(&Device, &Call) -> Verdict| {
            // A transfer is no `Work`, so there is no plan to hold it to.
            if kind == "plan" && name.starts_with("transfer") {
                return;
            }
            let make = typical.make.clone();
            let name = format!("memory/{kind}/{name}/{len}");
            list.add(level, name, move |device, rng| check(device, &make(rng, len)));
        };
        let (small, medium) = if points { (4, 512) } else { (64, 4096) };
        if typical.cheap {
            add(Level::Tiny, "failure", small, failing_allocations);
            add(
                if points { Level::Default } else { Level::Quick },
                "failure",
                medium,
                failing_allocations,
            );
            add(Level::Tiny, "plan", 4 * small, workspace_within_plan);
            add(Level::Quick, "plan", medium, workspace_within_plan);
            add(Level::Default, "plan", 1 << 18, workspace_within_plan);
            add(Level::Large, "far", medium, far_into_buffers);
        } else {
            add(Level::Default, "failure", medium, failing_allocations);
            add(Level::Quick, "plan", 4 * small, workspace_within_plan);
        }
        add(Level::Default, "plan", 1 << 15, workspace_within_plan);
    }
    list.add(Level::Tiny, "memory/budget".into(), |device, _| budget(device));
    for (level, len) in [(Level::Tiny, 100), (Level::Quick, 1 << 16), (Level::Default, 1 << 21)] {
        list.add(level, format!("memory/poison/{len}"), move |device, _| poison(device, len));
        list.add(level, format!("memory/wiped/{len}"), move |device, rng| wiped(device, rng, len));
    }
    for &group in Group::ALL {
        list.add(Level::Default, format!("memory/table-bytes/{group}"), move |device, _| {
            tables_within_allowance(device, group)
        });
    }
}

fn far_into_buffers(device: &Device, call: &Call) -> Verdict {
    let gibs = call.arguments.iter().map(|argument| if argument.columns > 1 { 8 } else { 4 });
    require_memory(device, (gibs.sum::<u64>() + 1) * GIB, 0)?;
    call.check(device, Placement::Far)
}

/// The bytes that the device holds once it has given back all that it can.
fn settled(device: &Device) -> Verdict<u64> {
    device.trim()?;
    Ok(device.meter().counters().device_bytes)
}

/// Fails each allocation of a call in turn. The call must report that or still be right, the
/// same queue must work afterwards, and nothing may stay allocated.
pub(super) fn failing_allocations(device: &Device, call: &Call) -> Verdict {
    // The first call may build what lasts as long as the device.
    call.check(device, Placement::Strided)?;
    let baseline = settled(device)?;
    for allocation in 0.. {
        let step = format!("with allocation {allocation} failing");
        // Each backend has its own number of allocations.
        let fired = digest::unrecorded(|| fail_once(device, call, allocation));
        let fired = fired.map_err(|stop| stop.during(&step))?;
        let leaked = settled(device)?.saturating_sub(baseline);
        ensure!(leaked == 0, "{step}: {} leaked", ByteSize(leaked));
        if !fired {
            break;
        }
    }
    Ok(())
}

/// Returns whether the call reached the allocation.
fn fail_once(device: &Device, call: &Call, allocation: u64) -> Verdict<bool> {
    let queue = device.queue()?;
    let mut placed = call.place(&queue, Placement::Strided)?;
    device.meter().inject_failure(Some(allocation));
    let launched = (call.prepare)(&queue).and_then(|launch| placed.enqueue(&queue, &launch));
    let finished = queue.finish();
    let fired = !device.meter().inject_failure(None);
    match launched.and(finished) {
        Ok(()) => {}
        Err(Error::OutOfMemory { label, .. }) if fired => {
            ensure!(!label.is_empty(), "the error does not say what the memory was for");
            placed = call.place(&queue, Placement::Strided)?;
            placed.enqueue(&queue, &(call.prepare)(&queue)?)?;
        }
        Err(error) if fired => return Err(Stop::Failed(format!("the call gave: {error}"))),
        Err(error) => return Err(error.into()),
    }
    placed.compare(&queue).map(|()| fired)
}

/// What a buffer costs, with the backend's rounding.
fn booked(device: &Device, element: Element, len: usize) -> Verdict<u64> {
    let (queue, before) = (device.queue()?, settled(device)?);
    let _buffer = queue.alloc(element, len, 1, "a result")?;
    Ok(device.meter().counters().device_bytes.saturating_sub(before))
}

/// Measures from cold caches, since a prover asks `plan` before its first call.
fn workspace_within_plan(device: &Device, call: &Call) -> Verdict {
    let results = call.results.map_or(Ok(0), |(element, len)| booked(device, element, len))?;
    device.trim()?;
    let (planned, queue, meter) = (device.plan(&call.work)?, device.queue()?, device.meter());
    let (placed, launch) = (call.place(&queue, Placement::Dense)?, (call.prepare)(&queue)?);
    queue.finish()?;
    meter.reset_peak();
    let before = meter.counters().device_bytes;
    placed.enqueue(&queue, &launch)?;
    queue.finish()?;
    let used = (meter.counters().peak_device_bytes - before).saturating_sub(results);
    placed.compare(&queue)?;
    ensure!(used <= planned, "plan gave {planned} bytes, but the call took {used}");
    Ok(())
}

fn tables_within_allowance(device: &Device, group: Group) -> Verdict {
    let (len, one) = (5000, Scalar::from_u64(group.curve().scalar_field(), 1));
    let points = oracle::progression(group, one, one, len);
    let resident_bytes = |table_bytes| -> Verdict<u64> {
        let (before, queue) = (settled(device)?, device.queue()?);
        let buffer = queue.alloc(group, len, 1, "the bases")?;
        queue.upload(buffer.view(), &points, Encoding::Stored)?;
        let _bases = queue.bases(buffer, table_bytes)?;
        drop(queue);
        Ok(settled(device)?.saturating_sub(before))
    };
    let (plain, size) = (resident_bytes(0)?, points.len() as u64);
    for allowance in [1, size / 2, size * 3 / 2, size * 15 / 2] {
        let added = resident_bytes(allowance)?.saturating_sub(plain);
        ensure!(added <= allowance, "tables take {added} bytes where {allowance} are allowed");
    }
    Ok(())
}

/// Buffers are booked in the meter, and one beyond its limit is refused by name.
fn budget(device: &Device) -> Verdict {
    let (queue, meter, len) = (device.queue()?, device.meter(), 1 << 18);
    let before = settled(device)?;
    let _first = queue.alloc(Element::U32, len, 1, "the first buffer")?;
    let held = meter.counters().device_bytes;
    ensure!(held >= before + 4 * len as u64, "a buffer is not booked in the meter");
    meter.set_limit(held + len as u64);
    match queue.alloc(Element::U32, len, 1, "the second buffer") {
        Err(Error::OutOfMemory { label, .. }) if label == "the second buffer" => Ok(()),
        Err(error) => Err(Stop::Failed(format!("a buffer beyond the budget gave: {error}"))),
        Ok(_) => Err(Stop::Failed("a buffer beyond the budget was allocated".into())),
    }
}

/// The other cases rely on poison to show reads of unwritten memory, recycled memory included.
fn poison(device: &Device, len: usize) -> Verdict {
    let queue = device.queue()?;
    for memory in ["new", "recycled"] {
        let buffer = queue.alloc(Field::Bn254Fr, len, 1, "poison")?;
        let bytes = queue.download(buffer.view(), Encoding::Stored)?;
        if let Some(byte) = bytes.iter().position(|&byte| byte != Meter::POISON) {
            return Err(Stop::Failed(format!("byte {byte} of {memory} memory is not poisoned")));
        }
        queue.clear(buffer.view())?;
    }
    Ok(())
}

/// One job's data must not show in the next job's new buffers.
fn wiped(device: &Device, rng: &mut Rng, len: usize) -> Verdict {
    device.meter().set_poison(false);
    let (field, other) = (Field::Bn254Fr, device.queue()?);
    let secret = rng.bytes(field.bytes());
    for first_job_ends in [false, true] {
        let queue = device.queue()?;
        let buffer = queue.alloc(field, len, 1, "a secret")?;
        queue.upload(buffer.view(), &secret.repeat(len), Encoding::Stored)?;
        drop(buffer);
        queue.finish()?;
        let _still_running = (!first_job_ends).then_some(queue);
        let buffer = other.alloc(field, len, 1, "the next job's buffer")?;
        let bytes = other.download(buffer.view(), Encoding::Stored)?;
        if let Some(row) = bytes.chunks(secret.len()).position(|cell| cell == secret) {
            return Err(Stop::Failed(format!(
                "row {row} of a new buffer holds another job's data"
            )));
        }
    }
    Ok(())
}
