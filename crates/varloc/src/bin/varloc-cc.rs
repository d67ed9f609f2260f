//! `varloc-cc`: clang with varloc's locations, in one word.

#[path = "../launcher.rs"]
mod launcher;

fn main() -> std::process::ExitCode {
    launcher::run(false)
}
