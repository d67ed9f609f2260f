//! Reads a variable of the source, at one point, in terms of optimized values.

use super::bindings::Bindings;
use super::objects::{Access, Object};
use super::plan::{Absence, Analysis};
use super::pointers::Pointer;
use super::translate::{Situation, Translator};
use super::values::Origin;
use super::variables::Variable;
use smallvec::SmallVec;
use varloc_dwarf::causes::Kind;
use varloc_expr::Fragment;
use varloc_salvage::Binary;
use varloc_source::{Block, Node, Point};

/// An object with more bytes than this gets no implicit pointers.
const MAX_POINTEE: u32 = 1 << 20;

pub(super) type Parts = SmallVec<[Part; 1]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Part {
    pub(super) fragment: Fragment,
    pub(super) form: Form,
    pub(super) node: Node,
    /// The same value as the source computes it, if that is another node.
    pub(super) defined: Option<Node>,
    /// The object that it is in, is read from, or points to.
    pub(super) object: Option<Object>,
}

/// What a part's node is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Value,
    Address,
    /// The part points into an object that is not in memory, and the node is its offset there.
    Pointer(Object),
}

/// Reads variables in one state.
pub(super) struct Reader<'r, 'a> {
    pub(super) analysis: &'r Analysis<'r>,
    /// Of the optimized function.
    pub(super) block: Block,
    pub(super) bindings: &'r Bindings,
    pub(super) translator: &'r mut Translator<'a>,
    /// The first key whose binding may be of another trip.
    pub(super) doubtful: u32,
}

impl Part {
    fn address(fragment: Fragment, node: Node, object: Option<Object>) -> Part {
        Part { fragment, form: Form::Address, node, defined: None, object }
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        [self.node].into_iter().chain(self.defined)
    }

    /// What it is at two points that may each be the present one.
    pub(super) fn meet(&mut self, others: &[Part]) -> bool {
        let is_same = |it: &&Part| Part { defined: self.defined, ..**it } == *self;
        others
            .iter()
            .find(is_same)
            .map(|it| self.defined.take_if(|own| Some(*own) != it.defined))
            .is_some()
    }
}

impl Reader<'_, '_> {
    pub(super) fn variable(&mut self, variable: Variable, point: Point, parts: &mut Parts) {
        let Analysis { model, variables, .. } = *self.analysis;
        for piece in &variables.all[variable].pieces {
            let Some(node) = piece.history.before(&model.flow, model.block(point), point) else {
                continue;
            };
            let node = self.translator.values.resolve(node);
            match self.translator.values.origin(node) {
                Origin::Memory(address) => self.in_memory(address, piece.fragment, point, parts),
                _ => {
                    let is_pointer = variables.all[variable].is_pointer;
                    parts.extend(
                        self.value(node, piece.fragment, point)
                            .or_else(|| is_pointer.then(|| self.pointer(node, piece.fragment))?),
                    );
                }
            }
        }
    }

    /// Why a variable is nothing at an instruction that may be at these points.
    pub(super) fn absence(&self, variable: Variable, points: &[Point]) -> Absence {
        let Analysis { model, variables, .. } = self.analysis;
        let values = &self.translator.values;
        let at = |point| {
            let mut pieces = variables.all[variable].pieces.iter();
            let node =
                pieces.find_map(|it| it.history.before(&model.flow, model.block(point), point));
            node.map(|it| values.resolve(it))
        };
        let value = at(points[0]);
        let kind = match value.map(|it| values.origin(it)) {
            _ if points[1..].iter().any(|&it| at(it) != value) => Kind::Moved,
            None => Kind::Unassigned,
            Some(Origin::Memory(_)) => Kind::Stale,
            Some(_) => Kind::Deleted,
        };
        Absence { kind, value }
    }

    pub(super) fn object(&mut self, object: Object, point: Point, parts: &mut Parts) {
        let data = &self.analysis.objects.all[object];
        let whole = Fragment { offset: 0, bits: u64::from(data.size.unwrap_or(0)) * 8 };
        self.in_memory(data.address, whole, point, parts);
    }

    fn translate(&mut self, node: Node, situation: &mut Situation<'_>) -> Option<Node> {
        let node = self.translator.values.resolve(node);
        self.translator.key(node).is_none_or(|it| it < self.doubtful).then_some(())?;
        let found = self.translator.translate_at(self.bindings, node, situation);
        found.filter(|&it| self.translator.values.graph.bits(it) > 0)
    }

    pub(super) fn value(
        &mut self,
        node: Node,
        mut fragment: Fragment,
        point: Point,
    ) -> Option<Part> {
        let Analysis { objects, staleness, .. } = *self.analysis;
        // A debugger would follow a pointer to stale memory.
        let is_stale = |object: Object, bytes| {
            staleness.is_watched(object)
                && objects.all[object].parts(bytes).any(staleness.at(object, point))
        };
        let access = objects.access(Some(node), Some(1));
        let misleads = match (&access, objects.pointers.of(Some(node))) {
            // Of memory outside the frame, only the part at the pointer is sure to be meant.
            (Some(Access { object, bytes }), _) => {
                let is_outside =
                    objects.all[*object].size.is_none() && !staleness.is_only_unset(*object);
                is_stale(*object, bytes.as_ref().filter(|_| is_outside))
            }
            (_, Pointer::Several) => {
                staleness.watched().any(|it| objects.all[it].is_escaped() && is_stale(it, None))
            }
            _ => false,
        };
        let mut situation =
            Situation::new(self.analysis, point, self.block, access.as_ref().map(|it| it.object));
        let found = (!misleads).then(|| self.translate(node, &mut situation))??;
        let mut defined = None;
        if situation.has_choice {
            situation.prefers_definitions = true;
            defined = self.translate(node, &mut situation).filter(|&it| it != found);
        }
        fragment.bits = fragment.bits.min(self.translator.values.graph.bits(found).into());
        Some(Part { fragment, form: Form::Value, node: found, defined, object: situation.object })
    }

    /// Only a whole variable may be an implicit pointer. In a member, gdb reads one as zeros to pick an
    /// enum's variant, and stops with an internal error if it is a reference.
    fn pointer(&mut self, node: Node, fragment: Fragment) -> Option<Part> {
        let Access { object, bytes } = self.analysis.objects.access(Some(node), Some(1))?;
        let (data, values) = (&self.analysis.objects.all[object], &mut self.translator.values);
        let is_word =
            [fragment.bits, values.graph.bits(node).into()] == [u64::from(values.address_bits); 2];
        (is_word && data.size? <= MAX_POINTEE).then_some(())?;
        let node = values.graph.constant(bytes?.start.into(), 32);
        Some(Part { fragment, form: Form::Pointer(object), node, defined: None, object: None })
    }

    /// Each part is in memory if that is right, and otherwise is the value that should be there.
    fn in_memory(&mut self, address: Node, fragment: Fragment, point: Point, parts: &mut Parts) {
        let Analysis { model, objects, staleness, .. } = *self.analysis;
        let mut situation = Situation::new(self.analysis, point, self.block, None);
        let place = self.translate(address, &mut situation).filter(|_| situation.object.is_none());
        let Some(access) =
            objects.access(Some(address), u32::try_from(fragment.bits.div_ceil(8)).ok())
        else {
            return parts.extend(place.map(|it| Part::address(fragment, it, None)));
        };
        let (data, is_stale, object) =
            (&objects.all[access.object], staleness.at(access.object, point), Some(access.object));
        let own = data.parts(access.bytes.as_ref());
        if let Some(node) = place.filter(|_| !own.clone().any(&is_stale)) {
            return parts.push(Part::address(fragment, node, object));
        }
        let Some(bytes) = access.bytes else { return };
        let mut next_in_memory = None;
        for index in own {
            let whole = data.part(index);
            let (start, end) = (whole.start.max(bytes.start), whole.end.min(bytes.end));
            let offset = start - bytes.start;
            let fragment = Fragment {
                offset: fragment.offset + u64::from(offset) * 8,
                bits: u64::from(end - start) * 8,
            };
            if let Some(place) = place.filter(|_| !is_stale(index)) {
                let node =
                    self.translator.values.graph.with_constant(Binary::Add, place, offset.into());
                let continues = next_in_memory.replace(index + 1) == Some(index);
                match parts.last_mut().filter(|_| continues) {
                    Some(last) => last.fragment.bits += fragment.bits,
                    None => parts.push(Part::address(fragment, node, object)),
                }
            } else if let Some(value) =
                data.value(model, index, point).filter(|_| start == whole.start && end == whole.end)
            {
                parts.extend(self.value(value, fragment, point));
            }
        }
    }
}
