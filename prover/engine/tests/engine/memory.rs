//! Admission, and the buffers that are reused.

use lockstep_engine::{Error, Options, State};

use crate::rig::Stage::{Compute, Synthesis, Upload};
use crate::rig::*;

fn budgets() -> Options {
    Options::new().host_bytes(100 * KIB).pinned_bytes(100 * KIB).device_bytes(100 * KIB)
}

#[test]
fn a_job_that_can_never_fit_is_refused_at_once() {
    let engine = engine(budgets());
    let key = key(&engine, "k", 30);
    for (needs, name) in [([101, 0, 0], "host"), ([0, 91, 0], "pinned"), ([0, 0, 71], "device")] {
        let expected = format!(
            "the job can never fit: it needs 101.00 KiB of {name} memory, and the budget is \
             100.00 KiB"
        );
        assert_eq!(Script::new(&key).needs(needs).refusal(&engine).to_string(), expected);
    }
    assert_eq!(engine.snapshot().totals.key_loads, 0);
    Script::new(&key).needs([100, 90, 70]).run(&engine).unwrap();
    settle(&engine);
}

#[test]
fn a_budget_too_small_for_two_admits_one_at_a_time() {
    for needs in [[51, 0, 0], [0, 41, 0], [0, 0, 36]] {
        let engine = engine(budgets().synthesis_threads(3));
        let (key, gate) = (key(&engine, "k", 30), Gate::default());
        let job = || Script::new(&key).parts(5).needs(needs).waits(Upload, &gate).submit(&engine);
        let handles = [job(), job(), job()];
        gate.expect(1);
        until_engine(&engine, |now| now.queue.synthesizing == 0);
        // Whoever waits for one kind of memory on a device holds none of the other.
        let now = engine.snapshot();
        let held = (now.pinned.reserved, now.devices[0].memory.reserved);
        assert_eq!(held, (STAGING + needs[1] * KIB, (30 + needs[2]) * KIB));
        assert_eq!(now.queue.on_device, 1);
        gate.open();
        all_succeed(handles);
        let end = settle(&engine);
        assert_eq!((end.totals.out_of_memory, end.host.peak), (0, needs[0] * KIB));
    }
}

#[test]
fn small_jobs_do_not_starve_a_large_one() {
    for kind in [0, 2] {
        let engine = engine(budgets().synthesis_threads(1).ready_partitions(9));
        let (key, gate, log) = (key(&engine, "k", 0), Gate::default(), Log::default());
        let job = |kib, name| {
            let needs = [0, 1, 2].map(|at| if at == kind { kib } else { 0 });
            let job = Script::new(&key).needs(needs).logs(Upload, &log, name);
            job.waits(Compute, &gate).submit(&engine)
        };
        let handles = [job(20, "small"), job(90, "large"), job(20, "small"), job(20, "small")];
        gate.expect(1);
        until_engine(&engine, |now| now.queue.synthesizing == 0);
        gate.open();
        all_succeed(handles);
        assert_eq!(log.text(), "small large small small");
    }
}

#[test]
fn buffers_are_wiped_and_reused_or_else_unmapped() {
    for (reuse, background) in [(true, true), (true, false), (false, true), (false, false)] {
        let engine = engine(Options::new().reuse_buffers(reuse).background_free(background));
        for round in 0..20 {
            let mut buffer = engine.buffer(3 * MIB as usize + round).unwrap();
            assert!(buffer.len() == 3 * MIB as usize + round && buffer.iter().all(|&it| it == 0));
            buffer.fill(0xA5);
            buffer.truncate(9);
            assert_eq!(*buffer, [0xA5; 9]);
        }
        let end = settle(&engine);
        let (mapped, reused) = (end.totals.buffers_mapped, end.totals.buffers_reused);
        assert!(mapped + reused == 20 && if reuse { mapped <= 3 } else { reused == 0 });
        assert_eq!(end.pooled_bytes, if reuse { mapped * 4 * MIB } else { 0 });
    }
}

#[test]
fn lent_buffers_leave_room_for_every_accepted_job() {
    let engine = engine(budgets().synthesis_threads(1));
    let (key, gate) = (key(&engine, "k", 1), Gate::default());
    assert!(matches!(engine.buffer(usize::MAX), Err(Error::TooLarge { memory: "host", .. })));
    let lent = engine.buffer(32 << 10).unwrap();
    assert!(matches!(Script::new(&key).needs([69, 0, 0]).refusal(&engine), Error::Full(_)));
    let first = Script::new(&key).waits(Synthesis, &gate).submit(&engine);
    let second = Script::new(&key).needs([60, 0, 0]).submit(&engine);
    assert_eq!(second.state(), State::Queued);
    assert!(matches!(engine.buffer(16 << 10), Err(Error::Full(_))));
    let small = engine.buffer(8 << 10).unwrap();
    gate.open();
    all_succeed([first, second]);
    drop((lent, small));
    settle(&engine);
}

#[test]
fn unused_buffers_give_way_to_jobs() {
    let engine = engine(budgets().background_free(false));
    let (key, gate) = (key(&engine, "k", 1), Gate::default());
    drop(engine.buffer(64 << 10).unwrap());
    assert_eq!(engine.snapshot().pooled_bytes, 64 * KIB);
    let handle = Script::new(&key).needs([50, 0, 0]).waits(Synthesis, &gate).submit(&engine);
    assert_eq!(engine.snapshot().pooled_bytes, 0);
    gate.open();
    all_succeed([handle]);
}

#[test]
fn one_thread_frees_what_all_jobs_leave() {
    struct Litter(Log);
    impl Drop for Litter {
        fn drop(&mut self) {
            self.0.add(std::thread::current().name().unwrap());
        }
    }
    let engine = engine(Options::new());
    let (key, gate, log) = (key(&engine, "k", 1), Gate::default(), Log::default());
    let handles = [(); 8].map(|()| {
        let litter = Litter(log.clone());
        let job = Script::new(&key).waits(Synthesis, &gate).at(Compute, move |_| {
            let _held = &litter;
            Ok(())
        });
        job.submit(&engine)
    });
    gate.open();
    all_succeed(handles);
    settle(&engine);
    assert_eq!(log.text(), ["free"; 8].join(" "));
}
