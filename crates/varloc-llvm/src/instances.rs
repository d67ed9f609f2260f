//! Numbers the scopes and variables of one function from its metadata: one of each for every
//! inlined copy.

use rustc_hash::FxHashMap;
use varloc_core::{IdVec, ScopeId, VariableId};
use varloc_ir::{Key, Kind, MdId, Metadata};
use varloc_machine::facts::FunctionFacts;
use varloc_machine::{ScopeNumbering, Scopes, SourceScope, SourceScopes};

/// The scopes and variables that a function mentions.
#[derive(Default)]
pub struct Instances {
    /// Empty if the function has no debug information.
    pub scopes: Scopes,
    /// In the order of their first mentions.
    pub variables: IdVec<VariableId, Variable>,
    known: Known,
}

/// By node and inlined-at location, as one word. `None` for one that is not in this function.
type Known = FxHashMap<u64, Option<VariableId>>;

fn key(node: MdId, inlined_at: Option<MdId>) -> u64 {
    (inlined_at.map_or(0, |it| it.index() as u64 + 1) << 32) + node.index() as u64
}

/// A variable, or an inlined copy of one.
#[derive(Clone, Copy)]
pub struct Variable {
    /// The `DILocalVariable`.
    pub node: MdId,
    /// The scope that declares it.
    pub scope: ScopeId,
    /// The `DILocation` of its first mention.
    pub(crate) location: MdId,
    pub(crate) bits: Option<u64>,
    pub(crate) is_boolean: bool,
    /// Whether it is an object of a C++ class, whose methods a debugger calls by its address.
    is_object: bool,
}

/// What the metadata says of each variable met so far; `None` for a node that is no variable.
#[derive(Default)]
pub(crate) struct Declarations(FxHashMap<MdId, Option<Declaration>>);

#[derive(Clone, Copy)]
struct Declaration {
    scope: MdId,
    bits: Option<u64>,
    is_boolean: bool,
    is_object: bool,
}

impl Instances {
    /// Those of a function with no instructions, from each mention's variable and `DILocation`, and
    /// from other `DILocation`s. Also returns what each mention and each location stands for.
    pub fn of_mentions(
        metadata: &Metadata<'_>,
        subprogram: Option<MdId>,
        mentions: impl Iterator<Item = (MdId, MdId)>,
        locations: &[MdId],
    ) -> (Self, Vec<Option<VariableId>>, Vec<Option<ScopeId>>) {
        let (source, mut declared) = (MetadataScopes(metadata), Declarations::default());
        let mut numbering = Numbering::new(&source, subprogram, &mut declared, 0);
        let variables =
            mentions.map(|(node, location)| numbering.variable(node, location)).collect();
        let scopes = locations.iter().map(|&location| numbering.scope_at(location)).collect();
        (numbering.finish(), variables, scopes)
    }

    /// The copy of a variable that was inlined at this call, if the function mentions it.
    #[inline]
    pub(crate) fn variable(&self, node: MdId, inlined_at: Option<MdId>) -> Option<VariableId> {
        *self.known.get(&key(node, inlined_at))?
    }

    /// These scopes with no code, and these variables with no location.
    pub fn empty_facts(&self) -> FunctionFacts {
        FunctionFacts::new(&self.scopes, self.neutral_variables())
    }

    pub(crate) fn neutral_variables(&self) -> impl Iterator<Item = varloc_machine::Variable> {
        self.variables.values().iter().map(|it| {
            let mut variable = varloc_machine::Variable::new(it.node, it.scope);
            variable.prefers_memory = it.is_object;
            variable
        })
    }
}

pub(crate) struct MetadataScopes<'a>(pub(crate) &'a Metadata<'a>);

impl SourceScopes for MetadataScopes<'_> {
    fn scope(&self, node: MdId) -> Option<SourceScope> {
        let node = self.0.node(node);
        match node.kind() {
            Kind::Subprogram => Some(SourceScope::Function),
            Kind::LexicalBlock => node.reference(Key::Scope).map(SourceScope::Block),
            _ => node.reference(Key::Scope).map(SourceScope::Alias),
        }
    }

    fn call_site(&self, call: MdId) -> Option<(MdId, Option<MdId>)> {
        self.0.location(call).map(|it| (it.scope, it.inlined_at))
    }
}

/// Gives out ids as scopes and variables are met.
pub(crate) struct Numbering<'a> {
    metadata: &'a Metadata<'a>,
    scopes: ScopeNumbering<'a, MetadataScopes<'a>>,
    variables: IdVec<VariableId, Variable>,
    known: Known,
    declared: &'a mut Declarations,
}

impl<'a> Numbering<'a> {
    /// `instructions` is about how many the function has.
    pub(crate) fn new(
        source: &'a MetadataScopes<'a>,
        subprogram: Option<MdId>,
        declared: &'a mut Declarations,
        instructions: usize,
    ) -> Self {
        Numbering {
            metadata: source.0,
            scopes: ScopeNumbering::new(source, subprogram, instructions / 8),
            variables: Vec::with_capacity(instructions / 4).into(),
            known: FxHashMap::with_capacity_and_hasher(instructions / 4, Default::default()),
            declared,
        }
    }

    #[inline]
    pub(crate) fn scope_at(&mut self, location: MdId) -> Option<ScopeId> {
        let location = self.metadata.location(location)?;
        self.scopes.scope(location.scope, location.inlined_at)
    }

    pub(crate) fn variable(&mut self, node: MdId, location: MdId) -> Option<VariableId> {
        let inlined_at = self.metadata.location(location)?.inlined_at;
        *self.known.entry(key(node, inlined_at)).or_insert_with(|| {
            let declared = self.declared.0.entry(node);
            let Declaration { scope, bits, is_boolean, is_object } =
                (*declared.or_insert_with(|| Declaration::read(self.metadata, node)))?;
            let scope = self.scopes.scope(scope, inlined_at)?;
            Some(self.variables.push(Variable {
                node,
                scope,
                location,
                bits,
                is_boolean,
                is_object,
            }))
        })
    }

    pub(crate) fn finish(self) -> Instances {
        Instances { scopes: self.scopes.finish(), variables: self.variables, known: self.known }
    }
}

impl Declaration {
    fn read(metadata: &Metadata<'_>, node: MdId) -> Option<Declaration> {
        let variable = Some(metadata.node(node)).filter(|it| it.kind() == Kind::LocalVariable)?;
        let sized = metadata.sized_type(node);
        Some(Declaration {
            scope: variable.reference(Key::Scope)?,
            bits: sized.and_then(|ty| ty.uint(Key::Size)),
            is_boolean: sized.and_then(|ty| ty.word(Key::Encoding)) == Some("DW_ATE_boolean"),
            is_object: sized.is_some_and(|ty| {
                ty.flags(Key::Flags).any(|it| it.starts_with("DIFlagTypePassBy"))
            }),
        })
    }
}
