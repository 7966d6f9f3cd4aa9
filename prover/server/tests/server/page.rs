//! The live page, in a browser.

use std::fs;

use lockstep_server::Token;
use serde_json::Value;

use crate::browser::Browser;
use crate::rig::{JOBS, Mode, Rig, TEST};

#[test]
#[ignore = "needs Chromium"]
fn chromium_follows_the_queue_the_memory_the_device_and_the_waterfall() {
    let mut rig = Rig::start();
    let mut browser = Browser::open(&format!("http://{}/", rig.address));
    browser.sees("#health", "serving");
    browser.sees("#queue", "No job is waiting.");
    browser.sees("#keys", "sudoku");
    browser.value("document.getElementById('window').value = 60");

    rig.device.set(Mode::Held);
    let ids: Vec<_> = (0..15).map(|seed| rig.submit(seed)).collect();
    browser.sees("#queue", "and 3 more");
    browser.sees("#queue", &ids[0][..6]);
    browser.sees("#keys", "cpu (loading)");
    rig.device.set(Mode::Working);
    browser.sees("#done", "15");
    browser.sees("#ended", "done");
    browser.sees(".gauge", "% busy");
    browser.sees(".gauge", "device cpu");
    for stage in ["synthesis", "upload", "compute", "finish", "load key", "busy"] {
        let bar = format!(r#"document.querySelector('.track [data-stage="{stage}"]')"#);
        browser.until(&format!("{bar}.getBoundingClientRect().width >= 1"));
    }
    assert_eq!(browser.faults, [] as [Value; 0]);

    rig.server = None;
    browser.sees("#health", "the server does not answer");
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_shows_names_as_text() {
    let rig = Rig::start();
    let name = r#""><img src=x onerror=document.title=1>&amp;"#;
    fs::write(rig.path(&format!("keys/{name}.zkey")), &TEST.zkey).unwrap();
    fs::write(rig.path(&format!("keys/broken{name}.zkey")), "<html>").unwrap();
    let escaped: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let mut wrong = TEST.witness(0);
    wrong[500] ^= 1;
    rig.device.set(Mode::Held);
    rig.post(&format!("/v1/keys/{escaped}/jobs")).send(&wrong).id();

    let mut browser = Browser::open(&format!("http://{}/", rig.address));
    browser.sees("#queue", name);
    browser.sees("#keys", &format!("broken{name}"));
    rig.device.set(Mode::Working);
    browser.sees("#ended", &format!("does not satisfy the circuit of {name}"));
    assert_eq!(browser.value("document.images.length + document.title"), "0Lockstep");
    assert_eq!(browser.faults, [] as [Value; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_asks_for_the_token() {
    let rig = Rig::with(|config| config.token = Some(Token::new("s3cret").unwrap()));
    let mut browser = Browser::open(&format!("http://{}/", rig.address));
    browser.sees("#login", "needs its token");
    for (token, health) in [("wrong", "wrong token"), ("s3cret", "serving")] {
        assert_eq!(browser.value("document.body.innerText.includes('sudoku')"), false);
        browser.value(&format!("token.value = '{token}'; login.requestSubmit()"));
        browser.sees("#health", health);
    }
    browser.sees("#keys", "sudoku");
    assert_eq!(browser.value("login.checkVisibility()"), false);
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_cannot_submit_from_another_origin() {
    let (rig, other) = (Rig::start(), Rig::start());
    let mut browser = Browser::open(&format!("http://{}/healthz", other.address));
    // A body without a type is sent with no preflight, so only the server can refuse it.
    let (body, options) = (TEST.witness(0), "method: 'POST', mode: 'no-cors'");
    for (target, stored) in [(&rig, 0), (&other, 1)] {
        let url = format!("http://{}{JOBS}", target.address);
        browser.value(&format!("fetch('{url}', {{ {options}, body: new Uint8Array({body:?}) }})"));
        assert_eq!(target.stored().len(), stored);
    }
    assert_eq!(
        rig.metric(r#"http_requests_total{route="/v1/keys/{name}/jobs",status="403"}"#),
        1.0
    );
}
