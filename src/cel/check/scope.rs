//! What a name stands for: a macro's variable, a global, or a type.
//!
//! Follows `checker/env.go` and `checker/scopes.go` of cel-go.

use std::ops::Range;

use crate::cel::compile_error::CompileError;
use crate::cel::dialect::Dialect;
use crate::cel::environment::Environment;
use crate::cel::library::network;
use crate::cel::syntax::Kind;
use crate::cel::type_names;
use crate::cel::types::Type;
use crate::cel::value::Value;
use crate::document::did_you_mean;

pub(super) struct Scope<'e> {
    pub(super) environment: &'e Environment,
    /// The variables of the macros around an expression, the innermost last.
    pub(super) locals: Vec<(String, Type)>,
}

impl Scope<'_> {
    /// The node that takes the place of the name, and its type.
    pub(super) fn lookup(&self, name: &str) -> Option<(Kind, Type)> {
        if let Some(slot) = self.locals.iter().rposition(|(local, _)| local == name) {
            let (_, of) = &self.locals[slot];
            return Some((Kind::Local(slot), of.clone()));
        }
        let globals = &self.environment.globals;
        if let Some((name, of)) = globals.iter().find(|(global, _)| *global == name) {
            return Some((Kind::Global(name), of.clone()));
        }
        let (name, of) = named_type(name, self.environment.dialect)?;
        Some((Kind::Constant(Value::Type(name)), Type::Meta(of.into())))
    }

    pub(super) fn undeclared(&self, name: &str, span: &Range<usize>) -> CompileError {
        let error = CompileError::new(span.clone(), format!("undeclared reference to `{name}`"));
        if let Some(why) = why_absent(name) {
            return error.help(why);
        }
        let globals = self.environment.globals.iter().map(|(name, _)| *name);
        let locals = self.locals.iter().map(|(name, _)| name.as_str());
        let known: Vec<_> = globals.chain(locals).collect();
        error.help(did_you_mean(name, &known))
    }
}

/// For a name that exists in other places where CEL is written.
fn why_absent(name: &str) -> Option<&'static str> {
    Some(match name {
        "params" => "`params` exists only in a policy with a `paramKind`",
        "variables" => {
            "`variables` exists only in a policy that declares some, and never in a matchCondition"
        }
        "authorizer" => "`authorizer` is not available in a messageExpression",
        "self" => "in an admission policy the resource is `object`",
        _ => return None,
    })
}

/// The types that an expression can name, as in `type(x) == string`.
fn named_type(name: &str, dialect: Dialect) -> Option<(&'static str, Type)> {
    let has_network = dialect.libraries >= network::SINCE;
    Some(match name {
        "bool" => ("bool", Type::Bool),
        "int" => ("int", Type::Int),
        "uint" => ("uint", Type::Uint),
        "double" => ("double", Type::Double),
        "string" => ("string", Type::String),
        "bytes" => ("bytes", Type::Bytes),
        "null_type" => ("null_type", Type::Null),
        "list" => ("list", Type::list(Type::Dyn)),
        "map" => ("map", Type::map(Type::Dyn, Type::Dyn)),
        "optional_type" if dialect.names_optional_type => {
            ("optional_type", Type::optional(Type::Dyn))
        }
        "type" => ("type", Type::Meta(Type::Dyn.into())),
        "google.protobuf.Duration" => ("google.protobuf.Duration", Type::Duration),
        "google.protobuf.Timestamp" => ("google.protobuf.Timestamp", Type::Timestamp),
        type_names::IP if has_network => (type_names::IP, Type::Named(type_names::IP)),
        type_names::CIDR if has_network => (type_names::CIDR, Type::Named(type_names::CIDR)),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::assert_answers;

    #[test]
    fn the_innermost_name_stands_and_ends_with_its_macro() {
        assert_answers(&[
            ("[1].map(x, ['a'].map(x, x))", "[['a']]"),
            ("[1].map(object, object + 1)", "[2]"),
            (
                "[1].all(x, true) && x == 1",
                "refused: undeclared reference to `x`",
            ),
        ]);
    }

    #[test]
    fn a_type_has_a_name_that_may_hold_dots() {
        assert_answers(&[
            ("type(object.name) == string", "true"),
            ("type(ip('::1')) == net.IP", "true"),
        ]);
    }
}
