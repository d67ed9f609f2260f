//! The table of LLVM's opcodes whose effects are known more exactly than their operands show.

use rustc_hash::FxHashMap;
use varloc_target::Layout;

pub(crate) type Table = FxHashMap<String, Opcode>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Opcode {
    pub(crate) form: Form,
    /// The width that it works on.
    pub(crate) bits: u16,
    /// Its destination and source, as Intel's syntax orders them.
    pub(crate) slots: Slots,
}

/// Where an operand of the encoding is among those of MIR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    None,
    Register(u8),
    /// The first of five: base, scale, index, displacement and segment.
    Memory(u8),
    Immediate(u8),
}

pub(crate) type Slots = [Slot; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// Copies the low bits of its source. A wider register is extended in some way.
    Move,
    /// Adds its immediate times this factor, or with none the factor itself.
    Add(i32),
    /// `lea`.
    Address,
    /// Gives zero for two equal registers.
    Difference,
    /// Sets the zero flag by its result.
    Logic,
    /// Writes its destination.
    Compute,
    Compare,
    Test,
    Push,
    Pop,
    Jump,
    Branch,
    Call,
    TailCall,
    ConditionalTailCall,
    Return,
    ZeroUpper,
    InlineAssembly,
    /// Has no code, and changes no register.
    Marker,
    /// Is expanded as the code is printed.
    Pseudo(Layout),
}

const NONE: Slots = [Slot::None; 2];
const R: Slots = [Slot::Register(0), Slot::None];
const M: Slots = [Slot::Memory(0), Slot::None];
const RR: Slots = [Slot::Register(0), Slot::Register(1)];
const RM: Slots = [Slot::Register(0), Slot::Memory(1)];
const RI: Slots = [Slot::Register(0), Slot::Immediate(1)];
const MR: Slots = [Slot::Memory(0), Slot::Register(5)];
const MI: Slots = [Slot::Memory(0), Slot::Immediate(5)];
/// With a destination that is also read, which MIR lists twice.
const TIED_RR: Slots = [Slot::Register(0), Slot::Register(2)];
const TIED_RM: Slots = [Slot::Register(0), Slot::Memory(2)];
const TIED_RI: Slots = [Slot::Register(0), Slot::Immediate(2)];

pub(crate) fn table() -> Table {
    let mut table = Builder(Table::with_capacity_and_hasher(1024, Default::default()));
    [8, 16, 32, 64].into_iter().for_each(|bits| table.integers(bits));
    table.extensions();
    table.vectors();
    table.control();
    table.pseudos();
    table.0
}

struct Builder(Table);

impl Builder {
    /// Adds `stem` with each of the endings, which have spaces between them.
    fn add(&mut self, stem: &str, endings: &str, opcode: Opcode) {
        self.0.extend(endings.split(' ').map(|ending| ([stem, ending].concat(), opcode)));
    }

    fn integers(&mut self, bits: u16) {
        let mut family = |name: &str, rows: &[(&str, Slots, Form)]| {
            let stem = format!("{name}{bits}");
            for &(endings, slots, form) in rows {
                self.add(&stem, endings, Opcode { form, bits, slots });
            }
        };
        let (ri, mi) = ("ri ri8 ri32", "mi mi8 mi32");
        let moves =
            [("rr rr_NOREX", RR), ("rm rm_NOREX", RM), ("mr mr_NOREX", MR), (ri, RI), (mi, MI)];
        family("MOV", &moves.map(|(endings, slots)| (endings, slots, Form::Move)));
        family("CMP", &moves.map(|(endings, slots)| (endings, slots, Form::Compare)));
        family("TEST", &moves.map(|(endings, slots)| (endings, slots, Form::Test)));
        for (name, with_register, with_immediate) in [
            ("ADD", Form::Logic, Form::Add(1)),
            ("SUB", Form::Difference, Form::Add(-1)),
            ("XOR", Form::Difference, Form::Logic),
            ("AND", Form::Logic, Form::Logic),
            ("OR", Form::Logic, Form::Logic),
        ] {
            let rows = [
                ("rr", TIED_RR, with_register),
                ("rm", TIED_RM, Form::Logic),
                ("mr", MR, Form::Logic),
                (ri, TIED_RI, with_immediate),
                (mi, MI, with_immediate),
            ];
            family(name, &rows);
        }
        for (name, form) in [
            ("INC", Form::Add(1)),
            ("DEC", Form::Add(-1)),
            ("NEG", Form::Logic),
            ("NOT", Form::Compute),
        ] {
            family(name, &[("r", R, form), ("m", M, form)]);
        }
        for name in ["SHL", "SHR", "SAR", "ROL"] {
            let stem = format!("{name}{bits}");
            let opcode = |slots| Opcode { form: Form::Compute, bits: 8, slots };
            self.add(&stem, "ri", opcode(TIED_RI));
            self.add(&stem, "rCL r1", opcode(R));
        }
    }

    fn extensions(&mut self) {
        for (to, bits) in [(16, 8), (32, 8), (32, 16), (64, 8), (64, 16), (64, 32)] {
            for name in ["MOVZX", "MOVSX"] {
                let opcode = |slots| Opcode { form: Form::Move, bits, slots };
                self.add(&format!("{name}{to}rr{bits}"), " _NOREX", opcode(RR));
                self.add(&format!("{name}{to}rm{bits}"), " _NOREX", opcode(RM));
            }
        }
        for (name, bits) in [("LEA64r", 64), ("LEA64_32r", 32), ("LEA32r", 32)] {
            self.add(name, "", Opcode { form: Form::Address, bits, slots: RM });
        }
    }

    fn vectors(&mut self) {
        let mut add = |stem: &str, endings, form, bits, slots| {
            self.add(stem, endings, Opcode { form, bits, slots });
        };
        let widths = [("", "", 128), ("V", "", 128), ("V", "Y", 256)];
        let evex_widths = [("V", "Z128", 128), ("V", "Z256", 256), ("V", "Z", 512)];
        for (prefix, suffix, bits) in widths.into_iter().chain(evex_widths) {
            let integers = match suffix.starts_with('Z') {
                true => "DQA32 DQA64 DQU8 DQU16 DQU32 DQU64",
                false => "DQA DQU",
            };
            for name in "APS APD UPS UPD".split(' ').chain(integers.split(' ')) {
                let stem = [prefix, "MOV", name, suffix].concat();
                add(&stem, "rr rr_REV", Form::Move, bits, RR);
                add(&stem, "rm", Form::Move, bits, RM);
                add(&stem, "mr", Form::Move, bits, MR);
            }
            for name in ["XORPS", "XORPD", "PXOR", "PXORD", "PXORQ"] {
                add(&[prefix, name, suffix].concat(), "rr", Form::Difference, bits, TIED_RR);
            }
        }
        // These zero the rest of a register that they write. `movss` between registers merges.
        let scalars = [
            ("MOVSS", 32, "rm rm_alt", RM),
            ("MOVSS", 32, "mr", MR),
            ("MOVSD", 64, "rm rm_alt", RM),
            ("MOVSD", 64, "mr", MR),
            ("MOVDI2PDI", 32, "rm", RM),
            ("MOVPDI2DI", 32, "mr", MR),
            ("MOVQI2PQI", 64, "rm", RM),
            ("MOVPQI2QI", 64, "mr", MR),
        ];
        let crossings = [
            ("MOVDI2PDI MOVPDI2DI MOVDI2SS MOVSS2DI", 32),
            ("MOV64toPQI MOVPQIto64 MOV64toSD MOVSDto64 MOVZPQILo2PQI", 64),
        ];
        let crossings = crossings
            .into_iter()
            .flat_map(|(names, bits)| names.split(' ').map(move |name| (name, bits, "rr", RR)));
        for (name, bits, endings, slots) in scalars.into_iter().chain(crossings) {
            for (prefix, suffix) in [("", ""), ("V", ""), ("V", "Z")] {
                add(&[prefix, name, suffix].concat(), endings, Form::Move, bits, slots);
            }
        }
        add("VZEROUPPER", "", Form::ZeroUpper, 128, NONE);
    }

    fn control(&mut self) {
        let immediate = [Slot::Immediate(0), Slot::None];
        for (stem, endings, form, slots) in [
            ("PUSH64", "r rmr", Form::Push, R),
            ("PUSH64", "i8 i32", Form::Push, immediate),
            ("PUSH64", "rmm", Form::Push, M),
            ("PUSHF64", "", Form::Push, NONE),
            ("POP64", "r rmr", Form::Pop, R),
            ("POPF64", "", Form::Pop, NONE),
            ("JMP_", "1 4", Form::Jump, NONE),
            ("JMP64", "r r_NT r_REX", Form::Jump, R),
            ("JMP64", "m m_NT m_REX", Form::Jump, M),
            ("JCC_", "1 4", Form::Branch, NONE),
            ("CALL64", "pcrel32", Form::Call, NONE),
            ("CALL64", "r r_NT", Form::Call, R),
            ("CALL64", "m m_NT", Form::Call, M),
            ("TAILJMP", "d64", Form::TailCall, NONE),
            ("TAILJMP", "r64 r64_REX", Form::TailCall, R),
            ("TAILJMP", "m64 m64_REX", Form::TailCall, M),
            ("TAILJMP", "d64_CC", Form::ConditionalTailCall, NONE),
            ("RET", "64 I64 Q IQ", Form::Return, NONE),
            ("FENTRY_CALL", "", Form::Compute, NONE),
            ("EH_RETURN64", "", Form::Return, NONE),
            ("PATCHABLE_RET", "", Form::Return, NONE),
            ("IRET64", "", Form::Return, NONE),
        ] {
            self.add(stem, endings, Opcode { form, bits: 64, slots });
        }
    }

    fn pseudos(&mut self) {
        let markers = "CFI_INSTRUCTION EH_LABEL GC_LABEL ANNOTATION_LABEL KILL IMPLICIT_DEF BUNDLE \
            MEMBARRIER Int_MemBarrier ARITH_FENCE FAKE_USE PSEUDO_PROBE LIFETIME_START \
            LIFETIME_END JUMP_TABLE_DEBUG_INFO LOCAL_ESCAPE RELOC_NONE";
        let unbounded = "PATCHABLE_OP PATCHABLE_EVENT_CALL \
            PATCHABLE_TYPED_EVENT_CALL STACKMAP PATCHPOINT STATEPOINT KCFI_CHECK LOCK_PREFIX \
            REP_PREFIX REPNE_PREFIX DATA16_PREFIX REX64_PREFIX XACQUIRE_PREFIX XRELEASE_PREFIX";
        let one = Layout::One(Default::default());
        let bare = "CDQ CQO CWD CBW CWDE CDQE TRAP INT3 NOOP ENDBR64 MFENCE LFENCE SFENCE PAUSE \
            WAIT CPUID RDTSC RDTSCP XGETBV LD_F0 LD_F1 CHS_F ABS_F SQRT_F";
        for (names, form) in [
            (markers, Form::Marker),
            (unbounded, Form::Pseudo(Layout::AtLeast(0))),
            ("PATCHABLE_FUNCTION_ENTER XABORT_DEF EH_SjLj_Setup", Form::Pseudo(Layout::Sequence)),
            (bare, Form::Pseudo(one)),
            // An address, and a call that the linker may rewrite.
            ("TLS_addr64 TLS_base_addr64 TLS_desc64", Form::Pseudo(Layout::Several(2))),
            ("INLINEASM INLINEASM_BR", Form::InlineAssembly),
        ] {
            self.add("", names, Opcode { form, bits: 64, slots: NONE });
        }
    }
}
