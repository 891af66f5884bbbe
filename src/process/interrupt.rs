//! Ctrl-C and its kin. The first signal asks us to stop at a safe place; the second ends the process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::time::{Duration, Instant};
use std::{io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::Signals;

use super::os;
use crate::model::{Code, Result};

/// The longest that any wait goes without looking for a reason to stop.
pub(super) const TICK: Duration = Duration::from_millis(25);

/// One Ctrl-C reaches us twice: from the terminal, and from the `git` that started us and passes
/// signals on. So a signal counts as a second one only this long after the first.
const ECHO: Duration = Duration::from_millis(500);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn install() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| catch().expect("these signals can be caught"));
}

fn catch() -> io::Result<()> {
    // Under `nohup`, the user has asked that closing the terminal stops nothing.
    let signals: &[i32] = if os::ignores(SIGHUP) { &[SIGINT, SIGTERM] } else { &[SIGINT, SIGTERM, SIGHUP] };
    let mut arrivals = Signals::new(signals)?;
    let fatal = Arc::<AtomicBool>::default();
    for &signal in signals {
        flag::register(signal, REQUESTED.clone())?;
        flag::register_conditional_default(signal, fatal.clone())?;
    }
    thread::spawn(move || {
        arrivals.forever().next();
        thread::sleep(ECHO);
        fatal.store(true, Ordering::SeqCst);
    });
    Ok(())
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
pub(super) fn poll_through_signals<T, E>(mut attempt: impl FnMut() -> Result<Option<T>, E>) -> Result<T, E> {
    let began = Instant::now();
    loop {
        if let Some(found) = attempt()? {
            return Ok(found);
        }
        thread::sleep((began.elapsed() / 10).clamp(Duration::from_micros(100), TICK));
    }
}
