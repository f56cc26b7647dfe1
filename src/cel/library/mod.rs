//! The functions, one file a library. Each is declared once: signatures, version, cost and behaviour.

/// A function's body, as arms over its arguments. What no arm takes is `no such overload`.
macro_rules! run {
    ($($arguments:pat $(if $guard:expr)? => $result:expr),+ $(,)?) => {
        |arguments| match arguments {
            $($arguments $(if $guard)? => Ok($crate::cel::Value::from($result)),)+
            _ => Err($crate::cel::Error::no_such_overload()),
        }
    };
}

pub(super) mod authorizer;
pub(super) mod conversions;
pub(super) mod format;
mod go_regex;
pub(super) mod interpolation;
pub(super) mod lists;
pub(super) mod network;
pub(super) mod operators;
mod optionals;
pub(super) mod quantity;
pub(super) mod regex;
pub(super) mod semver;
mod sets;
mod strings;
pub(super) mod time;
pub(super) mod url;

use std::ops::Range;

use super::CompileError;
use super::error::Error;
use super::types::Type;
use super::value::{Outcome, Value};

const LIBRARIES: &[&[Function]] = &[
    operators::FUNCTIONS,
    conversions::FUNCTIONS,
    strings::FUNCTIONS,
    optionals::FUNCTIONS,
    lists::FUNCTIONS,
    sets::FUNCTIONS,
    regex::FUNCTIONS,
    time::FUNCTIONS,
    url::FUNCTIONS,
    quantity::FUNCTIONS,
    network::FUNCTIONS,
    format::FUNCTIONS,
    semver::FUNCTIONS,
    authorizer::FUNCTIONS,
];

/// Parameters, a method's receiver first, and result.
pub(super) type Signature = (&'static [Shape], Shape);
type Run = for<'a> fn(&[Value<'a>]) -> Outcome<'a>;
type CostOf = fn(&[Value<'_>], &Outcome<'_>) -> u64;

#[derive(Debug)]
pub(super) struct Function {
    pub(super) name: &'static str,
    pub(super) is_method: bool,
    pub(super) signatures: &'static [Signature],
    /// The Kubernetes minor that first accepts it in a new policy.
    pub(super) since: u32,
    /// The first minor in which another entry of this name takes its place.
    before: u32,
    pub(super) run: Run,
    pub(super) cost: Cost,
    /// Spent before it runs: see [`super::Effort`].
    pub(super) effort: fn(&[Value<'_>]) -> u64,
    /// Whether it looks inside these arguments, so that an unknown in one makes its result unknown.
    pub(super) reads_items: fn(&[Value<'_>]) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Cost {
    Unit,
    /// cel-go's own, which it charges only when the checker found a single overload.
    WhenResolved(CostOf),
    /// Kubernetes' estimator, which goes by name.
    Library(CostOf),
}

const fn function(name: &'static str, signatures: &'static [Signature], run: Run) -> Function {
    Function {
        name,
        is_method: false,
        signatures,
        since: 0,
        before: u32::MAX,
        run,
        cost: Cost::Unit,
        effort: text_bytes,
        reads_items: |_| false,
    }
}

const fn method(name: &'static str, signatures: &'static [Signature], run: Run) -> Function {
    Function {
        is_method: true,
        ..function(name, signatures, run)
    }
}

impl Function {
    const fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }

    const fn before(self, before: u32) -> Self {
        Self { before, ..self }
    }

    pub(super) fn is_in(&self, kubernetes_minor: u32) -> bool {
        (self.since..self.before).contains(&kubernetes_minor)
    }

    const fn cost(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }

    const fn reading_items(self) -> Self {
        Self {
            reads_items: |_| true,
            ..self
        }
    }

    const fn effort(self, effort: fn(&[Value<'_>]) -> u64) -> Self {
        Self { effort, ..self }
    }
}

/// A type in a signature. `A` and `B` are type parameters.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    A,
    B,
    Dyn,
    Bool,
    Int,
    Uint,
    Double,
    Text,
    Bytes,
    Duration,
    Timestamp,
    List(&'static Shape),
    Map(&'static Shape, &'static Shape),
    Optional(&'static Shape),
    Meta(&'static Shape),
    Named(&'static str),
}

impl Shape {
    pub(super) fn to_type(self, variables: &[Type; 2]) -> Type {
        match self {
            Self::A => variables[0].clone(),
            Self::B => variables[1].clone(),
            Self::Dyn => Type::Dyn,
            Self::Bool => Type::Bool,
            Self::Int => Type::Int,
            Self::Uint => Type::Uint,
            Self::Double => Type::Double,
            Self::Text => Type::String,
            Self::Bytes => Type::Bytes,
            Self::Duration => Type::Duration,
            Self::Timestamp => Type::Timestamp,
            Self::List(item) => Type::list(item.to_type(variables)),
            Self::Map(key, value) => Type::map(key.to_type(variables), value.to_type(variables)),
            Self::Optional(value) => Type::optional(value.to_type(variables)),
            Self::Meta(of) => Type::Meta(of.to_type(variables).into()),
            Self::Named(name) => Type::Named(name),
        }
    }

    /// As cel-go dispatches: a list goes by its first item.
    fn admits(self, value: &Value<'_>) -> bool {
        match (self, value) {
            (Self::List(item), Value::List(list)) => {
                list.get(0).is_none_or(|first| item.admits(&first))
            }
            (Self::Named(name), _) => value.type_name() == name,
            (Self::A | Self::B | Self::Dyn, _)
            | (_, Value::Unseen(..))
            | (Self::Bool, Value::Bool(_))
            | (Self::Int, Value::Int(_))
            | (Self::Uint, Value::Uint(_))
            | (Self::Double, Value::Double(_))
            | (Self::Text, Value::String(_))
            | (Self::Bytes, Value::Bytes(_))
            | (Self::Duration, Value::Duration(_))
            | (Self::Timestamp, Value::Timestamp(_))
            | (Self::Map(..), Value::Map(_))
            | (Self::Optional(_), Value::Optional(_)) => true,
            _ => false,
        }
    }
}

fn all() -> impl Iterator<Item = &'static Function> {
    LIBRARIES.iter().copied().flatten()
}

pub(super) fn named(name: &str) -> impl Iterator<Item = &'static Function> {
    all().filter(move |function| function.name == name)
}

pub(super) fn names(kubernetes_minor: u32) -> Vec<&'static str> {
    all()
        .filter(|function| function.is_in(kubernetes_minor))
        .map(|function| function.name)
        .collect()
}

/// The candidate that takes these values.
pub(super) fn choose(
    candidates: &[&'static Function],
    arguments: &[Value<'_>],
) -> Result<&'static Function, Error> {
    let fits = |(parameters, _): &Signature| {
        parameters.len() == arguments.len()
            && parameters
                .iter()
                .zip(arguments)
                .all(|(shape, value)| shape.admits(value))
    };
    match candidates {
        [only] => Ok(only),
        _ => candidates
            .iter()
            .copied()
            .find(|found| found.signatures.iter().any(fits))
            .ok_or_else(Error::no_such_overload),
    }
}

pub(super) fn too_new(span: Range<usize>, what: &str, since: u32) -> CompileError {
    CompileError::new(
        span,
        format!("{what} is accepted from Kubernetes 1.{since}"),
    )
    .help("do without it, or give the cluster's version with `--kube-version`")
}

/// The size of an argument as the cost model sees it.
fn size_of(arguments: &[Value<'_>], index: usize) -> u64 {
    match arguments.get(index) {
        Some(Value::Optional(Some(inner))) => size_of(std::slice::from_ref(inner), 0),
        found => found.and_then(Value::size).map_or(1, |size| size as u64),
    }
}

/// The cost of reading `size` characters. The rounding error of the float is the server's too.
fn scan(size: u64) -> u64 {
    (size as f64 * 0.1).ceil() as u64
}

fn scan_first(arguments: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    scan(size_of(arguments, 0))
}

fn scan_first_twice(arguments: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    scan(2 * size_of(arguments, 0))
}

fn byte_length(value: &Value<'_>) -> u64 {
    match value {
        Value::String(text) => text.len() as u64,
        Value::Bytes(bytes) => bytes.len() as u64,
        _ => 0,
    }
}

fn text_bytes(arguments: &[Value<'_>]) -> u64 {
    arguments.iter().map(byte_length).sum()
}

fn whole_weight(arguments: &[Value<'_>]) -> u64 {
    arguments.iter().map(super::eval::weight).sum()
}

/// The memory that one item of a built list takes.
const ITEM_BYTES: u64 = std::mem::size_of::<Value<'_>>() as u64;

fn item_count(value: &Value<'_>) -> u64 {
    if let Value::List(list) = value {
        list.len() as u64
    } else {
        0
    }
}

fn int(size: usize) -> i64 {
    i64::try_from(size).unwrap_or(i64::MAX)
}
