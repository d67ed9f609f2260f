//! Which value a variable is given, and what a front end can get wrong.

use super::{Fixture, isa, signature};
use crate::source::{File, Language};
use crate::{Content, Error, Unit};
use cranelift_codegen::ir::types::{F64, I32, I32X4, I64};
use cranelift_codegen::ir::{self, InstBuilder, StackSlotData, StackSlotKind};
use cranelift_codegen::isa::CallConv;
use pretty_assertions::assert_eq;

#[test]
fn a_value_is_shown_from_its_assignment_until_the_next() {
    let fixture = Fixture::compiled(&[I64], |body| {
        let local = body.info.variable("v", body.ty);
        let seven = body.builder.ins().iconst(I64, 7);
        body.call(2, &[seven]);
        body.info.assign(&body.builder, local, seven);
        body.call(3, &[]);
        body.info.assign(&body.builder, local, body.parameters[0]);
        body.call(4, &[]);
        body.info.unassign(&body.builder, local);
        body.leave(5);
    });
    assert_eq!([2, 3, 4, 5].map(|line| fixture.shown(0, line)), ["", "7", "entry(rdi)", ""]);
}

#[test]
fn parameters_that_nothing_reads_are_found_by_convention() {
    let types = [I32, F64, I32X4, I64, I64, I64, I64, I64, I64];
    let fixture = Fixture::compiled(&types, |body| {
        for value in body.parameters.clone() {
            let local = body.info.parameter("p", body.ty);
            body.info.assign(&body.builder, local, value);
        }
        body.leave(2);
    });
    let shown = [0, 1, 2, 3, 8].map(|parameter| fixture.shown(parameter, 1));
    assert_eq!(shown, ["rdi", "xmm0", "xmm1", "rsi", "[frame+0]"]);
}

#[test]
fn a_part_ends_only_what_it_overlaps() {
    let fixture = Fixture::compiled(&[], |body| {
        let local = body.info.variable("pair", body.ty);
        for (line, byte, ty) in [(2, 0, I64), (3, 8, I64), (4, 4, I32)] {
            let value = body.builder.ins().iconst(ty, i64::from(line));
            body.info.assign_part(&body.builder, local, byte, value);
            body.call(line, &[]);
        }
        body.leave(5);
    });
    assert_eq!(fixture.shown(0, 3), "2 for bits 0..64; 3 for bits 64..128");
    assert_eq!(fixture.shown(0, 4), "3 for bits 64..128; 4 for bits 32..64");
}

#[test]
fn a_copy_does_not_follow_a_variable_round_a_loop() {
    let fixture = Fixture::compiled(&[I64], |body| {
        let [head, exit] = [(); 2].map(|()| body.builder.create_block());
        let (start, count) = (body.parameters[0], body.builder.append_block_param(head, I64));
        body.define(start);
        let counter = body.define(start);
        body.at(2);
        body.builder.ins().jump(head, &[start.into()]);
        body.builder.switch_to_block(head);
        body.call(3, &[count]);
        let next = body.builder.ins().imul(count, count);
        body.info.assign(&body.builder, counter, next);
        body.builder.ins().brif(next, head, &[next.into()], exit, &[]);
        body.builder.switch_to_block(exit);
        body.leave(4);
    });
    assert_eq!(fixture.shown(0, 3), "entry(rdi)");
    assert!(!["", "entry(rdi)"].contains(&fixture.shown(1, 3).as_str()));
}

#[test]
fn a_slot_is_hidden_while_a_removed_store_leaves_it_stale() {
    let fixture = Fixture::compiled(&[I64], |body| {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3);
        let (slot, n) = (body.builder.create_sized_stack_slot(slot), body.parameters[0]);
        let local = body.info.variable("v", body.ty);
        body.at(2);
        body.builder.ins().stack_store(I64, n, slot, 0);
        body.info.assign_slot(&body.builder, local, slot);
        body.at(3);
        let square = body.builder.ins().imul(n, n);
        body.builder.ins().stack_store(I64, square, slot, 0);
        body.call(4, &[]);
        body.leave(5);
    });
    let layout = &fixture.context.func;
    let is_store = |&inst: &ir::Inst| layout.dfg.insts[inst].opcode().can_store();
    assert_eq!(crate::compile::instructions(layout).filter(is_store).count(), 1);
    assert_eq!([3, 4].map(|line| fixture.shown(0, line)), ["", "frame-32 (in memory there)"]);
}

#[test]
fn a_variable_is_behind_a_pointer_or_inside_a_slot() {
    let fixture = Fixture::compiled(&[I64], |body| {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 16, 3);
        let (slot, pointer) = (body.builder.create_sized_stack_slot(slot), body.parameters[0]);
        for content in [Content::Behind { pointer, offset: -24 }, Content::Slot { slot, offset: 8 }]
        {
            let local = body.info.variable("v", body.ty);
            body.info.assign(&body.builder, local, content);
        }
        body.call(2, &[pointer]);
        body.leave(3);
    });
    assert_eq!(fixture.shown(0, 2), "[rdi - 24]");
    assert_eq!(fixture.shown(1, 2), "frame-24 (in memory there)");
}

#[test]
fn misuse_is_an_error_that_defines_nothing() {
    type Build = fn(&mut super::Body<'_>);
    let cases: [(Build, &str); 3] = [
        (|body| body.info.leave_scope(&mut body.builder), "more scopes were left"),
        (|body| _ = body.define(ir::Value::from_u32(99)), "of another function"),
        (|body| _ = body.define(body.parameters[0]), "after the end of a block"),
    ];
    for (index, (misuse, message)) in cases.into_iter().enumerate() {
        let mut fixture = Fixture::new("speed", signature(CallConv::SystemV, &[I64]), |body| {
            let [before, after]: [Build; 2] =
                if index == 2 { [|_| (), misuse] } else { [misuse, |_| ()] };
            before(body);
            body.leave(2);
            after(body);
        });
        let error = fixture.define().unwrap_err().to_string();
        assert!(error.contains(message) && error.contains("`f`"), "{error}");
        assert!(fixture.unit.unit.functions.is_empty());
    }
}

#[test]
fn other_object_formats_are_refused() {
    for triple in ["aarch64-pc-windows-msvc", "x86_64-pc-windows-msvc"] {
        let unit = Unit::new(&*isa(triple, "speed"), File::new("/", "test"), Language::C11);
        assert!(matches!(unit, Err(Error::UnsupportedTarget(named)) if named == triple));
    }
}

#[test]
fn another_modules_object_is_refused() {
    let [first, second] = [(); 2].map(|()| Fixture::compiled(&[], |body| body.leave(2)));
    let mut product = second.module.finish();
    product.functions.clear();
    assert!(matches!(first.unit.write(&mut product), Err(Error::ForeignObject)));
}

#[test]
fn a_register_that_clears_its_own_upper_half_loses_its_value() {
    let mut fixture = Fixture::new("speed", signature(CallConv::Tail, &[I64]), |body| {
        body.define(body.parameters[0]);
        body.at(2);
        let low = body.builder.ins().ireduce(I32, body.parameters[0]);
        let back = body.builder.ins().uextend(I64, low);
        body.call(3, &[back]);
        body.leave(4);
    });
    const MOV_EDI_EDI: [[u8; 2]; 2] = [[0x89, 0xff], [0x8b, 0xff]];
    let code = fixture.define().unwrap();
    assert!(code.code_buffer().array_windows().any(|bytes| MOV_EDI_EDI.contains(bytes)));
    assert_eq!([2, 3].map(|line| fixture.shown(0, line)), ["rdi", ""]);
}
