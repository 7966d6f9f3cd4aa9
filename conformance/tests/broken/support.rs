//! The support matrix notices a loss.

use lockstep_backend_api::Operation;
use lockstep_backend_api::raw::Op;
use lockstep_conformance::{Support, assert_support};

use crate::reports::{delegating, flipping};
use crate::run;
use crate::wrapper::{Fault, OnCpu};

const INVERSE: &str = "^inverse/babybear/apart/*x1$";

#[test]
#[should_panic(expected = "delegated inverse/babybear/apart/1x1: cpu ran inverse on babybear")]
fn an_operation_that_is_now_delegated_fails_the_tests() {
    assert_support("support/wgpu.txt", &run(&delegating(Operation::Inverse), INVERSE));
}

#[test]
fn a_refusal_a_failure_or_a_report_without_recorded_cases_is_no_support() {
    let support = Support::open("support/cuda.txt").unwrap();
    let refusing = || Fault::in_submit(|_, op| Err(op.operation().unsupported("toy", "any")));
    for (report, cause) in [
        (run(&refusing().device(), INVERSE), "no longer supports 3"),
        (run(&flipping(), INVERSE), "FAILED inverse/babybear/apart/1x1"),
        (run(&Fault::default().device(), "^memory/budget"), "holds no case"),
        (run(&refusing().device(), "^inverse/babybear/apart/0x1$"), "holds no case"),
    ] {
        let error = support.check(&report).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(support.clone().update(&run(&flipping(), INVERSE)).is_err());
}

#[test]
fn an_update_records_cases_where_support_depends_on_the_shape() {
    let short = Fault::in_submit(|sound, op| match op {
        Op::Inverse { input, .. } if input.layout.rows > 1 => {
            Err(Operation::Inverse.unsupported("toy", "long columns"))
        }
        _ => sound.submit(op),
    });
    let (sound, mut support) = (Fault::default().device(), Support::default());
    let (whole, partial) = (run(&sound, INVERSE), run(&short.device(), INVERSE));
    support.update(&run(&sound, "^powers/babybear/ratio")).unwrap();
    support.update(&whole).unwrap();
    let before = support.clone();
    assert!(support.to_string().ends_with(" 1\ninverse: babybear\npowers: babybear"), "{support}");
    assert!(support.check(&partial).is_err());

    support.update(&partial).unwrap();
    let cases = "case: inverse/babybear/apart/1x1";
    assert!(support.to_string().ends_with(&format!(" 1\npowers: babybear\n{cases}")), "{support}");
    assert_eq!(support.check(&partial).unwrap(), 1);
    assert!(support.check(&run(&delegating(Operation::Inverse), INVERSE)).is_err());
    support.update(&whole).unwrap();
    assert_eq!(support, before);
}
