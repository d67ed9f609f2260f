//! Matches the name that a user gives to a function's.

/// Whether `wanted` is the symbol, or the end of the qualified name. Generic arguments and a list of
/// parameters may be left out. Rust's `{impl#0}` stands for the type's name, or for none.
pub(crate) fn is_named(wanted: &str, symbol: &str, qualified: &str) -> bool {
    let is_call = |it: &(&str, &str)| !it.0.ends_with("operator");
    let bare = wanted.strip_suffix(')').and_then(|it| it.rsplit_once('(')).filter(is_call);
    let wanted_parts = parts(bare.map_or(wanted, |it| it.0).trim_start_matches("::"));
    wanted == symbol || ends_with(&parts(qualified), &wanted_parts)
}

fn ends_with(own: &[&str], wanted: &[&str]) -> bool {
    let Some((wanted_last, wanted_rest)) = wanted.split_last() else { return true };
    let Some((last, rest)) = own.split_last() else { return false };
    if last.starts_with("{impl#") {
        return ends_with(rest, wanted_rest) || ends_with(rest, wanted);
    }
    let without_spaces = |text: &str| text.replace(' ', "");
    let arguments = last.strip_prefix(wanted_last).filter(|_| !wanted_last.starts_with("operator"));
    let is_same = arguments.is_some_and(|it| it.starts_with('<'))
        || without_spaces(last) == without_spaces(wanted_last);
    is_same && ends_with(rest, wanted_rest)
}

/// Splits at each `::` that is not among generic arguments.
fn parts(name: &str) -> Vec<&str> {
    const MAX_PARTS: usize = 16;
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, byte) in name.bytes().enumerate() {
        depth += i64::from(byte == b'<') - i64::from(byte == b'>');
        if depth == 0 && at >= start && byte == b':' && name[at..].starts_with("::") {
            parts.push(&name[start..at]);
            start = at + 2;
        }
    }
    parts.push(&name[start..]);
    parts.split_off(parts.len().saturating_sub(MAX_PARTS))
}

#[test]
fn a_name_matches_from_its_end() {
    for (wanted, qualified, matches) in [
        ("area", "geo::Shape<std::pair<int, int>>::area", true),
        ("Shape::area", "geo::Shape<std::pair<int, int>>::area", true),
        ("::geo::Shape<std::pair<int,int>>::area()", "geo::Shape<std::pair<int, int>>::area", true),
        ("Shape<int>::area", "geo::Shape<long>::area", false),
        ("ape::area", "geo::Shape::area", false),
        ("other::Shape::area", "geo::Shape::area", false),
        ("Shape::operator()", "geo::Shape::operator()", true),
        ("operator<", "operator<<", false),
        ("app::Parser::next", "app::{impl#2}::next", true),
        ("app::next", "app::{impl#2}::next<u8>", true),
        ("_Z1fv", "f", true),
    ] {
        assert_eq!(is_named(wanted, "_Z1fv", qualified), matches, "{wanted}");
    }
}
