//! The progress bar.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Work that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// A bar on stderr that appears when that is a terminal and the work has become long. Clones
/// share it.
#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    visible: bool,
}

impl Progress {
    pub fn new() -> Self {
        let (bar, visible) = (ProgressBar::hidden(), io::stderr().is_terminal());
        bar.set_length(1);
        if visible {
            let template = "{spinner} [{bar:30}] {pos}/{len} {elapsed:>3} {wide_msg}";
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            bar.set_style(style.progress_chars("=> "));
            let bar = bar.clone();
            // Without a thread there is no bar, and the work goes on.
            let _ = thread::Builder::new().spawn(move || {
                thread::sleep(PATIENCE);
                bar.set_draw_target(ProgressDrawTarget::stderr());
                while !bar.is_finished() {
                    bar.tick();
                    thread::sleep(TICK);
                }
            });
        }
        Progress { bar, visible }
    }

    /// Whether the bar would be seen.
    pub fn is_visible(&self) -> bool {
        self.visible
    }

    /// Says what is being done, after `done` steps of `total`.
    pub fn set(&self, message: &str, done: usize, total: usize) {
        self.bar.set_length(total as u64);
        self.bar.set_position(done as u64);
        self.describe(message);
    }

    /// Says what is being done.
    pub fn describe(&self, message: &str) {
        self.bar.set_message(message.to_owned());
    }

    /// Hides the bar while something else is written.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    /// Removes the bar for good.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
