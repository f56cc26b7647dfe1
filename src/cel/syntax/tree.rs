//! The tree of an expression. The parser builds it, and the checker resolves it in place.
//!
//! Follows `common/ast/expr.go` of cel-go, with two changes that serve `--explain` and coverage:
//! every node keeps its whole span, and a macro stays one node.

use std::ops::Range;

use crate::cel::function::Function;
use crate::cel::value::{List, Value};

#[derive(Debug)]
pub(in crate::cel) struct Expr {
    pub(in crate::cel) id: usize,
    pub(in crate::cel) span: Range<usize>,
    pub(in crate::cel) kind: Kind,
    /// As the server counts it against its limit.
    pub(super) depth: usize,
}

#[derive(Debug)]
pub(in crate::cel) enum Kind {
    Constant(Value<'static>),
    /// The checker turns each into a global, a local or a constant.
    Name(String),
    Global(&'static str),
    /// A macro's variable, by its position on the stack.
    Local(usize),
    Select(Box<Expr>, String, Lookup),
    Index(Box<Index>),
    Call(Box<Call>),
    /// `in` with a constant list of plain values, which costs nothing.
    InConstants(Box<Expr>, List<'static>),
    List(Vec<Item>),
    Map(Vec<(Expr, Item)>),
    /// `Name{field: value}`. Each key is a constant string.
    Message(String, Vec<(Expr, Item)>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Conditional(Box<Conditional>),
    Loop(Box<Loop>),
}

/// `operand[key]`.
#[derive(Debug)]
pub(in crate::cel) struct Index {
    pub(in crate::cel) operand: Expr,
    pub(in crate::cel) key: Expr,
    pub(in crate::cel) lookup: Lookup,
}

/// `condition ? if_true : if_false`.
#[derive(Debug)]
pub(in crate::cel) struct Conditional {
    pub(in crate::cel) condition: Expr,
    pub(in crate::cel) if_true: Expr,
    pub(in crate::cel) if_false: Expr,
}

/// What a missing key gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cel) enum Lookup {
    /// An error.
    Required,
    /// `optional.none()`, as under `.?` and `[?`.
    Optional,
    /// False, as under `has()`.
    Presence,
}

/// An item of a list, or a value in a map.
#[derive(Debug)]
pub(in crate::cel) struct Item {
    pub(in crate::cel) value: Expr,
    /// Written with `?`: left out when it has no value.
    pub(in crate::cel) optional: bool,
}

#[derive(Debug)]
pub(in crate::cel) struct Call {
    /// A function's name or an operator's symbol.
    pub(in crate::cel) name: String,
    pub(in crate::cel) name_span: Range<usize>,
    /// Then the first argument is the receiver.
    pub(in crate::cel) is_method: bool,
    pub(in crate::cel) arguments: Vec<Expr>,
    /// What the checker found could be meant.
    pub(in crate::cel) candidates: Vec<&'static Function>,
    /// Only one signature fits. The server charges by size only then.
    pub(in crate::cel) is_resolved: bool,
}

/// A macro that binds variables, as in `range.map(x, filter, body)`.
#[derive(Debug)]
pub(in crate::cel) struct Loop {
    pub(in crate::cel) kind: Macro,
    pub(in crate::cel) range: Expr,
    /// One or two.
    pub(in crate::cel) variables: Vec<String>,
    pub(in crate::cel) filter: Option<Expr>,
    pub(in crate::cel) body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cel) enum Macro {
    All,
    Exists,
    ExistsOne,
    /// `map`, `filter` and `transformList`.
    ToList,
    TransformMap,
    TransformMapEntry,
    SortBy,
    OptMap,
    OptFlatMap,
}

/// Both `children` and `children_mut`, which differ only in how they borrow.
macro_rules! children {
    ($name:ident, $iter:ident $(, $mutable:tt)?) => {
        pub(in crate::cel) fn $name(&$($mutable)? self) -> Vec<&$($mutable)? Expr> {
            match self {
                Self::Constant(_) | Self::Name(_) | Self::Global(_) | Self::Local(_) => Vec::new(),
                Self::Select(only, ..) | Self::InConstants(only, _) => vec![only],
                Self::Index(index) => vec![&$($mutable)? index.operand, &$($mutable)? index.key],
                Self::Conditional(parts) => {
                    let Conditional { condition, if_true, if_false } = &$($mutable)? **parts;
                    vec![condition, if_true, if_false]
                }
                Self::And(parts) | Self::Or(parts) => parts.$iter().collect(),
                Self::Call(call) => call.arguments.$iter().collect(),
                Self::List(items) => items.$iter().map(|item| &$($mutable)? item.value).collect(),
                Self::Map(entries) | Self::Message(_, entries) => entries
                    .$iter()
                    .flat_map(|(key, item)| [key, &$($mutable)? item.value])
                    .collect(),
                Self::Loop(each) => {
                    let Loop { range, filter, body, .. } = &$($mutable)? **each;
                    [range].into_iter().chain(filter).chain([body]).collect()
                }
            }
        }
    };
}

impl Kind {
    children!(children, iter);
    children!(children_mut, iter_mut, mut);
}

impl Call {
    /// As the parser leaves it, with no candidates yet.
    pub(super) fn function(name: &str, name_span: Range<usize>, arguments: Vec<Expr>) -> Self {
        Self {
            name: name.to_owned(),
            name_span,
            is_method: false,
            arguments,
            candidates: Vec::new(),
            is_resolved: false,
        }
    }

    /// The pattern of a call that takes a regular expression.
    pub(in crate::cel) fn pattern(&self) -> Option<&Expr> {
        match (self.name.as_str(), self.arguments.as_slice()) {
            ("matches" | "find" | "findAll", [_, pattern, ..]) => Some(pattern),
            _ => None,
        }
    }
}

impl From<Call> for Kind {
    fn from(call: Call) -> Self {
        Self::Call(Box::new(call))
    }
}

impl Conditional {
    pub(in crate::cel) fn branch(&self, holds: bool) -> &Expr {
        if holds { &self.if_true } else { &self.if_false }
    }
}

impl Loop {
    /// Whether it binds both a key or an index and a value.
    pub(in crate::cel) fn binds_pair(&self) -> bool {
        self.variables.len() == 2
    }
}

impl Expr {
    /// This node and all below it, in the order in which they start.
    pub(in crate::cel) fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let expr = pending.pop()?;
            pending.extend(expr.kind.children().into_iter().rev());
            Some(expr)
        })
    }

    pub(in crate::cel) fn constant(&self) -> Option<&Value<'static>> {
        if let Kind::Constant(value) = &self.kind {
            Some(value)
        } else {
            None
        }
    }

    /// `a.b.c` as text, when the expression is only that.
    pub(in crate::cel) fn dotted_name(&self) -> Option<String> {
        match &self.kind {
            Kind::Name(name) => Some(name.clone()),
            Kind::Select(operand, field, Lookup::Required) => {
                Some(format!("{}.{field}", operand.dotted_name()?))
            }
            _ => None,
        }
    }
}
