//! The bytes of an IR constant, as far as they follow from its text alone.

use varloc_ir::{Constant, Escaped};

/// A large table is referred to from many places, and is distinguished from another by its start.
const MAX_BYTES: usize = 256;

/// Whether `data` starts with the constant that starts `text`, as far as that is known. It is for
/// numbers, for vectors and arrays of them, and for strings.
pub(super) fn matches(text: &str, data: &[u8], big_endian: bool) -> bool {
    let bytes = leading_bytes(text, big_endian).unwrap_or_default();
    bytes.len() <= data.len() && bytes.iter().zip(data).all(|(a, b)| a.is_none_or(|a| a == *b))
}

/// The global that a constant is the address of.
pub(super) fn global(text: &str) -> Option<Escaped<'_>> {
    Constant::new(text, text.find(' ')?).global()
}

/// Whether a constant is an array that starts with the address of a global or a block.
pub(super) fn starts_with_address(text: &str) -> bool {
    let value =
        text.strip_prefix('[').map(|it| it.trim_start_matches(|it: char| it.is_ascii_digit()));
    let first = value.and_then(|it| it.strip_prefix(" x ptr] [ptr "));
    first.is_some_and(|it| it.starts_with('@') || it.starts_with("blockaddress"))
}

/// A byte that may be anything is `None`.
fn leading_bytes(text: &str, big_endian: bool) -> Option<Vec<Option<u8>>> {
    let scalar = |text: &str| {
        let text = text.trim_start().split([',', ')', ']', '>']).next()?;
        let constant = Constant::new(text, text.find(' ')?);
        let length = constant.bits().filter(|it| it % 8 == 0 && *it <= 128)? as usize / 8;
        let known = constant.to_le_bytes(length).filter(|_| constant.ty() != "ppc_fp128");
        let mut bytes: Vec<_> = (0..length).map(|at| Some(known.as_ref()?[at])).collect();
        if big_endian {
            bytes.reverse();
        }
        Some(bytes)
    };
    let Some(sequence) = text.strip_prefix(['<', '[']) else { return scalar(text) };
    let (count, rest) = sequence.split_once(" x ")?;
    let (element, value) = rest.split_once(['>', ']'])?;
    // An element of another width has padding after it.
    let bits = Constant::new(element, element.len()).bits();
    let width = bits.filter(|it| matches!(it, 8 | 16 | 32 | 64))? as usize / 8;
    let length = count.parse::<usize>().ok()?.saturating_mul(width).min(MAX_BYTES);
    let value = value.trim_start();
    Some(if let Some(string) = value.strip_prefix("c\"") {
        // A byte takes up to three characters.
        let start = &string[..string.floor_char_boundary(3 * length)];
        Escaped(start.split('"').next()?).bytes().iter().take(length).copied().map(Some).collect()
    } else if let Some(element) = value.strip_prefix("splat (") {
        scalar(element)?.into_iter().cycle().take(length).collect()
    } else if value.starts_with("zeroinitializer") {
        vec![Some(0); length]
    } else {
        let elements = value.strip_prefix(['<', '['])?.split(',').take(length / width);
        // An expression has commas of its own, so nothing after one is known.
        let plain = elements.take_while(|it| !it.contains('('));
        plain.map_while(scalar).flatten().collect()
    })
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_constant_matches_its_bytes_and_no_others() {
        for (text, bytes) in [
            ("i32 -2", &[0xfe, 0xff, 0xff, 0xff][..]),
            ("float 2.500000e+00, align 4", &[0, 0, 0x20, 0x40]),
            ("<2 x i16> <i16 1, i16 258>", &[1, 0, 2, 1]),
            ("<2 x i8> splat (i8 7)", &[7, 7]),
            ("[2 x i8] zeroinitializer", &[0, 0]),
            ("[3 x i8] c\"a\\22\\00\", align 1", b"a\"\0"),
        ] {
            assert!(matches(text, bytes, false), "{text}");
            assert!(!matches(text, &bytes[1..], false), "{text}");
            for at in 0..bytes.len() {
                let mut other = bytes.to_vec();
                other[at] ^= 1;
                assert!(!matches(text, &other, false), "{text}");
            }
        }
        assert!(matches("[2 x i16] [i16 1, i16 poison]", &[0, 1, 9, 9], true));
        assert!(matches("{ i8, i32 } { i8 1, i32 2 }", &[], false));
    }
}
