//! Holds back the signals that end the process, while it has a temporary file.

/// Does `work` to its end. A signal that comes meanwhile then has its usual effect.
#[cfg(unix)]
#[allow(unsafe_code, reason = "no safe interface restores a disposition, which may be to ignore")]
pub(super) fn deferred<T>(work: impl FnOnce() -> T) -> T {
    use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ, c_int, sighandler_t};
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    use std::sync::{Mutex, PoisonError};

    const SIGNALS: [c_int; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ];
    /// A bit for each signal that has come.
    static PENDING: AtomicU32 = AtomicU32::new(0);
    /// All threads share the dispositions.
    static TURN: Mutex<()> = Mutex::new(());

    extern "C" fn note(signal: c_int) {
        PENDING.fetch_or(1 << signal, SeqCst);
    }

    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let handler = note as extern "C" fn(c_int) as sighandler_t;
    // SAFETY: the handler does nothing but an atomic operation.
    let before = SIGNALS.map(|signal| unsafe { libc::signal(signal, handler) });
    let result = work();
    for (signal, disposition) in SIGNALS.into_iter().zip(before) {
        // SAFETY: the process had this disposition before, and `raise` has no precondition.
        unsafe {
            libc::signal(signal, disposition);
            if PENDING.fetch_and(!(1 << signal), SeqCst) & 1 << signal != 0 {
                libc::raise(signal);
            }
        }
    }
    result
}

#[cfg(not(unix))]
pub(super) fn deferred<T>(work: impl FnOnce() -> T) -> T {
    work()
}
