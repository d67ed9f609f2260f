//! ARM's ELF objects: their relocations and build attributes.

use varloc_target::RelocationKind::{Absolute, StaticBaseOffset, ThreadOffset};
use varloc_target::{Abi, RelocationType};

const EF_ARM_EABI_VER5: u32 = 0x0500_0000;
const SHT_ARM_ATTRIBUTES: u32 = 0x7000_0003;

const R_ARM_ABS32: RelocationType = Absolute.numbered(4, 2);
const R_ARM_SBREL32: RelocationType = StaticBaseOffset.numbered(4, 9);
const R_ARM_TLS_LDO32: RelocationType = ThreadOffset.numbered(4, 106);

const TAG_CPU_RAW_NAME: u32 = 4;
const TAG_CPU_NAME: u32 = 5;
const TAG_ABI_PCS_RW_DATA: u32 = 15;
const TAG_COMPATIBILITY: u32 = 32;
const SB_RELATIVE: u32 = 2;

pub(crate) fn describe_objects(abi: &mut Abi) {
    abi.elf_flags = EF_ARM_EABI_VER5;
    abi.elf_relocations = &[R_ARM_ABS32, R_ARM_SBREL32, R_ARM_TLS_LDO32];
    abi.elf_has_addends = false;
    abi.elf_attributes_type = Some(SHT_ARM_ATTRIBUTES);
}

/// Whether the attributes of the vendor `aeabi` are those of `-frwpi`.
pub(crate) fn has_static_base(mut attributes: &[u8]) -> bool {
    while let Some(tag) = uleb128(&mut attributes) {
        // From tag 32 on, an odd tag has a string.
        let is_text = matches!(tag, TAG_CPU_RAW_NAME | TAG_CPU_NAME) || tag > 32 && tag % 2 == 1;
        let number = if is_text { None } else { uleb128(&mut attributes) };
        if tag == TAG_ABI_PCS_RW_DATA {
            return number == Some(SB_RELATIVE);
        }
        if is_text || tag == TAG_COMPATIBILITY {
            attributes = attributes.splitn(2, |&byte| byte == 0).nth(1).unwrap_or_default();
        }
    }
    false
}

fn uleb128(bytes: &mut &[u8]) -> Option<u32> {
    let digits = bytes.split_off(..=bytes.iter().position(|&byte| byte < 0x80)?)?;
    Some(digits.iter().rfold(0, |value, &digit| value << 7 | u32::from(digit & 0x7f)))
}

#[test]
fn only_the_tag_itself_counts() {
    assert!(has_static_base(b"\x432.09\0\x05cortex-m3\0\x06\x0a\x0f\x02"));
    assert!(!has_static_base(b"\x05\x0f\x02\0\x06\x0f\x02\x00\x0f\x01"));
    assert!(!has_static_base(b"\x20\x01\x0f\x02\0\x0f"));
}
