//! The machine that code is compiled for, in LLVM's words.

/// What a host knows of the machine, from which a target picks its variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Machine<'a> {
    /// The target triple.
    pub triple: &'a str,
    /// The processor, such as `gfx900`; empty if none is named.
    pub cpu: &'a str,
    /// Features with commas between them, such as `+wavefrontsize32,-xnack`.
    pub features: &'a str,
}

impl<'a> Machine<'a> {
    /// A machine of which only the triple is known.
    pub fn new(triple: &'a str) -> Machine<'a> {
        Machine { triple, cpu: "", features: "" }
    }

    /// The first part of the triple.
    pub fn architecture(&self) -> &'a str {
        self.triple.split('-').next().unwrap_or_default()
    }

    /// Whether a feature is on or off, if it is named.
    pub fn feature(&self, name: &str) -> Option<bool> {
        let mut features = self.features.rsplit(',');
        Some(features.find(|it| it.get(1..) == Some(name))?.starts_with('+'))
    }
}
