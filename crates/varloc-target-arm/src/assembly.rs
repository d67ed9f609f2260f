//! How much code the text of inline assembly must give.

use varloc_target::Layout;

/// `text` is as MIR quotes it, with `\0A` for a line break.
pub(crate) fn layout(text: &str) -> Layout {
    let text = text.replace("\\0A", "\n").replace("\\09", " ");
    if text.contains("/*") {
        return Layout::AtLeast(0);
    }
    let mut instructions = 0;
    for line in text.lines() {
        let code = line.split('@').next().and_then(|code| code.split("//").next()).unwrap_or("");
        for statement in code.split(';').map(str::trim).filter(|it| !it.is_empty()) {
            let first = without_labels(statement).chars().next();
            match first {
                None => {}
                Some(letter) if letter.is_ascii_alphabetic() => instructions += 1,
                // A directive can hide what follows, or send it to another section.
                Some(_) => return Layout::AtLeast(instructions),
            }
        }
    }
    if instructions == 0 { Layout::Empty } else { Layout::AtLeast(instructions) }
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
        assert_eq!(layout(""), Layout::Empty);
        assert_eq!(layout("@ a comment; nop"), Layout::Empty);
        assert_eq!(layout("1: ldrex $0, [$1]\\0A\\09teq ${0:w}, #0; bne 1b"), Layout::AtLeast(3));
        assert_eq!(layout("nop\\0A.pushsection .text.cold\\0Anop"), Layout::AtLeast(1));
    }
}
