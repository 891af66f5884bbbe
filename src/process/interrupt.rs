//! Ctrl-C and its kin. The first signal asks us to stop at a safe place; the second ends the process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use super::os;
use crate::model::{Code, Result};

/// The longest that any wait goes without looking for a reason to stop.
pub(super) const TICK: Duration = Duration::from_millis(25);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn install() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // Under `nohup`, the user has asked that closing the terminal stops nothing.
        let hangup = (!os::ignores(SIGHUP)).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
            // Handlers run in this order, so the first sees the flag only on a second signal.
            flag::register_conditional_default(signal, REQUESTED.clone())
                .and_then(|_| flag::register(signal, REQUESTED.clone()))
                .expect("these signals can be caught");
        }
    });
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::SeqCst)
}

pub fn check() -> Result<()> {
    if requested() { Err(Code::Interrupted.error("interrupted")) } else { Ok(()) }
}

pub fn sleep(span: Duration) -> Result<()> {
    let began = Instant::now();
    loop {
        check()?;
        let Some(left) = span.checked_sub(began.elapsed()) else { return Ok(()) };
        thread::sleep(left.min(TICK));
    }
}

/// Calls `attempt` until it gives a value or an error, or a signal comes.
pub fn poll<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    poll_through_signals(|| match attempt()? {
        None => check().map(|()| None),
        found => Ok(found),
    })
}

/// The pause is a tenth of the time waited so far: short waits end promptly, and long ones cost no CPU.
pub(super) fn poll_through_signals<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    loop {
        if let Some(found) = attempt()? {
            return Ok(found);
        }
        thread::sleep((began.elapsed() / 10).clamp(Duration::from_micros(100), TICK));
    }
}
