//! Order and races: calls without waits between them, the same call many times, and many queues
//! from many threads.

use std::sync::Barrier;
use std::thread;

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Device, Element, Encoding, NttOptions, Operation, Work};

use super::Typical;
use super::ntt::any_root;
use crate::call::{Argument, Call, Launch, launch};
use crate::case::{List, Stop, Verdict};
use crate::frame::Placement;
use crate::sample::{Rng, stored};
use crate::{Digest, Level, digest, oracle, subject};

const ALGEBRA: [&str; 4] = ["transpose", "mat_mul", "combine", "recurrence"];

pub(super) fn add(list: &mut List, typical: &[Typical]) {
    for typical in typical {
        let points = typical.is_on_points();
        let quick = (Level::Quick, if points { 128 } else { 2048 }, 3);
        let runs = typical.cheap.then_some(quick).into_iter();
        for (level, len, times) in runs.chain([(Level::Default, 1 << 13, 16)]) {
            let (name, make) = (&typical.name, typical.make.clone());
            list.add(level, format!("queues/repeat/{name}/{len}"), move |device, rng| {
                let (call, queue) = (make(rng, len), device.queue()?);
                let launch = (call.prepare)(&queue)?;
                in_flight(device, &vec![(&call, &launch); times])
            });
        }
    }
    // A case's calls never change, so later families race in cases of their own.
    let is_algebra = |typical: &Typical| ALGEBRA.contains(&subject::family(&typical.name));
    let (algebra, others): (Vec<_>, Vec<_>) = typical.iter().cloned().partition(is_algebra);
    add_races(list, "", &others);
    add_races(list, "algebra/", &algebra);
    list.add(Level::Tiny, "queues/buffer-outlives-queue".into(), outlive);
}

fn add_races(list: &mut List, group: &str, typical: &[Typical]) {
    let cheap: Vec<_> = typical.iter().filter(|typical| typical.cheap).cloned().collect();
    for (level, threads, len, typical) in [
        (Level::Quick, 3, 256, &cheap[..]),
        (Level::Default, 16, 1024, typical),
        (Level::Default, 8, 1 << 15, &cheap[..]),
    ] {
        for (kind, trim) in [("threads", false), ("threads-that-trim", true)] {
            let typical = typical.to_vec();
            list.add(level, format!("queues/{kind}/{group}{threads}x{len}"), move |device, rng| {
                let calls: Vec<_> = typical.iter().map(|one| (one.make)(rng, len)).collect();
                race(device, &calls, threads, trim)
            });
        }
    }
}

/// Enqueues all calls on one new queue before it waits for any.
fn in_flight(device: &Device, calls: &[(&Call, &Launch)]) -> Verdict {
    let queue = device.queue()?;
    let placed = calls.iter().map(|(call, _)| call.place(&queue, Placement::Strided));
    let placed = placed.collect::<Verdict<Vec<_>>>()?;
    for (placed, (_, launch)) in placed.iter().zip(calls) {
        placed.enqueue(&queue, launch)?;
    }
    for (index, (placed, (call, _))) in placed.iter().zip(calls).enumerate() {
        let operation = call.work.first().map_or("transfer", |work| work.operation.name());
        placed
            .compare(&queue)
            .map_err(|stop| stop.during(format!("call {index} ({operation})")))?;
    }
    Ok(())
}

/// Each thread makes all calls that the backend supports, from cold caches and with residents that
/// all threads share. Pairs of threads start at the same call. If any call is left out, the case
/// can fail but not pass.
fn race(device: &Device, calls: &[Call], threads: usize, trim: bool) -> Verdict {
    let (calls, lacking): (Vec<_>, Vec<_>) =
        calls.iter().partition(|call| device.plan(&call.work).is_ok());
    let complete = lacking.iter().try_for_each(|call| device.plan(&call.work).map(drop));
    if calls.is_empty() {
        return Ok(complete?);
    }
    let queue = device.queue()?;
    let launches =
        calls.iter().map(|call| (call.prepare)(&queue)).collect::<Result<Vec<_>, _>>()?;
    drop(queue);
    device.trim()?;
    let (calls, start): (Vec<_>, _) =
        (calls.into_iter().zip(&launches).collect(), Barrier::new(threads));
    let job = |thread: usize| {
        let mut calls = calls.clone();
        let first = thread / 2 * 5 % calls.len();
        calls.rotate_left(first);
        start.wait();
        calls.chunks(4).try_for_each(|calls| {
            if trim {
                device.trim()?;
            }
            in_flight(device, calls).map_err(|stop| stop.during(format!("thread {thread}")))
        })
    };
    let results = thread::scope(|scope| {
        let spawn = |thread| scope.spawn(move || digest::collect(|| job(thread)));
        let handles: Vec<_> = (0..threads).map(spawn).collect();
        handles.into_iter().map(|handle| handle.join()).collect::<Vec<_>>()
    });
    for result in results {
        let (verdict, digest) = result.map_err(|panic| Stop::from_panic(&*panic))?;
        digest.into_iter().for_each(Digest::record);
        verdict?;
    }
    Ok(complete?)
}

/// A shared buffer serves another queue after its own is gone, and a plain one is dropped on
/// another thread after that.
fn outlive(device: &Device, rng: &mut Rng) -> Verdict {
    let (element, len) = (Element::U32, 1000);
    let (bytes, queue) = (rng.bytes(4 * len), device.queue()?);
    let [staged, copied] = [(); 2].map(|()| queue.alloc(element, len, 1, "a buffer"));
    let (staged, copied) = (staged?, copied?);
    queue.upload(staged.view(), &bytes, Encoding::Stored)?;
    queue.copy(staged.view(), copied.view())?;
    let shared = queue.share(copied)?;
    drop(queue);
    thread::spawn(move || drop(staged)).join().map_err(|panic| Stop::from_panic(&*panic))?;
    let output = Argument::output("the copy of a shared buffer", element, (len, 1), bytes);
    let call = Call::new(Vec::new(), vec![output], move |queue, views| {
        queue.copy(shared.view(), views[0])
    });
    call.check(device, Placement::Dense)
}

pub(super) fn add_chain<F: ArkField>(list: &mut List) {
    for (level, rows) in [(Level::Tiny, 64), (Level::Quick, 4096), (Level::Default, 1 << 18)] {
        list.call(level, format!("queues/chain/{}/{rows}", F::FIELD), move |rng| {
            chain::<F>(rng, rows)
        });
    }
}

/// Each step reads a buffer that is dropped at once, and whose memory the next step may be given.
fn chain<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    let (input, root) = (rng.elements::<F>(rows), any_root::<F>(rng, rows));
    let shifts = [(); 4].map(|()| rng.element::<F>());
    let mut expected = input.clone();
    for shift in shifts {
        expected = oracle::transform(&expected, root, shift, rows);
    }
    let output = Argument::output("the end of the chain", F::FIELD, (rows, 1), stored(&expected));
    let work =
        [Operation::Ntt, Operation::Copy].map(|operation| Work::new(operation, F::FIELD, rows, 1));
    let input = stored(&input);
    let enqueue = launch(move |queue, views| {
        let mut current = queue.alloc(F::FIELD, rows, 1, "a link")?;
        queue.upload(current.view(), &input, Encoding::Stored)?;
        for shift in shifts {
            queue.ntt(current.view(), NttOptions::forward(root.into()).coset(shift.into()))?;
            let next = queue.alloc(F::FIELD, rows, 1, "a link")?;
            queue.copy(current.view(), next.view())?;
            current = next;
            // An upload must not overtake the copy that still reads the recycled memory.
            queue.upload(
                queue.alloc(F::FIELD, rows, 1, "noise")?.view(),
                &input,
                Encoding::Stored,
            )?;
        }
        queue.copy(current.view(), views[0])
    });
    Call::with_residents(work.to_vec(), vec![output], move |_| Ok(enqueue.clone()))
}
