//! Assignability, and the type variables that it binds. It follows cel-go's checker, quirks included.

use std::cell::Cell;
use std::mem::discriminant;

use crate::cel::types::Type;

/// Types can double in size at each step of an expression.
const MAX_STEPS: usize = 5_000_000;

#[derive(Default)]
pub(super) struct Bindings {
    bound: Vec<Option<Type>>,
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
        while let Some((variable, before)) = self.undo.pop().filter(|_| !fits) {
            self.bound[variable] = before;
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
            (Type::Null, other) | (other, Type::Null) => matches!(
                other,
                Type::Null
                    | Type::Optional(_)
                    | Type::Named(_)
                    | Type::Record(_)
                    | Type::Duration
                    | Type::Timestamp
            ),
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
        if self.mentions(widened, variable) {
            return current.is_some();
        }
        let before = self.bound[variable].replace(widened.clone());
        self.undo.push((variable, before));
        true
    }

    fn mentions(&self, within: &Type, variable: usize) -> bool {
        !self.step()
            || match *within {
                Type::Variable(found) => {
                    found == variable
                        || self.bound[found]
                            .as_ref()
                            .is_some_and(|bound| self.mentions(bound, variable))
                }
                _ => within
                    .parameters()
                    .any(|parameter| self.mentions(parameter, variable)),
            }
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
        match *of {
            _ if !self.step() => Type::Failed,
            Type::Variable(variable) => match &self.bound[variable] {
                Some(bound) => self.replace(bound, unbound_is_dyn),
                None if unbound_is_dyn => Type::Dyn,
                None => of.clone(),
            },
            _ => of.map_parameters(|parameter| self.replace(parameter, unbound_is_dyn)),
        }
    }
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
