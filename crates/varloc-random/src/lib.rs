//! Seeded random functions as `.ll` text, for tests of passes. Most of each function is dead, and
//! every value is a variable's.
//!
//! ```
//! let text = varloc_random::module(7, 3);
//! assert_eq!(text.matches("define ").count(), 3);
//! assert_eq!(text, varloc_random::module(7, 3));
//! ```

mod builder;
mod patterns;
mod statements;
mod values;

use builder::{Builder, Nodes};
use fastrand::Rng;

/// The integer widths that are used.
const WIDTHS: [u32; 12] = [1, 5, 8, 16, 17, 24, 32, 33, 48, 64, 65, 128];

/// A data layout, its triple, and the width of its addresses.
const TARGETS: [(&str, &str, u32); 4] = [
    ("e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128", "x86_64-unknown-linux-gnu", 64),
    ("e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64", "armv7-unknown-linux-gnueabihf", 32),
    ("E-m:e-Fi64-i64:64-i128:128-n32:64", "powerpc64-unknown-linux-gnu", 64),
    ("E-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64", "armebv7-unknown-linux-gnueabihf", 32),
];

/// A module of `functions` functions, `@f0` and on. Four seeds in a row cover 32- and 64-bit
/// addresses in both byte orders. The first functions do not depend on how many follow.
pub fn module(seed: u64, functions: usize) -> String {
    let (layout, triple, address_bits) = TARGETS[(seed % 4) as usize];
    let mut text = format!("target datalayout = \"{layout}\"\ntarget triple = \"{triple}\"\n\n");
    text += "@sink = global [16 x i8] zeroinitializer, align 16\n";
    text += "@table = global [64 x i8] zeroinitializer, align 16\n\n";
    let (mut seeds, mut nodes) = (Rng::with_seed(seed), Nodes::default());
    let mut declarations = std::collections::BTreeSet::new();
    for index in 0..functions {
        let builder = Builder::new(seeds.fork(), address_bits, &mut nodes, &mut declarations);
        text += &builder.function(&format!("f{index}"));
    }
    text.extend(declarations);
    text + &nodes.finish()
}
