//! CEL as Kubernetes has it: check, evaluate, count cost.
//!
//! The reference is cel-go with the options of `k8s.io/apiserver/pkg/cel/environment`.

mod check;
mod compare;
mod dialect;
mod display;
mod error;
mod eval;
mod library;
pub(crate) mod names;
mod syntax;
mod types;
mod value;

use std::ops::Range;

pub(crate) use dialect::Dialect;
pub(crate) use display::quote;
pub(crate) use error::{Error, Failure, Unknown};
pub(crate) use eval::{Activation, Branch, Effort, Trace};
pub(crate) use library::authorizer::{
    Access, Authorizer, Check, Decision, ResourceAccess, Subject,
};
pub(crate) use library::quantity::Quantity;
pub(crate) use syntax::is_identifier;
pub(crate) use types::{Record, Type};
pub(crate) use value::{Fields, Outcome, Unseen, Value};

/// What an expression may refer to.
#[derive(Clone, Debug)]
pub(crate) struct Environment {
    pub(crate) dialect: Dialect,
    pub(crate) globals: Vec<(&'static str, Type)>,
}

/// Why the server would not store an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CompileError {
    pub(crate) message: String,
    pub(crate) help: Option<String>,
    /// In bytes of the expression.
    pub(crate) span: Range<usize>,
}

impl CompileError {
    fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
            span,
        }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }
}

/// A checked expression, ready to run.
#[derive(Debug)]
pub(crate) struct Program {
    source: String,
    root: syntax::Expr,
    node_count: usize,
    result_type: Type,
    charges_libraries: bool,
}

impl Program {
    pub(crate) fn compile(
        source: &str,
        environment: &Environment,
    ) -> Result<Self, Vec<CompileError>> {
        let (mut root, node_count) =
            syntax::parse(source, environment.dialect.libraries).map_err(|error| vec![error])?;
        let result_type = check::check(&mut root, node_count, environment)?;
        let charges_libraries = environment.dialect.charges_libraries;
        Ok(Self {
            source: source.to_owned(),
            root,
            node_count,
            result_type,
            charges_libraries,
        })
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    /// Whether it selects a field of this name anywhere, as `a.name`, `a.?name` or `a['name']`.
    pub(crate) fn selects(&self, name: &str) -> bool {
        let mut pending = vec![&self.root];
        while let Some(expr) = pending.pop() {
            let selected = match &expr.kind {
                syntax::Kind::Select(_, field, _) => Some(field.as_str()),
                syntax::Kind::Index(parts, _) => parts[1].constant().and_then(Value::as_str),
                _ => None,
            };
            if selected == Some(name) {
                return true;
            }
            pending.extend(expr.kind.children());
        }
        false
    }

    pub(crate) fn result_type(&self) -> &Type {
        &self.result_type
    }
}
