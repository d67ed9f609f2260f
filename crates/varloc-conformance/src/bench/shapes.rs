//! IR for one function that is large in one way.

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// Variables that are all live across as many branches.
    Branches,
    /// Scopes inside one another, each with a variable.
    Scopes,
    /// Loops inside one another, each with its counter.
    Loops,
    /// Inlined calls whose parameter is the same pointer.
    Inlined,
}

const TRIPLE: &str = "target triple = \"armv7-unknown-linux-gnueabihf\"";

/// The nodes that every module starts with; the last two are the function and the inlined one.
const FIXED_NODES: [&str; 9] = [
    "distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug)",
    "!DIFile(filename: \"shape.c\", directory: \"\")",
    "!{i32 2, !\"Debug Info Version\", i32 3}",
    "!{i32 7, !\"Dwarf Version\", i32 5}",
    "!DIBasicType(name: \"int\", size: 32, encoding: DW_ATE_signed)",
    "!DIDerivedType(tag: DW_TAG_pointer_type, baseType: !4, size: 32)",
    "!DISubroutineType(types: !{null, !5})",
    "distinct !DISubprogram(name: \"f\", file: !1, line: 1, type: !6, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)",
    "distinct !DISubprogram(name: \"g\", file: !1, line: 1, type: !6, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)",
];
const FUNCTION: usize = 7;
const INLINED: usize = 8;

struct Writer {
    body: String,
    nodes: Vec<String>,
}

impl Shape {
    pub(super) fn write(self, size: usize) -> String {
        let mut out = Writer { body: String::new(), nodes: FIXED_NODES.map(String::from).into() };
        match self {
            Shape::Branches => out.branches(size),
            Shape::Scopes => out.scopes(size),
            Shape::Loops => out.loops(size),
            Shape::Inlined => out.inlined(size),
        }
        out.code(FUNCTION, "ret void");
        let nodes = out.nodes.iter().enumerate().map(|(at, node)| format!("!{at} = {node}\n"));
        format!(
            "{TRIPLE}\ndeclare void @elsewhere()\ndefine void @f(ptr %p) !dbg !{FUNCTION} {{\n{}}}\n\
             !llvm.dbg.cu = !{{!0}}\n!llvm.module.flags = !{{!2, !3}}\n{}",
            out.body,
            nodes.collect::<String>()
        )
    }
}

impl Writer {
    fn branches(&mut self, size: usize) {
        (0..size).for_each(|at| self.loaded_variable(at, FUNCTION));
        for at in 0..size {
            self.code(FUNCTION, &format!("%t{at} = load volatile i32, ptr %p"));
            self.code(FUNCTION, &format!("%c{at} = icmp eq i32 %t{at}, {at}"));
            self.code(FUNCTION, &format!("br i1 %c{at}, label %then{at}, label %join{at}"));
            self.body += &format!("then{at}:\n");
            self.code(FUNCTION, &format!("store volatile i32 {at}, ptr %p"));
            self.start(&format!("join{at}"), FUNCTION);
        }
        (0..size).for_each(|at| self.code(FUNCTION, &format!("store volatile i32 %v{at}, ptr %p")));
    }

    fn scopes(&mut self, size: usize) {
        let scopes = self.nest(size);
        for (at, &scope) in scopes.iter().enumerate() {
            self.loaded_variable(at, scope);
            self.code(scope, &format!("store volatile i32 %v{at}, ptr %p"));
        }
        scopes.iter().rev().for_each(|&scope| self.code(scope, "store volatile i32 0, ptr %p"));
    }

    fn loops(&mut self, size: usize) {
        let scopes = self.nest(size);
        self.start("head", FUNCTION);
        let mut outer = "head".to_owned();
        for (at, &scope) in scopes.iter().enumerate() {
            self.start(&format!("head{at}"), scope);
            self.body += &format!("%v{at} = phi i32 [0, %{outer}], [%n{at}, %latch{at}]\n");
            self.variable(at, scope);
            self.code(scope, &format!("store volatile i32 %v{at}, ptr %p"));
            outer = format!("head{at}");
        }
        self.code(FUNCTION, &format!("br label %latch{}", size - 1));
        for (at, &scope) in scopes.iter().enumerate().rev() {
            let exit = at.checked_sub(1).map_or("end".to_owned(), |outer| format!("latch{outer}"));
            self.body += &format!("latch{at}:\n");
            self.code(scope, &format!("%t{at} = load volatile i32, ptr %p"));
            self.code(scope, &format!("%n{at} = add i32 %v{at}, 1"));
            self.code(scope, &format!("%c{at} = icmp slt i32 %n{at}, %t{at}"));
            self.code(scope, &format!("br i1 %c{at}, label %head{at}, label %{exit}"));
        }
        self.body += "end:\n";
    }

    fn inlined(&mut self, size: usize) {
        let parameter =
            format!("!DILocalVariable(name: \"q\", arg: 1, scope: !{INLINED}, type: !5)");
        let parameter = self.node(parameter);
        for at in 0..size {
            let call = self.node(format!("distinct !DILocation(line: {at}, scope: !{FUNCTION})"));
            let inside =
                self.node(format!("!DILocation(line: 2, scope: !{INLINED}, inlinedAt: !{call})"));
            self.body += &format!(
                "#dbg_value(ptr %p, !{parameter}, !DIExpression(), !{inside})\n\
                 store volatile i32 {at}, ptr %p, !dbg !{inside}\ncall void @elsewhere(), !dbg !{inside}\n"
            );
        }
    }

    fn nest(&mut self, size: usize) -> Vec<usize> {
        let blocks = (1..=size).scan(FUNCTION, |scope, line| {
            *scope = self
                .node(format!("distinct !DILexicalBlock(scope: !{scope}, file: !1, line: {line})"));
            Some(*scope)
        });
        blocks.collect()
    }

    fn loaded_variable(&mut self, at: usize, scope: usize) {
        self.code(scope, &format!("%v{at} = load volatile i32, ptr %p"));
        self.variable(at, scope);
    }

    fn variable(&mut self, at: usize, scope: usize) {
        let variable =
            self.node(format!("!DILocalVariable(name: \"v{at}\", scope: !{scope}, type: !4)"));
        let location = self.location(scope);
        self.body +=
            &format!("#dbg_value(i32 %v{at}, !{variable}, !DIExpression(), !{location})\n");
    }

    /// Falls into a new block.
    fn start(&mut self, label: &str, scope: usize) {
        self.code(scope, &format!("br label %{label}"));
        self.body += &format!("{label}:\n");
    }

    fn code(&mut self, scope: usize, instruction: &str) {
        let location = self.location(scope);
        self.body += &format!("{instruction}, !dbg !{location}\n");
    }

    fn location(&mut self, scope: usize) -> usize {
        self.node(format!("!DILocation(line: {}, scope: !{scope})", self.nodes.len()))
    }

    fn node(&mut self, text: String) -> usize {
        self.nodes.push(text);
        self.nodes.len() - 1
    }
}

/// Work for each stage: a load to fold, an identity, a repeat, a dead value, wide and narrow sums.
pub(super) fn long_block(instructions: usize) -> String {
    let round = |at: usize| {
        let next = at + 1;
        format!(
            "%load{at} = load i16, ptr %p\n%wide{at} = sext i16 %load{at} to i64\n\
             %sum{at} = add i64 %x{at}, %wide{at}\n%again{at} = add i64 %x{at}, %wide{at}\n\
             %same{at} = or i64 %again{at}, 0\n%dead{at} = sub i64 %sum{at}, {at}\n\
             %x{next} = xor i64 %same{at}, 7\n%low{at} = trunc i64 %sum{at} to i8\n\
             %byte{at} = mul i8 %low{at}, 3\nstore i8 %byte{at}, ptr %p\n"
        )
    };
    let rounds = instructions / 10;
    format!(
        "{TRIPLE}\n\
         define i64 @f(ptr %p, i64 %x0) {{\n{}ret i64 %x{rounds}\n}}\n",
        (0..rounds).map(round).collect::<String>()
    )
}
