//! The server's checks on literals, made once the types are known.
//!
//! Follows `cel/validator.go` of cel-go, and the validator in `ext/formatting.go`.

use crate::cel::compile_error::CompileError;
use crate::cel::dialect::Dialect;
use crate::cel::library::interpolation;
use crate::cel::syntax::{Call, Expr, Item, Kind};
use crate::cel::types::Type;
use crate::cel::value::Value;

/// `types` is by node id.
pub(super) fn check(
    root: &Expr,
    types: &[Type],
    dialect: Dialect,
) -> Result<(), Vec<CompileError>> {
    let mut validator = Validator {
        types,
        dialect,
        errors: Vec::new(),
    };
    validator.visit(root);
    if validator.errors.is_empty() {
        Ok(())
    } else {
        Err(validator.errors)
    }
}

struct Validator<'t> {
    types: &'t [Type],
    dialect: Dialect,
    errors: Vec<CompileError>,
}

impl Validator<'_> {
    fn visit(&mut self, expr: &Expr) {
        let types = self.types;
        match &expr.kind {
            Kind::List(items) => {
                let items = items.iter().map(|item| typed_item(item, types));
                self.errors.extend(mixed(items));
            }
            Kind::Map(entries) => {
                let keys = entries.iter().map(|(key, _)| (key, &types[key.id]));
                let values = entries.iter().map(|(_, item)| typed_item(item, types));
                self.errors.extend(mixed(keys));
                self.errors.extend(mixed(values));
            }
            // Anything inside a call of `format` may mix types.
            Kind::Call(call) if call.name == "format" => return self.formats_in(expr),
            _ => {}
        }
        for child in expr.kind.children() {
            self.visit(child);
        }
    }

    fn formats_in(&mut self, outermost: &Expr) {
        if !self.dialect.checks_formats {
            return;
        }
        for expr in outermost.nodes() {
            if let Kind::Call(call) = &expr.kind
                && call.name == "format"
            {
                self.errors.extend(format_call(call, self.types).err());
            }
        }
    }
}

fn typed_item<'e>(item: &'e Item, types: &'e [Type]) -> (&'e Expr, &'e Type) {
    match &types[item.value.id] {
        Type::Optional(inner) if item.optional => (&item.value, inner),
        other => (&item.value, other),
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

/// Only a literal template with a literal list can be checked.
fn format_call(call: &Call, types: &[Type]) -> Result<(), CompileError> {
    let [template, values] = call.arguments.as_slice() else {
        return Ok(());
    };
    let (Some(Value::String(text)), Kind::List(items)) = (template.constant(), &values.kind) else {
        return Ok(());
    };
    let clauses = match interpolation::parse(text) {
        Ok(parsed) => parsed.clauses,
        Err(error) => return Err(CompileError::new(template.span.clone(), error.to_string())),
    };
    let (taken, given) = (clauses.len(), items.len());
    if taken != given {
        let message = format!("the format takes {taken} values and is given {given}");
        return Err(CompileError::new(template.span.clone(), message));
    }
    for (clause, item) in clauses.iter().zip(items) {
        check_fit(clause.verb, &item.value, types)?;
    }
    Ok(())
}

fn check_fit(verb: char, expr: &Expr, types: &[Type]) -> Result<(), CompileError> {
    let of = &types[expr.id];
    if !takes(verb, of) {
        let message = format!("`%{verb}` cannot format a value of type `{of}`");
        return Err(CompileError::new(expr.span.clone(), message).help("`%s` takes most types"));
    }
    if let Kind::List(_) | Kind::Map(_) = expr.kind {
        for child in expr.kind.children() {
            check_fit(verb, child, types)?;
        }
    }
    Ok(())
}

fn takes(verb: char, of: &Type) -> bool {
    match of {
        Type::Dyn => true,
        Type::Int | Type::Uint => "sdbxXo".contains(verb),
        Type::Double => "sfe".contains(verb),
        // `NaN` and `Infinity` are floats that come as text.
        Type::String => "sfexX".contains(verb),
        Type::Bytes => "sxX".contains(verb),
        Type::Bool => "sb".contains(verb),
        Type::Optional(_) | Type::Named(_) | Type::Record(_) => false,
        _ => verb == 's',
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn a_literal_holds_one_type_except_inside_format() {
        assert_answers(&[
            (
                "[1, 'a']",
                "refused: expected type `int` but found `string`",
            ),
            (
                "{'a': 1, 'b': object.size}",
                "refused: expected type `int` but found `dyn`",
            ),
            ("[dyn(1), dyn('a')]", "[1, 'a']"),
            ("'%d %s'.format([1, string(object.name)])", "'1 pump'"),
        ]);
    }

    #[test]
    fn a_literal_template_is_checked_against_its_values() {
        assert_answers(&[
            (
                "'%d'.format([object.size, 1])",
                "refused: the format takes 1 values and is given 2",
            ),
            (
                "'%d'.format([object.size > 1])",
                "refused: `%d` cannot format a value of type `bool`",
            ),
        ]);
    }
}
