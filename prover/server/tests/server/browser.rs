//! Headless Chromium, driven through the pipes of its DevTools protocol.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rig::eventually;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update \
                     --no-proxy-server --remote-debugging-pipe";

pub struct Browser {
    process: Child,
    messages: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Exceptions that the page did not catch, and what its security policy blocked.
    pub faults: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        // Chromium reads commands from descriptor 3, and answers on 4.
        command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#]);
        command.arg(env::var_os("LOCKSTEP_CHROMIUM").unwrap_or("chromium".into()));
        command.args(FLAGS.split(' ')).arg(format!("--user-data-dir={}", profile.path().display()));
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        // SAFETY: the call has no preconditions.
        if unsafe { libc::geteuid() } == 0 {
            command.arg("--no-sandbox");
        }
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (messages, faults) = (BufReader::new(process.stdout.take().unwrap()), Vec::new());
        let mut browser =
            Browser { process, messages, session: None, calls: 0, faults, _profile: profile };
        let page = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": page["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.call("Page.navigate", json!({ "url": url }));
        browser.until(&format!("location.href == '{url}' && document.readyState == 'complete'"));
        browser
    }

    fn send(&mut self, method: &str, params: Value) -> std::io::Result<()> {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes())
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).expect("Chromium is installed and starts");
        loop {
            let mut bytes = Vec::new();
            self.messages.read_until(0, &mut bytes).unwrap();
            bytes.pop().expect("Chromium is installed and starts");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.calls {
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["source"] == "security"
            {
                self.faults.push(message);
            }
        }
    }

    /// The value of a JavaScript expression, or null if it throws.
    pub fn value(&mut self, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    #[track_caller]
    pub fn until(&mut self, condition: &str) {
        eventually(condition, || self.value(&format!("!!({condition})")) == true);
    }

    /// Waits until a visible element shows a text.
    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        let (selector, text) = (json!(selector), json!(text));
        self.until(&format!(
            "[...document.querySelectorAll({selector})]\
             .some((node) => node.checkVisibility() && node.innerText.includes({text}))"
        ));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session = None;
        let _ = self.send("Browser.close", json!({}));
        let _ = self.process.wait();
    }
}
