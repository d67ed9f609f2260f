//! The trait through which an object file or PTX gives the addresses of a module's symbols.

use rustc_hash::FxHashMap;
use varloc_core::source::Address;

/// What a global variable is known by where it has no symbol.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Declaration {
    /// Empty for a string literal.
    pub name: Vec<u8>,
    /// 0 for a virtual table.
    pub line: u64,
}

/// Where the functions and globals of a module are, by their IR names.
pub trait Symbols: Sync {
    /// The address and size of something whose extent is known.
    fn defined(&self, name: &str) -> Option<(Address, u64)>;

    /// The address that the program knows something by, even if it is left to the linker to find or
    /// place it, or to choose among several definitions.
    fn address(&self, name: &str) -> Option<Address> {
        self.defined(name).map(|(address, _)| address)
    }

    /// The private globals that have a section to themselves, by name.
    fn private_sections(&self) -> FxHashMap<&str, Address> {
        FxHashMap::default()
    }

    /// The addresses that earlier debug information gives the globals with each declaration, in order.
    fn described_globals(&self) -> FxHashMap<Declaration, Vec<Option<Address>>> {
        FxHashMap::default()
    }
}
