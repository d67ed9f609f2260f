//! A calculator, for its enums, slices, iterators and closures.

use std::cell::Cell;
use std::hint::black_box;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'a> {
    Number(i64),
    Ratio { above: i16, below: f32 },
    Word(&'a str),
    Plus,
    Times,
}

#[derive(Debug)]
enum Fault {
    Underflow(usize),
    Unknown(String),
}

thread_local! {
    static STEPS: Cell<u32> = const { Cell::new(0) };
}

#[inline(never)]
fn read(word: &str) -> Token<'_> {
    match (word, word.parse(), word.split_once('/')) {
        ("+", ..) => Token::Plus,
        ("*", ..) => Token::Times,
        (_, Ok(number), _) => Token::Number(number),
        (_, _, Some((above, below))) => {
            Token::Ratio { above: above.len() as i16, below: below.len() as f32 }
        }
        _ => Token::Word(word),
    }
}

#[inline(never)]
fn evaluate(tokens: &[Token], look_up: &dyn Fn(&str) -> Option<i64>) -> Result<i64, Fault> {
    let mut stack = Vec::new();
    for (position, &token) in tokens.iter().enumerate() {
        STEPS.set(STEPS.get() + 1);
        let mut pop = || stack.pop().ok_or(Fault::Underflow(position));
        let value = match token {
            Token::Number(number) => number,
            Token::Ratio { above, below } => (f32::from(above) * 8.0 / below) as i64,
            Token::Word(word) => look_up(word).ok_or_else(|| Fault::Unknown(word.into()))?,
            Token::Plus => pop()? + pop()?,
            Token::Times => pop()? * pop()?,
        };
        stack.push(value);
    }
    stack.pop().ok_or(Fault::Underflow(tokens.len()))
}

#[inline(never)]
fn widest_gap(values: &[i64], weigh: impl Fn(i64) -> u128) -> Option<(usize, u128)> {
    let gaps = values.windows(2).map(|pair| weigh(pair[1] - pair[0]));
    gaps.enumerate().max_by_key(|&(_, gap)| gap)
}

#[inline(never)]
fn run(lines: &[&str], bias: i64) -> i64 {
    let names = [("two", 2), ("ten", 10 + bias)];
    let look_up = |word: &str| names.iter().find(|(name, _)| *name == word).map(|it| it.1);
    let mut results = Vec::new();
    for line in lines {
        let tokens: Vec<_> = line.split(' ').map(read).collect();
        results.push(match evaluate(&tokens, &look_up) {
            Ok(value) => value,
            Err(Fault::Underflow(position)) => -(position as i64),
            Err(Fault::Unknown(word)) => word.len() as i64,
        });
    }
    let scale = black_box(1u128 << 70);
    let gap = widest_gap(&results, |step| u128::from(step.unsigned_abs()) * scale);
    results.iter().sum::<i64>() + gap.map_or(0, |(at, _)| at as i64)
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let lines = ["1 2 +", "two ten * -7 +", "abc/de 3 *", "4 +", "5 eleven *"];
    let sum = run(black_box(&lines), black_box(1));
    println!("{sum} in {} steps", STEPS.get());
    0
}
