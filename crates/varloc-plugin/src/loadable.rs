//! The plugin as a shared library: its source, and the server that it starts.

use crate::session::Session;
use crate::wire::Writer;
use std::io::{self, BufRead, BufReader, Read, Write};
use varloc_targets::Targets;

/// A file of the plugin's C++.
#[derive(Clone, Copy, Debug)]
pub struct SourceFile {
    /// Its name, by which the others include it.
    pub name: &'static str,
    /// Its content.
    pub text: &'static str,
}

macro_rules! sources {
    ($($name:literal),*) => {
        &[$(SourceFile { name: $name, text: include_str!(concat!("../cpp/", $name)) }),*]
    };
}

/// The files of the shared library, which belong in one directory.
pub const SOURCES: &[SourceFile] = sources![
    "CallSites.h",
    "CopyIR.h",
    "CopyMachine.h",
    "CopyValues.h",
    "Counters.h",
    "Drops.h",
    "DwarfWriter.h",
    "Expressions.h",
    "Guards.h",
    "Handover.h",
    "Hiding.h",
    "Lists.h",
    "Loadable.cpp",
    "Locations.h",
    "Marks.h",
    "Optimizer.h",
    "Passes.h",
    "Session.h",
    "Tables.h",
    "Wire.h"
];

/// The one of the [`SOURCES`] to compile. It is not linked to LLVM, and binds to the LLVM 22 of
/// whichever process loads it.
pub const MAIN_SOURCE: &str = "Loadable.cpp";

/// For each module, the library starts the program of this name in its own directory.
pub const SERVER_NAME: &str = "varloc-server";

/// That program's one argument. It must then call [`serve`] on its standard input and output.
pub const SERVER_ARGUMENT: &str = "serve";

/// Answers the shared library's requests until its input ends.
///
/// # Errors
///
/// If reading or writing fails.
pub fn serve(targets: &Targets, input: impl Read, mut output: impl Write) -> io::Result<()> {
    let (mut session, mut input) = (Session::new(targets.clone()), BufReader::new(input));
    let (mut request, mut reply) = (Vec::new(), Writer::default());
    // Each message has its number of words before it.
    while !input.fill_buf()?.is_empty() {
        let mut words = [0; 4];
        input.read_exact(&mut words)?;
        request.clear();
        input.by_ref().take(4 * u64::from(u32::from_ne_bytes(words))).read_to_end(&mut request)?;
        reply.0.clear();
        reply.word(0);
        session.answer(&request, &mut reply);
        let words = (reply.0.len() / 4 - 1) as u32;
        reply.0[..4].copy_from_slice(&words.to_ne_bytes());
        output.write_all(&reply.0)?;
        output.flush()?;
    }
    Ok(())
}
