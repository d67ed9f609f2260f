//! The language, as a tree with its names resolved, and its parser.

use anyhow::{Result, anyhow};

/// Deeper nesting, or a longer chain of operators, is refused.
const MAX_DEPTH: u32 = 200;

pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) line: u32,
    /// The parameters come first.
    pub(crate) variables: Vec<Variable>,
    pub(crate) parameters: usize,
    pub(crate) result: Type,
    pub(crate) body: Block,
}

pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) ty: Type,
    /// Declared with `slot` and not `let`.
    pub(crate) in_memory: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Signed(u16),
    Unsigned(u16),
    Float(u16),
}

pub(crate) const INT: Type = Type::Signed(64);

pub(crate) const TYPES: [(&str, Type); 12] = [
    ("i8", Type::Signed(8)),
    ("i16", Type::Signed(16)),
    ("i32", Type::Signed(32)),
    ("i64", INT),
    ("i128", Type::Signed(128)),
    ("u8", Type::Unsigned(8)),
    ("u16", Type::Unsigned(16)),
    ("u32", Type::Unsigned(32)),
    ("u64", Type::Unsigned(64)),
    ("u128", Type::Unsigned(128)),
    ("f32", Type::Float(32)),
    ("f64", Type::Float(64)),
];

pub(crate) struct Block {
    /// Each with its line.
    pub(crate) statements: Vec<(u32, Statement)>,
    pub(crate) last_line: u32,
}

pub(crate) enum Statement {
    Let(usize, Expression),
    Assign(usize, Expression),
    Print(Expression),
    Return(Expression),
    While(Expression, Block),
    /// `if`, or `rarely` for a cold first arm.
    If {
        condition: Expression,
        arms: Vec<Block>,
        is_cold: bool,
    },
    /// Runs the arm with this number, or the last.
    Switch(Expression, Vec<Block>),
}

/// Computed in the type of whatever takes its value, to which every operand is converted first.
pub(crate) enum Expression {
    Number(i64),
    Variable(usize),
    Binary(Operator, Box<[Expression; 2]>),
    Call(usize, Vec<Expression>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Equal,
    NotEqual,
    Less,
    Greater,
    Or,
    Xor,
    And,
    Left,
    Right,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}

/// Those that bind least come first.
const OPERATORS: [&[(&str, Operator)]; 5] = {
    use Operator::*;
    [
        &[("==", Equal), ("!=", NotEqual), ("<", Less), (">", Greater)],
        &[("|", Or), ("^", Xor), ("&", And)],
        &[("<<", Left), (">>", Right)],
        &[("+", Add), ("-", Sub)],
        &[("*", Mul), ("/", Div), ("%", Rem)],
    ]
};

/// An error's message starts with the line and column.
pub(crate) fn parse(text: &str) -> Result<Vec<Function>> {
    let tokens = tokens(text.trim_start_matches('\u{feff}'));
    let (functions, variables, visible) = Default::default();
    let mut parser = Parser { tokens, next: 0, depth: 0, functions, variables, visible };
    while !parser.peek().text.is_empty() || parser.functions.iter().all(|it| it.name != "main") {
        parser.function()?;
    }
    Ok(parser.functions)
}

/// The last token is empty.
#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    line: u32,
    column: usize,
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut end) = (Vec::new(), Token { text: "", line: 1, column: 1 });
    for (whole, line) in text.lines().zip(1..) {
        let code = whole.split('#').next().unwrap_or_default();
        let mut rest = code.trim_start();
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
            let length = match word.unwrap_or(rest.len()) {
                0 if ["==", "!=", "<<", ">>"].iter().any(|it| rest.starts_with(it)) => 2,
                0 => first.len_utf8(),
                length => length,
            };
            tokens.push(Token { text: &rest[..length], line, column: code.len() - rest.len() + 1 });
            rest = rest[length..].trim_start();
        }
        end = Token { line, column: whole.len() + 1, ..end };
    }
    tokens.push(end);
    tokens
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: u32,
    functions: Vec<Function>,
    variables: Vec<Variable>,
    visible: Vec<usize>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.next]
    }

    /// Takes the next token, if `read` makes something of it.
    fn maybe<T>(&mut self, read: impl FnOnce(&Self, &'a str) -> Option<T>) -> Option<T> {
        read(self, self.peek().text).inspect(|_| self.next += 1)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.maybe(|_, next| (next == text).then_some(())).is_some()
    }

    fn need<T>(&self, found: Option<T>, what: &str) -> Result<T> {
        let Token { line, column, .. } = self.peek();
        found.ok_or_else(|| anyhow!("{line}:{column}: expected {what}"))
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        let found = self.eat(text);
        self.need(found.then_some(()), &format!("`{text}`"))
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        self.need((self.depth <= MAX_DEPTH).then_some(()), "less nesting")
    }

    fn variable(&self, name: &str) -> Option<usize> {
        self.visible.iter().copied().find(|&it| self.variables[it].name == name)
    }

    fn callee(&self, name: &str) -> Option<usize> {
        self.functions.iter().position(|it| it.name == name)
    }

    fn new_name(&mut self) -> Result<String> {
        let name = self.maybe(|this, name| {
            let is_new = this.variable(name).or(this.callee(name)).is_none();
            (is_new && name.starts_with(|it: char| it.is_ascii_alphabetic())).then_some(name)
        });
        self.need(name.map(str::to_owned), "a new name")
    }

    fn annotation(&mut self) -> Result<Type> {
        if !self.eat(":") {
            return Ok(INT);
        }
        let ty = self.maybe(|_, name| TYPES.iter().find(|it| it.0 == name));
        Ok(self.need(ty, "a type")?.1)
    }

    fn declaration(&mut self, in_memory: bool) -> Result<usize> {
        let variable = Variable { name: self.new_name()?, ty: self.annotation()?, in_memory };
        self.variables.push(variable);
        Ok(self.variables.len() - 1)
    }

    fn function(&mut self) -> Result<()> {
        let (line, found) = (self.peek().line, self.eat("fn"));
        self.need(found.then_some(()), "a function, and `main` among them")?;
        let name = self.new_name()?;
        self.expect("(")?;
        while !self.eat(")") {
            if !self.visible.is_empty() {
                self.expect(",")?;
            }
            let parameter = self.declaration(false)?;
            self.visible.push(parameter);
        }
        // The function is listed before its body is read, so that it can call itself.
        let (parameters, result) = (self.visible.len(), self.annotation()?);
        let (number, body) = (self.functions.len(), Block { statements: Vec::new(), last_line: 0 });
        self.functions.push(Function {
            name,
            line,
            variables: Vec::new(),
            parameters,
            result,
            body,
        });
        self.functions[number].body = self.block()?;
        self.functions[number].variables = std::mem::take(&mut self.variables);
        self.visible.clear();
        Ok(())
    }

    fn block(&mut self) -> Result<Block> {
        self.expect("{")?;
        self.descend()?;
        let (visible, mut statements) = (self.visible.len(), Vec::new());
        while !self.eat("}") {
            statements.push((self.peek().line, self.statement()?));
        }
        self.visible.truncate(visible);
        self.depth -= 1;
        Ok(Block { statements, last_line: self.tokens[self.next - 1].line })
    }

    fn arms(&mut self, separator: &str, most: usize) -> Result<Vec<Block>> {
        let mut arms = vec![self.block()?];
        while arms.len() < most && self.eat(separator) {
            arms.push(self.block()?);
        }
        Ok(arms)
    }

    fn statement(&mut self) -> Result<Statement> {
        let word = self.peek().text;
        Ok(if self.eat("let") || self.eat("slot") {
            let variable = self.declaration(word == "slot")?;
            self.expect("=")?;
            let value = self.expression(0)?;
            self.visible.push(variable);
            Statement::Let(variable, value)
        } else if self.eat("if") || self.eat("rarely") {
            let (condition, arms) = (self.expression(0)?, self.arms("else", 2)?);
            Statement::If { condition, arms, is_cold: word == "rarely" }
        } else if self.eat("switch") {
            Statement::Switch(self.expression(0)?, self.arms("or", usize::MAX)?)
        } else if self.eat("while") {
            Statement::While(self.expression(0)?, self.block()?)
        } else if self.eat("print") {
            Statement::Print(self.expression(0)?)
        } else if self.eat("return") {
            Statement::Return(self.expression(0)?)
        } else {
            let variable = self.maybe(Self::variable);
            let variable = self.need(variable, "a statement, or a variable to assign")?;
            self.expect("=")?;
            Statement::Assign(variable, self.expression(0)?)
        })
    }

    fn expression(&mut self, level: usize) -> Result<Expression> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let (depth, mut left) = (self.depth, self.expression(level + 1)?);
        while let Some(found) = self.maybe(|_, text| operators.iter().find(|it| it.0 == text)) {
            self.descend()?;
            left = Expression::Binary(found.1, Box::new([left, self.expression(level + 1)?]));
        }
        self.depth = depth;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression> {
        self.descend()?;
        let operand = if self.eat("(") {
            (self.expression(0)?, self.expect(")")?).0
        } else if self.eat("-") {
            Expression::Binary(Operator::Sub, Box::new([Expression::Number(0), self.operand()?]))
        } else if let Some(callee) = self.maybe(Self::callee) {
            self.expect("(")?;
            let mut arguments = Vec::new();
            while arguments.len() < self.functions[callee].parameters {
                if !arguments.is_empty() {
                    self.expect(",")?;
                }
                arguments.push(self.expression(0)?);
            }
            self.expect(")")?;
            Expression::Call(callee, arguments)
        } else {
            let number = self.maybe(|_, text| text.parse().ok()).map(Expression::Number);
            let found = number.or_else(|| self.maybe(Self::variable).map(Expression::Variable));
            self.need(found, "a number, or a name that was declared")?
        };
        self.depth -= 1;
        Ok(operand)
    }
}
