//! Errors, panics, memory that runs out after all, and lost devices.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::SendError;

use lockstep_backend_api::{self as api, Element};
use lockstep_engine::{Engine, Error, KeyPlan, Options, Priority, State};

use crate::rig::Stage::{Compute, Synthesis, Upload};
use crate::rig::*;

#[test]
fn an_error_or_a_panic_at_any_stage_harms_no_other_job() {
    let engine = engine(narrow().workers_per_device(2));
    let key = key(&engine, "k", 1);
    let job = || Script::new(&key).parts(4).needs([1, 1, 1]);
    for stage in Stage::ALL {
        let failing = job().at(stage, |at| match at.partition {
            2 => Err(Error::job("no good")),
            _ => Ok(()),
        });
        let panicking = job().at(stage, move |_| panic!("at {stage:?}"));
        let [before, failing, panicking, after] =
            [job(), failing, panicking, job()].map(|job| job.submit(&engine));
        let ticket = failing.ticket();
        assert_eq!(failing.wait().result.unwrap_err().to_string(), "no good");
        let error = panicking.wait().result.unwrap_err();
        assert_eq!(error.to_string(), format!("the job panicked: at {stage:?}"));
        assert_eq!(ticket.state(), State::Failed);
        all_succeed([before, after]);
    }
    let end = settle(&engine);
    assert_eq!((end.totals.done, end.totals.failed, &end.devices[0].lost), (8, 8, &None));
}

#[test]
fn a_panic_in_a_callback_or_a_destructor_harms_no_one() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }
    let engine = engine(narrow());
    let (key, gate, bomb) = (key(&engine, "k", 1), Gate::default(), Bomb);
    let job = Script::new(&key).needs([1, 0, 0]).waits(Synthesis, &gate).at(Upload, move |_| {
        let _held = &bomb;
        Ok(())
    });
    job.submit(&engine).on_end(|_| panic!("in a callback"));
    gate.open();
    Script::new(&key).run(&engine).unwrap();
    assert_eq!(settle(&engine).totals.done, 2);
}

#[test]
fn an_error_that_no_one_wants_may_hold_a_buffer() {
    let engine = engine(narrow());
    let key = key(&engine, "k", 1);
    for stage in Stage::ALL {
        let (gate, buffer) = (Gate::default(), Mutex::new(engine.buffer(1).ok()));
        let fail = move |_: At<'_>| Err(Error::job(SendError(buffer.lock().unwrap().take())));
        let handle = Script::new(&key).waits(stage, &gate).at(stage, fail).submit(&engine);
        gate.expect(1);
        assert!(handle.cancel());
        gate.open();
    }
    assert_eq!(settle(&engine).totals.cancelled, 4);
}

#[test]
fn a_job_that_needs_more_than_it_said_gets_one_try_alone() {
    let engine = engine(Options::new().device_bytes(100 * KIB));
    let [idle, key] = [("idle", 50), ("k", 10)].map(|(name, kib)| key(&engine, name, kib));
    Script::new(&idle).run(&engine).unwrap();
    let greedy = |kib: usize| {
        let take =
            move |at: At<'_>| Ok(at.queue.unwrap().alloc(Element::U32, kib << 8, 1, "more")?);
        Script::new(&key).at(Compute, move |at| take(at).map(drop)).run(&engine)
    };
    greedy(90).unwrap();
    assert!(matches!(greedy(91), Err(Error::Device(api::Error::OutOfMemory { .. }))));
    let totals = settle(&engine).totals;
    assert_eq!((totals.out_of_memory, totals.key_evictions), (3, 1));
}

#[test]
fn a_lost_devices_jobs_go_elsewhere_without_a_second_synthesis() {
    for wrapped in [false, true] {
        let ((one, plug), (two, _)) = (card("one"), card("two"));
        let engine = Engine::new([one, two], &narrow()).unwrap();
        let (key, gate, log) = (key(&engine, "k", 1), Gate::default(), Log::default());
        let job = Script::new(&key).parts(5).logs(Synthesis, &log, "made").waits(Compute, &gate);
        let job = job.at(Compute, move |at| match at.queue.unwrap().finish() {
            Err(error) if wrapped => Err(Error::job(format!("in the prover: {error}"))),
            result => Ok(result?),
        });
        let handle = job.submit(&engine);
        gate.expect(2);
        plug.pull();
        gate.open();
        all_succeed([handle]);
        assert_eq!(Script::new(&key).submit(&engine).wait().device.unwrap(), "two");
        let end = settle(&engine);
        let lost = end.devices.iter().map(|device| device.lost.as_deref());
        assert_eq!(Vec::from_iter(lost), [Some("it fell off the bus"), None]);
        assert_eq!((end.totals.moved, end.devices[0].keys.len()), (1, 0));
        assert_eq!(log.text(), ["made"; 5].join(" "));
    }
}

#[test]
fn a_device_that_is_lost_under_a_loading_key_is_replaced() {
    let ((one, plug), (two, _)) = (card("one"), card("two"));
    let engine = Engine::new([one, two], &narrow()).unwrap();
    let key = Ballast::new("k", KeyPlan::new(KIB, 0)).on_load(move |_| {
        plug.pull();
        Ok(())
    });
    let key = engine.register(key).unwrap();
    assert_eq!(Script::new(&key).submit(&engine).wait().device.unwrap(), "two");
    settle(&engine);
}

#[test]
fn with_the_last_device_all_jobs_fail_and_name_it() {
    let (device, plug) = card("card");
    let engine = Engine::new([device], &narrow()).unwrap();
    let (key, gate) = (key(&engine, "k", 1), Gate::default());
    let handles = [(); 6].map(|()| Script::new(&key).waits(Compute, &gate).submit(&engine));
    gate.expect(1);
    plug.pull();
    gate.open();
    let errors = handles.map(|handle| handle.wait().result.unwrap_err());
    for error in errors.into_iter().chain([Script::new(&key).refusal(&engine)]) {
        let cause = "no device is left for the job: card is lost: it fell off the bus";
        assert_eq!(error.to_string(), cause);
    }
    settle(&engine);
}

#[test]
fn a_job_that_breaks_devices_does_not_get_them_all() {
    let engine = Engine::new(["a", "b", "c"].map(|id| card(id).0), &narrow()).unwrap();
    let key = key(&engine, "k", 1);
    let fault = |_: At<'_>| Err(api::Error::DeviceLost("an illegal address".into()).into());
    let error = Script::new(&key).at(Compute, fault).run(&engine).unwrap_err();
    assert_eq!(error.to_string(), "device lost: an illegal address");
    assert_eq!(Script::new(&key).submit(&engine).wait().device.unwrap(), "c");
}

/// Many keys, sizes, priorities, faults and cancellations at once, under tight budgets.
#[test]
fn every_job_of_a_random_mix_ends_and_all_memory_comes_back() {
    static ENDED: AtomicUsize = AtomicUsize::new(0);
    let mut state = 1u64;
    let mut random = move |below: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % below
    };
    for round in 0..16 {
        let (devices, plugs): (Vec<_>, Vec<_>) = ["a", "b", "c"].map(card).into_iter().unzip();
        let options = Options::new().host_bytes(100 * KIB).pinned_bytes(60 * KIB);
        let options = options.device_bytes(100 * KIB).patience(2).background_free(round % 2 == 0);
        let engine = Engine::new(devices, &options.separate_pools(round % 4 < 2)).unwrap();
        let keys = ["k", "l", "m", "n", "o"].map(|name| {
            let plan = KeyPlan::new(random(50) * KIB, random(10) * KIB).with_optional(40 * KIB);
            engine.register(Ballast::new(name, plan)).unwrap()
        });
        ENDED.store(0, Ordering::SeqCst);
        for index in 0..200 {
            let needs = [random(60), random(30), random(40)];
            let mut job = Script::new(&keys[random(5) as usize]).needs(needs);
            let (partitions, fate) = (1 + random(4) as usize, random(8));
            job = if random(2) == 0 { job.given() } else { job }.parts(partitions);
            if fate == 0 {
                job = job.at(Stage::ALL[random(4) as usize], |_| Err(Error::job("no good")));
            }
            let priority = [Priority::Low, Priority::Normal, Priority::High][random(3) as usize];
            let handle = engine.submit(job, priority).unwrap();
            let ticket = handle.ticket();
            handle.on_end(move |outcome| {
                let right = match outcome.result {
                    Ok(outputs) => fate != 0 && outputs.into_iter().eq(0..partitions),
                    Err(Error::Job(_)) => fate == 0,
                    Err(Error::Cancelled) => fate == 1,
                    Err(_) => false,
                };
                ENDED.fetch_add(usize::from(right), Ordering::SeqCst);
            });
            if fate == 1 {
                std::thread::yield_now();
                ticket.cancel();
            }
            if index == 100 {
                plugs[round % 3].pull();
            }
        }
        until_engine(&engine, |now| now.queue.queued + now.queue.running == 0);
        let end = settle(&engine);
        assert_eq!((ENDED.load(Ordering::SeqCst), end.totals.out_of_memory), (200, 0));
        assert!(end.host.peak <= end.host.budget && end.pinned.peak <= end.pinned.budget);
    }
}
