//! Runs the `x-kubernetes-validations` of a CRD.
//!
//! Follows `validation.go` and `compilation.go` in `k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel`.

use std::cell::Cell;
use std::sync::Arc;

use super::correlation::{Correlation, KeyedItems};
use super::declared::{type_of, value_of};
use super::scalars::type_name;
use super::structure::entry;
use crate::cel::{
    self, Activation, CompileError, Dialect, Effort, Environment, Failure, Program, Unknown, Value,
    go_quote,
};
use crate::document::{Json, JsonExt};
use crate::server::field::{Field, FieldError, Flaw};
use crate::server::profile::Profile;
use crate::server::schema::{Programs, Rule, Schema, Type};
use crate::server::stages::admit::{BUDGET, OUT_OF_BUDGET, fit_message};

const TOO_COSTLY: &str = "no further validation rules will be run due to call cost exceeds limit";

pub(super) fn has_any(schema: &Schema) -> bool {
    let mut parts = schema
        .properties
        .values()
        .chain(schema.items.as_deref())
        .chain(schema.additional_properties.as_deref());
    !schema.rules.is_empty() || parts.any(has_any)
}

pub(super) struct Checker {
    dialect: Dialect,
    budget: u64,
    effort: Effort,
    pub(super) errors: Vec<FieldError>,
    /// Failures of what the update leaves as it was. The client gets them as warnings.
    pub(super) ratcheted: Vec<FieldError>,
}

/// Why no more rules are run.
enum Halt {
    TooCostly,
    Undecided(Unknown),
}

/// One value of the object.
#[derive(Clone, Copy)]
struct Node<'n, 'd> {
    value: &'d Json,
    old: Option<&'d Json>,
    schema: &'d Schema,
    at: &'n Field<'n>,
    /// Its own, or that of the nearest value around it that has one.
    correlation: Option<&'n Correlation<'d>>,
    is_correlated: bool,
}

impl Checker {
    pub(super) fn new(profile: &Profile) -> Self {
        // A CRD's rules have always paid for library calls by size.
        let dialect = Dialect {
            charges_libraries: true,
            ..profile.cel
        };
        Self {
            dialect,
            budget: BUDGET,
            effort: Effort::default(),
            errors: Vec::new(),
            ratcheted: Vec::new(),
        }
    }

    pub(super) fn object<'d>(
        &mut self,
        value: &'d Json,
        old: Option<&'d Json>,
        schema: &'d Schema,
        correlation: Option<&Correlation<'d>>,
    ) -> Result<(), Unknown> {
        let root = Node {
            value,
            old,
            schema,
            at: &Field::Root,
            correlation,
            is_correlated: true,
        };
        match self.node(root) {
            Ok(()) | Err(Halt::TooCostly) => Ok(()),
            Err(Halt::Undecided(cause)) => Err(cause),
        }
    }

    fn node(&mut self, node: Node<'_, '_>) -> Result<(), Halt> {
        if node.value.is_null() {
            return Ok(());
        }
        self.rules(node)?;
        let own = node.correlation.filter(|_| node.is_correlated);
        for (name, value) in node.value.entries_at(&[]) {
            if let Some((schema, at)) = entry(node.schema, node.at, name) {
                let (old, paired) = (
                    node.old.and_then(|old| old.get(name)),
                    own.and_then(|own| own.key(name)),
                );
                self.node(
                    Node {
                        value,
                        old,
                        schema,
                        at: &at,
                        ..node
                    }
                    .paired(paired.as_ref()),
                )?;
            }
        }
        let Some(schema) = &node.schema.items else {
            return Ok(());
        };
        let old_items = KeyedItems::new(node.old.unwrap_or(&Json::Null), node.schema);
        for (index, value) in node.value.items_at(&[]).iter().enumerate() {
            let (old, paired) = (
                old_items.twin_of(value),
                own.and_then(|own| own.index(index)),
            );
            self.node(
                Node {
                    value,
                    old,
                    schema,
                    at: &node.at.index(index),
                    ..node
                }
                .paired(paired.as_ref()),
            )?;
        }
        Ok(())
    }

    fn rules(&mut self, node: Node<'_, '_>) -> Result<(), Halt> {
        if node.schema.rules.is_empty() {
            return Ok(());
        }
        let this = value_of(node.value, node.schema);
        let old = node
            .old
            .filter(|old| !old.is_null())
            .map(|old| value_of(old, node.schema));
        for rule in &node.schema.rules {
            let programs = self.compiled(rule, node)?;
            if programs.is_transition && old.is_none() && !rule.has_optional_old {
                continue;
            }
            let given = if rule.has_optional_old {
                Some(Value::optional(old.clone()))
            } else {
                old.clone()
            };
            match self.evaluate(&programs.test, &this, given) {
                None => return self.halt(node.error(OUT_OF_BUDGET)),
                Some(Ok(Value::Bool(true))) => {}
                Some(Ok(_)) => self.failed(rule, programs, node, (&this, old.as_ref()))?,
                Some(Err(cel::Error::Failed(failure))) => self.broke(rule, &failure, node)?,
                Some(Err(cel::Error::Unknown(cause))) => return Err(Halt::Undecided(cause)),
            }
        }
        Ok(())
    }

    fn compiled<'r>(&self, rule: &'r Rule, node: Node<'_, '_>) -> Result<&'r Programs, Halt> {
        let is_root = matches!(node.at, Field::Root);
        match rule
            .compiled
            .get_or_init(|| compile(rule, type_of(node.schema, is_root), self.dialect))
        {
            Ok(programs) => Ok(programs),
            Err(errors) => {
                let why = errors.first().map_or("", |error| &error.message);
                let cause = format!("the rule `{}` does not compile: {why}", rule.source.trim());
                Err(Halt::Undecided(Unknown::Unsupported(cause)))
            }
        }
    }

    /// `None` if it costs more than is left.
    fn evaluate<'a>(
        &mut self,
        program: &'a Program,
        this: &Value<'a>,
        old: Option<Value<'a>>,
    ) -> Option<cel::Outcome<'a>> {
        let (variables, spent) = (
            Variables {
                this: this.clone(),
                old,
                effort: &self.effort,
            },
            Cell::new(0),
        );
        let outcome = program.evaluate(&variables, &spent, None);
        self.budget = self.budget.checked_sub(spent.get())?;
        Some(outcome)
    }

    fn halt(&mut self, error: FieldError) -> Result<(), Halt> {
        self.errors.push(error);
        Err(Halt::TooCostly)
    }

    /// An error never ratchets.
    fn broke(&mut self, rule: &Rule, failure: &Failure, node: Node<'_, '_>) -> Result<(), Halt> {
        let name = rule.name();
        let detail = match failure {
            Failure::CostLimit => {
                return self
                    .halt(node.error(&format!("'{failure}': {TOO_COSTLY} for rule: {name}")));
            }
            Failure::NoSuchOverload => format!(
                "'{failure}': call arguments did not match a supported operator, function or macro signature \
                 for rule: {name}"
            ),
            _ => format!("{failure} evaluating rule: {name}"),
        };
        self.errors.push(node.error(&detail));
        Ok(())
    }

    /// A message gets the plain `oldSelf`, even where the rule got an optional.
    fn failed<'a>(
        &mut self,
        rule: &Rule,
        programs: &'a Programs,
        node: Node<'_, '_>,
        (this, old): (&Value<'a>, Option<&Value<'a>>),
    ) -> Result<(), Halt> {
        let mut message = rule.fixed_message();
        if let Some(program) = &programs.message {
            match self.evaluate(program, this, old.cloned()) {
                None => {
                    let detail = OUT_OF_BUDGET
                        .replace("validation failed", "messageExpression evaluation failed");
                    return self.halt(node.error(&detail));
                }
                Some(Err(cel::Error::Failed(Failure::CostLimit))) => {
                    return self.halt(node.error(&format!(
                        "{TOO_COSTLY} for messageExpression: {}",
                        go_quote(&rule.message_source)
                    )));
                }
                Some(computed) => message = fit_message(&computed).unwrap_or(message),
            }
        }
        let error = blame(rule, node, &message);
        if !programs.is_transition && node.correlation.is_some_and(Correlation::is_unchanged) {
            self.ratcheted.push(error);
        } else {
            self.errors.push(error);
        }
        Ok(())
    }
}

impl<'n, 'd> Node<'n, 'd> {
    fn paired(self, own: Option<&'n Correlation<'d>>) -> Self {
        Self {
            correlation: own.or(self.correlation),
            is_correlated: own.is_some(),
            ..self
        }
    }

    /// The server shows the type in the place of the value.
    fn shown(&self) -> Json {
        if self.schema.of == Type::IntOrString {
            ""
        } else {
            type_name(self.schema.of)
        }
        .into()
    }

    fn error(&self, detail: &str) -> FieldError {
        self.at.invalid(self.shown(), detail)
    }
}

impl Rule {
    fn name(&self) -> &str {
        if self.message.is_empty() {
            self.source.trim()
        } else {
            self.message.trim()
        }
    }

    fn fixed_message(&self) -> String {
        let lead = if self.message.is_empty() {
            "failed rule: "
        } else {
            ""
        };
        format!("{lead}{}", self.name())
    }
}

fn blame(rule: &Rule, node: Node<'_, '_>, message: &str) -> FieldError {
    let (flaw, detail) = match rule.reason.as_str() {
        "FieldValueForbidden" => (Flaw::Forbidden, message),
        "FieldValueRequired" => (Flaw::Required, message),
        "FieldValueDuplicate" => (Flaw::Duplicate, ""),
        _ => (Flaw::Invalid, message),
    };
    let (mut name, mut path, mut schema) = (String::new(), node.at.path(), Some(node.schema));
    for key in field_path_keys(&rule.field_path) {
        match schema.and_then(|schema| schema.properties.get(&key)) {
            Some(_) if name.is_empty() => name.clone_from(&key),
            Some(_) => name += &format!(".{key}"),
            None => name += &format!("[{key}]"),
        }
        (path, schema) = (path.key(&key), schema.and_then(|schema| schema.field(&key)));
    }
    let at = if name.is_empty() {
        *node.at
    } else {
        node.at.child(&name)
    };
    FieldError {
        path: Some(path),
        ..at.error(flaw, &node.shown(), detail)
    }
}

/// Of a path such as `.limits['max.rate']`.
fn field_path_keys(mut rest: &str) -> Vec<String> {
    let mut keys = Vec::new();
    while !rest.is_empty() {
        let (key, after) = match rest.strip_prefix("['") {
            Some(quoted) => quoted.split_once("']").unwrap_or((quoted, "")),
            None => {
                let plain = &rest[rest.ceil_char_boundary(1)..];
                plain.split_at(plain.find(['.', '[']).unwrap_or(plain.len()))
            }
        };
        keys.push(key.replace("\\'", "'").replace("\\\\", "\\"));
        rest = after;
    }
    keys
}

fn compile(
    rule: &Rule,
    of: cel::Type,
    dialect: Dialect,
) -> Result<Arc<Programs>, Vec<CompileError>> {
    let of_old = if rule.has_optional_old {
        cel::Type::optional(of.clone())
    } else {
        of.clone()
    };
    let environment = Environment {
        dialect,
        globals: vec![("self", of), ("oldSelf", of_old)],
        is_for_mutation: false,
    };
    let test = Program::compile(&rule.source, &environment)?;
    let message = match rule.message_source.as_str() {
        "" => None,
        source => Some(Program::compile(source, &environment)?),
    };
    Ok(Arc::new(Programs {
        is_transition: test.reads("oldSelf"),
        test,
        message,
    }))
}

struct Variables<'a, 'e> {
    this: Value<'a>,
    old: Option<Value<'a>>,
    effort: &'e Effort,
}

impl<'a> Activation<'a> for Variables<'a, '_> {
    fn global(&self, name: &str) -> cel::Outcome<'a> {
        let value = if name == "self" {
            Some(&self.this)
        } else {
            self.old.as_ref()
        };
        value
            .ok_or_else(|| Failure::NoSuchAttribute(name.to_owned()))?
            .clone()
            .read()
    }

    fn lazy_field(&self, _: &str) -> Option<cel::Outcome<'a>> {
        None
    }

    fn effort(&self) -> &Effort {
        self.effort
    }
}
