//! The registers of x86-64, with the System V calling convention.

use super::{InQemu, Register, Registers};

const RSP: u16 = 7;
const RIP: u16 = 16;
const XMM0: u16 = 17;

/// Where qemu puts each register up to `rip`, in words, and `xmm0`, in bytes.
const QEMU_ORDER: [usize; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16];
const QEMU_XMM0_OFFSET: usize = 348;

/// Names in the order of their DWARF numbers, with their shift and width.
const GENERAL: [(&str, u32, u32); 5] = [
    ("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15", 0, 64),
    ("eax edx ecx ebx esi edi ebp esp r8d r9d r10d r11d r12d r13d r14d r15d", 0, 32),
    ("ax dx cx bx si di bp sp r8w r9w r10w r11w r12w r13w r14w r15w", 0, 16),
    ("al dl cl bl sil dil bpl spl r8b r9b r10b r11b r12b r13b r14b r15b", 0, 8),
    ("ah dh ch bh", 8, 8),
];

pub(crate) struct X86;

impl Registers for X86 {
    fn named(&self, name: &str) -> Option<Register> {
        let general = GENERAL.iter().find_map(|&(names, shift, bits)| {
            let number = names.split(' ').position(|it| it == name)? as u16;
            Some(Register { number, shift, bits })
        });
        general.or(Register::in_bank(name, "xmm", XMM0, 128))
    }

    fn bytes(&self, number: u16) -> usize {
        if number < XMM0 { 8 } else { 16 }
    }

    fn stack_pointer(&self) -> u16 {
        RSP
    }

    fn program_counter(&self) -> u16 {
        RIP
    }

    fn link_register(&self) -> Option<u16> {
        None
    }

    fn return_address_bytes(&self) -> u64 {
        8
    }

    fn entry_registers(&self) -> Vec<u16> {
        (0..16).chain(XMM0..XMM0 + 8).collect()
    }

    fn is_scratch(&self, number: u16) -> bool {
        !matches!(number, 3 | 6 | RSP | 12..=15)
    }

    fn in_qemu(&self, number: u16) -> Option<InQemu> {
        let offset = match number {
            ..=RIP => 8 * QEMU_ORDER[usize::from(number)],
            XMM0..33 => QEMU_XMM0_OFFSET + 16 * usize::from(number - XMM0),
            _ => return None,
        };
        Some(InQemu::Core { offset })
    }

    fn scratch_in_gdb(&self) -> Vec<(String, u32)> {
        let general = "rax rcx rdx rsi rdi r8 r9 r10 r11".split(' ').map(String::from);
        let halves = (0..32).map(|n| format!("xmm{}[{}]", n / 2, n % 2));
        general.chain(halves).map(|name| (name, 64)).collect()
    }

    /// The registers in qemu's order. By qemu's own description, gdb reads another register
    /// wherever DWARF names a vector register.
    fn gdb_description(&self) -> Option<String> {
        let numbered = |stem, count| (0..count).map(|n| format!("{stem}{n} ")).collect::<String>();
        let groups = [
            ("core", "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15", 64, "int64"),
            ("core", "rip", 64, "code_ptr"),
            ("core", "eflags cs ss ds es fs gs", 32, "int32"),
            ("segments", "fs_base gs_base", 64, "int64"),
            ("system", "k_gs_base cr0 cr2 cr3 cr4 cr8 efer", 64, "int64"),
            ("core", &numbered("st", 8), 80, "i387_ext"),
            ("core", "fctrl fstat ftag fiseg fioff foseg fooff fop", 32, "int32"),
            ("sse", &numbered("xmm", 16), 128, "halves"),
            ("sse", "mxcsr", 32, "int32"),
        ];
        let registers = groups.iter().flat_map(|&(feature, names, bits, kind)| {
            names.split_whitespace().map(move |name| (feature, name, bits, kind))
        });
        let mut text = String::from("<target><architecture>i386:x86-64</architecture>");
        for feature in ["core", "sse", "segments", "system"] {
            text += &format!(
                r#"<feature name="org.gnu.gdb.i386.{feature}"><vector id="halves" type="int64" count="2"/>"#
            );
            for (number, (_, name, bits, kind)) in
                registers.clone().enumerate().filter(|it| it.1.0 == feature)
            {
                text += &format!(
                    r#"<reg name="{name}" bitsize="{bits}" type="{kind}" regnum="{number}"/>"#
                );
            }
            text += "</feature>";
        }
        Some(text + "</target>")
    }
}
