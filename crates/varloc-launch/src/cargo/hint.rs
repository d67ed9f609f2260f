//! Tells the user whose profile describes no variables how to change that.
//!
//! The hint is written as a diagnostic of rustc's. Cargo shows equal diagnostics once, and shows
//! them again when the crate is fresh. It does not count a note among the warnings.

use super::invocation::Invocation;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// The line for standard error, if this compilation of a package that the user named needs one.
pub(super) fn diagnostic(invocation: &Invocation) -> Option<String> {
    let is_read_by_cargo = invocation.values("--error-format").any(|it| it == "json");
    let has_variables = invocation.codegen("debuginfo").is_some_and(|it| it == "2" || it == "full");
    if !is_read_by_cargo
        || has_variables
        || !invocation.emits("link")
        || may_serve_the_build(invocation)
    {
        return None;
    }
    let message = format!(
        "this build has no debug info for variables, so varloc has nothing to do; \
         set `debug = true` under `[profile.{}]` in Cargo.toml",
        profile(invocation).unwrap_or("NAME")
    );
    let diagnostic = serde_json::json!({
        "$message_type": "diagnostic",
        "rendered": format!("note: {message}\n"),
        "message": message,
        "level": "note",
        "code": null,
        "spans": [],
        "children": [],
    });
    Some(diagnostic.to_string())
}

/// Cargo gives build scripts, macros and their libraries no debug info, whatever the profile says.
/// It does not optimize them either.
fn may_serve_the_build(invocation: &Invocation) -> bool {
    let is_script = |name: &OsStr| name.as_bytes().starts_with(b"build_script_");
    let is_optimized = invocation.codegen("opt-level").is_some_and(|level| level != "0");
    let is_helper =
        |kind: &OsStr| kind == "proc-macro" || !is_optimized && (kind == "lib" || kind == "rlib");
    invocation.values("--crate-name").any(is_script)
        || invocation.values("--crate-type").any(is_helper)
}

/// Cargo does not say which profile it is building, but names a directory after it.
fn profile(invocation: &Invocation) -> Option<&str> {
    let directory = invocation.output_directory()?;
    let is_usual = directory.ends_with("deps") || directory.ends_with("examples");
    match directory.parent().filter(|_| is_usual)?.file_name()?.to_str()? {
        "debug" => Some("dev"),
        name => Some(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hint(options: &str) -> Option<String> {
        diagnostic(&Invocation::from(&*format!("--error-format=json --emit=link {options}")))
    }

    #[test]
    fn names_the_profile_that_lacks_variables() {
        let release = hint("--crate-type lib -C opt-level=3 --out-dir t/release/deps");
        assert!(release.unwrap().contains("[profile.release]"));
        let dev = hint("--crate-type bin -C debuginfo=line-tables-only --out-dir t/debug/deps");
        assert!(dev.unwrap().contains("[profile.dev]"));
    }

    #[test]
    fn is_silent_with_variables_and_on_tools_of_the_build() {
        for options in
            ["-g", "--crate-name build_script_build", "--crate-type proc-macro", "--crate-type lib"]
        {
            assert_eq!(hint(options), None, "{options}");
        }
    }
}
