//! Sections that are compressed, as by `-gz`.

use super::ObjectError;
use super::tables::{Section, Tables};
use flate2::write::ZlibEncoder;
use object::{CompressedData, CompressionFormat, elf};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use std::borrow::Cow;
use std::io::Write;

/// How a section is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    Zlib,
    Zstd,
}

/// The start of a `.zdebug_` section, GNU's older form. Its size follows, as 8 big-endian bytes.
const GNU_MAGIC: &[u8] = b"ZLIB";

impl Tables<'_> {
    /// How a section is compressed, if it is, with its whole size and the stream.
    fn stream<'s>(&self, section: &'s Section) -> Option<(Compression, u64, &'s [u8])> {
        if section.name.starts_with(b".zdebug_") {
            let (size, stream) = section.bytes.strip_prefix(GNU_MAGIC)?.split_first_chunk()?;
            return Some((Compression::Zlib, u64::from_be_bytes(*size), stream));
        }
        section.header.sh_flags.contains(elf::SHF_COMPRESSED).then_some(())?;
        // The header has three words: the type, the size and the alignment.
        let word = self.word_size();
        let compression = match elf::CompressionType(self.number(&section.bytes, 0, 4)? as u32) {
            elf::ELFCOMPRESS_ZLIB => Compression::Zlib,
            elf::ELFCOMPRESS_ZSTD => Compression::Zstd,
            _ => return None,
        };
        let size = self.number(&section.bytes, word, word)?;
        Some((compression, size, section.bytes.get(3 * word..)?))
    }

    pub(super) fn compression(&self, section: &Section) -> Option<Compression> {
        self.stream(section).map(|(compression, ..)| compression)
    }

    /// A section's bytes as its relocations see them.
    pub(super) fn contents<'s>(&self, section: &'s Section) -> Result<Cow<'s, [u8]>, ObjectError> {
        let Some((compression, uncompressed_size, data)) = self.stream(section) else {
            return match section.header.sh_flags.contains(elf::SHF_COMPRESSED) {
                true => Err(ObjectError::Unsupported("sections compressed that way".to_owned())),
                false => Ok(Cow::Borrowed(&section.bytes)),
            };
        };
        let format = match compression {
            Compression::Zlib => CompressionFormat::Zlib,
            Compression::Zstd => CompressionFormat::Zstandard,
        };
        Ok(CompressedData { format, data, uncompressed_size }.decompress()?)
    }

    /// Compresses a section's bytes, unless that saves nothing.
    pub(super) fn compress(&mut self, index: usize, compression: Compression) {
        let (word, section) = (self.word_size(), &self.sections[index]);
        let kind = match compression {
            Compression::Zlib => elf::ELFCOMPRESS_ZLIB,
            Compression::Zstd => elf::ELFCOMPRESS_ZSTD,
        };
        let mut bytes = vec![0; 3 * word];
        self.store(&mut bytes[..4], kind.0.into());
        self.store(&mut bytes[word..2 * word], section.bytes.len() as u64);
        self.store(&mut bytes[2 * word..], section.header.sh_addralign);
        match compression {
            Compression::Zstd => {
                bytes.extend(compress_to_vec(&*section.bytes, CompressionLevel::Fastest));
            }
            Compression::Zlib => {
                let mut encoder = ZlibEncoder::new(&mut bytes, flate2::Compression::default());
                if encoder.write_all(&section.bytes).and_then(|()| encoder.try_finish()).is_err() {
                    return;
                }
            }
        }
        if bytes.len() < section.bytes.len() {
            let section = &mut self.sections[index];
            section.bytes = bytes.into();
            section.header.sh_flags |= elf::SHF_COMPRESSED;
            section.header.sh_addralign = word as u64;
        }
    }

    fn word_size(&self) -> usize {
        if self.is_64 { 8 } else { 4 }
    }
}
