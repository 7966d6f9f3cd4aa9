//! Reports side by side.

use lockstep_backend_api::Operation;
use lockstep_conformance::{Comparison, Digest, Level, Outcome, Report, Suite};

use crate::reports::{delegating, flipping};
use crate::run;
use crate::wrapper::{Fault, OnCpu};

const POWERS: &str = "^powers/babybear/ratio";
const CLEAR: &str = "^clear/u32/shape/1x";

fn report(id: &str, seed: u64, filters: &[&str]) -> Report {
    let suite = filters.iter().copied().fold(Suite::new(Level::Tiny).seed(seed), Suite::filter);
    let mut report = suite.run(&Fault::default().device(), &mut |_| {});
    report.device.id = id.into();
    report
}

fn compare<'a>(reports: &[&'a Report]) -> Comparison<'a> {
    Comparison::new(reports.iter().map(|&report| ("file", report)))
}

/// Checks the verdict, and that the text holds all `parts`, with any number of spaces.
#[track_caller]
fn says(reports: &[&Report], agree: bool, parts: &[&str]) {
    let comparison = compare(reports);
    let text = comparison.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(comparison.verdict().is_ok(), agree, "{comparison}");
    assert!(parts.iter().all(|part| text.contains(part)), "{comparison}");
}

#[test]
fn cases_that_one_side_ran_are_named_and_are_no_difference() {
    let (both, one) = (report("a", 1, &[POWERS, CLEAR]), report("b", 1, &[POWERS]));
    let only = "Only a ran 2 cases: clear/u32/shape/1x1 clear/u32/shape/1x33";
    let matrix = "operation a b clear 2 passed not run powers 3 passed 3 passed";
    says(&[&both, &one], true, &[only, matrix, "agree on the 3 cases"]);
}

#[test]
fn one_digest_that_differs_is_found_among_many_reports() {
    let [a, b, mut c] = ["a", "b", "c"].map(|id| report(id, 1, &[POWERS]));
    c.cases[1].digest = Some(Digest::of(b"other"));
    says(&[&a, &b, &c], false, &["powers/babybear/ratio/1 differs", "2 passed, 1 DIFFERENT"]);
    assert!(compare(&[&c, &a, &b]).differing().eq(["powers/babybear/ratio/1"]));
}

#[test]
fn reports_must_be_linked_by_shared_cases() {
    let [powers, clear] = [("p", POWERS), ("c", CLEAR)].map(|(id, cases)| report(id, 1, &[cases]));
    let both = report("both", 1, &[POWERS, CLEAR]);
    says(&[&powers, &clear], false, &["share no case between p and c"]);
    says(&[&powers, &powers, &clear, &clear], false, &["between p #1, p #2 and c #3, c #4"]);
    says(&[&powers, &clear, &both], true, &["p and c share no case", "0 of them in every report"]);
    says(&[&powers, &report("q", 2, &[POWERS])], false, &["their seeds are 1 and 2"]);
    says(&[&powers], false, &["needs two reports"]);

    let mut lacking = report("lacking", 1, &[POWERS]);
    for case in &mut lacking.cases {
        (case.outcome, case.digest) = (Outcome::Unsupported("no".into()), None);
    }
    says(&[&powers, &lacking], false, &["share no case", "3 passed 3 unsupported"]);
}

#[test]
fn agreeing_on_no_bytes_is_no_agreement() {
    let [a, b] =
        ["a", "b"].map(|id| report(id, 1, &["^memory/budget", "^powers/babybear/size/0$"]));
    says(&[&a, &b], false, &["share no case", "gave no output"]);
}

#[test]
fn the_same_wrong_bytes_are_no_agreement() {
    let (sound, wrong) = (report("a", 1, &[POWERS]), run(&flipping(), POWERS));
    says(&[&wrong, &wrong], false, &["cpu #1 failed 3 cases", "one backend on the same kind"]);
    says(&[&sound, &wrong], false, &["differ in 3 of 3", "powers 3 passed 3 FAILED"]);
}

#[test]
fn the_matrix_shows_delegation() {
    let case = "^merkle/babybear/keccak256/width/1$";
    let [set_up, tested] =
        [Operation::Gather, Operation::Merkle].map(|op| run(&delegating(op), case));
    says(&[&set_up, &tested], true, &["merkle 1 with delegated set-up 1 delegated"]);
}

#[test]
fn every_format_escapes_what_a_report_holds() {
    let (plain, mut odd) = (report("a", 1, &[POWERS]), report("<b>&|", 1, &[POWERS]));
    odd.device.description = "two\nlines \u{1b}[2J".into();
    odd.cases[0].name = "<script>/x".into();
    let comparison = compare(&[&plain, &odd]);
    let (html, markdown) = (comparison.to_html(), comparison.to_markdown());
    assert!(html.contains("<th>&lt;b&gt;&amp;|</th>") && !html.contains("<script"), "{html}");
    assert!(markdown.contains("| operation | a | \\<b\\>\\&\\| |\n|---|---|---|\n"), "{markdown}");
    assert!(comparison.to_string().contains("two lines  [2J"));
}
