//! A new copy of the command, under the tools that call a compiler. All must get the same object.

use super::copy_sources;
use crate::Context;
use crate::checks::debugger::expect_in_order;
use crate::harness::plugin::{self, Units};
use crate::harness::tools::{CLANG, CommandExt};
use anyhow::{Context as _, Result, ensure};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

/// A cache gives the compiler preprocessed text, whose columns and checksum are not the source's.
const FLAGS: [&str; 4] = ["-O2", "-g", "-gdwarf-4", "-gno-column-info"];

pub(crate) fn check(context: &Context) -> Result<()> {
    // The distcc server gives up root, and must still be able to read all of this.
    let temporary =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o755)).tempdir()?;
    let site = Site { directory: temporary.path() };
    copy_sources(site.directory)?;
    fs::create_dir(site.directory.join("bin"))?;
    let programs =
        ["varloc", "varloc-cc", "varloc-cxx"].map(|it| context.varloc.with_file_name(it));
    site.command("cp").args(programs).arg("bin").read()?;

    site.first_use().context("under make -j")?;
    let expected = fs::read(site.directory.join("options.o"))?;
    ensure!(site.compile(site.command("varloc-cc"))? == expected, "two runs differ");
    site.cmake().context("under CMake")?;
    site.flags(&expected).context("with `varloc flags`")?;
    site.ccache(&expected).context("under ccache")?;
    site.sccache(&expected).context("under sccache")?;
    site.distcc().context("under distcc")
}

/// A directory with sources, the command in `bin`, and its cache.
struct Site<'a> {
    directory: &'a Path,
}

impl Site<'_> {
    fn command(&self, program: &str) -> Command {
        let mut path = self.directory.join("bin:").into_os_string();
        path.extend(env::var_os("PATH"));
        let mut command = Command::new(program);
        command.current_dir(self.directory).env("PATH", path);
        command.env("VARLOC_CACHE", self.directory.join("cache"));
        command
    }

    fn output(&self) -> PathBuf {
        self.directory.join("out.o")
    }

    fn compile(&self, mut compiler: Command) -> Result<Vec<u8>> {
        compiler.args(FLAGS).args(["-c", "options.c", "-o", "out.o"]).read_without_warnings()?;
        Ok(fs::read(self.output())?)
    }

    fn first_use(&self) -> Result<()> {
        let (flags, objects) = (FLAGS.join(" "), ["main.o", "options.o", "first.o", "second.o"]);
        let mut make = self.command("make");
        make.args(["-j4", "CC=varloc-cc", "CXX=varloc-cxx"]).args(objects);
        make.env("CFLAGS", &flags).env("CXXFLAGS", &flags).env_remove("MAKEFLAGS");
        make.read_without_warnings()?;
        objects.iter().try_for_each(|it| plugin::require_mark(&self.directory.join(it)))
    }

    fn cmake(&self) -> Result<()> {
        let mut configure = self.command("cmake");
        configure.env("CC", "varloc-cc").env("CXX", "varloc-c++");
        let printed =
            configure.args(["-B", "build", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"]).read()?;
        expect_in_order(&printed, &["C compiler identification is Clang 22", "CXX", "Clang 22"])?;
        self.command("cmake").args(["--build", "build"]).read()?;
        let program = self.directory.join("build/mixed");
        plugin::require_mark(&program)?;
        expect_in_order(&Command::new(program).read()?, &["total 66"])
    }

    fn flags(&self, expected: &[u8]) -> Result<()> {
        let flags = |purpose| -> Result<String> {
            Ok(self.command("varloc").args(["flags", purpose]).read()?.trim().to_owned())
        };
        let mut clang = self.command(CLANG);
        clang.arg(flags("compile")?);
        ensure!(self.compile(clang)? == expected, "clang makes another object");

        self.command(CLANG).args(FLAGS).args(["-flto", "-fPIC", "-c", "options.c"]).read()?;
        for (mut linker, purpose) in
            [(self.command(CLANG), "link"), (self.command("ld.lld-22"), "lld")]
        {
            linker.args((purpose == "link").then_some("-fuse-ld=lld")).arg(flags(purpose)?);
            linker.args(["-shared", "options.o", "-o", purpose]).read_without_warnings()?;
            plugin::require_mark(&self.directory.join(purpose))?;
        }
        Ok(())
    }

    /// Compiles twice through a cache, which must not then give clang our object.
    fn through_cache(&self, cache: impl Fn(&str) -> Command, expected: &[u8]) -> Result<()> {
        for run in ["first", "second"] {
            ensure!(self.compile(cache("varloc-cc"))? == expected, "the {run} object differs");
        }
        self.compile(cache(CLANG))?;
        ensure!(Units::of(&self.output())?.marked == 0, "clang gets our object");
        Ok(())
    }

    fn ccache(&self, expected: &[u8]) -> Result<()> {
        let ccache = |argument: &str| {
            let mut ccache = self.command("ccache");
            ccache.env("CCACHE_DIR", self.directory.join("ccache")).arg(argument);
            ccache
        };
        self.through_cache(ccache, expected)?;
        let statistics = ccache("--print-stats").read()?;
        ensure!(statistics.contains("_cache_hit\t1"), "there was no hit:\n{statistics}");
        Ok(())
    }

    fn sccache(&self, expected: &[u8]) -> Result<()> {
        let port = free_port()?;
        let sccache = || {
            let mut sccache = self.command("sccache");
            sccache.env("SCCACHE_DIR", self.directory.join("sccache"));
            sccache.env("SCCACHE_SERVER_PORT", port.to_string());
            sccache
        };
        let with = |argument: &str| {
            let mut sccache = sccache();
            sccache.arg(argument);
            sccache
        };
        let _server = Server::start(
            sccache().env("SCCACHE_START_SERVER", "1").env("SCCACHE_NO_DAEMON", "1"),
            port,
        )?;
        self.through_cache(with, expected)?;
        let statistics = with("--show-stats").arg("--stats-format=json").read()?;
        let json: serde_json::Value = serde_json::from_str(&statistics)?;
        ensure!(json["stats"]["cache_hits"]["counts"]["C/C++"] == 1, "no hit:\n{statistics}");
        Ok(())
    }

    /// The server compiles in a directory of its own, so only the locations can be compared.
    fn distcc(&self) -> Result<()> {
        let port = free_port()?;
        let mut server = self.command("distccd");
        server.args([
            "--daemon",
            "--no-detach",
            "--no-fork",
            "--enable-tcp-insecure",
            "--log-stderr",
        ]);
        server.args(["--listen=127.0.0.1", "--allow=127.0.0.1", &format!("--port={port}")]);
        let _server = Server::start(&mut server, port)?;

        let locations = |compiler| -> Result<_> {
            self.compile(compiler)?;
            plugin::require_mark(&self.output())?;
            let file = fs::read(self.output())?;
            let file = object::File::parse(&*file)?;
            let section = object::Object::section_by_name(&file, ".debug_loc");
            Ok(object::ObjectSection::data(&section.context("no locations")?)?.to_vec())
        };
        let mut distcc = self.command("distcc");
        distcc.env("DISTCC_HOSTS", format!("127.0.0.1:{port}")).env("DISTCC_FALLBACK", "0");
        distcc.env("DISTCC_DIR", self.directory).arg("varloc-cc");
        ensure!(
            locations(distcc)? == locations(self.command("varloc-cc"))?,
            "the locations differ"
        );
        Ok(())
    }
}

fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// A process that listens on loopback until this is dropped.
struct Server(Child);

impl Server {
    fn start(command: &mut Command, port: u16) -> Result<Server> {
        let mut server = Server(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            ensure!(server.0.try_wait()?.is_none(), "{command:?} has ended");
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
