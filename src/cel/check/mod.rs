//! The type checker. It resolves names and overloads in place.

mod calls;
mod fold;
mod literals;
mod unify;

use std::ops::Range;

use unify::{Bindings, most_general};

use super::library::{Shape, network, operators};
use super::syntax::{Expr, Item, Kind, Lookup, Loop, Macro};
use super::types::Type;
use super::value::Value;
use super::{CompileError, Dialect, Environment};
use crate::document::did_you_mean;

pub(super) fn check(
    root: &mut Expr,
    node_count: usize,
    environment: &Environment,
) -> Result<Type, Vec<CompileError>> {
    let mut checker = Checker {
        environment,
        bindings: Bindings::default(),
        locals: Vec::new(),
        types: vec![Type::Dyn; node_count],
        errors: Vec::new(),
    };
    checker.infer(root);
    let types: Vec<_> = checker
        .types
        .iter()
        .map(|found| checker.bindings.finish(found))
        .collect();
    let mut errors = checker.errors;
    if checker.bindings.is_exhausted() {
        errors = vec![
            CompileError::new(0..0, "the expression's types are too large to check")
                .help("nest less"),
        ];
    }
    if errors.is_empty() {
        literals::check(root, &types, environment.dialect, false, &mut errors);
    }
    if errors.is_empty() {
        errors.extend(fold::fold(root).err());
    }
    if errors.is_empty() {
        Ok(types[root.id].clone())
    } else {
        Err(errors)
    }
}

struct Checker<'e> {
    environment: &'e Environment,
    bindings: Bindings,
    locals: Vec<(String, Type)>,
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
        let found = match expr.dotted_name().and_then(|name| self.lookup(&name)) {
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

    fn lookup(&self, name: &str) -> Option<(Kind, Type)> {
        if let Some(slot) = self.locals.iter().rposition(|(local, _)| local == name) {
            return Some((Kind::Local(slot), self.locals[slot].1.clone()));
        }
        if let Some((name, of)) = self
            .environment
            .globals
            .iter()
            .find(|(global, _)| *global == name)
        {
            return Some((Kind::Global(name), of.clone()));
        }
        let (name, of) = named_type(name, self.environment.dialect)?;
        Some((Kind::Constant(Value::Type(name)), Type::Meta(of.into())))
    }

    fn infer_kind(&mut self, kind: &mut Kind, span: &Range<usize>) -> Type {
        match kind {
            Kind::Constant(value) => literal_type(value),
            Kind::Name(name) => self.undeclared(name, span),
            Kind::Global(_) | Kind::Local(_) | Kind::InConstants(..) => Type::Dyn,
            Kind::Select(operand, field, lookup) => self.select(operand, field, *lookup, span),
            Kind::Index(parts, lookup) => {
                let signatures = if *lookup == Lookup::Optional {
                    operators::OPTIONAL_INDEX
                } else {
                    operators::INDEX
                };
                let found = parts.each_mut().map(|part| self.infer(part));
                self.operator("[]", signatures, &found, span)
            }
            Kind::Conditional(parts) => {
                let found = parts.each_mut().map(|part| self.infer(part));
                self.operator(
                    "?:",
                    &[(&[Shape::Bool, Shape::A, Shape::A], Shape::A)],
                    &found,
                    span,
                )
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
            Kind::And(operands) | Kind::Or(operands) => {
                operands
                    .iter_mut()
                    .for_each(|operand| self.require_bool(operand));
                Type::Bool
            }
            Kind::Loop(each) => self.each(each),
        }
    }

    fn undeclared(&mut self, name: &str, span: &Range<usize>) -> Type {
        let help = match name {
            "params" => "`params` exists only in a policy with a `paramKind`".to_owned(),
            "variables" => {
                "`variables` exists only in a policy that declares some, and never in a matchCondition".into()
            }
            "authorizer" => "`authorizer` is not available in a messageExpression".into(),
            "self" => "in an admission policy the resource is `object`".into(),
            _ => {
                let globals = self.environment.globals.iter().map(|(name, _)| *name);
                did_you_mean(name, &globals.chain(self.locals.iter().map(|(name, _)| &**name)).collect::<Vec<_>>())
            }
        };
        self.fail(
            CompileError::new(span.clone(), format!("undeclared reference to `{name}`")).help(help),
        )
    }

    fn select(
        &mut self,
        operand: &mut Expr,
        field: &str,
        lookup: Lookup,
        span: &Range<usize>,
    ) -> Type {
        let found = self.infer(operand);
        let (target, is_optional) = if let Type::Optional(inner) = &found {
            (&**inner, true)
        } else {
            (&found, false)
        };
        let end = span.end - usize::from(lookup == Lookup::Presence);
        let at_field =
            |message: String| CompileError::new(end.saturating_sub(field.len())..end, message);
        let selected = match target {
            Type::Map(_, value) => Type::clone(value),
            Type::Record(record) => match record.fields.iter().rfind(|(name, _)| name == field) {
                Some((_, of)) => of.clone(),
                None => {
                    let help = did_you_mean(
                        field,
                        &record
                            .fields
                            .iter()
                            .map(|(name, _)| &**name)
                            .collect::<Vec<_>>(),
                    );
                    self.fail(at_field(format!("undefined field `{field}`")).help(help))
                }
            },
            Type::Dyn | Type::Failed | Type::Variable(_) => {
                self.bindings.assign([(&Type::Dyn, target)]);
                Type::Dyn
            }
            other => self.fail(at_field(format!("a value of type `{other}` has no fields"))),
        };
        match lookup {
            Lookup::Presence => Type::Bool,
            Lookup::Required if !is_optional => selected,
            _ => Type::optional(selected),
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
        let is_pair = each.variables.len() == 2;
        let bound = if is_pair || !matches!(range, Type::List(_)) {
            [key.clone(), value]
        } else {
            [value, Type::Dyn]
        };
        let outer = self.locals.len();
        self.locals
            .extend(each.variables.iter().cloned().zip(bound));
        if let Some(filter) = &mut each.filter {
            self.require_bool(filter);
        }
        let body = self.infer(&mut each.body);
        self.locals.truncate(outer);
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

/// The types that an expression can name, as in `type(x) == string`.
fn named_type(name: &str, dialect: Dialect) -> Option<(&'static str, Type)> {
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
        _ => {
            let name = [network::IP_TYPE, network::CIDR_TYPE]
                .into_iter()
                .find(|known| *known == name)?;
            (dialect.libraries >= network::SINCE).then_some((name, Type::Named(name)))?
        }
    })
}
