//! The inputs that fuzzing starts from: the workspace's own test files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The seeds of the target `ll`, `mir`, `expression` or `binary`.
pub fn seeds(target: &str) -> io::Result<BTreeSet<Vec<u8>>> {
    let mut seeds = BTreeSet::new();
    for file in files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata"))? {
        if file.extension().is_some_and(|it| it == target) {
            let code = fs::read(file.with_extension("o")).unwrap_or_default();
            seeds.insert([fs::read(&file)?, code].concat());
        } else if target == "binary" && file.extension().is_some_and(|it| it == "o") {
            let code = fs::read(&file)?;
            let mir = fs::read_to_string(file.with_extension("mir")).unwrap_or_default();
            seeds.extend((2..=5).filter_map(|version| {
                let mut options = varloc::EmitOptions::default();
                options.dwarf_version = Some(version);
                Some(varloc::emit(&mir, &code, &options).ok()?.object)
            }));
            seeds.insert(code);
        } else if target == "expression" {
            let text = fs::read_to_string(&file).unwrap_or_default();
            let inside = text.split("!DIExpression(").skip(1).filter_map(|it| it.split_once(')'));
            seeds.extend(inside.map(|(expression, _)| expression.into()));
        }
    }
    Ok(seeds)
}

fn files_under(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in directory.read_dir()? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
    }
    Ok(files)
}
