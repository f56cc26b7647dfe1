//! What each node gave: the ground for `--explain` and for coverage.

use std::collections::HashMap;
use std::ops::Range;

use crate::cel::Program;
use crate::cel::syntax::{Expr, Kind, Lookup, Loop};
use crate::cel::value::{Outcome, Value};

#[derive(Clone, Debug)]
pub(crate) struct Trace {
    /// By node id.
    nodes: Vec<Seen>,
    /// The variables at the step that settled an `all` or `exists`, by the id of its body.
    witnesses: HashMap<usize, Vec<String>>,
}

#[derive(Clone, Debug, Default)]
struct Seen {
    last: Option<Last>,
    ever_true: bool,
    ever_false: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Last {
    Bool(bool),
    Error,
    Other(String),
}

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
    pub(crate) fn new(program: &Program) -> Self {
        Self {
            nodes: vec![Seen::default(); program.node_count],
            witnesses: HashMap::new(),
        }
    }

    pub(super) fn record(&mut self, expr: &Expr, outcome: &Outcome<'_>) {
        let seen = &mut self.nodes[expr.id];
        seen.ever_true |= matches!(outcome, Ok(Value::Bool(true)));
        seen.ever_false |= matches!(outcome, Ok(Value::Bool(false)));
        seen.last = Some(match outcome {
            Ok(Value::Bool(found)) => Last::Bool(*found),
            Ok(
                Value::String(_)
                | Value::Int(_)
                | Value::Double(_)
                | Value::Null
                | Value::Quantity(_),
            ) => Last::Other(outcome.as_ref().map(Value::brief).unwrap_or_default()),
            Ok(_) => Last::Other(String::new()),
            Err(_) => Last::Error,
        });
    }

    pub(super) fn witness(&mut self, each: &Loop, values: &[Value<'_>]) {
        let named = each
            .variables
            .iter()
            .zip(values)
            .map(|(name, value)| format!("{name} = {}", value.brief()));
        self.witnesses.insert(each.body.id, named.collect());
    }

    fn last(&self, expr: &Expr) -> Option<&Last> {
        self.nodes[expr.id].last.as_ref()
    }

    pub(crate) fn decisive(&self, program: &Program) -> Decisive {
        let mut operands = Vec::new();
        let mut expr = &program.root;
        while let Some(inner) = self.narrow(expr, &mut operands) {
            expr = inner;
        }
        if matches!(expr.kind, Kind::Call(_) | Kind::InConstants(..)) {
            for child in expr
                .kind
                .children()
                .into_iter()
                .filter(|child| child.constant().is_none())
            {
                if let Some(Last::Other(value)) = self.last(child) {
                    let written = program.source[child.span.clone()]
                        .split_whitespace()
                        .collect::<Vec<_>>()
                        .join(" ");
                    let operand = format!("{written} = {value}");
                    operands.extend(
                        (!value.is_empty() && !operands.contains(&operand)).then_some(operand),
                    );
                }
            }
        }
        let variable = match &expr.kind {
            Kind::Select(operand, field, Lookup::Required)
                if matches!(operand.kind, Kind::Global("variables")) =>
            {
                Some(field.clone())
            }
            _ => None,
        };
        Decisive {
            span: expr.span.clone(),
            operands,
            variable,
        }
    }

    /// The one child that accounts for what `expr` gave.
    fn narrow<'e>(&self, expr: &'e Expr, operands: &mut Vec<String>) -> Option<&'e Expr> {
        let result = self.last(expr)?;
        match (&expr.kind, result) {
            (_, Last::Error)
            | (Kind::And(_), Last::Bool(false))
            | (Kind::Or(_), Last::Bool(true)) => expr
                .kind
                .children()
                .into_iter()
                .find(|child| self.last(child) == Some(result)),
            (Kind::Conditional(parts), _) => Some(
                &parts[if *self.last(&parts[0])? == Last::Bool(true) {
                    1
                } else {
                    2
                }],
            ),
            (Kind::Call(call), _) if call.name == "!" => call.arguments.first(),
            (Kind::Loop(each), _) if self.last(&each.body) == Some(result) => {
                operands.extend(self.witnesses.get(&each.body.id)?.iter().cloned());
                Some(&each.body)
            }
            _ => None,
        }
    }

    /// Each operand of `&&` and `||` and each condition of `?:`; with `whole`, the expression itself first.
    pub(crate) fn branches(&self, program: &Program, whole: bool) -> Vec<Branch> {
        let mut conditions: Vec<&Expr> = whole.then_some(&program.root).into_iter().collect();
        let mut pending = vec![&program.root];
        while let Some(expr) = pending.pop() {
            match &expr.kind {
                Kind::And(operands) | Kind::Or(operands) => conditions.extend(operands),
                Kind::Conditional(parts) => conditions.push(&parts[0]),
                _ => {}
            }
            pending.extend(expr.kind.children().into_iter().rev());
        }
        let branch = |expr: &Expr| {
            let seen = &self.nodes[expr.id];
            Branch {
                span: expr.span.clone(),
                was_true: seen.ever_true,
                was_false: seen.ever_false,
            }
        };
        conditions.into_iter().map(branch).collect()
    }
}
