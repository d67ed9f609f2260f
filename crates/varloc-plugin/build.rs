//! Compiles the C++ against the LLVM that `llvm-sys` has found.

#[cfg(not(feature = "llvm22-1"))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}

#[cfg(feature = "llvm22-1")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=cpp");
    let config = std::env::var_os("DEP_LLVM_22_CONFIG_PATH").ok_or(
        "llvm-sys has not found LLVM 22; install its headers (Debian: `apt-get install \
         llvm-22-dev`), or set LLVM_SYS_221_PREFIX",
    )?;
    let headers = std::process::Command::new(config).arg("--includedir").output()?.stdout;
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").flag("-fno-rtti").flag("-fno-exceptions").define("NDEBUG", None);
    build.flag("-isystem").flag(String::from_utf8(headers)?.trim_end()).debug(false);
    Ok(build.file("cpp/Linked.cpp").try_compile("varloc-plugin-cpp")?)
}
