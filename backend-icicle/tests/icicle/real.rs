//! Conformance on the ICICLE in `LOCKSTEP_ICICLE_DIR`, without delegation.

use std::env;

use lockstep_backend_api::raw::BackendProvider;
use lockstep_backend_icicle::IcicleProvider;
use lockstep_conformance::{Level, Outcome, Suite};

fn conforms(selector: &str) {
    let device = IcicleProvider::new().open(Some(selector)).unwrap();
    let level = match env::var("LEVEL").as_deref() {
        Ok("tiny") => Level::Tiny,
        Ok("default") => Level::Default,
        _ => Level::Quick,
    };
    let mut suite = Suite::new(level);
    for filter in env::var("FILTER").unwrap_or_default().split_whitespace() {
        suite = suite.filter(filter);
    }
    let report = suite.run(&device, &mut |case| println!("{case} {:.1?}", case.time));
    let any = |is: fn(&Outcome) -> bool| report.cases.iter().any(|case| is(&case.outcome));
    assert!(!any(|outcome| matches!(outcome, Outcome::Failed(_))), "{report}");
    assert!(any(|outcome| matches!(outcome, Outcome::Passed)), "{report}");
}

#[test]
#[ignore = "needs ICICLE"]
fn real_icicle_conforms_on_the_cpu() {
    conforms("cpu");
}

#[test]
#[ignore = "needs ICICLE with its CUDA backend, and a card"]
fn real_icicle_conforms_on_cuda() {
    conforms("cuda");
}
