//! Every way in which ICICLE can fail gives an error. A process holds one installation, so each
//! test runs again in a process of its own, on a stand-in that `c++` builds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, thread};

use lockstep_backend_api::raw::BackendProvider;
use lockstep_backend_api::{
    Device, Error, Field, NttOptions, Operation, ProgramBuilder, Queue, Result, Scalar, Work,
};
use lockstep_backend_icicle::IcicleProvider;

const FIELD: Field = Field::BabyBear;
const RUNTIME: &str = "libicicle_device.so";

fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("icicle").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(folder.join("lib")).unwrap();
    folder
}

fn build(name: &str, flags: &[&str]) -> PathBuf {
    let (folder, source) =
        (folder(name), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/icicle/stand_in.cpp"));
    let mut compiler = Command::new("c++");
    compiler.args(["-shared", "-fPIC", source, "-o"]).arg(folder.join("lib").join(RUNTIME));
    assert!(compiler.args(flags).status().expect("these tests need c++").success());
    std::os::unix::fs::symlink(RUNTIME, folder.join("lib/libicicle_field_babybear.so")).unwrap();
    fs::create_dir_all(folder.join("lib/backend/cuda")).unwrap();
    fs::write(folder.join("lib/backend/cuda/libicicle_backend_cuda_device.so"), "").unwrap();
    folder
}

fn stand_in() -> PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| build("stand-in", &[]));
    BUILT.clone()
}

/// Runs `test` in a new process for each misbehaviour, with `variable` naming what `install` gives.
fn isolated_by(variable: &str, install: fn() -> PathBuf, faults: &[&str], test: impl Fn(&str)) {
    if let Ok(fault) = env::var("STAND_IN") {
        return test(&fault);
    }
    let (name, folder) = (thread::current().name().unwrap().to_owned(), install());
    for fault in faults {
        let mut child = Command::new(env::current_exe().unwrap());
        child.env_remove("LOCKSTEP_ICICLE_DIR").env_remove("ICICLE_BACKEND_INSTALL_DIR");
        child.args(["--exact", &name]).env(variable, &folder).env("STAND_IN", fault);
        let output = child.output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(text.contains("ok. 1 passed"), "{fault}: {}\n{text}", output.status);
        // What the opening check finds lacking is no error, but a later refusal is logged.
        let logged = String::from_utf8_lossy(&output.stderr).contains("[ERROR]");
        assert_eq!(logged, *fault == "later-lacks", "{fault}");
    }
}

fn isolated(install: fn() -> PathBuf, faults: &[&str], test: impl Fn(&str)) {
    isolated_by("LOCKSTEP_ICICLE_DIR", install, faults, test);
}

fn open(selector: &str) -> Result<Device> {
    IcicleProvider::new().open(Some(selector))
}

#[track_caller]
fn assert_unavailable<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

/// A queue on which the stand-in's later misbehaviour has begun.
fn triggered() -> Queue {
    let queue = open("cuda").unwrap().queue().unwrap();
    queue.alloc(FIELD, 1111, 1, "the trigger").unwrap();
    queue
}

fn numbers(values: impl IntoIterator<Item = u64>) -> Vec<Scalar> {
    values.into_iter().map(|value| Scalar::from_u64(FIELD, value)).collect()
}

fn transform(queue: &Queue) -> Result<()> {
    let data = queue.upload_scalars(FIELD, &numbers([5, 3]), "a polynomial")?;
    queue.ntt(data.view(), NttOptions::forward(-Scalar::from_u64(FIELD, 1)))?;
    assert_eq!(queue.download_scalars(data.view())?, numbers([8, 2]));
    Ok(())
}

#[test]
fn a_missing_library_says_what_to_install() {
    isolated(
        || folder("empty"),
        &[""],
        |_| {
            let parts = ["LOCKSTEP_ICICLE_DIR is", "empty", RUNTIME, "install ICICLE 4"];
            assert_unavailable(open("cpu"), &parts);
            assert_unavailable(IcicleProvider::new().devices().remove(0), &parts);
        },
    );
}

#[test]
fn a_file_that_is_no_library_is_named() {
    let install = || {
        let folder = folder("text");
        fs::write(folder.join(RUNTIME), "no library").unwrap();
        folder
    };
    isolated(install, &[""], |_| assert_unavailable(open("cpu"), &["cannot load", RUNTIME]));
}

#[test]
fn a_version_that_lacks_a_function_is_refused() {
    isolated(
        || build("old", &["-DOLD_VERSION"]),
        &[""],
        |_| {
            assert_unavailable(open("cpu"), &["babybear_vector_inv", "another version", "install"]);
        },
    );
}

#[test]
fn a_version_that_answers_wrongly_is_refused() {
    isolated(stand_in, &["wrong-answers"], |_| {
        for selector in ["cpu", "cuda", "cpu"] {
            assert_unavailable(open(selector), &["wrong answer", "babybear", "another version"]);
        }
    });
}

#[test]
fn the_loader_path_is_searched() {
    isolated_by(
        "LD_LIBRARY_PATH",
        || stand_in().join("lib"),
        &[""],
        |_| {
            transform(&open("cpu").unwrap().queue().unwrap()).unwrap();
        },
    );
}

#[test]
fn names_select_devices() {
    isolated(stand_in, &["", "no-backend", "no-card"], |fault| {
        let provider = IcicleProvider::new();
        let id = |selector| provider.open(selector).map(|device| device.info().id.clone());
        let listed: Vec<_> = provider.devices().into_iter().flatten().map(|info| info.id).collect();
        assert_eq!(id(Some("CPU")).unwrap(), "icicle:cpu");
        assert_eq!(id(None).unwrap(), *listed.last().unwrap());
        assert!(matches!(id(Some("cuda:x")), Err(Error::InvalidArgument(_))));
        match fault {
            "no-backend" => assert_unavailable(id(Some("cuda")), &["no CUDA backend"]),
            "no-card" => assert_unavailable(id(Some("cuda")), &["nvidia-smi"]),
            _ => assert_unavailable(id(Some("cuda:1")), &["only icicle:cuda:0"]),
        }
        assert_eq!(listed, ["icicle:cpu", "icicle:cuda:0"][..1 + usize::from(fault.is_empty())]);
    });
}

#[test]
fn what_a_device_lacks_is_unsupported() {
    isolated(stand_in, &["lacks"], |_| {
        let device = open("cuda").unwrap();
        let plan = |operation| device.plan(&[Work::new(operation, FIELD, 2, 1)]).map(drop);
        let queue = device.queue().unwrap();
        let other_field = queue.alloc(Field::Bn254Fr, 1, 1, "a buffer").map(drop);
        for result in
            [plan(Operation::Ntt), plan(Operation::Merkle), transform(&queue), other_field]
        {
            assert!(matches!(result, Err(Error::Unsupported { .. })), "{result:?}");
        }
        plan(Operation::Inverse).unwrap();
    });
}

#[test]
fn an_exception_in_the_check_is_an_error() {
    isolated(stand_in, &["throws"], |_| {
        assert_unavailable(open("cpu"), &["babybear_ntt threw \"the stand-in gives up\""]);
    });
}

#[test]
fn a_later_exception_is_an_error_on_any_thread() {
    isolated(stand_in, &["later-throws", "later-throws-a-number", "later-lacks"], |fault| {
        let message = match fault {
            "later-throws" => "the stand-in gives up",
            "later-lacks" => "not supported",
            _ => "no message",
        };
        let device = triggered().device().clone();
        let fail =
            || assert_unavailable(transform(&device.queue().unwrap()), &[message, "use another"]);
        thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| (0..50).for_each(|_| fail()))))
        });
    });
}

#[test]
fn a_lost_device_is_an_error() {
    isolated(stand_in, &["later-lost", "later-throws-cuda"], |fault| {
        let queue = triggered();
        let mut results = vec![transform(&queue)];
        if fault == "later-lost" {
            results.extend([queue.finish(), queue.alloc(FIELD, 9, 1, "a buffer").map(drop)]);
        }
        for error in results.into_iter().map(Result::unwrap_err) {
            assert!(matches!(&error, Error::DeviceLost(why) if why.contains("driver")), "{error}");
        }
    });
}

#[test]
fn exhausted_memory_is_an_error_and_the_device_goes_on() {
    isolated(stand_in, &["full", "later-throws-bad-alloc"], |fault| {
        let queue = triggered();
        let (result, expected) = match fault {
            "full" => (queue.alloc(FIELD, 9999, 1, "a large buffer").map(drop), "a large buffer"),
            _ => (transform(&queue), "ICICLE's own workspace"),
        };
        let error = result.unwrap_err();
        assert!(
            matches!(&error, Error::OutOfMemory { label, .. } if label.contains(expected)),
            "{error}"
        );
        if fault == "full" {
            transform(&queue).unwrap();
        }
        queue.device().trim().unwrap();
        assert_eq!(queue.device().meter().counters().device_bytes, 0);
    });
}

#[test]
fn a_task_that_the_cpu_backend_skips_is_made_up() {
    isolated(stand_in, &["skips"], |_| {
        let queue = open("cpu").unwrap().queue().unwrap();
        let mut builder = ProgramBuilder::new(FIELD);
        let [left, right] = [0, 1].map(|input| builder.load(input, 0));
        let sum = builder.add(left, right);
        builder.store(0, 0, sum);
        let program = queue.row_program(builder.build().unwrap()).unwrap();
        let data = queue.upload_scalars(FIELD, &numbers(0..10_000), "a column").unwrap();
        queue.map_rows(&program, &[data.view(); 2], None, &[data.view()]).unwrap();
        assert_eq!(queue.download_scalars(data.view()).unwrap(), numbers((0..20_000).step_by(2)));
    });
}
