//! CEL's grammar, and the tree that it gives.
//!
//! Every node keeps its whole span, which `--explain` and coverage underline. Macros stay single nodes.

mod lexer;
mod macros;
mod parser;

use std::ops::Range;

pub(super) use parser::parse;

use super::library::Function;
use super::value::Value;

const RESERVED: &[&str] = &[
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "package",
    "namespace",
    "null",
    "return",
    "true",
    "var",
    "void",
    "while",
];

pub(crate) fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !RESERVED.contains(&text)
}

#[derive(Debug)]
pub(super) struct Expr {
    pub(super) id: usize,
    pub(super) span: Range<usize>,
    pub(super) kind: Kind,
    /// As the server counts it against its limit.
    depth: usize,
}

#[derive(Debug)]
pub(super) enum Kind {
    Constant(Value<'static>),
    /// The checker turns each into a global, a local or a constant.
    Name(String),
    Global(&'static str),
    /// A macro's variable, by its position on the stack.
    Local(usize),
    Select(Box<Expr>, String, Lookup),
    Index(Box<[Expr; 2]>, Lookup),
    Call(Box<Call>),
    /// `in` with a constant list of plain values, which costs nothing.
    InConstants(Box<Expr>, Value<'static>),
    List(Vec<Item>),
    Map(Vec<(Expr, Item)>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Conditional(Box<[Expr; 3]>),
    Loop(Box<Loop>),
}

/// What a missing key gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lookup {
    /// An error.
    Required,
    /// `optional.none()`, as under `.?` and `[?`.
    Optional,
    /// False, as under `has()`.
    Presence,
}

#[derive(Debug)]
pub(super) struct Item {
    pub(super) value: Expr,
    /// Written with `?`: left out when it has no value.
    pub(super) optional: bool,
}

#[derive(Debug)]
pub(super) struct Call {
    /// A function's name or an operator's symbol.
    pub(super) name: String,
    pub(super) name_span: Range<usize>,
    /// Then the first argument is the receiver.
    pub(super) is_method: bool,
    pub(super) arguments: Vec<Expr>,
    /// What the checker found could be meant.
    pub(super) candidates: Vec<&'static Function>,
    /// Only one signature fits. The server charges by size only then.
    pub(super) is_resolved: bool,
}

#[derive(Debug)]
pub(super) struct Loop {
    pub(super) kind: Macro,
    pub(super) range: Expr,
    /// One or two.
    pub(super) variables: Vec<String>,
    pub(super) filter: Option<Expr>,
    pub(super) body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Macro {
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
        pub(super) fn $name(&$($mutable)? self) -> Vec<&$($mutable)? Expr> {
            match self {
                Self::Constant(_) | Self::Name(_) | Self::Global(_) | Self::Local(_) => Vec::new(),
                Self::Select(only, ..) | Self::InConstants(only, _) => vec![only],
                Self::Index(parts, _) => parts.$iter().collect(),
                Self::Conditional(parts) => parts.$iter().collect(),
                Self::And(parts) | Self::Or(parts) => parts.$iter().collect(),
                Self::Call(call) => call.arguments.$iter().collect(),
                Self::List(items) => items.$iter().map(|item| &$($mutable)? item.value).collect(),
                Self::Map(entries) => entries.$iter().flat_map(|(key, item)| [key, &$($mutable)? item.value]).collect(),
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

impl Expr {
    pub(super) fn constant(&self) -> Option<&Value<'static>> {
        if let Kind::Constant(value) = &self.kind {
            Some(value)
        } else {
            None
        }
    }

    /// `a.b.c` as text, when the expression is only that.
    pub(super) fn dotted_name(&self) -> Option<String> {
        match &self.kind {
            Kind::Name(name) => Some(name.clone()),
            Kind::Select(operand, field, Lookup::Required) => {
                Some(format!("{}.{field}", operand.dotted_name()?))
            }
            _ => None,
        }
    }
}
