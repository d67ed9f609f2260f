//! Runs lowered programs on gimli's evaluator.

use gimli::{EvaluationResult, Value, ValueType};
use varloc_expr::{BaseType, Dialect, DwarfOp};

const UNSIGNED_TYPE: u8 = 1;
const SIGNED_TYPE: u8 = 2;
const WORD_TYPE: u8 = 3;

/// The entry that a program leaves, given the content of each register.
pub(crate) fn run(program: &[DwarfOp], registers: &[u64], dialect: Dialect) -> u64 {
    let address_size = (dialect.address_bits / 8) as u8;
    let encoding =
        gimli::Encoding { format: gimli::Format::Dwarf32, version: dialect.version, address_size };
    let bytes = encode(program);
    let slice = gimli::EndianSlice::new(&bytes, gimli::LittleEndian);
    let mut evaluation = gimli::Expression(slice).evaluation(encoding);
    let mut state = evaluation.evaluate();
    loop {
        state = match state.unwrap_or_else(|error| panic!("{error}: {program:?}")) {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresRegister { register, base_type } => {
                let content = registers[usize::from(register.0)];
                let typed = base_type.0 != 0;
                evaluation.resume_with_register(if typed {
                    Value::U64(content)
                } else {
                    Value::Generic(content)
                })
            }
            EvaluationResult::RequiresMemory { address, size, .. } => evaluation
                .resume_with_memory(Value::Generic(crate::memory(address, size).unwrap() as u64)),
            EvaluationResult::RequiresBaseType(offset) => {
                assert!(dialect.version >= 5, "a conversion before DWARF 5: {program:?}");
                evaluation.resume_with_base_type(match offset.0 as u8 {
                    UNSIGNED_TYPE => ValueType::U64,
                    SIGNED_TYPE => ValueType::I64,
                    WORD_TYPE => ValueType::U32,
                    _ => ValueType::Generic,
                })
            }
            other => panic!("unexpected request {other:?}"),
        };
    }
    let address_mask = crate::mask(dialect.address_bits) as u64;
    evaluation.value_result().unwrap().to_u64(address_mask).unwrap()
}

fn encode(program: &[DwarfOp]) -> Vec<u8> {
    use gimli::leb128::write::Leb128;
    let mut bytes = Vec::new();
    let unsigned = |value| Leb128::unsigned(value).bytes().to_vec();
    let signed = |value| Leb128::signed(value).bytes().to_vec();
    for &op in program {
        let (code, arguments) = match op {
            DwarfOp::Simple(code) => (gimli::DwOp(code), vec![]),
            DwarfOp::Constu(value) => (gimli::DW_OP_constu, unsigned(value)),
            DwarfOp::Consts(value) => (gimli::DW_OP_consts, signed(value)),
            DwarfOp::PlusUconst(value) => (gimli::DW_OP_plus_uconst, unsigned(value)),
            DwarfOp::Pick(index) => (gimli::DW_OP_pick, vec![index]),
            DwarfOp::DerefSize(size) => (gimli::DW_OP_deref_size, vec![size]),
            DwarfOp::BaseRegister(number, offset) => {
                (gimli::DW_OP_bregx, [unsigned(number.into()), signed(offset)].concat())
            }
            DwarfOp::TypedRegister(number, _) => {
                (gimli::DW_OP_regval_type, vec![number as u8, UNSIGNED_TYPE])
            }
            DwarfOp::Convert(None) => (gimli::DW_OP_convert, vec![0]),
            DwarfOp::Convert(Some(BaseType::I64)) => (gimli::DW_OP_convert, vec![SIGNED_TYPE]),
            DwarfOp::Convert(Some(BaseType::Word)) => (gimli::DW_OP_convert, vec![WORD_TYPE]),
            DwarfOp::Convert(Some(_)) => (gimli::DW_OP_convert, vec![UNSIGNED_TYPE]),
            _ => panic!("unexpected operation {op:?}"),
        };
        bytes.push(code.0);
        bytes.extend(arguments);
    }
    bytes
}
