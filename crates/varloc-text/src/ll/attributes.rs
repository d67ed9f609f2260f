//! Reads the attributes of a function or call that limit its side effects.

use crate::cursor::Cursor;
use std::ops::BitOrAssign;
use varloc_ir::Function;
use varloc_ir::ssa::{Call, Effects};

/// A set of such attributes. Those of a call and of its callee are combined.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Attributes(u8);

const NO_READS: u8 = 1;
const NO_WRITES: u8 = 2;
const ARGUMENT_MEMORY: u8 = 4;
const NO_UNWIND: u8 = 8;
const WILL_RETURN: u8 = 16;
const SPECULATABLE: u8 = 32;
const CONVERGENT: u8 = 64;

/// Intrinsics that only compute. LLVM knows so even if the declaration does not say it.
const PURE_INTRINSICS: &[&str] = &[
    "abs.",
    "smax.",
    "smin.",
    "umax.",
    "umin.",
    "scmp.",
    "ucmp.",
    "fshl.",
    "fshr.",
    "bswap.",
    "bitreverse.",
    "ctlz.",
    "cttz.",
    "ctpop.",
    "sadd.",
    "uadd.",
    "ssub.",
    "usub.",
    "smul.",
    "umul.",
    "fabs.",
];

impl Attributes {
    /// Reads attributes as written, and ignores those that say nothing of side effects.
    pub(super) fn read(text: &str) -> Attributes {
        let mut cursor = Cursor::new(text, 0..text.len());
        let mut set = 0;
        while let Ok(token) = cursor.token() {
            set |= match token {
                "readnone" => NO_READS | NO_WRITES,
                "readonly" => NO_WRITES,
                "writeonly" => NO_READS,
                "argmemonly" => ARGUMENT_MEMORY,
                "nounwind" => NO_UNWIND,
                "willreturn" => WILL_RETURN,
                "speculatable" => SPECULATABLE | WILL_RETURN,
                "convergent" => CONVERGENT,
                "memory" => cursor.token().map_or(0, memory),
                _ => 0,
            };
        }
        Attributes(set)
    }

    pub(super) fn of_function(function: &Function) -> Attributes {
        let mut set = function.attributes.iter().fold(0, |set, text| set | Self::read(text).0);
        if let Some(intrinsic) = function.name.strip_prefix("llvm.") {
            set |= Self::of_intrinsic(intrinsic).0;
            // Files older than `willreturn` take this for granted.
            if set & NO_WRITES != 0 && !function.has_attribute("noreturn") {
                set |= WILL_RETURN;
            }
        }
        Attributes(set)
    }

    /// What follows from the name after `llvm.`, which is all that an undeclared intrinsic has.
    pub(super) fn of_intrinsic(name: &str) -> Attributes {
        let is_pure = PURE_INTRINSICS.iter().any(|prefix| name.starts_with(prefix));
        Attributes(if is_pure {
            NO_READS | NO_WRITES | NO_UNWIND | SPECULATABLE | WILL_RETURN
        } else {
            0
        })
    }

    pub(super) fn call(self, arguments: u32, has_bundles: bool, must_tail: bool) -> Call {
        let has = |promise| self.0 & promise != 0;
        Call {
            arguments,
            effects: Effects {
                reads: !has(NO_READS) || has_bundles,
                writes: !has(NO_WRITES) || has_bundles,
                may_unwind: !has(NO_UNWIND),
                may_not_return: !has(WILL_RETURN),
            },
            argument_memory_only: has(ARGUMENT_MEMORY) && !has_bundles,
            speculatable: has(SPECULATABLE),
            pinned: has(CONVERGENT) || has_bundles || must_tail,
        }
    }
}

impl BitOrAssign for Attributes {
    fn bitor_assign(&mut self, other: Attributes) {
        self.0 |= other.0;
    }
}

/// The attributes that `memory(read, argmem: readwrite)` and the like imply.
fn memory(list: &str) -> u8 {
    let parts = list.trim_matches(['(', ')']).split(',');
    parts.fold(NO_READS | NO_WRITES | ARGUMENT_MEMORY, |set, part| {
        let (place, access) = part.split_once(':').unwrap_or(("", part));
        let argument = if place.trim() == "argmem" { ARGUMENT_MEMORY } else { 0 };
        set & match access.trim() {
            "none" => set,
            "read" => NO_WRITES | argument,
            "write" => NO_READS | argument,
            _ => argument,
        }
    })
}
