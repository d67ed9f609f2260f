//! The plugin inside a compiler that links LLVM itself. `cpp/Linked.cpp` is the other side.

#![allow(unsafe_code, reason = "this is the border with the C++")]

use crate::session::Session;
use crate::wire::Writer;
// The linker must put LLVM's libraries after ours.
use llvm_sys as _;
use std::sync::OnceLock;
use varloc_targets::Targets;

static TARGETS: OnceLock<Targets> = OnceLock::new();

/// Makes varloc find the variable locations of all code that this process generates from now on.
///
/// Call it before any thread uses LLVM. Later calls do nothing.
pub fn enable() {
    enable_with(Targets::default());
}

/// Like [`enable`], for these machines.
pub fn enable_with(targets: Targets) {
    TARGETS.get_or_init(|| {
        varlocInstall();
        targets
    });
}

unsafe extern "C" {
    safe fn varlocInstall();
}

struct Peer {
    session: Session,
    reply: Writer,
}

#[unsafe(export_name = "varlocOpen")]
extern "C" fn open() -> Box<Peer> {
    let session = Session::new(TARGETS.wait().clone());
    Box::new(Peer { session, reply: Writer::default() })
}

#[unsafe(export_name = "varlocAnswer")]
unsafe extern "C" fn answer(
    peer: &mut Peer,
    request: *const u8,
    bytes: usize,
    reply_bytes: &mut usize,
) -> *const u8 {
    // SAFETY: the C++ passes a message that is not empty, and does not touch it meanwhile.
    let request = unsafe { std::slice::from_raw_parts(request, bytes) };
    peer.reply.0.clear();
    peer.session.answer(request, &mut peer.reply);
    *reply_bytes = peer.reply.0.len();
    peer.reply.0.as_ptr()
}

#[unsafe(export_name = "varlocClose")]
extern "C" fn close(_: Box<Peer>) {}
