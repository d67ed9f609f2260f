//! A host whose functions are lists of steps.

use std::collections::BTreeMap;
use std::ops::Range;
use varloc_core::{Computation, Reg, RegisterFile, RegisterSet, ScopeId, VariableId};
use varloc_expr::{BinaryOp, Expr, Fragment, Op};
use varloc_live::{Block, EdgeFact, Function, Input, Inst, Place, Sink};

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Nop,
    Def(Place),
    Add(Place, Place, i64),
    Constant(Place, u64),
    FrameAddress(Place, i64),
    Compute(Place, Computation<Place>),
    Store(Reg, i32, u8, Option<Reg>),
    ClobberMemory,
    Fulfil(Place, Place),
    ClobberStack(Range<i64>),
    /// Overwrites `r0` to `r2`, and takes `r0` and `r1`.
    Call,
    Bind(usize, Option<Fragment>, Vec<Input>),
    /// Binds to the sum of two inputs.
    BindSum(usize, Option<Fragment>, Vec<Input>),
    Unbind(usize, Option<Fragment>),
}

#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub(crate) registers: RegisterFile,
    pub(crate) steps: Vec<(Step, usize)>,
    pub(crate) blocks: Vec<(Range<usize>, Vec<Block>)>,
    pub(crate) facts: BTreeMap<Block, EdgeFact>,
    pub(crate) parents: Vec<usize>,
    pub(crate) variable_scopes: Vec<usize>,
}

impl Listing {
    /// Six one-word registers `rN`, their low halves `hN` and bytes `bN`, and pairs `pN`.
    pub(crate) fn new(word_bits: u32, variables: usize) -> Listing {
        let mut registers = RegisterFile::new(word_bits);
        let words: Vec<_> =
            (0..6).map(|n| registers.add(&format!("r{n}"), word_bits, None)).collect();
        for (n, &word) in words.iter().enumerate() {
            registers.add_low_part(&format!("h{n}"), word, word_bits / 2, None);
            registers.add_low_part(&format!("b{n}"), word, 8, None);
        }
        for (n, pair) in words.windows(2).enumerate() {
            registers.add_tuple(&format!("p{n}"), pair, None);
        }
        let variable_scopes = vec![0; variables];
        Listing {
            registers,
            steps: Vec::new(),
            blocks: Vec::new(),
            facts: BTreeMap::new(),
            parents: vec![0],
            variable_scopes,
        }
    }

    pub(crate) fn reg(&self, name: &str) -> Reg {
        self.registers.find(name).expect("the register exists")
    }

    pub(crate) fn block(&mut self, steps: impl IntoIterator<Item = Step>, successors: &[usize]) {
        let start = self.steps.len();
        self.steps.extend(steps.into_iter().map(|step| (step, 0)));
        self.blocks
            .push((start..self.steps.len(), successors.iter().map(|&n| Block::new(n)).collect()));
    }
}

impl Function for Listing {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn instructions(&self, block: Block) -> Range<Inst> {
        let steps = &self.blocks[block.index()].0;
        Inst::new(steps.start)..Inst::new(steps.end)
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].1
    }

    fn edge_fact(&self, block: Block) -> Option<EdgeFact> {
        self.facts.get(&block).copied()
    }

    fn variable_count(&self) -> usize {
        self.variable_scopes.len()
    }

    fn effects(&self, inst: Inst, sink: &mut Sink) {
        match self.steps[inst.index()].0.clone() {
            Step::Nop => {}
            Step::Def(place) => sink.def(place),
            Step::Add(to, from, addend) => sink.add(to, from, addend),
            Step::Constant(to, value) => sink.constant(to, value),
            Step::FrameAddress(to, offset) => sink.frame_address(to, offset),
            Step::Compute(to, computation) => sink.compute(to, computation),
            Step::Store(base, offset, bytes, from) => sink.store(base, offset, bytes, from),
            Step::ClobberMemory => sink.clobber_memory(),
            Step::Fulfil(label, place) => sink.fulfil(label, place),
            Step::ClobberStack(offsets) => sink.clobber_stack(offsets),
            Step::Call => {
                sink.argument(self.reg("r0"));
                sink.argument(self.reg("r1"));
                sink.clobber(&RegisterSet::of(
                    &self.registers,
                    ["p0", "r2"].map(|it| self.reg(it)),
                ));
                sink.call();
            }
            Step::Bind(variable, fragment, inputs) => {
                let expr = Expr::default().with_fragment(fragment);
                sink.bind(VariableId::new(variable), &expr, inputs);
            }
            Step::BindSum(variable, fragment, inputs) => {
                let sum = [Op::Arg(0), Op::Arg(1), Op::Binary(BinaryOp::Plus), Op::StackValue];
                sink.bind(VariableId::new(variable), &Expr::new(sum, fragment), inputs);
            }
            Step::Unbind(variable, fragment) => sink.unbind(VariableId::new(variable), fragment),
        }
    }

    fn scope_count(&self) -> usize {
        self.parents.len()
    }

    fn parent_scope(&self, scope: ScopeId) -> ScopeId {
        ScopeId::new(self.parents[scope.index()])
    }

    fn variable_scope(&self, variable: VariableId) -> ScopeId {
        ScopeId::new(self.variable_scopes[variable.index()])
    }

    fn instruction_scope(&self, inst: Inst) -> Option<ScopeId> {
        let (step, scope) = &self.steps[inst.index()];
        (!matches!(step, Step::Bind(..) | Step::BindSum(..) | Step::Unbind(..)))
            .then_some(ScopeId::new(*scope))
    }
}
