//! An expression that has been parsed and checked. `check` makes one, and `eval` runs it.
//!
//! Follows `cel/program.go` of cel-go.

use super::Dialect;
use super::syntax::{Expr, Kind};
use super::types::Type;
use super::value::Value;

#[derive(Debug)]
pub(crate) struct Program {
    pub(super) source: String,
    pub(super) root: Expr,
    /// Every node's id is below it.
    pub(super) node_count: usize,
    pub(super) result_type: Type,
    pub(super) dialect: Dialect,
}

impl Program {
    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn result_type(&self) -> &Type {
        &self.result_type
    }

    /// Whether it names this variable of its environment.
    pub(crate) fn reads(&self, global: &str) -> bool {
        self.root.nodes().any(|expr| is_global(expr, global))
    }

    /// False only if each use of the variable `global` at once selects another field.
    pub(crate) fn may_read_field(&self, global: &str, field: &str) -> bool {
        let selects_another =
            |expr: &&Expr| field_of_global(expr, global).is_some_and(|selected| selected != field);
        let uses = self.root.nodes().filter(|expr| is_global(expr, global));
        uses.count() > self.root.nodes().filter(selects_another).count()
    }

    /// Whether it selects a field of this name anywhere, as `a.name`, `a.?name` or `a['name']`.
    pub(crate) fn selects(&self, name: &str) -> bool {
        self.root
            .nodes()
            .any(|expr| selected_field(expr) == Some(name))
    }
}

fn is_global(expr: &Expr, global: &str) -> bool {
    matches!(expr.kind, Kind::Global(name) if name == global)
}

fn field_of_global<'e>(expr: &'e Expr, global: &str) -> Option<&'e str> {
    match &expr.kind {
        Kind::Select(operand, field, _) if is_global(operand, global) => Some(field),
        _ => None,
    }
}

fn selected_field(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        Kind::Select(_, field, _) => Some(field),
        Kind::Index(index) => index.key.constant().and_then(Value::as_str),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::compile;

    #[test]
    fn a_field_is_selected_by_the_tree_and_not_by_the_text() {
        for source in [
            "object.a.owner",
            "object.?owner",
            "has(object.owner)",
            "object['owner']",
        ] {
            assert!(compile(source).unwrap().selects("owner"), "{source}");
        }
        for source in ["object.name == 'owner'", "object.owners // owner"] {
            assert!(!compile(source).unwrap().selects("owner"), "{source}");
        }
    }
}
