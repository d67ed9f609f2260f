//! Iterators, closures, enums and values that move.

use std::hint::black_box;

unsafe extern "C" {
    safe fn stop();
}

#[derive(Clone, Copy)]
struct Account {
    balance: i64,
    visits: u8,
}

impl Account {
    fn deposit(&mut self, amount: i64) {
        self.balance += amount;
        stop();
        self.visits += 1;
    }
}

enum Step {
    Add(u32),
    Shift { by: u8, left: bool },
    Reset,
}

#[inline(never)]
fn settle(amounts: &[i64], fee: i64) -> i64 {
    let mut account = Account { balance: 1000, visits: 0 };
    for (index, &amount) in amounts.iter().enumerate() {
        let net = amount - fee;
        stop();
        if index % 2 == 0 {
            account.deposit(net);
        }
    }
    let copy = account;
    stop();
    copy.balance + i64::from(account.visits)
}

#[inline(never)]
fn run(steps: &[Step], start: u32) -> u8 {
    let mut state = start;
    for step in steps {
        let before = state;
        state = match *step {
            Step::Add(amount) => state.wrapping_add(amount << 16),
            Step::Shift { by, left } if left => state << by,
            Step::Shift { by, .. } => state | u32::from(by) << 20,
            Step::Reset => 7,
        };
        let changed = before != state;
        stop();
        black_box(changed);
    }
    state as u8
}

#[inline(never)]
fn squares(count: u32, bias: u32) -> u32 {
    let mut seen = 0u16;
    let odd = (0..count).filter(|it| it % 2 == 1).map(|it| {
        seen += 1;
        let square = it * it + bias;
        stop();
        square
    });
    let total: u32 = odd.sum();
    let mut window = [total, bias, 3];
    for turn in 0..2 {
        window.swap(turn, 2);
        stop();
    }
    window[0] + u32::from(seen)
}

#[inline(never)]
fn search(mut low: usize, mut high: usize, wanted: usize) -> Option<usize> {
    while low < high {
        let middle = low + (high - low) / 2;
        let scale = middle as f64 * -0.5;
        stop();
        match (middle * 3).cmp(&wanted) {
            std::cmp::Ordering::Less => low = middle + 1,
            std::cmp::Ordering::Equal => return Some(middle),
            std::cmp::Ordering::Greater => high = middle,
        }
        black_box(1.0 + scale);
    }
    None
}

fn main() {
    black_box(settle(black_box(&[200, 300, 400, 50]), black_box(15)));
    let steps = [Step::Add(5), Step::Shift { by: 3, left: true }, Step::Shift { by: 1, left: false }, Step::Reset];
    black_box(run(black_box(&steps), black_box(9)));
    black_box(squares(black_box(7), black_box(2)));
    black_box(search(black_box(0), black_box(40), black_box(27)));
}
