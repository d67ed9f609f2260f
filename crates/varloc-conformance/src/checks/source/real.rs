//! Lua and LZ4 on a fixed input, read at some of their calls into other units.

use super::build::{Builder, Compiler};
use super::compare::{self, Tally};
use super::reading::Plan;
use crate::Context;
use crate::harness::corpus::Program;
use crate::harness::machine::Mode;
use crate::harness::workspace::testdata;
use anyhow::Result;
use rayon::prelude::*;

/// `testdata/programs/sampled.c` has the other side of these.
const LUA_FLAGS: [&str; 4] = [
    "-Dluai_makeseed(L)=1",
    "-DSTRCACHE_N=1",
    "-DSTRCACHE_M=1",
    "-Wl,--wrap=luaH_get,--wrap=luaK_code,--wrap=luaX_next,--wrap=luaS_newlstr,--wrap=lua_settop,\
     --wrap=luaD_precall,--wrap=realloc,--wrap=free",
];
const LZ4_FLAGS: [&str; 2] = ["-DLZ4_memcpy=copy_and_stop", "-Wl,--wrap=malloc,--wrap=free"];
const ARENA: [u64; 2] = [0x2000_0000, 0x3000_0000];

pub(crate) fn check(context: &Context) -> Result<()> {
    let plan = Plan {
        limit: 150,
        follows_pointers: false,
        arena: ARENA,
        ignored_files: &["stop.c", "sampled.c", "-host.c"],
        ..Plan::AT_CALLS
    };
    let (script, mut all) = (testdata("programs/workout.lua"), Tally::default());
    for (program, host, flags) in
        [(Program::Lua, "lua", &LUA_FLAGS[..]), (Program::Lz4, "lz4", &LZ4_FLAGS)]
    {
        let builder = Builder::new(context, "source-real", Mode::X86, &[])?;
        let mut sources = context.sources.files(program)?;
        let headers = format!("-I{}", sources[0].with_file_name("").display());
        let (own, include) = (
            format!("-DFOR_{host}"),
            format!("-include{}", testdata("programs/sampled.h").display()),
        );
        sources.extend(
            [format!("{host}-host.c"), "sampled.c".into()]
                .map(|it| testdata(&format!("programs/{it}"))),
        );
        // lld would also wrap the calls within a unit, which may be inlined.
        let flags = [flags, &["-fuse-ld=bfd", &headers, &own, &include]].concat();
        // A value that the two unoptimized builds do not share was never assigned, or is an address.
        let builds = [
            (Compiler::Clang, "-O0 -ftrivial-auto-var-init=pattern"),
            (
                Compiler::Clang,
                "-O0 -ftrivial-auto-var-init=zero -fstack-protector-all -Wl,-Ttext-segment=0x800000",
            ),
            (Compiler::Varloc, "-O2"),
            (Compiler::Clang, "-O2"),
            (Compiler::Gcc, "-O2"),
        ];
        let read = |&(compiler, level): &(Compiler, &str)| {
            plan.read(&builder.build(compiler, &sources, level, &flags)?, &[script.as_os_str()])
        };
        let mut readings: Vec<_> =
            builds.par_iter().with_max_len(1).map(read).collect::<Result<_>>()?;
        let mut truth = readings.remove(0);
        compare::keep_common(&mut truth, &readings[0])?;
        for (&(compiler, _), shown) in builds[2..].iter().zip(&readings[1..]) {
            let tally = compare::at_calls(&truth, shown)?;
            println!("{program:?}, {compiler:?}: {tally}");
            if compiler == Compiler::Varloc {
                all.add(host, tally);
            }
        }
    }
    all.require_none_wrong()
}
