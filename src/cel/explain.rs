//! Reads a trace: which part of an expression decided it, and which conditions have gone both ways.
//!
//! It serves `--explain` and coverage, and follows nothing upstream.

use std::ops::Range;

use super::eval::{Last, Trace};
use super::program::Program;
use super::syntax::{Expr, Kind, Lookup};

/// The smallest part of an expression that accounts for its result.
#[derive(Clone, Debug)]
pub(crate) struct Decisive {
    pub(crate) span: Range<usize>,
    /// The values that it read, as `name = value`.
    pub(crate) operands: Vec<String>,
    /// The lazy field that it is, if that is all it is.
    pub(crate) variable: Option<String>,
}

/// A condition that tests should drive both ways.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub(crate) span: Range<usize>,
    pub(crate) was_true: bool,
    pub(crate) was_false: bool,
}

impl Trace {
    pub(crate) fn decisive(&self, program: &Program) -> Decisive {
        let mut operands = Vec::new();
        let mut expr = &program.root;
        while let Some(inner) = self.narrow(expr) {
            // A witness from an earlier run of the loop has no bearing on an error.
            if self.last(inner) != Some(&Last::Error) {
                operands.extend_from_slice(self.witness_of(inner).unwrap_or_default());
            }
            expr = inner;
        }
        if matches!(expr.kind, Kind::Call(_) | Kind::InConstants(..)) {
            for child in expr.kind.children() {
                if let Some(operand) = self.operand(child, program)
                    && !operands.contains(&operand)
                {
                    operands.push(operand);
                }
            }
        }
        Decisive {
            span: expr.span.clone(),
            operands,
            variable: variable_name(expr),
        }
    }

    /// The one child that accounts for what `expr` gave.
    fn narrow<'e>(&self, expr: &'e Expr) -> Option<&'e Expr> {
        let result = self.last(expr)?;
        match (&expr.kind, result) {
            (_, Last::Error)
            | (Kind::And(_), Last::Bool(false))
            | (Kind::Or(_), Last::Bool(true)) => {
                let mut children = expr.kind.children().into_iter();
                children.find(|child| self.last(child) == Some(result))
            }
            (Kind::Conditional(parts), _) => {
                let held = *self.last(&parts.condition)? == Last::Bool(true);
                Some(parts.branch(held))
            }
            (Kind::Call(call), _) if call.name == "!" => call.arguments.first(),
            (Kind::Loop(each), _) if self.last(&each.body) == Some(result) => {
                self.witness_of(&each.body).map(|_| &each.body)
            }
            _ => None,
        }
    }

    /// `what was written = its value`, unless that says nothing new or is too long to show.
    fn operand(&self, expr: &Expr, program: &Program) -> Option<String> {
        let (None, Some(Last::Scalar(value))) = (expr.constant(), self.last(expr)) else {
            return None;
        };
        let words: Vec<_> = program.source[expr.span.clone()]
            .split_whitespace()
            .collect();
        Some(format!("{} = {value}", words.join(" ")))
    }

    /// Each operand of `&&` and `||` and each condition of `?:`; with `whole`, the expression
    /// itself first.
    pub(crate) fn branches(&self, program: &Program, whole: bool) -> Vec<Branch> {
        let mut conditions = Vec::new();
        if whole {
            conditions.push(&program.root);
        }
        for expr in program.root.nodes() {
            match &expr.kind {
                Kind::And(operands) | Kind::Or(operands) => conditions.extend(operands),
                Kind::Conditional(parts) => conditions.push(&parts.condition),
                _ => {}
            }
        }
        conditions
            .into_iter()
            .map(|expr| self.branch(expr))
            .collect()
    }

    fn branch(&self, condition: &Expr) -> Branch {
        Branch {
            span: condition.span.clone(),
            was_true: self.ever_gave(condition, true),
            was_false: self.ever_gave(condition, false),
        }
    }
}

/// The `name` of `variables.name`.
fn variable_name(expr: &Expr) -> Option<String> {
    let Kind::Select(operand, field, Lookup::Required) = &expr.kind else {
        return None;
    };
    matches!(operand.kind, Kind::Global("variables")).then(|| field.clone())
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::traced;

    fn decisive(source: &str) -> (&str, Vec<String>) {
        let (program, trace) = traced(source);
        let found = trace.decisive(&program);
        (&source[found.span], found.operands)
    }

    #[test]
    fn the_decisive_part_is_the_operand_that_settled_it() {
        let (part, operands) = decisive("object.name != '' && !(object.size > 2)");
        assert_eq!(part, "object.size > 2");
        assert_eq!(operands, ["object.size = 3"]);
        let (part, _) = decisive("true && object.absent.a == 1");
        assert_eq!(part, "object.absent");
    }

    #[test]
    fn a_loop_names_the_step_that_settled_it_once() {
        let (part, operands) = decisive("object.flows.all(x, x > 0)");
        assert_eq!(part, "x > 0");
        assert_eq!(operands, ["x = 0"]);
    }

    #[test]
    fn a_branch_remembers_every_step() {
        let (program, trace) = traced("object.flows.all(x, x > 0 || true || false)");
        let branches = trace.branches(&program, false).into_iter();
        let seen: Vec<_> = branches.map(|one| (one.was_true, one.was_false)).collect();
        assert_eq!(seen, [(true, true), (true, false), (false, false)]);
    }
}
