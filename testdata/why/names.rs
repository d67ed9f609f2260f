pub mod shapes {
    pub struct Square(pub u32);

    impl Square {
        #[inline(never)]
        pub fn area(&self, scale: u32) -> u32 {
            self.0.wrapping_mul(scale)
        }
    }
}

#[inline(never)]
pub fn area(plain: u32) -> u32 {
    plain
}
