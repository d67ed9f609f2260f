//! How much code the text of inline assembly must give.

use crate::Layout;

impl Layout {
    /// The layout of inline assembly. `text` is as MIR quotes it, with `\0A` for a line break.
    /// `comment` starts a comment, and each of `prefixes` is only a part of the next instruction.
    pub fn of_assembly(text: &str, comment: char, prefixes: &[&str]) -> Layout {
        let text = text.replace("\\0A", "\n").replace("\\09", " ");
        if text.contains("/*") {
            return Layout::AtLeast(0);
        }
        let (mut instructions, mut has_prefix) = (0, false);
        for line in text.lines() {
            let code =
                line.split(comment).next().and_then(|code| code.split("//").next()).unwrap_or("");
            for statement in code.split(';').map(str::trim).filter(|it| !it.is_empty()) {
                let statement = without_labels(statement);
                match statement.chars().next() {
                    None => {}
                    _ if prefixes.iter().any(|it| it.eq_ignore_ascii_case(statement)) => {
                        has_prefix = true
                    }
                    Some(letter) if letter.is_ascii_alphabetic() => instructions += 1,
                    // A directive can hide what follows, or send it to another section.
                    Some(_) => return Layout::AtLeast(instructions),
                }
            }
        }
        if instructions == 0 && !has_prefix { Layout::Empty } else { Layout::AtLeast(instructions) }
    }
}

fn without_labels(mut statement: &str) -> &str {
    while let Some((label, rest)) = statement.split_once(':')
        && !label.contains([' ', '{'])
    {
        statement = rest.trim_start();
    }
    statement
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_only_what_must_be_an_instruction() {
        let layout = |text| Layout::of_assembly(text, '@', &["lock"]);
        assert_eq!(layout(""), Layout::Empty);
        assert_eq!(layout("lock; xadd $0, $1"), Layout::AtLeast(1));
        assert_eq!(layout("@ a comment; nop"), Layout::Empty);
        assert_eq!(layout("1: ldrex $0, [$1]\\0A\\09teq ${0:w}, #0; bne 1b"), Layout::AtLeast(3));
        assert_eq!(layout("nop\\0A.pushsection .text.cold\\0Anop"), Layout::AtLeast(1));
    }
}
