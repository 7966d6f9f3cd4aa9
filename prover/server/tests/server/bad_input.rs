//! Requests that are refused, and jobs that fail.

use std::fs;
use std::num::NonZeroUsize;
use std::time::Duration;

use lockstep_backend_api::Curve;

use crate::rig::{Circuit, JOBS, Mode, PROVE, Rig, TEST, example};

#[test]
fn a_name_reaches_only_the_keys_in_the_folder() {
    let rig = Rig::start();
    fs::create_dir_all(rig.path("keys/inner.zkey")).unwrap();
    for path in ["outside.zkey", "keys/inner.zkey/deep.zkey", "keys/.hidden.zkey", "keys/.zkey"] {
        fs::write(rig.path(path), &TEST.zkey).unwrap();
    }
    let absolute = rig.path("outside").to_str().unwrap().replace('/', "%2F");
    let names = "missing test.zkey ..%2Foutside %2E%2E%2Foutside ..%5Coutside ../outside .. . \
                 inner inner.zkey%2Fdeep .hidden test%00 %FF ..%252Foutside";
    for name in names.split(' ').chain([&*absolute, &"x".repeat(5000), ""]) {
        for route in ["jobs", "prove"] {
            rig.post(&format!("/v1/keys/{name}/{route}")).send(&TEST.witness(0)).json(404);
        }
    }
    let listed = rig.get("/v1/keys").json(200);
    assert_eq!(listed["keys"].as_array().unwrap().len(), 2, "{listed}");
}

#[test]
fn only_the_exact_id_finds_a_job() {
    let rig = Rig::start();
    let id = rig.submit(0);
    for wrong in
        [&id[..31], &format!("0{id}"), &format!("+{id}"), &"0".repeat(32), "..%2Flock", "%FF"]
    {
        for method in ["GET", "DELETE"] {
            rig.call(method, &format!("/v1/jobs/{wrong}")).answer().refuses(404, "no such job");
        }
    }
    for wait in ["-1", "soon", "", "NaN", "inf"] {
        rig.get(&format!("/v1/jobs/{id}?wait={wait}")).refuses(400, "wait must be");
    }
    TEST.check(&rig.get(&format!("/v1/jobs/{id}?wait=1e300")).json(200), 0);
}

#[test]
fn a_malformed_witness_is_refused_with_its_cause() {
    let rig = Rig::start();
    let good = TEST.witness(0);
    let unreduced = [&good[..good.len() - 32], &[0xff; 32]].concat();
    for (body, cause) in [
        (&b""[..], "it is empty"),
        (&good[..good.len() - 1], "truncated"),
        (br#"{"a": 1}"#, "it is JSON, but not an array"),
        (&TEST.zkey[..999], "a proving key"),
        (&unreduced, "wire 511 is not below the field's prime"),
        (
            &Circuit::new(Curve::Bn254, 10).witness(0),
            "1024 values, but test is for a circuit of 512",
        ),
        (&Circuit::new(Curve::Bls12381, 9).witness(0), "over the field of bls12-381"),
    ] {
        for route in [JOBS, PROVE] {
            rig.post(route).send(body).refuses(400, cause);
        }
    }
    rig.post(&format!("{JOBS}?priority=now")).send(&good).refuses(400, "low, normal or high");
    let form = rig.call("POST", JOBS).header("Content-Type", "application/x-www-form-urlencoded");
    form.send(&good).refuses(415, "application/octet-stream");
    rig.post_json(JOBS).send(&good).refuses(400, "Content-Type must be application/octet-stream");
    rig.post_json(JOBS).send(b"{}").refuses(400, "no witness generator");
    assert!(rig.stored().is_empty());
}

#[test]
fn a_witness_may_be_a_json_array_under_either_type() {
    let (rig, wtns) = (Rig::start(), TEST.witness(4));
    let hex = |value: &[u8]| value.iter().rev().map(|byte| format!("{byte:02x}")).collect();
    let values: Vec<String> = wtns[wtns.len() - 512 * 32..].chunks(32).map(hex).collect();
    let array = |values: &[String]| format!("\u{feff}[\r\n\"0x{}\"]", values.join("\", \"0x"));
    TEST.check(&rig.post_json(PROVE).send(array(&values).as_bytes()).json(200), 4);
    let utf16: Vec<_> = array(&values).encode_utf16().flat_map(u16::to_le_bytes).collect();
    TEST.check(&rig.ended(&rig.post(JOBS).send(&utf16).id()), 4);
    for (values, cause) in [
        (values[..511].to_vec(), "511 values, but test is for a circuit of 512"),
        ([&values[..], &values[..1]].concat(), "over the limit of 512 values"),
        ([&values[..511], &["f".repeat(64)]].concat(), "wire 511 is not below"),
    ] {
        rig.post_json(JOBS).send(array(&values).as_bytes()).refuses(400, cause);
    }
}

#[test]
fn an_unsatisfying_witness_fails_its_own_job_only() {
    let rig = Rig::start();
    let mut wrong = TEST.witness(0);
    let end = wrong.len();
    wrong[end - 320] ^= 1;
    let (before, id, after) = (rig.submit(1), rig.post(JOBS).send(&wrong).id(), rig.submit(2));
    let job = rig.ended(&id);
    assert!(job["state"] == "failed" && job["proof"].is_null(), "{job}");
    assert!(job["error"].as_str().unwrap().contains("does not satisfy the circuit of test"));
    rig.post(PROVE).send(&wrong).refuses(400, "does not satisfy");
    TEST.check(&rig.ended(&before), 1);
    TEST.check(&rig.ended(&after), 2);
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_a_bad_input_is_refused_with_its_cause_and_without_its_values() {
    let rig = Rig::start().with_generator();
    let good = fs::read_to_string(example("input.json")).unwrap();
    let with = |value: &str| good.replace("[1, 3, 2, 4]", &format!("[1, {value}, 2, 4]"));
    for (input, cause) in [
        (with("987654321 x"), "malformed JSON"),
        (with("\"987654321x\""), "solution"),
        (with("3, 987654321"), "solution"),
        (good.replace("solution", "answer"), "answer"),
    ] {
        for route in ["/v1/keys/sudoku/jobs", "/v1/keys/sudoku/prove"] {
            let answer = rig.post_json(route).send(input.as_bytes());
            answer.refuses(400, cause);
            assert!(!answer.text.contains("987654321"), "{}", answer.text);
        }
    }
    let unsatisfying = with("987654321");
    let job = rig.ended(&rig.post_json("/v1/keys/sudoku/jobs").send(unsatisfying.as_bytes()).id());
    let error = job["error"].as_str().unwrap();
    assert!(error.contains("does not satisfy") && !error.contains("987654321"), "{job}");
    rig.post_json("/v1/keys/sudoku/prove").send(unsatisfying.as_bytes()).refuses(400, error);
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_a_generator_is_held_to_its_limits() {
    let rig = Rig::with(|config| config.generator.memory = 1000).with_generator();
    let input = fs::read(example("input.json")).unwrap();
    rig.post_json("/v1/keys/sudoku/prove").send(&input).refuses(400, "memory limit");
}

#[test]
fn a_damaged_key_or_generator_is_the_servers_fault_and_shows_no_path() {
    let rig = Rig::start();
    fs::write(rig.path("keys/cut.zkey"), &TEST.zkey[..5000]).unwrap();
    fs::write(rig.path("keys/sudoku.wasm"), "").unwrap();
    let key = rig.post("/v1/keys/cut/jobs").send(&TEST.witness(0));
    key.refuses(500, r#"the key "cut" is unusable: truncated"#);
    let generator = rig.post_json("/v1/keys/sudoku/jobs").send(b"{}");
    generator.refuses(500, "sudoku.wasm: not a witness generator");
    let list = rig.get("/v1/keys");
    assert_eq!(list.json(200)["unusable"][0]["name"], "cut");
    let folder = rig.folder.path().to_str().unwrap();
    assert!([key, generator, list].iter().all(|answer| !answer.text.contains(folder)));
}

#[test]
fn an_oversized_body_is_refused_before_it_is_read() {
    let rig = Rig::with(|config| config.max_input_size = 1000);
    fs::write(rig.path("keys/sudoku.wasm"), "").unwrap();
    for route in [JOBS, PROVE] {
        let announced = rig.post(route).header("Content-Length", 1u64 << 40);
        announced.answer().refuses(413, "has 512 values in 16460 bytes");
        let asking = rig.post(route).header("Content-Length", 2 << 20);
        asking.header("Expect", "100-continue").answer().refuses(413, "too large");
    }
    let input = rig.post_json("/v1/keys/sudoku/jobs");
    input.header("Content-Length", 1001).answer().refuses(413, "max_input_size");
    assert_eq!(rig.metric(r#"memory_peak_bytes{pool="host"}"#), 0.0);

    // This client is still sending long after the answer, and gets it all the same.
    rig.post(JOBS).send(&vec![0; 64 << 20]).refuses(413, "too large");
    let chunked = rig.post_json("/v1/keys/sudoku/jobs").header("Transfer-Encoding", "chunked");
    chunked.open().chunk(&[b' '; 600]).chunk(&[b' '; 600]).answer().refuses(413, "too large");
}

#[test]
fn a_full_queue_says_when_to_retry() {
    let rig = Rig::with(|config| config.queue_jobs = NonZeroUsize::new(3).unwrap());
    rig.device.set(Mode::Held);
    let witness = TEST.witness(0);
    let early = rig.post(JOBS).header("Content-Length", witness.len());
    let early = early.header("Expect", "100-continue").open().invited();
    let ids = [0, 1, 2].map(|seed| rig.submit(seed));
    early.write(&witness).answer().refuses(429, "it holds 3 jobs");
    for route in [JOBS, PROVE] {
        let answer = rig.post(route).header("Content-Length", witness.len()).answer();
        answer.refuses(429, "it holds 3 jobs");
        assert_eq!(answer.headers["retry-after"], "1");
    }
    assert_eq!(rig.stored().len(), 3);
    rig.device.set(Mode::Working);
    rig.ended(&ids[0]);
    TEST.check(&rig.ended(&rig.submit(3)), 3);
}

#[test]
fn a_job_that_can_never_fit_is_refused_at_once() {
    let on_device = Rig::with(|config| config.engine.device_memory = Some(100_000));
    let on_host = Rig::with(|config| config.engine.host_memory = Some(10_000));
    for (rig, memory) in [(on_device, "of device memory"), (on_host, "of host memory")] {
        for route in [JOBS, PROVE] {
            rig.post(route).send(&TEST.witness(0)).refuses(422, memory);
        }
        assert!(rig.stored().is_empty());
    }
}

#[test]
fn a_host_budget_of_one_witness_serves_both_routes() {
    let bytes = lockstep_engine::HostBuffer::footprint(TEST.witness(0).len() as u64);
    let rig = Rig::with(|config| config.engine.host_memory = Some(bytes));
    let ids = [0, 1, 2].map(|seed| rig.submit(seed));
    TEST.check(&rig.post(PROVE).send(&TEST.witness(3)).json(200), 3);
    (0..).zip(&ids).for_each(|(seed, id)| TEST.check(&rig.ended(id), seed));
}

#[test]
#[ignore = "needs the example's generator"]
fn wasm_an_input_does_not_take_the_memory_of_its_own_synthesis() {
    let rig = Rig::with(|config| config.engine.host_memory = Some(12 << 20)).with_generator();
    let mut input = fs::read(example("input.json")).unwrap();
    input.resize(12 << 20, b' ');
    assert!(rig.post_json("/v1/keys/sudoku/prove").send(&input).json(200)["proof"].is_object());
}

#[test]
fn a_body_that_stalls_or_breaks_off_gives_its_memory_back() {
    let rig = Rig::with(|config| {
        (config.body_memory, config.stall_limit) = (Some(1), Duration::from_secs(2));
    });
    let witness = TEST.witness(0);
    let begin = || {
        let call = rig.post(JOBS).header("Content-Length", witness.len());
        call.header("Expect", "100-continue").open().invited().write(&witness[..100])
    };
    drop(begin());
    let stalled = begin();
    TEST.check(&rig.ended(&rig.submit(1)), 1);
    stalled.answer().refuses(408, "too slowly");
    assert_eq!(rig.stored().len(), 1);
}
