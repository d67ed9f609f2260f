//! Adds the items of a function, its scopes and its variables to the source model.

use crate::assignments::Local;
use crate::function::{FunctionInfo, Header};
use varloc_core::IdVec;
use varloc_core::source::{
    self, Function, Item, ItemId, ItemKind, Program, Scope, Subprogram, TemplateArgument,
    TemplateParameter,
};

/// The item of a function. `symbol` is its name in the module, if it has one.
pub(crate) fn subprogram(
    program: &mut Program<'static>,
    header: &Header,
    symbol: Option<&str>,
    is_external: bool,
) -> Item<'static> {
    let mut own = Subprogram::definition();
    own.is_external = is_external;
    own.signature.result = header.result;
    own.signature.is_prototyped = true;
    let linkage_name = header.linkage_name.as_deref().or(symbol);
    let is_plain = |it: &&str| *it == header.name && header.parent.is_none();
    own.linkage_name =
        linkage_name.filter(|it| !is_plain(it)).unwrap_or_default().to_owned().into();
    own.template_parameters.extend(header.generics.iter().map(|generic| {
        let argument = TemplateArgument::Type(Some(generic.ty));
        program
            .add(Item::new(generic.name.clone(), TemplateParameter { argument, is_default: false }))
    }));
    let mut item = Item::new(header.name.clone(), own);
    (item.position, item.parent) = (Some(header.position), header.parent);
    item
}

/// Gives a function its inner scopes, without ranges, and returns the items of its variables.
pub(crate) fn contents(
    program: &mut Program<'static>,
    function: &mut Function,
    info: &FunctionInfo,
) -> IdVec<Local, ItemId> {
    for own in info.scopes.values() {
        let Some(parent) = own.parent else { continue };
        let item = match &own.call {
            Some(call) => subprogram(program, &call.callee, None, false),
            None => Item::new("", ItemKind::Block).within(function.scopes[parent].item),
        };
        let mut scope = Scope::new(program.add(item), Some(parent), Vec::new());
        scope.call_position = own.call.as_ref().map(|it| it.position);
        function.scopes.push(scope);
    }
    let mut parameters = IdVec::from(vec![1..; info.scopes.len()]);
    let locals = info.locals.values().iter().map(|declaration| {
        let (mut local, scope) =
            (source::Local::variable(declaration.ty), declaration.debug_loc.scope);
        local.parameter = declaration.is_parameter.then(|| parameters[scope].next()).flatten();
        let mut item =
            Item::new(declaration.name.clone(), local).within(function.scopes[scope].item);
        item.position = Some(declaration.debug_loc.position);
        program.add(item)
    });
    locals.collect()
}
