//! Finds the files that hold a binary's DWARF, in the places where gdb looks.

use super::BinaryError;
use super::sections::{Sections, parse};
use object::Object;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use varloc_llvm::Warning;

const DEBUG_DIRECTORY: &str = "/usr/lib/debug";

/// The DWARF of a linked ELF file or an object.
pub struct Binary {
    pub(super) main: Sections,
    /// What `dwz` has moved out of several files.
    pub(super) supplementary: Option<Sections>,
    /// A `.dwp` file.
    pub(super) package: Option<Sections>,
    /// The `.dwo` files, by the ids of their units.
    pub(super) split: FxHashMap<u64, Sections>,
    /// The files that are missing.
    pub warnings: Vec<Warning>,
}

/// Reads the files that a binary names.
struct Finder<'a> {
    path: &'a Path,
    read: &'a dyn Fn(&Path) -> Option<Vec<u8>>,
}

impl Binary {
    /// `bytes` are those of the file at `path`. `read` is asked for each other file that may hold its
    /// DWARF: a separate debug file, split units, or a package of them.
    ///
    /// # Errors
    ///
    /// If it is no ELF file, is damaged, or has no DWARF anywhere.
    pub fn read(
        bytes: &[u8],
        path: &Path,
        read: impl Fn(&Path) -> Option<Vec<u8>>,
    ) -> Result<Binary, BinaryError> {
        let _span = tracing::info_span!("sections").entered();
        let (finder, file) = (Finder { path, read: &read }, parse(bytes)?);
        let separate = (!has_units(&file)).then(|| finder.debug_file(&file)).transpose()?;
        let file = separate.as_deref().map_or(Ok(file), parse)?;
        let main = Sections::read(&file)?;
        if !main.has_units() {
            return Err(BinaryError::Stripped);
        }
        let package = finder.sections([path.with_added_extension("dwp")]).next().transpose()?;
        let (supplementary, split, warnings) = Default::default();
        let mut binary = Binary { main, supplementary, package, split, warnings };
        if let Some((name, id)) = file.gnu_debugaltlink()? {
            let name = path_of(name);
            let places = [finder.directory().join(&name)].into_iter().chain(by_build_id(id));
            binary.supplementary = finder.sections(places).next().transpose()?;
            if binary.supplementary.is_none() {
                binary.warn_of_missing(&name);
            }
        }
        if binary.package.is_none() {
            binary.read_split_units(&finder, bytes)?;
        }
        Ok(binary)
    }

    fn read_split_units(&mut self, finder: &Finder<'_>, bytes: &[u8]) -> Result<(), BinaryError> {
        let (dwarf, mut missing) = (self.main.dwarf(false), Vec::new());
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            if header.version() >= 5 && !matches!(header.type_(), gimli::UnitType::Skeleton(_)) {
                continue;
            }
            let unit = dwarf.unit(header)?;
            let (Some(id), Some(name)) = (unit.dwo_id, unit.dwo_name()?) else { continue };
            let name = path_of(dwarf.attr_string(&unit, name)?.slice());
            let recorded = path_of(unit.comp_dir.map_or(&[], |it| it.slice())).join(&name);
            let beside = finder.directory().join(name.file_name().unwrap_or_default());
            // With `-gsplit-dwarf=single`, an object holds its own.
            let own = (recorded.file_name() == finder.path.file_name())
                .then(|| Sections::read(&parse(bytes)?));
            let mut found = own.into_iter().chain(finder.sections([recorded.clone(), beside]));
            match found.find(|it| it.as_ref().map_or(true, |it| split_id(it) == Some(id))) {
                Some(sections) => drop(self.split.insert(id.0, sections?)),
                None => missing.push(recorded),
            }
        }
        missing.iter().for_each(|it| self.warn_of_missing(it));
        Ok(())
    }

    fn warn_of_missing(&mut self, path: &Path) {
        let message = format!(
            "`{}` is missing or of another build, so what it describes is left out",
            path.display()
        );
        self.warnings.push(Warning::LeftOut(message));
    }
}

fn has_units(file: &object::File<'_>) -> bool {
    file.section_by_name(".debug_info").is_some()
}

fn split_id(sections: &Sections) -> Option<gimli::DwoId> {
    let dwarf = sections.dwarf(true);
    let mut headers = dwarf.units();
    std::iter::from_fn(|| headers.next().ok()?).find_map(|it| dwarf.unit(it).ok()?.dwo_id)
}

pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

fn by_build_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|it| format!("{it:02x}")).collect();
    Some(format!("{DEBUG_DIRECTORY}/.build-id/{first:02x}/{rest}.debug").into())
}

impl Finder<'_> {
    fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    /// Those of each of the files that exists.
    fn sections(
        &self,
        paths: impl IntoIterator<Item = PathBuf>,
    ) -> impl Iterator<Item = Result<Sections, BinaryError>> {
        paths.into_iter().filter_map(|path| {
            let sections = parse(&(self.read)(&path)?).and_then(|it| Sections::read(&it));
            Some(
                sections
                    .map_err(|it| BinaryError::Damaged(format!("in `{}`, {it}", path.display()))),
            )
        })
    }

    fn debug_file(&self, file: &object::File<'_>) -> Result<Vec<u8>, BinaryError> {
        if let Some(bytes) = file.build_id()?.and_then(by_build_id).and_then(|it| (self.read)(&it))
        {
            return Ok(bytes);
        }
        let (name, checksum) = file.gnu_debuglink()?.ok_or(BinaryError::Stripped)?;
        let (name, directory) = (path_of(name), self.directory());
        let absolute = std::path::absolute(directory.join(".")).unwrap_or_default();
        let global =
            Path::new(DEBUG_DIRECTORY).join(absolute.strip_prefix("/").unwrap_or(&absolute));
        let is_of_build = |bytes: &Vec<u8>| {
            let mut sum = flate2::Crc::new();
            sum.update(bytes);
            sum.sum() == checksum
        };
        let places = [directory.into(), directory.join(".debug"), global].into_iter();
        let found = places.filter_map(|it| (self.read)(&it.join(&name))).find(is_of_build);
        found.ok_or_else(|| BinaryError::NoDebugFile(name.display().to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use object::{Architecture, BinaryFormat, Endianness, SectionKind, write};

    fn elf(name: &str, kind: SectionKind, contents: &[u8]) -> Vec<u8> {
        let mut file =
            write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        let section = file.add_section(Vec::new(), name.into(), kind);
        file.set_section_data(section, contents, 4);
        file.write().unwrap()
    }

    #[test]
    fn a_debug_file_is_found_by_its_build_id() {
        let note = b"\x04\0\0\0\x04\0\0\0\x03\0\0\0GNU\0\x0a\x01\xbc\xde";
        let stripped = elf(".note.gnu.build-id", SectionKind::Note, note);
        let read = |wanted: &str| {
            let debug = |path: &Path| {
                (path == wanted).then(|| elf(".debug_info", SectionKind::Debug, UNIT))
            };
            Binary::read(&stripped, Path::new("work"), debug).map(drop)
        };
        /// Of DWARF 5, with no entries.
        const UNIT: &[u8] = b"\x09\0\0\0\x05\0\x01\x08\0\0\0\0\0";
        assert!(read("/usr/lib/debug/.build-id/0a/01bcde.debug").is_ok());
        assert!(matches!(
            read("/usr/lib/debug/.build-id/0a/01bcdf.debug"),
            Err(BinaryError::Stripped)
        ));
    }
}
