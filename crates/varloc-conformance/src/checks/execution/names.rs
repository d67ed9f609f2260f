//! Matches the variables of two descriptions of a function, such as its MIR and its DWARF.

use std::borrow::Cow;
use std::collections::HashMap;

/// What both MIR and DWARF know of a variable. Macros and unrolling can give several the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    pub(crate) name: String,
    pub(crate) line: u64,
    /// The line and column of each call that it was inlined through, outermost first.
    pub(crate) calls: Vec<(u64, u64)>,
}

impl Name {
    /// A parameter that has no name goes by its number.
    pub(super) fn spell(name: Option<Cow<'_, str>>, parameter: Option<u64>) -> String {
        name.map_or_else(|| format!("#{}", parameter.unwrap_or(0)), Cow::into_owned)
    }
}

/// For each variable on the left, the one on the right that it is. None is taken twice.
///
/// Variables of one name are told apart by `overlap`: the share of their two scopes that is in both. Those with
/// one scope, such as the parameters of a pack, go by their order.
pub(crate) fn pair<'n>(
    left: impl IntoIterator<Item = &'n Name>,
    right: impl IntoIterator<Item = &'n Name>,
    overlap: impl Fn(usize, usize) -> f64,
) -> Vec<Option<usize>> {
    let mut namesakes = HashMap::<_, [Vec<usize>; 2]>::new();
    let mut partners = Vec::new();
    for (index, name) in left.into_iter().enumerate() {
        namesakes.entry(name).or_default()[0].push(index);
        partners.push(None);
    }
    for (index, name) in right.into_iter().enumerate() {
        namesakes.entry(name).or_default()[1].push(index);
    }
    for [left, mut right] in namesakes.into_values() {
        if let ([left], [right]) = (&left[..], &right[..]) {
            partners[*left] = Some(*right);
            continue;
        }
        let pairs = left.iter().flat_map(|&a| right.iter().map(move |&b| (a, b)));
        let mut pairs: Vec<_> = pairs.map(|(a, b)| (overlap(a, b), a, b)).collect();
        pairs.retain(|pair| pair.0 > 0.0);
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, a, b) in pairs {
            if partners[a].is_none() && right.contains(&b) {
                right.retain(|&it| it != b);
                partners[a] = Some(b);
            }
        }
    }
    partners
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namesake_in_another_scope_is_no_partner() {
        let name = |name: &str| Name { name: name.into(), line: 1, calls: Vec::new() };
        let (left, right) = (["t", "t", "t", "u"].map(name), ["u", "t", "t"].map(name));
        let overlap = |a, b| match (a, b) {
            (0, 2) | (1, 1) => 1.0,
            (0, 1) | (2, 1) => 0.5,
            _ => 0.0,
        };
        assert_eq!(pair(&left, &right, overlap), [Some(2), Some(1), None, Some(0)]);
    }
}
