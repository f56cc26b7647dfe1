//! Which validations and branches the cases drove both ways.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::cel::Trace;
use crate::document::Place;
use crate::server::admit::{Expression, Outcome, Policies, Policy, Role, Step};

/// The same expression of the same policy is one, whichever suites reach it.
#[derive(Debug, Default)]
pub(crate) struct Coverage(BTreeMap<Key, Vec<Point>>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    file: String,
    policy: String,
    role: Role,
    name: String,
    source: String,
}

/// A validation, an operand of `&&` or `||`, or the condition of a `?:`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Point {
    pub(crate) policy: String,
    pub(crate) place: Place,
    pub(crate) expression: String,
    pub(crate) was_true: bool,
    pub(crate) was_false: bool,
}

impl Key {
    fn of(policy: &Policy, expression: &Expression) -> Self {
        let (file, source) = (policy.origin.file(), expression.program.source().to_owned());
        // Two suites may reach one file by different paths.
        let file = std::path::Path::new(file)
            .file_name()
            .map_or(file.into(), |name| name.to_string_lossy())
            .into_owned();
        Self {
            file,
            policy: policy.name.clone(),
            role: expression.role,
            name: expression.name.clone(),
            source,
        }
    }
}

fn branches(expression: &Expression, trace: &Trace) -> Vec<crate::cel::Branch> {
    trace.branches(
        &expression.program,
        matches!(expression.role, Role::Validation | Role::Condition),
    )
}

impl Coverage {
    /// With nothing driven yet.
    pub(super) fn of(policies: &Policies) -> Self {
        let mut all = BTreeMap::new();
        for (policy, expression) in policies
            .iter()
            .flat_map(|policy| policy.expressions().map(move |one| (policy, one)))
        {
            let points = branches(expression, &Trace::new(&expression.program))
                .into_iter()
                .map(|branch| Point {
                    policy: policy.name.clone(),
                    expression: expression.program.source()[branch.span.clone()]
                        .split_whitespace()
                        .collect::<Vec<_>>()
                        .join(" "),
                    place: expression.place(branch.span),
                    was_true: false,
                    was_false: false,
                });
            all.insert(Key::of(policy, expression), points.collect());
        }
        Self(all)
    }

    pub(super) fn record(&mut self, outcome: &Outcome<'_>) {
        let mut current = None;
        for step in &outcome.steps {
            match (step, current) {
                (Step::Started { policy, .. }, _) => current = Some(*policy),
                (
                    Step::Evaluated {
                        expression, trace, ..
                    },
                    Some(policy),
                ) => {
                    let driven = branches(expression, trace)
                        .into_iter()
                        .map(|branch| (branch.was_true, branch.was_false));
                    self.0
                        .get_mut(&Key::of(policy, expression))
                        .into_iter()
                        .for_each(|points| drive(points, driven.clone()));
                }
                _ => {}
            }
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (key, points) in other.0 {
            match self.0.get_mut(&key) {
                Some(known) => drive(
                    known,
                    points.iter().map(|point| (point.was_true, point.was_false)),
                ),
                None => drop(self.0.insert(key, points)),
            }
        }
    }

    pub(crate) fn total(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    pub(crate) fn gaps(&self) -> Vec<&Point> {
        let mut gaps: Vec<_> = self
            .0
            .values()
            .flatten()
            .filter(|point| !(point.was_true && point.was_false))
            .collect();
        gaps.sort_by_key(|point| {
            (
                point.place.source().name(),
                &point.policy,
                point.place.line(),
                point.place.span().start,
            )
        });
        gaps
    }

    /// Rounded down, so that 100 means all.
    pub(crate) fn percent(&self) -> f64 {
        (1000 * (self.total() - self.gaps().len()))
            .checked_div(self.total())
            .unwrap_or(0) as f64
            / 10.0
    }
}

fn drive(points: &mut [Point], driven: impl Iterator<Item = (bool, bool)>) {
    for (point, (was_true, was_false)) in points.iter_mut().zip(driven) {
        point.was_true |= was_true;
        point.was_false |= was_false;
    }
}
