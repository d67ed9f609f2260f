//! One of each kind of type and scope that rustc describes.

#![no_std]

pub mod shapes {
    #[derive(Clone, Copy)]
    pub enum Shape {
        Empty,
        Circle(u32),
        Rectangle { width: u16, height: i16 },
    }

    #[derive(Clone, Copy)]
    #[repr(i8)]
    pub enum Sign {
        Negative = -1,
        Positive = 1,
    }

    #[repr(u128)]
    pub enum Wide {
        Small = 1,
        Huge = 1 << 127,
    }

    pub union Bits {
        pub whole: u32,
        pub bytes: [u8; 4],
    }

    pub struct Pair<T, U>(pub T, pub U);

    impl Shape {
        #[inline(always)]
        pub fn area(self) -> u32 {
            match self {
                Shape::Empty => 0,
                Shape::Circle(radius) => radius.wrapping_mul(radius),
                Shape::Rectangle { width, height } => (width as u32).wrapping_mul(height as u32),
            }
        }
    }
}

use shapes::*;

pub static CIRCLE: Shape = Shape::Circle(4);
pub static RECTANGLE: Shape = Shape::Rectangle { width: 2, height: -3 };
pub static NICHE: Pair<Option<bool>, Option<Sign>> = Pair(None, Some(Sign::Negative));
pub static WIDE: Wide = Wide::Huge;
pub static BITS: Bits = Bits { whole: 0x0102_0304 };
pub static TUPLE: (char, f64, ()) = ('é', 0.5, ());

#[inline(never)]
fn apply<F: Fn(Shape) -> u32>(function: F, shape: Shape) -> u32 {
    function(shape)
}

#[unsafe(no_mangle)]
pub extern "C" fn total(first: &Shape, second: Option<&Shape>, bias: u32) -> u32 {
    let biased = |shape: Shape| shape.area() ^ bias;
    let mut total = apply(biased, *first);
    if let Some(shape) = second {
        let area = shape.area();
        total = total.wrapping_add(area);
    }
    total
}
