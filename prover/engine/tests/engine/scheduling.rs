//! Overlap, bounds, priorities, cancelling and shutting down.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{self, Poll, Wake};
use std::time::{Duration, Instant};

use lockstep_engine::{Engine, Error, Options, Priority, State};

use crate::rig::Stage::{Compute, Finish, Synthesis, Upload};
use crate::rig::*;

#[test]
fn all_four_stages_run_at_once() {
    let engine = engine(narrow().workers_per_device(2));
    let (key, gate) = (key(&engine, "k", 1), Gate::default());
    let mut handles = Vec::new();
    for stage in Stage::ALL.into_iter().rev() {
        handles.push(Script::new(&key).waits(stage, &gate).submit(&engine));
        gate.expect(handles.len());
    }
    let queue = engine.snapshot().queue;
    assert_eq!((queue.synthesizing, queue.on_device, queue.finishing, queue.running), (1, 2, 1, 4));
    gate.open();
    all_succeed(handles);
    assert_eq!(settle(&engine).totals.done, 4);
}

#[test]
fn one_worker_waits_with_its_witness_uploaded() {
    let engine = engine(Options::new());
    let (key, gate, uploads) = (key(&engine, "k", 1), Gate::default(), Log::default());
    let job = Script::new(&key).parts(9).logs(Upload, &uploads, "up").waits(Compute, &gate);
    let handle = job.submit(&engine);
    until(|| uploads.text() == "up up up");
    gate.expect(2);
    until_engine(&engine, |now| now.queue.ready >= 3);
    assert_eq!((gate.arrivals(), engine.snapshot().queue.on_device), (2, 3));
    gate.open();
    assert_eq!(handle.wait().result.unwrap(), Vec::from_iter(0..9));
}

#[test]
fn partitions_flow_through_bounded_queues() {
    let engine = engine(narrow().ready_partitions(2));
    let (key, gate) = (key(&engine, "k", 1), Gate::default());
    let handle = Script::new(&key).parts(500).needs([1, 0, 0]).waits(Finish, &gate).submit(&engine);
    // One is being finished, one waits for that, and two wait for the device.
    until_engine(&engine, |now| (now.queue.finishing, now.queue.ready) == (2, 2));
    let now = engine.snapshot();
    assert_eq!((now.queue.synthesizing, now.queue.on_device, now.host.reserved), (0, 0, 4 * KIB));
    gate.open();
    assert_eq!(handle.wait().result.unwrap(), Vec::from_iter(0..500));
    settle(&engine);
}

#[test]
fn a_full_queue_refuses_until_a_job_ends() {
    let engine = engine(narrow().queue_jobs(3));
    let (key, gate) = (key(&engine, "k", 1), Gate::default());
    let mut handles =
        Vec::from_iter((0..3).map(|_| Script::new(&key).waits(Synthesis, &gate).submit(&engine)));
    let refusal = Script::new(&key).refusal(&engine);
    assert_eq!(refusal.to_string(), "the engine is full: its queue holds 3 jobs");
    assert_eq!([0, 2].map(|at| handles[at].state()), [State::Running, State::Queued]);
    assert!(handles.pop().unwrap().cancel());
    handles.push(Script::new(&key).submit(&engine));
    gate.open();
    all_succeed(handles);
}

/// The order in which jobs that queued up before `stage` pass through it.
fn order_at(stage: Stage, options: Options, jobs: &str) -> String {
    let engine = engine(options.ready_partitions(100));
    let (key, gate, log) = (key(&engine, "k", 1), Gate::default(), Log::default());
    let mut handles = vec![Script::new(&key).waits(stage, &gate).submit(&engine)];
    gate.expect(1);
    for name in jobs.split(' ') {
        let (name, priority) = match name {
            "l" => ("l", Priority::Low),
            "n" => ("n", Priority::Normal),
            _ => ("h", Priority::High),
        };
        handles.push(engine.submit(Script::new(&key).logs(stage, &log, name), priority).unwrap());
    }
    until_engine(&engine, |now| match stage {
        Synthesis => now.queue.queued + 1 == handles.len(),
        Upload | Compute => now.queue.ready + 1 == handles.len(),
        Finish => now.queue.finishing == handles.len(),
    });
    gate.open();
    all_succeed(handles);
    log.text()
}

#[test]
fn priorities_hold_at_every_stage_and_starve_no_one() {
    for stage in Stage::ALL {
        // The queue before finishing is as long as there are workers.
        let options = narrow().workers_per_device(if stage == Finish { 16 } else { 1 });
        assert_eq!(order_at(stage, options.clone(), "l n h l h n"), "h h n n l l", "{stage:?}");
        let order = order_at(stage, options.patience(2), "l l h h h h h");
        assert_eq!(order, "h h l h h l h", "{stage:?}");
    }
}

#[test]
fn given_witnesses_neither_take_nor_grant_the_turns_of_syntheses() {
    for priority in [Priority::Low, Priority::High] {
        let engine = engine(narrow().patience(2).ready_partitions(100));
        let (key, log) = (key(&engine, "k", 1), Log::default());
        let gates = [(); 6].map(|()| Gate::default());
        let (turn, waits) = (Arc::new(AtomicUsize::new(0)), gates.clone());
        let handles = ["h", "l", "l", "h", "h", "h"].map(|name| {
            let (turn, waits) = (turn.clone(), waits.clone());
            let job = Script::new(&key).logs(Synthesis, &log, name).at(Synthesis, move |_| {
                waits[turn.fetch_add(1, Ordering::SeqCst)].pass();
                Ok(())
            });
            engine.submit(job, if name == "l" { Priority::Low } else { Priority::High }).unwrap()
        });
        for gate in &gates {
            gate.expect(1);
            let given = || engine.submit(Script::new(&key).given(), priority).unwrap();
            all_succeed([given(), given()]);
            gate.open();
        }
        all_succeed(handles);
        assert_eq!(log.text(), "h h h l h l", "{priority:?}");
    }
}

#[test]
fn a_given_witness_passes_a_long_synthesis_only_with_separate_pools() {
    for separate in [true, false] {
        let engine = engine(narrow().separate_pools(separate));
        let (key, gate) = (key(&engine, "k", 1), Gate::default());
        let slow = Script::new(&key).parts(3).waits(Synthesis, &gate).submit(&engine);
        gate.expect(if separate { 1 } else { 2 });
        let quick = Script::new(&key).given().submit(&engine);
        if separate {
            until(|| quick.state() == State::Done);
        } else {
            assert_eq!(quick.state(), State::Queued);
        }
        gate.open();
        all_succeed([slow, quick]);
    }
}

#[test]
fn rayon_stays_within_the_synthesis_pool() {
    let engine = engine(narrow().synthesis_threads(5));
    let job = Script::new(&key(&engine, "k", 1)).at(Synthesis, |_| {
        assert_eq!(rayon::current_num_threads(), 5);
        Ok(())
    });
    job.run(&engine).unwrap();
}

#[test]
fn synthesis_pauses_during_an_upload_but_not_for_ever() {
    for yielding in [true, false] {
        let engine = engine(narrow().yielding_synthesis(yielding));
        let (key, gate) = (key(&engine, "k", 1), Gate::default());
        let uploading = Script::new(&key).waits(Upload, &gate).submit(&engine);
        gate.expect(1);
        let (sender, shortest) = mpsc::channel();
        let job = Script::new(&key).at(Synthesis, move |at| {
            let pause = |_| {
                let start = Instant::now();
                at.context.unwrap().checkpoint().unwrap();
                start.elapsed()
            };
            sender.send((0..10).map(pause).min().unwrap()).map_err(Error::job)
        });
        let pausing = job.submit(&engine);
        assert_eq!(shortest.recv().unwrap() >= Duration::from_millis(20), yielding);
        gate.open();
        all_succeed([uploading, pausing]);
    }
}

#[test]
fn a_job_is_cancelled_at_any_stage_and_goes_no_further() {
    for (index, stage) in Stage::ALL.into_iter().enumerate() {
        let engine = engine(narrow());
        let (key, gate, log) = (key(&engine, "k", 1), Gate::default(), Log::default());
        let mut job = Script::new(&key).needs([4, 4, 4]).waits(stage, &gate);
        for &later in &Stage::ALL[index + 1..] {
            job = job.logs(later, &log, "too far");
        }
        let (doomed, other) = (job.submit(&engine), Script::new(&key).submit(&engine));
        gate.expect(1);
        let ticket = doomed.ticket();
        assert!(ticket.cancel() && !ticket.cancel());
        assert!(matches!(doomed.wait().result, Err(Error::Cancelled)));
        gate.open();
        all_succeed([other]);
        let totals = settle(&engine).totals;
        assert_eq!((totals.done, totals.cancelled, ticket.state()), (1, 1, State::Cancelled));
        assert_eq!(log.text(), "");
    }
}

#[test]
fn cancelling_stops_a_synthesis_and_frees_waiting_partitions() {
    let engine = engine(narrow().ready_partitions(5));
    let (key, gate) = (key(&engine, "k", 1), Gate::default());
    let first = Script::new(&key).waits(Compute, &gate).submit(&engine);
    let endless = Script::new(&key).parts(9).needs([1, 0, 0]).at(Synthesis, |at| {
        let context = at.context.unwrap();
        until(|| at.partition < 3 || context.is_cancelled());
        context.checkpoint()
    });
    let endless = endless.submit(&engine);
    until_engine(&engine, |now| now.host.reserved == 4 * KIB);
    assert!(endless.cancel());
    until_engine(&engine, |now| now.host.reserved == 0);
    gate.open();
    all_succeed([first]);
}

#[test]
fn an_outcome_arrives_by_callback_or_by_future() {
    struct Flag(AtomicBool);
    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::SeqCst);
        }
    }
    let engine = engine(narrow());
    let (key, gate, (sender, outcomes)) = (key(&engine, "k", 1), Gate::default(), mpsc::channel());
    let job = || Script::new(&key).waits(Compute, &gate).submit(&engine);
    let (early, late, mut future) = (job(), job(), pin!(job()));
    let early_sender = sender.clone();
    early.on_end(move |outcome| early_sender.send(outcome).unwrap());
    let flag = Arc::new(Flag(AtomicBool::new(false)));
    let waker = flag.clone().into();
    let mut poll = || future.as_mut().poll(&mut task::Context::from_waker(&waker));
    assert!(poll().is_pending());
    gate.open();
    until(|| flag.0.load(Ordering::SeqCst));
    assert!(matches!(poll(), Poll::Ready(outcome) if outcome.result.is_ok()));
    late.on_end(move |outcome| sender.send(outcome).unwrap());
    let devices = Vec::from_iter(outcomes.iter().map(|outcome| outcome.device.unwrap()));
    assert_eq!(devices, ["card", "card"]);
}

#[test]
fn draining_ends_accepted_jobs_and_refuses_others() {
    let engine = engine(narrow());
    let (key, gate) = (key(&engine, "k", 1), Gate::default());
    let handles = [(); 4].map(|()| Script::new(&key).waits(Compute, &gate).submit(&engine));
    engine.close();
    assert!(matches!(Script::new(&key).refusal(&engine), Error::Closed));
    gate.open();
    settle(&engine);
    assert!(handles.iter().all(|handle| handle.state() == State::Done));
}

#[test]
fn a_dropped_engine_cancels_its_jobs_and_leaves_the_device_as_it_was() {
    for from_callback in [false, true] {
        let device = card("card").0;
        let limit = device.meter().limit();
        let engine = Engine::new([device.clone()], &narrow().device_bytes(MIB)).unwrap();
        let key = key(&engine, "k", 64);
        Script::new(&key).run(&engine).unwrap();
        let [first, second] = [(); 2].map(|()| {
            let job = Script::new(&key).at(Synthesis, |at| {
                until(|| at.context.unwrap().is_cancelled());
                Ok(())
            });
            job.submit(&engine)
        });
        if from_callback {
            let ticket = first.ticket();
            first.on_end(move |_| drop(engine));
            ticket.cancel();
        } else {
            drop(engine);
        }
        assert!(matches!(second.wait().result, Err(Error::Cancelled)));
        until(|| device.meter().limit() == limit);
        assert_eq!(device.meter().counters().device_bytes, 0);
    }
}

#[test]
fn bad_arguments_are_named() {
    let device = card("card").0;
    let cause = |devices: usize, options: Options| {
        Engine::new(vec![device.clone(); devices], &options).unwrap_err().to_string()
    };
    assert_eq!(cause(0, narrow()), "an engine needs at least one device");
    assert_eq!(cause(2, narrow()), "the device card is given twice");
    assert_eq!(cause(1, narrow().feed_threads(0)), "feed_threads must be at least 1");
    let many = cause(1, narrow().workers_per_device(5000));
    assert_eq!(many, "workers_per_device must be at most 1024, not 5000");

    let (one, other) = (engine(narrow()), engine(narrow()));
    let job = || Script::new(&key(&one, "k", 1));
    assert_eq!(job().refusal(&other).to_string(), "the key k is another engine's");
    assert_eq!(job().parts(0).refusal(&one).to_string(), "a job needs at least one partition");
}
