//! How a function is declared, and how a call finds the one that takes its arguments.
//!
//! Follows `common/decls/decls.go` of cel-go.

use super::effort::text_bytes;

use super::types::Type;
use super::value::{Outcome, Value};

/// Parameters, a method's receiver first, and result.
pub(super) type Signature = (&'static [Shape], Shape);
pub(super) type Run = for<'a> fn(&[Value<'a>]) -> Outcome<'a>;
pub(super) type CostOf = fn(&[Value<'_>], &Outcome<'_>) -> u64;

#[derive(Debug)]
pub(super) struct Function {
    pub(super) name: &'static str,
    pub(super) is_method: bool,
    pub(super) signatures: &'static [Signature],
    /// The Kubernetes minor that first accepts it in a new policy.
    pub(super) since: u32,
    /// The first minor in which another entry of this name takes its place.
    before: Option<u32>,
    pub(super) run: Run,
    pub(super) cost: Cost,
    /// Spent before it runs: see [`super::effort`].
    pub(super) effort: fn(&[Value<'_>]) -> u64,
    /// Whether it looks inside these arguments, so that an unknown in one makes its result unknown.
    pub(super) reads_items: fn(&[Value<'_>]) -> bool,
}

/// What the server charges for a call.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cost {
    Unit,
    /// cel-go's own, which it charges only when the checker found a single overload.
    WhenResolved(CostOf),
    /// Kubernetes' estimator, which goes by name.
    Library(CostOf),
}

pub(super) const fn function(
    name: &'static str,
    signatures: &'static [Signature],
    run: Run,
) -> Function {
    Function {
        name,
        is_method: false,
        signatures,
        since: 0,
        before: None,
        run,
        cost: Cost::Unit,
        effort: text_bytes,
        reads_items: |_| false,
    }
}

pub(super) const fn method(
    name: &'static str,
    signatures: &'static [Signature],
    run: Run,
) -> Function {
    Function {
        is_method: true,
        ..function(name, signatures, run)
    }
}

impl Function {
    pub(super) const fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }

    pub(super) const fn before(self, before: u32) -> Self {
        Self {
            before: Some(before),
            ..self
        }
    }

    pub(super) fn is_in(&self, kubernetes_minor: u32) -> bool {
        self.since <= kubernetes_minor && self.before.is_none_or(|end| kubernetes_minor < end)
    }

    fn takes(&self, arguments: &[Value<'_>]) -> bool {
        self.signatures.iter().any(|(parameters, _)| {
            let mut pairs = parameters.iter().zip(arguments);
            parameters.len() == arguments.len() && pairs.all(|(shape, value)| shape.admits(value))
        })
    }

    /// Each argument is one of its samples, or anything where there are none.
    pub(super) fn may_take(&self, arguments: &[Option<Vec<Value<'_>>>]) -> bool {
        self.signatures.iter().any(|(parameters, _)| {
            let mut pairs = parameters.iter().zip(arguments);
            parameters.len() == arguments.len()
                && pairs.all(|(shape, samples)| match samples {
                    Some(samples) => samples.iter().any(|sample| shape.admits(sample)),
                    None => true,
                })
        })
    }

    pub(super) const fn cost(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }

    pub(super) const fn reading_items(self) -> Self {
        self.reading_items_when(|_| true)
    }

    pub(super) const fn reading_items_when(self, reads_items: fn(&[Value<'_>]) -> bool) -> Self {
        Self {
            reads_items,
            ..self
        }
    }

    pub(super) const fn effort(self, effort: fn(&[Value<'_>]) -> u64) -> Self {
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
    /// With `a` and `b` for the type parameters.
    pub(super) fn to_type(self, a: &Type, b: &Type) -> Type {
        match self {
            Self::A => a.clone(),
            Self::B => b.clone(),
            Self::Dyn => Type::Dyn,
            Self::Bool => Type::Bool,
            Self::Int => Type::Int,
            Self::Uint => Type::Uint,
            Self::Double => Type::Double,
            Self::Text => Type::String,
            Self::Bytes => Type::Bytes,
            Self::Duration => Type::Duration,
            Self::Timestamp => Type::Timestamp,
            Self::List(item) => Type::list(item.to_type(a, b)),
            Self::Map(key, value) => Type::map(key.to_type(a, b), value.to_type(a, b)),
            Self::Optional(value) => Type::optional(value.to_type(a, b)),
            Self::Meta(of) => Type::Meta(of.to_type(a, b).into()),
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

/// The candidate that takes these values. A lone one is not asked: its body refuses what is unfit.
pub(super) fn choose(
    candidates: &[&'static Function],
    arguments: &[Value<'_>],
) -> Option<&'static Function> {
    if let [only] = candidates {
        return Some(only);
    }
    let found = candidates.iter().find(|function| function.takes(arguments));
    found.copied()
}
