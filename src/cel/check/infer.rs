//! Gives each node its type, and resolves names and overloads in place.
//!
//! Follows `checker/checker.go` of cel-go.

use std::ops::Range;

use super::overloads;
use super::scope::Scope;
use super::unify::{Bindings, most_general};
use crate::cel::compile_error::CompileError;
use crate::cel::environment::Environment;
use crate::cel::function::Signature;
use crate::cel::library::json_patch::ESCAPE_KEY;
use crate::cel::library::operators;
use crate::cel::syntax::{Call, Expr, Item, Kind, Lookup, Loop, Macro};
use crate::cel::type_names::{JSON_PATCH, OBJECT};
use crate::cel::types::{Record, Type};
use crate::cel::value::Value;
use crate::document::did_you_mean;

/// By node id.
pub(super) fn types(
    root: &mut Expr,
    node_count: usize,
    environment: &Environment,
) -> Result<Vec<Type>, Vec<CompileError>> {
    let mut checker = Checker {
        scope: Scope {
            environment,
            locals: Vec::new(),
        },
        bindings: Bindings::default(),
        types: vec![Type::Dyn; node_count],
        errors: Vec::new(),
    };
    checker.infer(root);
    for found in &mut checker.types {
        *found = checker.bindings.finish(found);
    }
    if checker.bindings.is_exhausted() {
        let message = "the expression's types are too large to check";
        return Err(vec![CompileError::new(0..0, message).help("nest less")]);
    }
    if !checker.errors.is_empty() {
        return Err(checker.errors);
    }
    Ok(checker.types)
}

struct Checker<'e> {
    scope: Scope<'e>,
    bindings: Bindings,
    /// By node id.
    types: Vec<Type>,
    errors: Vec<CompileError>,
}

impl Checker<'_> {
    fn fail(&mut self, error: CompileError) -> Type {
        self.errors.push(error);
        Type::Failed
    }

    fn require(&mut self, span: &Range<usize>, found: &Type, wanted: &Type) {
        if !self.bindings.assign([(found, wanted)]) {
            let (wanted, found) = (self.bindings.finish(wanted), self.bindings.finish(found));
            self.fail(CompileError::new(
                span.clone(),
                format!("expected type `{wanted}` but found `{found}`"),
            ));
        }
    }

    fn require_bool(&mut self, expr: &mut Expr) {
        let found = self.infer(expr);
        self.require(&expr.span, &found, &Type::Bool);
    }

    fn infer(&mut self, expr: &mut Expr) -> Type {
        // A name may have dots in it, as `authorizer.requestResource` has.
        let found = match expr.dotted_name().and_then(|name| self.scope.lookup(&name)) {
            Some((kind, found)) => {
                expr.kind = kind;
                found
            }
            None => self.infer_kind(&mut expr.kind, &expr.span),
        };
        let found = self.bindings.substitute(&found);
        self.types[expr.id] = found.clone();
        found
    }

    fn infer_kind(&mut self, kind: &mut Kind, span: &Range<usize>) -> Type {
        match kind {
            Kind::Constant(value) => literal_type(value),
            Kind::Name(name) => self.fail(self.scope.undeclared(name, span)),
            // The parser makes none of these.
            Kind::Global(_) | Kind::Local(_) | Kind::InConstants(..) => Type::Dyn,
            Kind::Select(operand, field, lookup) => self.select(operand, field, *lookup, span),
            Kind::Index(index) => {
                let signatures = match index.lookup {
                    Lookup::Optional => operators::OPTIONAL_INDEX,
                    Lookup::Required | Lookup::Presence => operators::INDEX,
                };
                self.operator("[]", signatures, kind.children_mut(), span)
            }
            Kind::Conditional(_) => {
                self.operator("?:", operators::CONDITIONAL, kind.children_mut(), span)
            }
            Kind::Call(call) => self.call(call),
            Kind::List(items) => {
                let found: Vec<_> = items.iter_mut().map(|item| self.item(item)).collect();
                Type::list(self.join(found))
            }
            Kind::Map(entries) => {
                let (keys, values) = entries
                    .iter_mut()
                    .map(|(key, item)| (self.infer(key), self.item(item)))
                    .unzip();
                Type::map(self.join(keys), self.join(values))
            }
            Kind::Message(name, fields) => self.message(name, fields, span),
            Kind::And(operands) | Kind::Or(operands) => {
                for operand in operands {
                    self.require_bool(operand);
                }
                Type::Bool
            }
            Kind::Loop(each) => self.each(each),
        }
    }

    fn operator(
        &mut self,
        symbol: &str,
        signatures: &[Signature],
        operands: Vec<&mut Expr>,
        span: &Range<usize>,
    ) -> Type {
        let found: Vec<_> = operands
            .into_iter()
            .map(|operand| self.infer(operand))
            .collect();
        overloads::of_operator(symbol, signatures, &found, span, &mut self.bindings)
            .unwrap_or_else(|error| self.fail(error))
    }

    fn call(&mut self, call: &mut Call) -> Type {
        overloads::join_namespace(call);
        if call.name == ESCAPE_KEY && !self.scope.environment.is_for_mutation {
            let message = format!("`{ESCAPE_KEY}` exists only in a mutation");
            return self.fail(CompileError::new(call.name_span.clone(), message));
        }
        let arguments = call.arguments.iter_mut();
        let found: Vec<_> = arguments.map(|argument| self.infer(argument)).collect();
        let minor = self.scope.environment.dialect.libraries;
        overloads::of_call(call, &found, minor, &mut self.bindings)
            .unwrap_or_else(|error| self.fail(error))
    }

    /// An `Object` takes any field: it meets its schema only when it is applied.
    fn message(&mut self, name: &str, fields: &mut [(Expr, Item)], span: &Range<usize>) -> Type {
        let is_known = name == JSON_PATCH || name.split('.').next() == Some(OBJECT);
        if !is_known || !self.scope.environment.is_for_mutation {
            let error = CompileError::new(span.clone(), "a message cannot be constructed here");
            return self
                .fail(error.help("use a map; only a mutation builds `Object` and `JSONPatch`"));
        }
        for (key, item) in fields {
            let found = self.item(item);
            match key.constant().and_then(Value::as_str) {
                _ if name != JSON_PATCH => {}
                Some("op" | "path" | "from") => {
                    self.require(&item.value.span, &found, &Type::String)
                }
                Some("value") | None => {}
                Some(other) => {
                    let error =
                        CompileError::new(key.span.clone(), format!("undefined field `{other}`"));
                    self.fail(error.help(did_you_mean(other, &["op", "path", "from", "value"])));
                }
            }
        }
        Type::Message(name.into())
    }

    fn select(
        &mut self,
        operand: &mut Expr,
        field: &str,
        lookup: Lookup,
        span: &Range<usize>,
    ) -> Type {
        // The node of a presence test ends with the `)` of `has()`.
        let end = span.end - usize::from(lookup == Lookup::Presence);
        let field_span = end.saturating_sub(field.len())..end;
        let (selected, is_in_optional) = match self.infer(operand) {
            Type::Optional(inner) => (self.field(&inner, field, field_span), true),
            plain => (self.field(&plain, field, field_span), false),
        };
        match lookup {
            Lookup::Presence => Type::Bool,
            Lookup::Required if !is_in_optional => selected,
            _ => Type::optional(selected),
        }
    }

    fn field(&mut self, of: &Type, name: &str, span: Range<usize>) -> Type {
        match of {
            Type::Map(_, value) => Type::clone(value),
            Type::Message(_) => Type::Dyn,
            Type::Record(record) => {
                record_field(record, name, span).unwrap_or_else(|error| self.fail(error))
            }
            Type::Dyn | Type::Failed | Type::Variable(_) => {
                // What was not inferred yet can no longer become anything narrower.
                self.bindings.assign([(&Type::Dyn, of)]);
                Type::Dyn
            }
            other => {
                let message = format!("a value of type `{other}` has no fields");
                self.fail(CompileError::new(span, message))
            }
        }
    }

    fn item(&mut self, item: &mut Item) -> Type {
        match self.infer(&mut item.value) {
            Type::Optional(inner) if item.optional => Type::clone(&inner),
            found if item.optional && found != Type::Failed => self.fail(CompileError::new(
                item.value.span.clone(),
                format!("`?` needs an optional, not `{found}`"),
            )),
            found => found,
        }
    }

    /// The one type of the entries of a literal; `dyn` where they differ.
    fn join(&mut self, types: Vec<Type>) -> Type {
        let joined = types.into_iter().reduce(|joined, next| {
            if self.bindings.assign([(&joined, &next)]) {
                most_general(&joined, &next).clone()
            } else {
                Type::Dyn
            }
        });
        joined.unwrap_or_else(|| self.bindings.fresh())
    }

    fn each(&mut self, each: &mut Loop) -> Type {
        let range = self.infer(&mut each.range);
        let (key, value) = self.range_of(each, &range);
        // A lone variable takes a list's items, and a map's keys.
        let bound = match range {
            Type::List(_) if !each.binds_pair() => vec![value],
            _ => vec![key.clone(), value],
        };
        let outer = self.scope.locals.len();
        self.scope
            .locals
            .extend(each.variables.iter().cloned().zip(bound));
        if let Some(filter) = &mut each.filter {
            self.require_bool(filter);
        }
        let body = self.infer(&mut each.body);
        self.scope.locals.truncate(outer);
        let (wanted, result) = match each.kind {
            Macro::All | Macro::Exists | Macro::ExistsOne => (Type::Bool, Type::Bool),
            Macro::ToList => return Type::list(body),
            Macro::TransformMap => return Type::map(key, body),
            Macro::OptMap => return Type::optional(body),
            Macro::SortBy => return range,
            Macro::OptFlatMap => (Type::optional(self.bindings.fresh()), body.clone()),
            Macro::TransformMapEntry => {
                let entries = Type::map(self.bindings.fresh(), self.bindings.fresh());
                (entries.clone(), entries)
            }
        };
        self.require(&each.body.span, &body, &wanted);
        result
    }

    /// The types of the keys and of the values that a macro goes over.
    fn range_of(&mut self, each: &Loop, range: &Type) -> (Type, Type) {
        if matches!(each.kind, Macro::OptMap | Macro::OptFlatMap) {
            let inner = self.bindings.fresh();
            self.require(&each.range.span, range, &Type::optional(inner.clone()));
            return (self.bindings.substitute(&inner), Type::Dyn);
        }
        match range {
            Type::List(item) => (Type::Int, Type::clone(item)),
            Type::Map(key, value) => (Type::clone(key), Type::clone(value)),
            Type::Dyn | Type::Failed | Type::Variable(_) => {
                self.bindings.assign([(&Type::Dyn, range)]);
                (Type::Dyn, Type::Dyn)
            }
            other => {
                let error = CompileError::new(
                    each.range.span.clone(),
                    format!("cannot iterate over `{other}`"),
                );
                (
                    self.fail(error.help("it must be a list, a map or `dyn(...)`")),
                    Type::Failed,
                )
            }
        }
    }
}

fn record_field(record: &Record, name: &str, span: Range<usize>) -> Result<Type, CompileError> {
    // Of two variables with one name, the later stands.
    if let Some((_, of)) = record.fields.iter().rfind(|(field, _)| field == name) {
        return Ok(of.clone());
    }
    let known: Vec<_> = record.fields.iter().map(|(field, _)| &**field).collect();
    Err(CompileError::new(span, format!("undefined field `{name}`"))
        .help(did_you_mean(name, &known)))
}

fn literal_type(value: &Value<'_>) -> Type {
    match value {
        Value::Null => Type::Null,
        Value::Bool(_) => Type::Bool,
        Value::Int(_) => Type::Int,
        Value::Uint(_) => Type::Uint,
        Value::Double(_) => Type::Double,
        Value::String(_) => Type::String,
        Value::Bytes(_) => Type::Bytes,
        _ => Type::Dyn,
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::{assert_answers, compile};

    #[test]
    fn what_cannot_be_typed_is_refused() {
        assert_answers(&[
            (
                "1 + 1.0",
                "refused: no overload of `+` takes `(int, double)`",
            ),
            (
                "'a'.startsWith(1)",
                "refused: no overload of `startsWith` takes `string.(int)`",
            ),
            (
                "true ? 1 : 'a'",
                "refused: no overload of `?:` takes `(bool, int, string)`",
            ),
            (
                "'a' == null",
                "refused: no overload of `==` takes `(string, null)`",
            ),
            ("1 && true", "refused: expected type `bool` but found `int`"),
            ("'a'.b", "refused: a value of type `string` has no fields"),
            ("'a'.all(x, true)", "refused: cannot iterate over `string`"),
            ("[?1]", "refused: `?` needs an optional, not `int`"),
        ]);
    }

    #[test]
    fn types_are_inferred_through_macros_and_overloads() {
        for (source, wanted) in [
            ("[] + [1]", "list(int)"),
            ("[]", "list(dyn)"),
            ("{'a': 1}.map(k, k)", "list(string)"),
            ("['a'].transformMap(i, x, x)", "map(int, string)"),
            ("{'a': {'b': 1}}.?a.b", "optional(int)"),
            ("object.size + 1", "int"),
            ("object.size + object.size", "dyn"),
        ] {
            let program = compile(source).unwrap();
            assert_eq!(program.result_type().to_string(), wanted, "{source}");
        }
    }

    #[test]
    fn each_mistake_is_reported_once() {
        let errors = compile("objet.a.b > 1 && size(self) == 2").unwrap_err();
        let spans: Vec<_> = errors.into_iter().map(|error| error.span).collect();
        assert_eq!(spans, [0..5, 22..26]);
    }
}
