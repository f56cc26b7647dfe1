//! The server's checks on literals, made once the types are known.

use crate::cel::library::interpolation;
use crate::cel::syntax::{Call, Expr, Item, Kind};
use crate::cel::types::Type;
use crate::cel::{CompileError, Dialect};

/// Anything inside a call of `format` may mix types.
pub(super) fn check(
    expr: &Expr,
    types: &[Type],
    dialect: Dialect,
    in_format: bool,
    errors: &mut Vec<CompileError>,
) {
    let mut in_format = in_format;
    let item_type = |item: &Item| match &types[item.value.id] {
        Type::Optional(inner) if item.optional => &**inner,
        other => other,
    };
    match &expr.kind {
        Kind::List(items) if !in_format => errors.extend(mixed(
            items.iter().map(|item| (&item.value, item_type(item))),
        )),
        Kind::Map(entries) if !in_format => {
            errors.extend(mixed(entries.iter().map(|(key, _)| (key, &types[key.id]))));
            errors.extend(mixed(
                entries
                    .iter()
                    .map(|(_, item)| (&item.value, item_type(item))),
            ));
        }
        Kind::Call(call) if call.name == "format" => {
            in_format = true;
            errors.extend(
                format_call(call, types)
                    .err()
                    .filter(|_| dialect.checks_formats),
            );
        }
        _ => {}
    }
    for child in expr.kind.children() {
        check(child, types, dialect, in_format, errors);
    }
}

fn mixed<'e>(mut entries: impl Iterator<Item = (&'e Expr, &'e Type)>) -> Option<CompileError> {
    let (_, first) = entries.next()?;
    let (expr, found) = entries.find(|(_, found)| *found != first)?;
    let error = CompileError::new(
        expr.span.clone(),
        format!("expected type `{first}` but found `{found}`"),
    );
    Some(error.help(
        "a list or map literal holds one type, and `dyn` counts as one: wrap each entry in `dyn()`",
    ))
}

fn format_call(call: &Call, types: &[Type]) -> Result<(), CompileError> {
    let [
        template,
        Expr {
            kind: Kind::List(items),
            ..
        },
    ] = call.arguments.as_slice()
    else {
        return Ok(());
    };
    let Some(text) = template.constant().and_then(|value| value.as_str()) else {
        return Ok(());
    };
    let at_template = |message: String| CompileError::new(template.span.clone(), message);
    let clauses = interpolation::parse(text)
        .map_err(|error| at_template(error.to_string()))?
        .1;
    if clauses.len() != items.len() {
        return Err(at_template(format!(
            "the format takes {} values and is given {}",
            clauses.len(),
            items.len()
        )));
    }
    for (clause, item) in clauses.iter().zip(items) {
        if let Some(unfit) = first_unfit(clause.verb, &item.value, types) {
            let message = format!(
                "`%{}` cannot format a value of type `{}`",
                clause.verb, types[unfit.id]
            );
            return Err(
                CompileError::new(unfit.span.clone(), message).help("`%s` takes most types")
            );
        }
    }
    Ok(())
}

fn first_unfit<'e>(verb: char, expr: &'e Expr, types: &[Type]) -> Option<&'e Expr> {
    let fits = match &types[expr.id] {
        Type::Dyn => true,
        Type::Int | Type::Uint => "sdbxXo".contains(verb),
        Type::Double => "sfe".contains(verb),
        Type::String => "sfexX".contains(verb),
        Type::Bytes => "sxX".contains(verb),
        Type::Bool => "sb".contains(verb),
        Type::Optional(_) | Type::Named(_) | Type::Record(_) => false,
        _ => verb == 's',
    };
    match &expr.kind {
        _ if !fits => Some(expr),
        Kind::List(_) | Kind::Map(_) => expr
            .kind
            .children()
            .into_iter()
            .find_map(|child| first_unfit(verb, child, types)),
        _ => None,
    }
}
