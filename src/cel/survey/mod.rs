//! Follows an expression through the schemas of what it may be given, without running it, to find a
//! field that none has or a value that can never have the right type.
//!
//! It stands for `typechecking.go` in `k8s.io/apiserver/pkg/admission/plugin/policy/validating`.
//! That checks each kind alone, and so blames a right policy that serves several. This speaks only
//! when every kind agrees, and is silent wherever it loses track.

mod possible;

use std::collections::HashMap;
use std::ops::Range;

pub(crate) use possible::{Model, Outline, Plain, Possible};

use super::compile_error::CompileError;
use super::program::Program;
use super::syntax::{Call, Expr, Index, Item, Kind, Lookup, Loop, Macro};
use super::type_names::JSON_PATCH;
use super::value::Value;
use crate::document::{Code, did_you_mean};

/// What the variables of one policy may hold, and what has been found wrong in its expressions.
pub(crate) struct Survey<M> {
    object: Possible<M>,
    params: Possible<M>,
    variables: HashMap<String, Possible<M>>,
    locals: Vec<Possible<M>>,
    source: String,
    found: Vec<(Code, CompileError)>,
}

impl<M: Model> Survey<M> {
    pub(crate) fn new(object: Possible<M>, params: Possible<M>) -> Self {
        Self {
            object,
            params,
            variables: HashMap::new(),
            locals: Vec::new(),
            source: String::new(),
            found: Vec::new(),
        }
    }

    /// With `variable`, later expressions may read its result under that name.
    pub(crate) fn check(
        &mut self,
        program: &Program,
        variable: Option<&str>,
    ) -> Vec<(Code, CompileError)> {
        self.source.clone_from(&program.source);
        let result = self.follow(&program.root);
        if let Some(name) = variable {
            self.variables.insert(name.to_owned(), result);
        }
        std::mem::take(&mut self.found)
    }

    fn follow(&mut self, expr: &Expr) -> Possible<M> {
        match &expr.kind {
            Kind::Constant(value) => Possible::of_constant(value),
            Kind::Global("object" | "oldObject") => self.object.clone(),
            Kind::Global("params") => self.params.clone(),
            Kind::Local(slot) => self.locals.get(*slot).cloned().unwrap_or_default(),
            Kind::Select(operand, name, lookup) => self.select(operand, name, *lookup, &expr.span),
            Kind::Index(index) => self.index(index, &expr.span),
            Kind::Call(call) => self.call(call, &expr.span),
            Kind::InConstants(wanted, list) => {
                let items = Possible::of_constant(&Value::List(list.clone())).items();
                let found = self.follow(wanted);
                self.compare((wanted, &found), &items, &expr.span)
            }
            Kind::List(items) => {
                let mut all = Possible::nothing();
                for item in items {
                    all = all.or(&self.follow(&item.value).unwrapped());
                }
                Possible::list_of(all)
            }
            Kind::Conditional(parts) => {
                self.follow(&parts.condition);
                self.follow(&parts.if_true)
                    .or(&self.follow(&parts.if_false))
            }
            Kind::Loop(each) => self.each(each),
            Kind::Message(name, fields) if name != JSON_PATCH => self.message(name, fields),
            other => {
                for child in other.children() {
                    self.follow(child);
                }
                Possible::default()
            }
        }
    }

    fn select(
        &mut self,
        operand: &Expr,
        name: &str,
        lookup: Lookup,
        span: &Range<usize>,
    ) -> Possible<M> {
        let within = self.follow(operand);
        let found = if matches!(operand.kind, Kind::Global("variables")) {
            self.variables.get(name).cloned().unwrap_or_default()
        } else {
            let owner = self.text(&operand.span);
            self.field(&within, &owner, name, operand.span.end..span.end)
        };
        found.looked_up(lookup, &within)
    }

    /// `near` is some text that holds the name.
    fn field(
        &mut self,
        within: &Possible<M>,
        owner: &str,
        name: &str,
        near: Range<usize>,
    ) -> Possible<M> {
        if let Some(found) = within.field(name) {
            return found;
        }
        let known = within.field_names();
        let help = if known.is_empty() {
            format!("it is {}", within.described())
        } else {
            did_you_mean(name, &known)
        };
        let offset = self
            .source
            .get(near.clone())
            .and_then(|text| text.rfind(name));
        let span = offset.map_or(near.clone(), |at| {
            near.start + at..near.start + at + name.len()
        });
        let message = format!("`{owner}` has no field `{name}` in any kind that is matched");
        self.found.push((
            Code::UnknownField,
            CompileError::new(span, message).help(help),
        ));
        Possible::default()
    }

    fn index(&mut self, index: &Index, span: &Range<usize>) -> Possible<M> {
        if let Some(name) = index.key.constant().and_then(Value::as_str) {
            return self.select(&index.operand, name, index.lookup, span);
        }
        let within = self.follow(&index.operand);
        self.follow(&index.key);
        within.values().looked_up(index.lookup, &within)
    }

    fn call(&mut self, call: &Call, span: &Range<usize>) -> Possible<M> {
        let arguments: Vec<_> = call.arguments.iter().map(|one| self.follow(one)).collect();
        let sides: Vec<_> = call.arguments.iter().zip(&arguments).collect();
        match (call.name.as_str(), sides.as_slice()) {
            ("==" | "!=", [left, right]) if left.0.constant().is_some() => {
                self.compare(*right, left.1, span)
            }
            ("==" | "!=", [left, (_, right)]) => self.compare(*left, right, span),
            ("in", [(key, _), (map, within)])
                if within.is_map()
                    && let Some(name) = key.constant().and_then(Value::as_str) =>
            {
                self.field(within, &self.text(&map.span), name, key.span.clone());
                Possible::plain(Plain::Bool)
            }
            ("in", [left, (_, list)]) => self.compare(*left, &list.items(), span),
            ("or", [(_, first), (_, second)]) => first.or(second),
            ("orValue", [(_, first), (_, second)]) => first.unwrapped().or(second),
            ("value", [(_, only)]) => only.unwrapped(),
            ("+", [(_, left), (_, right)]) if left.is_list() => left.or(right),
            _ => {
                self.require_overload(call, &sides);
                Possible::default()
            }
        }
    }

    fn compare(
        &mut self,
        (expr, left): (&Expr, &Possible<M>),
        right: &Possible<M>,
        span: &Range<usize>,
    ) -> Possible<M> {
        if left.never_equals(right) {
            let (text, left, right) = (self.text(&expr.span), left.described(), right.described());
            let message = format!("`{text}` is {left}, so it never equals {right}");
            let error = CompileError::new(span.clone(), message);
            self.found.push((
                Code::WrongType,
                error.help("CEL converts nothing by itself: check the quotes"),
            ));
        }
        Possible::plain(Plain::Bool)
    }

    fn require_overload(&mut self, call: &Call, arguments: &[(&Expr, &Possible<M>)]) {
        let samples: Vec<_> = arguments.iter().map(|(_, found)| found.samples()).collect();
        if call
            .candidates
            .iter()
            .any(|function| function.may_take(&samples))
        {
            return;
        }
        let mut blamed = arguments.iter().zip(&samples);
        let Some(((expr, found), _)) =
            blamed.find(|((expr, _), samples)| expr.constant().is_none() && samples.is_some())
        else {
            return;
        };
        let (text, found) = (self.text(&expr.span), found.described());
        let message = format!("`{text}` is {found}, with which `{}` fails here", call.name);
        let error = CompileError::new(expr.span.clone(), message);
        self.found.push((
            Code::WrongType,
            error.help("convert it, as with `string()`, `int()` or `quantity()`"),
        ));
    }

    fn each(&mut self, each: &Loop) -> Possible<M> {
        let range = self.follow(&each.range);
        let outer = self.locals.len();
        match each.kind {
            Macro::OptMap | Macro::OptFlatMap => self.locals.push(range.unwrapped()),
            _ if each.binds_pair() => self.locals.extend([Possible::default(), range.values()]),
            _ => self.locals.push(range.items()),
        }
        if let Some(filter) = &each.filter {
            self.follow(filter);
        }
        let body = self.follow(&each.body);
        self.locals.truncate(outer);
        match each.kind {
            Macro::All | Macro::Exists | Macro::ExistsOne => Possible::plain(Plain::Bool),
            Macro::ToList => Possible::list_of(body),
            Macro::SortBy => range,
            Macro::OptMap | Macro::OptFlatMap => body.looked_up(Lookup::Optional, &range),
            Macro::TransformMap | Macro::TransformMapEntry => Possible::default(),
        }
    }

    /// The name of an `Object` is the path to it, with no word of lists.
    fn message(&mut self, name: &str, fields: &[(Expr, Item)]) -> Possible<M> {
        let mut within = self.object.clone();
        for step in name.split('.').skip(1) {
            within = within.field(step).unwrap_or_default().or_its_values();
        }
        for (key, item) in fields {
            let field = key.constant().and_then(Value::as_str).unwrap_or_default();
            self.field(&within, name, field, key.span.clone());
            self.follow(&item.value);
        }
        Possible::default()
    }

    /// On one line, and no longer than a message can bear.
    fn text(&self, span: &Range<usize>) -> String {
        const LONGEST: usize = 80;
        let text = self.source.get(span.clone()).unwrap_or_default();
        let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST))..];
        let cut = if tail.len() < text.len() { "…" } else { "" };
        format!(
            "{cut}{}",
            tail.split_whitespace().collect::<Vec<_>>().join(" ")
        )
    }
}
