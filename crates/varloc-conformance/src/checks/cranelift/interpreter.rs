//! Runs a program of the example's language, and keeps every state that it passes through.

use super::syntax::{Block, Expression, Function, INT, Operator, Statement, Type};
use std::rc::Rc;

/// A function at the start of a line, or back from a call on that line.
pub(super) struct State {
    pub(super) function: usize,
    pub(super) line: u32,
    /// The variables in scope that have been given a value.
    pub(super) values: Vec<(usize, Value)>,
    pub(super) caller: Option<Rc<State>>,
}

/// An integer is extended by its type's sign.
#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    Integer(i128),
    Float(f64),
}

#[derive(Default)]
pub(super) struct Trace {
    pub(super) states: Vec<Rc<State>>,
    pub(super) printed: String,
}

impl Trace {
    /// Gives each state the values of the one before it, which a judge must notice.
    pub(super) fn delay(&mut self) {
        for at in (1..self.states.len()).rev() {
            let (before, State { function, line, caller, .. }) =
                (&self.states[at - 1], &*self.states[at]);
            if before.function == *function {
                let (values, caller) = (before.values.clone(), caller.clone());
                self.states[at] =
                    Rc::new(State { function: *function, line: *line, values, caller });
            }
        }
    }
}

pub(super) fn run(program: &[Function]) -> Trace {
    let mut trace = Trace::default();
    if let Some(main) = program.iter().position(|it| it.name == "main") {
        call(program, &mut trace, main, Vec::new(), None);
    }
    trace
}

fn call(
    program: &[Function],
    trace: &mut Trace,
    function: usize,
    arguments: Vec<Value>,
    caller: Option<Rc<State>>,
) -> Value {
    let (source, values) = (&program[function], arguments.into_iter().enumerate().collect());
    let mut frame = Frame { program, trace, function, line: source.line, values, caller };
    frame.reach(source.line);
    frame.block(&source.body).err().unwrap_or(convert(Value::Integer(0), source.result))
}

struct Frame<'a> {
    program: &'a [Function],
    trace: &'a mut Trace,
    function: usize,
    line: u32,
    values: Vec<(usize, Value)>,
    caller: Option<Rc<State>>,
}

/// The error is the value that is being returned.
type Flow = Result<(), Value>;

impl Frame<'_> {
    fn reach(&mut self, line: u32) -> Rc<State> {
        self.line = line;
        let (values, caller) = (self.values.clone(), self.caller.clone());
        let state = Rc::new(State { function: self.function, line, values, caller });
        self.trace.states.push(state.clone());
        state
    }

    fn block(&mut self, block: &Block) -> Flow {
        let outer = self.values.len();
        for (line, statement) in &block.statements {
            self.reach(*line);
            self.statement(statement)?;
        }
        self.reach(block.last_line);
        self.values.truncate(outer);
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Flow {
        let (source, line) = (&self.program[self.function], self.line);
        match statement {
            Statement::Let(variable, value) | Statement::Assign(variable, value) => {
                let value = self.evaluate(value, source.variables[*variable].ty);
                match self.values.iter_mut().find(|it| it.0 == *variable) {
                    Some(old) => old.1 = value,
                    None => self.values.push((*variable, value)),
                }
            }
            Statement::Print(value) => {
                let value = self.integer(value);
                self.trace.printed += &format!("{value}\n");
            }
            Statement::Return(value) => return Err(self.evaluate(value, source.result)),
            Statement::While(condition, body) => {
                while self.integer(condition) != 0 {
                    self.block(body)?;
                    self.reach(line);
                }
            }
            Statement::If { condition, arms, .. } => {
                if let Some(arm) = arms.get(usize::from(self.integer(condition) == 0)) {
                    self.block(arm)?;
                }
            }
            Statement::Switch(index, arms) => {
                let index = self.integer(index) as u32 as usize;
                self.block(&arms[index.min(arms.len() - 1)])?;
            }
        }
        Ok(())
    }

    fn integer(&mut self, expression: &Expression) -> i64 {
        as_i64(self.evaluate(expression, INT))
    }

    fn evaluate(&mut self, expression: &Expression, ty: Type) -> Value {
        let value = match expression {
            Expression::Number(number) => Value::Integer((*number).into()),
            Expression::Variable(variable) => {
                self.values.iter().find(|it| it.0 == *variable).expect("the parser resolved it").1
            }
            Expression::Binary(operator, pair) => {
                match (self.evaluate(&pair[0], ty), self.evaluate(&pair[1], ty)) {
                    (Value::Integer(a), Value::Integer(b)) => integers(*operator, ty, a, b),
                    (Value::Float(a), Value::Float(b)) => floats(*operator, a, b),
                    _ => unreachable!("both have one type"),
                }
            }
            Expression::Call(callee, arguments) => {
                let arguments = arguments.iter().zip(&self.program[*callee].variables);
                let arguments = arguments.map(|(it, to)| self.evaluate(it, to.ty)).collect();
                let here = self.reach(self.line);
                let result = call(self.program, self.trace, *callee, arguments, Some(here));
                self.reach(self.line);
                result
            }
        };
        convert(value, ty)
    }
}

fn as_i64(value: Value) -> i64 {
    match value {
        Value::Integer(integer) => integer as i64,
        Value::Float(float) => float as i64,
    }
}

fn convert(value: Value, ty: Type) -> Value {
    let integer = if let Value::Integer(it) = value { it } else { as_i64(value).into() };
    match (ty, value) {
        (Type::Float(32), Value::Float(float)) => Value::Float((float as f32).into()),
        (Type::Float(32), _) => Value::Float((integer as i64 as f32).into()),
        (Type::Float(_), Value::Float(_)) => value,
        (Type::Float(_), _) => Value::Float(integer as i64 as f64),
        (Type::Signed(bits), _) => Value::Integer(integer << (128 - bits) >> (128 - bits)),
        (Type::Unsigned(bits), _) => Value::Integer(integer & (u128::MAX >> (128 - bits)) as i128),
    }
}

fn integers(operator: Operator, ty: Type, a: i128, b: i128) -> Value {
    let (Type::Signed(bits) | Type::Unsigned(bits) | Type::Float(bits)) = ty;
    let (is_signed, count) = (matches!(ty, Type::Signed(_)), b & i128::from(bits - 1));
    let order = if is_signed { a.cmp(&b) } else { (a as u128).cmp(&(b as u128)) };
    Value::Integer(match operator {
        Operator::Equal => order.is_eq().into(),
        Operator::NotEqual => order.is_ne().into(),
        Operator::Less => order.is_lt().into(),
        Operator::Greater => order.is_gt().into(),
        Operator::Or => a | b,
        Operator::Xor => a ^ b,
        Operator::And => a & b,
        Operator::Left => a << count,
        Operator::Right if is_signed => a >> count,
        Operator::Right => (a as u128 >> count) as i128,
        Operator::Add => a.wrapping_add(b),
        Operator::Sub => a.wrapping_sub(b),
        Operator::Mul => a.wrapping_mul(b),
        Operator::Div => a / b,
        Operator::Rem => a % b,
    })
}

/// A double has enough bits that rounding its result again gives the right single.
fn floats(operator: Operator, a: f64, b: f64) -> Value {
    Value::Float(match operator {
        Operator::Equal => u8::from(a == b).into(),
        Operator::NotEqual => u8::from(a != b).into(),
        Operator::Less => u8::from(a < b).into(),
        Operator::Greater => u8::from(a > b).into(),
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Mul => a * b,
        Operator::Div => a / b,
        _ => unreachable!("the compiler refuses it"),
    })
}
