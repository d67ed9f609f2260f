//! Changes to a text that mostly leave it readable, and so reach what comes after the reader.

use fastrand::Rng;
use std::ops::Range;

const EDGES: [i128; 24] = [
    0,
    1,
    2,
    3,
    7,
    8,
    31,
    32,
    64,
    65,
    128,
    129,
    255,
    65535,
    65536,
    (1 << 23) - 1,
    -1,
    i32::MIN as i128,
    i32::MAX as i128,
    u32::MAX as i128,
    1 << 32,
    i64::MIN as i128,
    i64::MAX as i128,
    u64::MAX as i128,
];

/// Swaps a word or a line for another of the text's own, or a number for an awkward one.
/// An object after the text is kept.
pub fn mutate(data: &[u8], random: &mut Rng) -> Vec<u8> {
    let text = crate::split_object(data).0;
    let replace =
        |range: Range<usize>, new: &[u8]| [&data[..range.start], new, &data[range.end..]].concat();
    let (lines, words) = (runs(text, |byte| byte != b'\n'), runs(text, is_word));
    let (Some(line), Some(word)) = (random.choice(&lines), random.choice(&words)) else {
        return data.to_vec();
    };
    let (line, word) = (line.clone(), word.clone());
    let digits = text[word.clone()].iter().rev().take_while(|it| it.is_ascii_digit()).count();
    match random.u8(..10) {
        0 => replace(line, b""),
        1 | 2 => {
            // A line from nearby is more often of the same kind.
            let at = lines.partition_point(|it| it.start < line.start);
            let other = &lines[random.usize(at.saturating_sub(12)..lines.len().min(at + 12))];
            replace(line.start..line.start, &[&text[other.clone()], b"\n"].concat())
        }
        3 => replace(word.start..text.len().min(word.end + 2), b""),
        4..=6 if digits > 0 && text[word.start] != b'!' => {
            let edge = EDGES[random.usize(..EDGES.len())];
            replace(word.end - digits..word.end, edge.to_string().as_bytes())
        }
        _ => {
            let alike = words.iter().filter(|it| class(text[it.start]) == class(text[word.start]));
            let other = random.choice(alike.collect::<Vec<_>>()).unwrap_or(&word).clone();
            replace(word, &text[other])
        }
    }
}

/// [`mutate`] as libFuzzer calls it. Returns the new size, or `None` to leave it to libFuzzer.
pub fn mutate_in_place(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> Option<usize> {
    let mut random = Rng::with_seed(seed.into());
    (random.u8(..8) > 0).then_some(())?;
    let changed = mutate(&data[..size], &mut random);
    data.get_mut(..max_size)?.get_mut(..changed.len())?.copy_from_slice(&changed);
    Some(changed.len())
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.!%$@#-".contains(&byte)
}

fn class(first: u8) -> u8 {
    match first {
        b'0'..=b'9' | b'-' => b'0',
        b'a'..=b'z' => b'a',
        b'A'..=b'Z' => b'A',
        sigil => sigil,
    }
}

/// The longest stretches of bytes that all pass a test.
fn runs(text: &[u8], belongs: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let mut start = 0;
    let all = text.split(|&byte| !belongs(byte)).map(|run| {
        let range = start..start + run.len();
        start = range.end + 1;
        range
    });
    all.filter(|range| !range.is_empty()).collect()
}
