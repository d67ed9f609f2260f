//! Reads where variables live from the DWARF of a linked ELF file or an object, from any compiler.
//!
//! | Module | Job |
//! |---|---|
//! | `files`, `sections` | Finds the DWARF, which may be in other files, and relocates an object's |
//! | `units`, `lines`, `entries` | Reads its units, their line tables and their functions |
//! | `places` | Writes a location as a formula |
//! | `lanes` | Cuts a function into runs of code, and each variable's scope into spans |

mod entries;
mod files;
mod lanes;
mod lines;
mod places;
mod sections;
mod units;

pub(crate) use entries::Wanted;
pub use files::Binary;
pub(crate) use units::Units;

use crate::model::Unit;
use crate::variables::JSON_VERSION;
use crate::{Error, Report};

type Reader<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;

/// Why a binary cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BinaryError {
    /// It does not start as an ELF file does.
    #[error("expected an ELF file")]
    NotElf,
    /// Its ELF structure makes no sense.
    #[error("the file is cut short or corrupt: {0}")]
    Damaged(String),
    /// Its DWARF makes no sense.
    #[error("the debug information is corrupt: {0}")]
    Dwarf(#[from] gimli::Error),
    /// It has no DWARF, and names no file that has.
    #[error("there is no debug information; the file was stripped, or built without `-g`")]
    Stripped,
    /// It has no DWARF, and the file that it names is not there or is of another build.
    #[error(
        "there is no debug information; it was moved to `{0}`, and no such file of this build is found"
    )]
    NoDebugFile(String),
}

impl From<object::Error> for BinaryError {
    fn from(error: object::Error) -> BinaryError {
        BinaryError::Damaged(error.to_string())
    }
}

impl Binary {
    /// Where the variables of all its functions live, or of `only` those with a name.
    ///
    /// # Errors
    ///
    /// If the DWARF is corrupt, or there is no such function.
    pub fn report(&self, only: Option<&str>) -> Result<Report, Error> {
        let units = Units::read(self)?;
        let (functions, files) = units.functions(only.map_or(Wanted::All, Wanted::Named))?;
        if let Some(function) = only.map(String::from).filter(|_| functions.is_empty()) {
            return Err(Error::NoFunction { function });
        }
        Ok(Report {
            version: JSON_VERSION,
            unit: Unit::Bytes,
            coverage: functions.iter().map(|it| it.coverage).sum(),
            object: None,
            against: None,
            warnings: self.warnings.clone(),
            files,
            functions,
            is_of_binary: true,
        })
    }
}
