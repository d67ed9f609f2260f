//! The code is Cranelift's own, and every instruction of it can be unwound.

use super::{Body, Fixture, TRIPLES, isa, signature};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64, I128};
use cranelift_codegen::ir::{
    BlockArg, ExceptionTableData, ExceptionTableItem, InstBuilder, JumpTableData, StackSlotData,
    StackSlotKind, TrapCode, Type,
};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_module::Module;
use cranelift_object::object::{File, Object, ObjectSection};
use fastrand::Rng;
use gimli::{BaseAddresses, CfaRule, CieOrFde, RegisterRule, UnwindContext, UnwindSection};

pub(super) const TYPES: [Type; 7] = [I8, I16, I32, I64, I128, F32, F64];
const BLOCKS: usize = 8;

/// Blocks that assign variables of every type, and end in every way, with any edges between them.
pub(super) fn random_body(body: &mut Body<'_>, rng: &mut Rng) {
    let parameters = body.parameters.clone().into_iter().zip(TYPES);
    let variables = parameters.cycle().take(3 * TYPES.len()).map(|(value, ty)| {
        let variable = body.builder.declare_var(ty);
        body.builder.def_var(variable, value);
        (variable, body.define(value), ty)
    });
    let variables: Vec<_> = variables.collect();
    // Offsets in a large frame take more than one instruction.
    let size = [0, 40, 5_000, 200_000][rng.usize(..4)];
    body.builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, size, 3));
    let blocks = [(); BLOCKS].map(|()| body.builder.create_block());
    body.at(2);
    body.builder.ins().jump(blocks[0], &[]);
    for (block, line) in blocks.into_iter().zip((10..).step_by(10)) {
        body.builder.switch_to_block(block);
        if rng.u32(..6) == 0 {
            body.builder.set_cold_block(block);
        }
        for line in line..line + rng.u32(..8) {
            body.at(line);
            let index = rng.usize(..variables.len());
            let (variable, local, ty) = variables[index];
            let [a, b] = [variable, variables[(index + TYPES.len()) % variables.len()].0];
            let [a, b] = [a, b].map(|it| body.builder.use_var(it));
            let value = match (rng.u32(..4), ty.is_int()) {
                (0, _) => (body.call(line, &[a, b]), b).1,
                (1, true) if ty == I64 => body.builder.ins().get_return_address(I64),
                (1 | 2, true) => body.builder.ins().iadd(a, b),
                (_, true) => body.builder.ins().imul(a, b),
                (_, false) => body.builder.ins().fmul(a, b),
            };
            body.builder.def_var(variable, value);
            body.assign(local, value);
        }
        body.at(line + 9);
        let [one, other] = [(); 2].map(|()| blocks[rng.usize(..BLOCKS)]);
        let [index, word] = [2, 3].map(|at| body.builder.use_var(variables[at].0));
        match rng.u32(..12) {
            0 => body.leave(line + 9),
            1 => _ = body.builder.ins().trap(TrapCode::INTEGER_OVERFLOW),
            2 => {
                let count = rng.usize(..12);
                let callee = body.import(&signature(CallConv::Tail, &vec![I64; count]));
                body.builder.ins().return_call(callee, &vec![word; count]);
            }
            3 | 4 => {
                let callee = body.import(&signature(CallConv::Tail, &[I64; 8]));
                let dfg = &mut body.builder.func.dfg;
                let [normal, handler] =
                    [one, other].map(|it| dfg.block_call(it, &[] as &[BlockArg]));
                let handlers = [ExceptionTableItem::Default(handler)];
                let table =
                    ExceptionTableData::new(dfg.ext_funcs[callee].signature, normal, handlers);
                let table = dfg.exception_tables.push(table);
                body.builder.ins().try_call(callee, &[word; 8], table);
            }
            5 | 6 => {
                let edges = [one, other, one].map(|it| body.builder.func.dfg.block_call(it, &[]));
                let table =
                    body.builder.create_jump_table(JumpTableData::new(edges[0], &edges[1..]));
                body.builder.ins().br_table(index, table);
            }
            7 => _ = body.builder.ins().jump(one, &[]),
            _ => _ = body.builder.ins().brif(word, one, &[], other, &[]),
        }
    }
}

#[test]
fn random_functions_keep_their_code_and_unwind_everywhere() {
    let mut located = 0;
    for seed in 0..90 {
        let opt_level = ["speed", "speed_and_size", "none"][seed as usize % 3];
        let machine = seed as usize / 3 % 3;
        let mut fixture = Fixture::on(
            isa(TRIPLES[machine], opt_level),
            signature(CallConv::Tail, &TYPES),
            |body| {
                random_body(body, &mut Rng::with_seed(seed));
            },
        );
        let mut plain = cranelift_codegen::Context::for_function(fixture.context.func.clone());
        let plain = plain.compile(fixture.module.isa(), &mut ControlPlane::default()).unwrap();
        let ours = fixture.define().unwrap();
        assert_eq!(ours.code_buffer(), plain.code_buffer(), "seed {seed}");
        assert_eq!(ours.buffer.relocs(), plain.buffer.relocs(), "seed {seed}");
        assert_eq!(ours.buffer.traps(), plain.buffer.traps(), "seed {seed}");

        let function = fixture.function();
        assert!(!function.frame_base.is_empty(), "seed {seed}");
        // Cranelift notes a tail call's site on only some machines.
        let is_tail = |&end: &u32| {
            function
                .calls
                .iter()
                .any(|it| it.is_tail && (it.code.start - 4..=it.code.end).contains(&end.into()))
        };
        let decoded =
            function.calls.iter().map(|call| call.code.end as u32).filter(|it| !is_tail(it));
        let sites = plain.buffer.call_sites().map(|it| it.ret_addr).filter(|it| !is_tail(it));
        assert!(decoded.eq(sites), "seed {seed}");
        let is_located = |it: &&crate::source::Variable| matches!(&it.whereabouts, crate::source::Whereabouts::Ranges(ranges) if !ranges.is_empty());
        located += function.variables.iter().filter(is_located).count();

        let mut product = fixture.module.finish();
        fixture.unit.write(&mut product).unwrap();
        assert_unwinds(&product.emit().unwrap(), machine, seed);
    }
    assert!(located > 90 * TYPES.len(), "{located}");
}

#[test]
fn a_signed_return_address_is_marked_until_it_is_checked() {
    let mut builder = isa::lookup_by_name(TRIPLES[1]).unwrap();
    builder.enable("sign_return_address").unwrap();
    let isa = builder.finish(settings::Flags::new(settings::builder())).unwrap();
    let mut fixture = Fixture::on(isa, signature(CallConv::SystemV, &[]), |body| {
        body.call(2, &[]);
        body.leave(3);
    });
    let size = u64::from(fixture.define().unwrap().buffer.total_size());
    let (object, mut signed) = (fixture.unit.emit(fixture.module).unwrap(), Vec::new());
    for_each_row(&object, |row| {
        if row.register(gimli::AArch64::RA_SIGN_STATE) == Some(RegisterRule::Constant(1)) {
            signed.extend((row.start_address()..row.end_address()).step_by(4));
        }
    });
    // The first instruction signs, and the one before the return checks.
    assert_eq!(signed.len() as u64 * 4, size - 8);
}

/// No rule loses a register, and the frame address comes from one of the two pointers.
fn assert_unwinds(object: &[u8], machine: usize, seed: u64) {
    let (pointers, saved) = [([7, 6], 7), ([31, 29], 20), ([2, 8], 25)][machine];
    let mut count = 0;
    for_each_row(object, |row| {
        let &CfaRule::RegisterAndOffset { register, .. } = row.cfa() else { unreachable!() };
        assert!(pointers.contains(&register.0));
        let kept = row.registers().filter(|(_, rule)| *rule != RegisterRule::Undefined);
        assert_eq!(kept.count(), saved, "seed {seed}: {row:?}");
        count += 1;
    });
    assert!(count >= 3, "seed {seed}");
}

fn for_each_row(object: &[u8], mut each: impl FnMut(&gimli::UnwindTableRow<usize>)) {
    let file = File::parse(object).unwrap();
    let bytes = file.section_by_name(".eh_frame").unwrap().data().unwrap();
    let mut section = gimli::EhFrame::new(bytes, gimli::LittleEndian);
    section.set_vendor(gimli::Vendor::AArch64);
    let (bases, mut context) = (BaseAddresses::default().set_eh_frame(0), UnwindContext::new());
    let mut entries = section.entries(&bases);
    while let Some(entry) = entries.next().unwrap() {
        let CieOrFde::Fde(entry) = entry else { continue };
        let entry = entry.parse(gimli::EhFrame::cie_from_offset).unwrap();
        let mut rows = entry.rows(&section, &bases, &mut context).unwrap();
        while let Some(row) = rows.next_row().unwrap() {
            each(row);
        }
    }
}
