//! The numbers behind the `DW_…` names in metadata.

use varloc_core::source::{BaseEncoding, CallingConvention, Language};
use varloc_ir::{Key, Node};

/// A field that is either a number or the name of one among `codes`.
fn code(
    node: Node<'_>,
    key: Key,
    mut codes: impl Iterator<Item = u16>,
    name_of: impl Fn(u16) -> Option<&'static str>,
) -> Option<u16> {
    match node.word(key) {
        Some(word) => codes.find(|&code| name_of(code) == Some(word)),
        None => node.uint(key)?.try_into().ok(),
    }
}

/// The name of the node's tag.
pub(super) fn tag(node: Node<'_>) -> &str {
    let numbered = || gimli::DwTag(node.uint(Key::Tag)?.try_into().ok()?).static_string();
    node.word(Key::Tag).or_else(numbered).unwrap_or_default()
}

pub(super) fn language(unit: Node<'_>) -> Option<Language> {
    match unit.word(Key::SourceLanguageName) {
        Some("DW_LNAME_C") => Some(Language::C11),
        Some("DW_LNAME_C_plus_plus") => Some(Language::CPP14),
        Some("DW_LNAME_Rust") => Some(Language::RUST),
        _ => code(unit, Key::Language, 1..=u16::MAX, |code| gimli::DwLang(code).static_string())
            .map(Language),
    }
}

/// Whether a function of the language may lack a prototype.
pub(super) fn is_c(language: Language) -> bool {
    use gimli::constants::{
        DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99, DW_LANG_ObjC,
    };
    [DW_LANG_C, DW_LANG_C89, DW_LANG_C99, DW_LANG_C11, DW_LANG_C17, DW_LANG_ObjC]
        .contains(&gimli::DwLang(language.0))
}

pub(super) fn encoding(ty: Node<'_>) -> Option<BaseEncoding> {
    let code = code(ty, Key::Encoding, 1..=0xff, |code| gimli::DwAte(code as u8).static_string())?;
    code.try_into().ok().map(BaseEncoding)
}

/// LLVM's own conventions, numbered from 0xc0.
const LLVM_CONVENTIONS: [&str; 14] = [
    "DW_CC_LLVM_vectorcall",
    "DW_CC_LLVM_Win64",
    "DW_CC_LLVM_X86_64SysV",
    "DW_CC_LLVM_AAPCS",
    "DW_CC_LLVM_AAPCS_VFP",
    "DW_CC_LLVM_IntelOclBicc",
    "DW_CC_LLVM_SpirFunction",
    "DW_CC_LLVM_DeviceKernel",
    "DW_CC_LLVM_Swift",
    "DW_CC_LLVM_PreserveMost",
    "DW_CC_LLVM_PreserveAll",
    "DW_CC_LLVM_X86RegCall",
    "DW_CC_LLVM_M68kRTD",
    "DW_CC_LLVM_PreserveNone",
];

/// A function type's calling convention, unless it is the normal one.
pub(super) fn convention(ty: Node<'_>) -> Option<CallingConvention> {
    if ty.word(Key::Cc) == Some("DW_CC_LLVM_OpenCLKernel") {
        return Some(CallingConvention(0xc7));
    }
    let code = code(ty, Key::Cc, 2..=0xff, |code| match code {
        0xb1 => Some("DW_CC_BORLAND_stdcall"),
        0xb2 => Some("DW_CC_BORLAND_pascal"),
        0xb3 => Some("DW_CC_BORLAND_msfastcall"),
        0xb5 => Some("DW_CC_BORLAND_thiscall"),
        0xc0.. => LLVM_CONVENTIONS.get(usize::from(code - 0xc0)).copied(),
        _ => gimli::DwCc(code as u8).static_string(),
    })?;
    code.try_into().ok().filter(|&code| code > 1).map(CallingConvention)
}
