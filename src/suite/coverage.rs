//! Which validations and branches the cases drove both ways.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use crate::cel::{Branch, Trace};
use crate::document::Place;
use crate::enforcement::render;
use crate::inputs::Inputs;
use crate::server::admit::{Expression, Outcome, Policy, Role, Step};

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
    #[serde(skip)]
    is_counted: bool,
}

impl Key {
    fn of(policy: &Policy, expression: &Expression) -> Self {
        // Two suites may reach one file by different paths.
        let file = Path::new(policy.origin.file())
            .file_name()
            .unwrap_or_default();
        Self {
            file: file.to_string_lossy().into_owned(),
            policy: policy.name.clone(),
            role: expression.role,
            name: expression.name.clone(),
            source: expression.program.source().to_owned(),
        }
    }
}

impl Point {
    fn drive(&mut self, was_true: bool, was_false: bool) {
        self.was_true |= was_true;
        self.was_false |= was_false;
    }

    fn new(policy: &Policy, expression: &Expression, branch: Branch) -> Self {
        let words: Vec<_> = expression.program.source()[branch.span.clone()]
            .split_whitespace()
            .collect();
        Self {
            policy: policy.name.clone(),
            expression: words.join(" "),
            place: expression.place(branch.span),
            was_true: false,
            was_false: false,
            is_counted: true,
        }
    }
}

fn branches(expression: &Expression, trace: &Trace) -> impl Iterator<Item = Branch> {
    let is_a_test = matches!(expression.role, Role::Validation | Role::Condition);
    trace.branches(&expression.program, is_a_test).into_iter()
}

/// Where the user's own CEL starts in `expression`. A guardrail's stands at the end of what is rendered.
fn start_of_own(policy: &Policy, expression: &Expression, inputs: &Inputs) -> Option<usize> {
    if !render::is_rendered(policy) {
        return Some(0);
    }
    inputs
        .plan()?
        .guardrail(&policy.name)?
        .start_of_own(expression.program.source())
}

impl Coverage {
    /// With nothing driven yet.
    pub(super) fn of(inputs: &Inputs, with_generated: bool) -> Self {
        let mut all = BTreeMap::new();
        for policy in inputs.server.policies.all() {
            for expression in policy.expressions() {
                let start = if with_generated {
                    Some(0)
                } else {
                    start_of_own(policy, expression, inputs)
                };
                let trace = Trace::new(&expression.program);
                let points = branches(expression, &trace).map(|branch| Point {
                    is_counted: start.is_some_and(|start| branch.span.start >= start),
                    ..Point::new(policy, expression, branch)
                });
                all.insert(Key::of(policy, expression), points.collect());
            }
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
                ) => self.record_one(policy, expression, trace),
                _ => {}
            }
        }
    }

    fn record_one(&mut self, policy: &Policy, expression: &Expression, trace: &Trace) {
        let points = self.0.get_mut(&Key::of(policy, expression));
        for (point, branch) in points
            .into_iter()
            .flatten()
            .zip(branches(expression, trace))
        {
            point.drive(branch.was_true, branch.was_false);
        }
    }

    fn counted(&self) -> impl Iterator<Item = &Point> {
        self.0.values().flatten().filter(|point| point.is_counted)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (key, points) in other.0 {
            match self.0.get_mut(&key) {
                Some(known) => {
                    for (own, other) in known.iter_mut().zip(points) {
                        own.drive(other.was_true, other.was_false);
                        own.is_counted |= other.is_counted;
                    }
                }
                None => drop(self.0.insert(key, points)),
            }
        }
    }

    pub(crate) fn total(&self) -> usize {
        self.counted().count()
    }

    pub(crate) fn gaps(&self) -> Vec<&Point> {
        let mut gaps: Vec<_> = self
            .counted()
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

    /// Rounded down, so that 100 means that nothing is left to drive.
    pub(crate) fn percent(&self) -> f64 {
        (1000 * (self.total() - self.gaps().len()))
            .checked_div(self.total())
            .unwrap_or(1000) as f64
            / 10.0
    }
}
