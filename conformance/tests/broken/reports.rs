//! Digests, delegation and report files.

use lockstep_backend_api::raw::Op;
use lockstep_backend_api::{Device, Error, Field, Operation, Scalar};
use lockstep_backend_cpu::{CpuBackend, CpuOptions, Isa};
use lockstep_conformance::{Answer, Digest, Level, Outcome, Report, Suite};

use crate::run;
use crate::wrapper::{Fault, OnCpu};

const SAMPLE: &str = include_str!("../report-version-1.json");

/// A backend that books one operation as `cpu`'s.
pub fn delegating(operation: Operation) -> Device {
    Fault::in_submit(move |sound, op| {
        if op.operation() == operation {
            sound.meter.count_delegated(operation, op.outputs()[0].element, 1, 0);
        }
        sound.submit(op)
    })
    .device()
}

/// A backend with one wrong bit in every result.
pub fn flipping() -> Device {
    Fault::in_submit(|sound, op| {
        sound.submit(op)?;
        sound.edit(op.outputs()[0], |bytes| bytes[0] ^= 1)
    })
    .device()
}

#[test]
fn a_digest_is_of_the_cells_that_the_device_gave() {
    let digest = |device: &Device, case| run(device, case).cases[0].digest.unwrap();
    let (sound, zeros) = (Fault::default().device(), vec![0; 4 * 257 * 3]);
    // Once without gaps between the columns, and once with them.
    assert_eq!(digest(&sound, "^clear/u32/shape/257x3"), Digest::of(&zeros.repeat(2)));
    assert_eq!(
        digest(&flipping(), "^clear/u32/shape/257x3"),
        Digest::of(&[&[1], &zeros[1..]].concat())
    );
    let zeros = Scalar::from_u64(Field::Goldilocks, 0).stored().repeat(300);
    assert_eq!(digest(&sound, "^inverse/goldilocks/values/zeros"), Digest::of(&zeros));
    assert_eq!(digest(&sound, "^memory/poison/100"), Digest::of(&[]));
}

#[test]
fn digests_depend_on_neither_threads_nor_instructions_nor_allocations() {
    let plain = CpuBackend::with_options(CpuOptions::default().isa(Isa::Portable).threads(3));
    let plain = Device::new(plain.unwrap());
    plain.meter().set_limit(1 << 28);
    let wasteful = Fault::in_submit(|sound, op| {
        sound.meter.reserve(0, "more workspace")?;
        sound.submit(op)
    });
    let filters = ["^memory/*/64$", "^queues/", "^side_by_side/", "^grind/", "^msm/bn254/"];
    let suite = filters.into_iter().fold(Suite::new(Level::Quick), Suite::filter);
    let [one, other] = [plain, wasteful.device()].map(|device| suite.run(&device, &mut |_| {}));
    assert!(one.all_passed() && other.all_passed(), "{one}\n{other}");
    for (one, other) in one.cases.iter().zip(&other.cases) {
        assert_eq!(one.digest, other.digest, "{one}");
        assert_ne!(one.digest, Some(Digest::of(&[])), "{one}");
    }
}

#[test]
fn a_right_result_from_cpu_is_delegated_and_never_passed() {
    let device = delegating(Operation::Inverse);
    let report = run(&device, "^inverse/bn254-fr/apart/*x3$");
    let case = &report.cases[0];
    assert_eq!(case.outcome, Outcome::Delegated("cpu ran inverse on bn254-fr".into()));
    assert_eq!(
        (report.totals().passed, report.all_passed(), case.is_supported()),
        (0, false, false)
    );
    assert_eq!(case.digest, run(&Fault::default().device(), &case.name).cases[0].digest);
    // What an earlier case delegated does not count.
    assert!(run(&device, "^powers/bn254-fr/ratio").all_passed());
}

#[test]
fn delegated_set_up_is_told_from_the_operation_under_test() {
    let case = "^merkle/babybear/keccak256/width/1$";
    let [set_up, tested] = [Operation::Gather, Operation::Merkle]
        .map(|operation| run(&delegating(operation), case).cases.remove(0));
    assert_eq!(set_up.outcome, Outcome::Delegated("cpu ran gather on u32 (set-up)".into()));
    assert!(set_up.is_supported() && !tested.is_supported());
}

#[test]
fn a_wrong_result_from_cpu_fails() {
    let device = Fault::in_submit(|sound, op| {
        sound.meter.count_delegated(op.operation(), op.outputs()[0].element, 1, 0);
        Ok(())
    });
    assert_eq!(run(&device.device(), "^powers/bn254-fr/size/2$").totals().failed, 1);
}

#[test]
fn a_case_without_output_has_no_digest() {
    for error in [Operation::Powers.unsupported("toy", "any"), Error::DeviceLost("gone".into())] {
        let device = Fault::in_submit(move |_, _| Err(error.clone())).device();
        assert_eq!(run(&device, "^powers/bn254-fr/size/2$").cases[0].digest, None);
    }
}

#[test]
fn added_cases_run_at_their_level() {
    let suite = Suite::new(Level::Quick)
        .case(Level::Quick, "mine/right", |_, _| Ok(Answer::new(vec![1], Ok(()))))
        .case(Level::Tiny, "mine/wrong", |_, _| Ok(Answer::new(vec![2], Err("it is 2".into()))))
        .case(Level::Default, "mine/big", |_, _| unreachable!())
        .filter("^mine/");
    let report = suite.run(&Fault::default().device(), &mut |_| {});
    let found: Vec<_> = report.cases.into_iter().map(|case| (case.outcome, case.digest)).collect();
    let expected = [(Outcome::Failed("it is 2".into()), [2]), (Outcome::Passed, [1])];
    assert_eq!(found, expected.map(|(outcome, bytes)| (outcome, Some(Digest::of(&bytes)))));
}

#[test]
fn a_report_of_a_lost_device_is_read_as_it_was_written() {
    let device = Fault::in_submit(|sound, op| match op {
        Op::Inverse { .. } => Err(Error::DeviceLost("gone".into())),
        _ => sound.submit(op),
    });
    let report = run(&device.device(), "/bn254-fr/*/1x1$");
    let read = Report::from_json(report.to_json()).unwrap();
    assert!(read.totals().passed > 0 && read.totals().not_run > 0, "{read}");
    assert_eq!((read.to_json(), read.to_string()), (report.to_json(), report.to_string()));
}

/// If the digests change, reports of two releases no longer compare: rename the cases instead.
#[test]
fn version_1_stays_readable_and_its_digests_stay_true() {
    let old = Report::from_json(format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))).unwrap();
    assert_eq!(
        old.totals().to_string(),
        "5 passed, 1 delegated, 1 failed, 1 unsupported, 1 skipped"
    );
    assert_eq!((old.level, old.seed, old.device.driver.as_str()), (Level::Quick, 1, "toy 1.0"));
    let device = Fault::default().device();
    for case in old.cases.iter().filter(|case| case.outcome.is_right()) {
        assert_eq!(
            run(&device, &format!("^{}$", case.name)).cases[0].digest,
            case.digest,
            "{case}"
        );
    }
}

#[test]
fn damaged_foreign_and_newer_reports_are_refused() {
    let changed = |from, to| SAMPLE.replacen(from, to, 1);
    for (text, cause) in [
        (String::new(), "it is empty"),
        ("a,b\n1,2".into(), "it is not JSON"),
        ("[1, 2]".into(), "it lacks \"format\""),
        ("{\"version\": 1}\n{\"version\": 1}".into(), "it lacks \"format\""),
        (SAMPLE[..SAMPLE.len() / 2].into(), "damaged: EOF"),
        (SAMPLE.repeat(2), "damaged: trailing characters"),
        (
            changed("\"version\": 1", "\"version\": 2"),
            "version 2, and this Lockstep reads version 1",
        ),
        (changed("\"version\": 1", "\"version\": \"x\""), "its version is \"x\""),
        (changed("\"seed\"", "\"sead\""), "missing field `seed`"),
        (changed("\"passed\"", "\"fine\""), "unknown outcome \"fine\""),
        (changed("\"digest\": \"", "\"digest\": \"0"), "not 64 hexadecimal digits"),
        (changed("\"digest\"", "\"other\""), "has no digest"),
        (changed("powers/bn254-fr/size/2", "ntt/goldilocks/coset/2^5"), "occurs twice"),
    ] {
        let error = Report::from_json(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
