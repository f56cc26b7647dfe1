//! Assignability, and the type variables that it binds.
//!
//! Follows `checker/types.go` and `checker/mapping.go` of cel-go, quirks included.

use std::cell::Cell;
use std::mem::discriminant;

use crate::cel::types::Type;

/// Types can double in size at each step of an expression.
const MAX_STEPS: usize = 5_000_000;

#[derive(Default)]
pub(super) struct Bindings {
    /// By variable.
    bound: Vec<Option<Type>>,
    /// What the assignment under way has overwritten.
    undo: Vec<(usize, Option<Type>)>,
    steps: Cell<usize>,
}

impl Bindings {
    pub(super) fn fresh(&mut self) -> Type {
        self.bound.push(None);
        Type::Variable(self.bound.len() - 1)
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.steps.get() > MAX_STEPS
    }

    /// Whether to go on. Past the limit each walk ends at once, and its result is thrown away.
    fn step(&self) -> bool {
        self.steps.set(self.steps.get() + 1);
        !self.is_exhausted()
    }

    /// Whether each pair is assignable. Nothing is bound unless all are.
    pub(super) fn assign<'t>(
        &mut self,
        pairs: impl IntoIterator<Item = (&'t Type, &'t Type)>,
    ) -> bool {
        self.undo.clear();
        let fits = pairs
            .into_iter()
            .all(|(first, second)| self.fits(first, second));
        if !fits {
            for (variable, before) in self.undo.drain(..).rev() {
                self.bound[variable] = before;
            }
        }
        fits
    }

    fn fits(&mut self, first: &Type, second: &Type) -> bool {
        if !self.step() {
            return true;
        }
        if let Type::Variable(variable) = *second {
            let was_bound = self.bound[variable].is_some();
            let fits = self.bind(variable, first);
            if fits || was_bound {
                return fits;
            }
        }
        match (first, second) {
            (Type::Variable(variable), _) => self.bind(*variable, second),
            (Type::Dyn | Type::Failed, _)
            | (_, Type::Dyn | Type::Failed)
            | (Type::Meta(_), Type::Meta(_)) => true,
            (Type::Null, other) | (other, Type::Null) => is_nullable(other),
            (Type::List(_) | Type::Map(..) | Type::Optional(_), _) => {
                discriminant(first) == discriminant(second)
                    && first
                        .parameters()
                        .zip(second.parameters())
                        .all(|(first, second)| self.fits(first, second))
            }
            _ => first == second,
        }
    }

    /// A variable that is bound already widens to the more general of the two types.
    fn bind(&mut self, variable: usize, to: &Type) -> bool {
        let current = self.bound[variable].clone();
        if *to == Type::Variable(variable) || current.as_ref() == Some(to) {
            return true;
        }
        let widened = match &current {
            Some(current) if !self.fits(to, current) => return false,
            Some(current) => most_general(to, current),
            None => to,
        };
        // A type cannot hold itself. cel-go then keeps an earlier binding, and calls that a fit.
        if self.mentions(widened, variable) {
            return current.is_some();
        }
        let before = self.bound[variable].replace(widened.clone());
        self.undo.push((variable, before));
        true
    }

    fn mentions(&self, within: &Type, variable: usize) -> bool {
        if !self.step() {
            return true;
        }
        let Type::Variable(found) = *within else {
            return within
                .parameters()
                .any(|parameter| self.mentions(parameter, variable));
        };
        let bound = self.bound[found].as_ref();
        found == variable || bound.is_some_and(|bound| self.mentions(bound, variable))
    }

    /// With what is known so far.
    pub(super) fn substitute(&self, of: &Type) -> Type {
        self.replace(of, false)
    }

    /// With `dyn` for what was never inferred.
    pub(super) fn finish(&self, of: &Type) -> Type {
        self.replace(of, true)
    }

    fn replace(&self, of: &Type, unbound_is_dyn: bool) -> Type {
        if !self.step() {
            return Type::Failed;
        }
        match *of {
            Type::Variable(variable) => match &self.bound[variable] {
                Some(bound) => self.replace(bound, unbound_is_dyn),
                None if unbound_is_dyn => Type::Dyn,
                None => of.clone(),
            },
            _ => of.map_parameters(|parameter| self.replace(parameter, unbound_is_dyn)),
        }
    }
}

/// What is a message in protobuf may be null. A string, a list or a map may not.
fn is_nullable(of: &Type) -> bool {
    matches!(
        of,
        Type::Null
            | Type::Optional(_)
            | Type::Named(_)
            | Type::Record(_)
            | Type::Message(_)
            | Type::Duration
            | Type::Timestamp
    )
}

pub(super) fn most_general<'t>(first: &'t Type, second: &'t Type) -> &'t Type {
    if is_as_general(first, second) {
        first
    } else {
        second
    }
}

fn is_as_general(first: &Type, second: &Type) -> bool {
    match (first, second) {
        (Type::Dyn | Type::Variable(_), _) | (Type::Meta(_), Type::Meta(_)) => true,
        (Type::List(_) | Type::Map(..) | Type::Optional(_), _) => {
            discriminant(first) == discriminant(second)
                && first
                    .parameters()
                    .zip(second.parameters())
                    .all(|(first, second)| is_as_general(first, second))
        }
        _ => first == second,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_assignment_binds_nothing() {
        let mut bindings = Bindings::default();
        let item = bindings.fresh();
        assert!(!bindings.assign([(&Type::Int, &item), (&Type::String, &item)]));
        assert_eq!(bindings.substitute(&item), item);
        assert!(bindings.assign([(&Type::Int, &item)]));
        assert_eq!(bindings.substitute(&item), Type::Int);
    }

    #[test]
    fn a_variable_widens_to_dyn_and_never_holds_itself() {
        let mut bindings = Bindings::default();
        let item = bindings.fresh();
        assert!(!bindings.assign([(&Type::list(item.clone()), &item)]));
        assert!(bindings.assign([(&Type::Int, &item), (&Type::Dyn, &item)]));
        assert_eq!(bindings.substitute(&item), Type::Dyn);
    }
}
