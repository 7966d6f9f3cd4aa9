//! Loading on demand, residence and eviction.

use lockstep_engine::{Engine, Error, KeyPlan, Options, State};

use crate::rig::Stage::Compute;
use crate::rig::*;

fn small_card() -> Engine {
    engine(Options::new().device_bytes(100 * KIB))
}

fn resident(engine: &Engine) -> String {
    let keys = engine.snapshot().devices.remove(0).keys;
    Vec::from_iter(keys.iter().map(|key| format!("{}:{}", key.name, key.bytes / KIB))).join(" ")
}

#[test]
fn keys_stay_until_the_longest_unused_must_make_room() {
    let engine = small_card();
    let [a, b, c] = ["a", "b", "c"].map(|name| key(&engine, name, 40));
    assert_eq!(resident(&engine), "");
    for (key, then) in [(&a, "a:40"), (&b, "a:40 b:40"), (&a, "a:40 b:40"), (&c, "a:40 c:40")] {
        Script::new(key).parts(3).needs([0, 0, 10]).run(&engine).unwrap();
        assert_eq!(resident(&engine), then);
    }
    Script::new(&a).needs([0, 0, 30]).run(&engine).unwrap();
    assert_eq!(resident(&engine), "a:40");
    let totals = settle(&engine).totals;
    assert_eq!((totals.key_loads, totals.key_evictions, totals.out_of_memory), (3, 2, 0));
}

#[test]
fn a_key_in_use_is_not_evicted_and_a_waiting_key_is_not_starved() {
    let engine = engine(Options::new().device_bytes(100 * KIB).synthesis_threads(1));
    let ([a, b], gate) = (["a", "b"].map(|name| key(&engine, name, 60)), Gate::default());
    let log = Log::default();
    let job = |key, name| Script::new(key).logs(Compute, &log, name).waits(Compute, &gate);
    let first = job(&a, "a").submit(&engine);
    gate.expect(1);
    let others = [job(&b, "b").submit(&engine), job(&a, "a").submit(&engine)];
    until_engine(&engine, |now| now.queue.ready == 2);
    assert_eq!(resident(&engine), "a:60");
    gate.open();
    all_succeed(others.into_iter().chain([first]));
    assert_eq!(log.text(), "a b a");
    assert_eq!(settle(&engine).totals.out_of_memory, 0);
}

#[test]
fn tables_get_what_can_be_spared_and_shrink_for_a_large_job() {
    let engine = small_card();
    let plan = KeyPlan::new(10 * KIB, 10 * KIB).with_optional(MIB);
    let key = engine.register(Ballast::new("k", plan)).unwrap();
    Script::new(&key).run(&engine).unwrap();
    // Half of what three workers leave.
    assert_eq!(resident(&engine), "k:40");
    Script::new(&key).needs([0, 0, 70]).run(&engine).unwrap();
    assert_eq!(resident(&engine), "k:10");
    assert_eq!(settle(&engine).totals.out_of_memory, 0);
}

#[test]
fn other_jobs_flow_while_a_key_loads() {
    let (engine, gate) = (engine(narrow()), Gate::default());
    let (quick, loading) = (key(&engine, "quick", 1), gate.clone());
    let slow = Ballast::new("slow", KeyPlan::new(KIB, 0)).on_load(move |_| {
        loading.pass();
        Ok(())
    });
    Script::new(&quick).run(&engine).unwrap();
    let waiting = Script::new(&engine.register(slow).unwrap()).parts(20).submit(&engine);
    gate.expect(1);
    Script::new(&quick).parts(20).run(&engine).unwrap();
    let now = engine.snapshot();
    assert!(now.devices[0].keys[1].loading && now.queue.ready <= 2);
    assert_eq!(waiting.state(), State::Running);

    // Nor do the partitions of a key that waits for the loader fill the queue.
    let next = Script::new(&key(&engine, "next", 1)).parts(20).submit(&engine);
    until(|| next.state() == State::Running);
    let passing = Script::new(&quick).parts(20).submit(&engine);
    until(|| passing.state() == State::Done);
    let now = engine.snapshot();
    assert!(now.devices[0].keys[1].loading && now.queue.ready <= 3);
    gate.open();
    all_succeed([waiting, next]);
}

#[test]
fn a_key_that_fails_to_load_fails_only_its_jobs_and_is_tried_again() {
    let (engine, tries) = (small_card(), Log::default());
    let flaky = Ballast::new("flaky", KeyPlan::new(KIB, 0)).on_load(move |_| {
        tries.add("try");
        match tries.text().as_str() {
            "try" => Err(Error::job("it is damaged")),
            "try try" => panic!("it is cursed"),
            _ => Ok(()),
        }
    });
    let (flaky, sound) = (engine.register(flaky).unwrap(), key(&engine, "sound", 1));
    for cause in ["it is damaged", "the job panicked: it is cursed"] {
        let other = Script::new(&sound).submit(&engine);
        assert_eq!(Script::new(&flaky).run(&engine).unwrap_err().to_string(), cause);
        all_succeed([other]);
    }
    Script::new(&flaky).run(&engine).unwrap();
    settle(&engine);
}

#[test]
fn a_key_that_fails_to_load_is_tried_on_each_other_device() {
    let engine = Engine::new(["a", "b", "c"].map(|id| card(id).0), &narrow()).unwrap();
    let log = Log::default();
    let tries = log.clone();
    let picky = Ballast::new("picky", KeyPlan::new(KIB, 0)).on_load(move |device| {
        tries.add(&device.info().id);
        match tries.text().as_str() {
            "a b c a b" => Ok(()),
            _ => Err(Error::job("not here")),
        }
    });
    let picky = engine.register(picky).unwrap();
    assert_eq!(Script::new(&picky).run(&engine).unwrap_err().to_string(), "not here");
    assert_eq!(log.text(), "a b c");
    assert_eq!(Script::new(&picky).submit(&engine).wait().device.unwrap(), "b");
    settle(&engine);
}

#[test]
fn a_key_leaves_the_device_with_its_last_handle() {
    let engine = small_card();
    Script::new(&key(&engine, "k", 40)).run(&engine).unwrap();
    until_engine(&engine, |now| now.devices[0].memory.reserved == 0);
    assert_eq!((resident(&engine).as_str(), settle(&engine).devices[0].allocated_bytes), ("", 0));
}

#[test]
fn devices_share_the_queue_and_a_quiet_key_stays_on_one() {
    let engine = Engine::new([card("one").0, card("two").0], &narrow()).unwrap();
    let (key, gate) = (key(&engine, "k", 1), Gate::default());
    (0..5).for_each(|_| drop(Script::new(&key).run(&engine).unwrap()));
    assert_eq!(engine.snapshot().totals.key_loads, 1);
    let handle = Script::new(&key).parts(6).waits(Compute, &gate).submit(&engine);
    gate.expect(2);
    assert!(engine.snapshot().devices.iter().all(|device| device.active == 1));
    gate.open();
    all_succeed([handle]);
    assert_eq!(settle(&engine).totals.key_loads, 2);
}

#[test]
fn a_job_goes_to_the_device_that_it_fits() {
    let (small, large) = (card("small").0, card("large").0);
    small.meter().set_limit(50 * KIB);
    let engine = Engine::new([small, large], &narrow().device_bytes(100 * KIB)).unwrap();
    let key = key(&engine, "k", 10);
    let device = |kib| Script::new(&key).needs([0, 0, kib]).submit(&engine).wait().device.unwrap();
    assert_eq!([device(40), device(41)], ["small", "large"]);
    let refusal = Script::new(&key).needs([0, 0, 91]).refusal(&engine);
    assert!(matches!(refusal, Error::TooLarge { budget, .. } if budget == 100 * KIB));
}
