//! A debugger finds a trait object's type by the address of its virtual table.

trait Shape {
    fn size(&self) -> i64;
}

struct Square {
    side: i64,
}

struct Line {
    length: i64,
}

impl Shape for Square {
    fn size(&self) -> i64 {
        self.side * self.side
    }
}

impl Shape for Line {
    fn size(&self) -> i64 {
        self.length
    }
}

#[inline(never)]
fn total(first: &dyn Shape, second: &dyn Shape) -> i64 {
    first.size() + second.size()
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let shapes: [&dyn Shape; 2] = [&Square { side: 42 }, &Line { length: 7 }];
    let [first, second] = std::hint::black_box(shapes);
    total(first, second) as i32
}
