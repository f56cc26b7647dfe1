//! Records what each node gave, for `explain` to read.
//!
//! Follows `interpreter/evalstate.go` of cel-go.

use std::collections::HashMap;

use crate::cel::program::Program;
use crate::cel::syntax::{Expr, Loop};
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

/// What a node gave when it was last evaluated.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::cel) enum Last {
    Bool(bool),
    /// A value worth showing, as a literal.
    Scalar(String),
    Other,
    Error,
}

impl Last {
    fn of(outcome: &Outcome<'_>) -> Self {
        use Value as V;
        match outcome {
            Ok(V::Bool(found)) => Self::Bool(*found),
            Ok(value @ (V::String(_) | V::Int(_) | V::Double(_) | V::Null | V::Quantity(_))) => {
                Self::Scalar(value.brief())
            }
            Ok(_) => Self::Other,
            Err(_) => Self::Error,
        }
    }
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
        seen.last = Some(Last::of(outcome));
    }

    pub(super) fn witness(&mut self, each: &Loop, values: &[Value<'_>]) {
        let named = each
            .variables
            .iter()
            .zip(values)
            .map(|(name, value)| format!("{name} = {}", value.brief()));
        self.witnesses.insert(each.body.id, named.collect());
    }

    pub(in crate::cel) fn last(&self, expr: &Expr) -> Option<&Last> {
        self.nodes[expr.id].last.as_ref()
    }

    pub(in crate::cel) fn ever_gave(&self, expr: &Expr, wanted: bool) -> bool {
        let seen = &self.nodes[expr.id];
        if wanted {
            seen.ever_true
        } else {
            seen.ever_false
        }
    }

    pub(in crate::cel) fn witness_of(&self, body: &Expr) -> Option<&[String]> {
        self.witnesses.get(&body.id).map(Vec::as_slice)
    }
}
