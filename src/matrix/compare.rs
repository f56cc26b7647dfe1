//! Who gains and who loses access, from one set of values to another.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::settings::{self, Setting};
use super::survey::Survey;
use super::{Cell, Requester, grouped};
use crate::document::Problems;
use crate::inputs::Inputs;
use crate::server::{GroupResource, Operation, User};

#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    #[serde(rename = "changes")]
    pub(crate) shifts: Vec<Shift>,
    pub(crate) settings: Vec<Setting>,
}

/// The same change of access, on each of `resources`.
#[derive(Debug, Serialize)]
pub(crate) struct Shift {
    pub(crate) requester: Requester,
    pub(crate) direction: Direction,
    pub(crate) operation: Operation,
    pub(crate) resources: Vec<GroupResource>,
    pub(crate) before: Cell,
    pub(crate) after: Cell,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    Gains,
    Loses,
    /// Gains some and loses some, or cannot be ranked.
    Changes,
}

impl Direction {
    pub(super) fn of(gains: bool, loses: bool) -> Option<Self> {
        match (gains, loses) {
            (true, true) => Some(Self::Changes),
            (true, false) => Some(Self::Gains),
            (false, true) => Some(Self::Loses),
            (false, false) => None,
        }
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Comparison {
    pub(crate) fn is_empty(&self) -> bool {
        self.shifts.is_empty() && self.settings.is_empty()
    }
}

pub(crate) fn compare(
    before: &Inputs,
    after: &Inputs,
    named: Vec<User>,
    warnings: &mut Problems,
) -> Comparison {
    let mut comparison = Comparison {
        shifts: shifts(before, after, named),
        settings: Vec::new(),
    };
    if let (Some(before), Some(after)) = (&before.enforcement, &after.enforcement) {
        comparison.settings = settings::changed(&before.plan, &after.plan);
        warnings.extend(settings::unranked(before, after, !comparison.is_empty()));
    }
    comparison
}

fn shifts(before: &Inputs, after: &Inputs, named: Vec<User>) -> Vec<Shift> {
    let survey = Survey::new(&[after, before], named);
    let (old_side, new_side) = (survey.side(before), survey.side(after));
    let mut moved = BTreeMap::<_, Vec<_>>::new();
    for resource in &survey.resources {
        let rows = old_side
            .rows(resource)
            .into_iter()
            .zip(new_side.rows(resource));
        for (row, (old, new)) in rows.enumerate() {
            for ((before, after), operation) in old.into_iter().zip(new).zip(Operation::WRITES) {
                if let Some(direction) =
                    Direction::of(after.exceeds(&before), before.exceeds(&after))
                {
                    let alike = moved.entry((row, operation)).or_default();
                    alike.push(((direction, before, after), resource.clone()));
                }
            }
        }
    }
    let mut shifts = Vec::new();
    for ((row, operation), moves) in moved {
        for ((direction, before, after), resources) in grouped(moves) {
            shifts.push(Shift {
                requester: survey.requesters[row].clone(),
                direction,
                operation,
                resources,
                before,
                after,
            });
        }
    }
    shifts
}
