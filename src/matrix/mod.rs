//! Who may write what. Each cell comes from evaluating the rendered CEL, first with the object and namespace
//! unknown and then, where that does not settle it, on concrete probes.

mod requesters;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub(crate) use requesters::Requester;

use crate::enforcement::Plan;
use crate::enforcement::access::{PROBE_NAME, Probe};
use crate::inputs::Inputs;
use crate::server::admit::Policy;
use crate::server::{Body, Decision, GroupResource, Operation, Remark, Request, User};

const DEFINITIONS: &str = "customresourcedefinitions.apiextensions.k8s.io";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Cell {
    pub(crate) access: Access,
    /// When it depends: any one of these admits the write. None means that the requester is admitted as such.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) only: BTreeSet<String>,
    /// When it depends: the policies that the object must pass as well.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) must_pass: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Access {
    Allowed,
    Denied,
    Depends,
    /// Refused by a policy that only warns, so the write succeeds.
    Warned,
    Audited,
    /// No policy applies.
    Unprotected,
}

pub(crate) struct Matrix {
    pub(crate) requesters: Vec<Requester>,
    pub(crate) tables: Vec<Table>,
}

/// Resources that have the same cells.
pub(crate) struct Table {
    pub(crate) resources: Vec<GroupResource>,
    /// By requester: create, update, delete.
    pub(crate) rows: Vec<[Cell; 3]>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    Gains,
    Loses,
    /// Gains some and loses some.
    Changes,
}

/// The questions, which are put alike to each side of a comparison.
struct Survey<'s> {
    plans: Vec<&'s Plan>,
    requesters: Vec<Requester>,
    resources: Vec<GroupResource>,
}

pub(crate) fn matrix(inputs: &Inputs, named: Vec<User>) -> Matrix {
    let survey = Survey::new(&[inputs], named);
    let mut tables: Vec<Table> = Vec::new();
    for resource in &survey.resources {
        let rows = survey.rows(inputs, resource);
        match tables.iter_mut().find(|table| table.rows == rows) {
            Some(table) => table.resources.push(resource.clone()),
            None => tables.push(Table {
                resources: vec![resource.clone()],
                rows,
            }),
        }
    }
    Matrix {
        requesters: survey.requesters,
        tables,
    }
}

pub(crate) fn compare(before: &Inputs, after: &Inputs, named: Vec<User>) -> Vec<Shift> {
    let survey = Survey::new(&[after, before], named);
    let mut shifts = BTreeMap::<_, Vec<Shift>>::new();
    for resource in &survey.resources {
        for (row, (old, new)) in survey
            .rows(before, resource)
            .into_iter()
            .zip(survey.rows(after, resource))
            .enumerate()
        {
            for ((before, after), operation) in old.into_iter().zip(new).zip(Operation::WRITES) {
                let direction = match (after.exceeds(&before), before.exceeds(&after)) {
                    (true, true) => Direction::Changes,
                    (true, false) => Direction::Gains,
                    (false, true) => Direction::Loses,
                    (false, false) => continue,
                };
                let alike = shifts.entry((row, operation)).or_default();
                match alike
                    .iter_mut()
                    .find(|shift| shift.before == before && shift.after == after)
                {
                    Some(shift) => shift.resources.push(resource.clone()),
                    None => {
                        let (requester, resources) =
                            (survey.requesters[row].clone(), vec![resource.clone()]);
                        alike.push(Shift {
                            requester,
                            direction,
                            operation,
                            resources,
                            before,
                            after,
                        });
                    }
                }
            }
        }
    }
    shifts.into_values().flatten().collect()
}

impl Cell {
    fn of(access: Access) -> Self {
        Self {
            access,
            only: BTreeSet::new(),
            must_pass: BTreeSet::new(),
        }
    }

    /// Whether some write succeeds under this that fails under `other`.
    fn exceeds(&self, other: &Self) -> bool {
        let has_wider_ways =
            !other.only.is_empty() && (self.only.is_empty() || !self.only.is_subset(&other.only));
        self.access != Access::Denied
            && (other.access == Access::Denied
                || has_wider_ways
                || !other.must_pass.is_subset(&self.must_pass))
    }
}

impl<'s> Survey<'s> {
    fn new(sides: &[&'s Inputs], named: Vec<User>) -> Self {
        let plans: Vec<_> = sides.iter().filter_map(|inputs| inputs.plan()).collect();
        let mut resources = Vec::new();
        for plan in &plans {
            resources.extend(plan.gates.iter().flat_map(|gate| gate.resources.clone()));
            resources.extend(
                plan.guardrails
                    .iter()
                    .flat_map(|guardrail| guardrail.resources.clone()),
            );
            resources.extend(plan.definitions.as_ref().map(|_| DEFINITIONS.into()));
        }
        let mut seen = BTreeSet::new();
        resources.retain(|resource| seen.insert(resource.clone()));
        Self {
            requesters: requesters::all(&plans, named),
            plans,
            resources,
        }
    }

    fn rows(&self, inputs: &Inputs, resource: &GroupResource) -> Vec<[Cell; 3]> {
        let served = inputs.server.cluster.kinds.of_resource(resource).first();
        // Of the CRDs, it is the protected ones that are meant.
        let protected_crd = inputs
            .plan()
            .into_iter()
            .chain(self.plans.iter().copied())
            .find_map(|plan| plan.protected().next());
        let blank = Request {
            kind: served.map(|served| served.kind.clone()).unwrap_or_default(),
            resource: served.map_or_else(|| resource.at("v1"), |served| served.resource.clone()),
            name: protected_crd
                .filter(|_| *resource == DEFINITIONS.into())
                .map_or(PROBE_NAME.to_owned(), ToString::to_string),
            namespace: if served.is_none_or(|served| served.is_namespaced) {
                PROBE_NAME
            } else {
                ""
            }
            .to_owned(),
            namespace_object: Some(Body::unseen_namespace(PROBE_NAME, "the namespace")),
            ..Request::default()
        };
        let cell = |user: &User, operation| {
            let request = Request {
                operation,
                user: user.clone(),
                options: operation.plain_options(),
                ..blank.clone()
            };
            self.cell(inputs, &request.with_unseen_objects("the object"))
        };
        self.requesters
            .iter()
            .map(|requester| Operation::WRITES.map(|operation| cell(&requester.user, operation)))
            .collect()
    }

    fn cell(&self, inputs: &Inputs, request: &Request) -> Cell {
        let outcome = inputs
            .server
            .policies
            .admit(&inputs.server.cluster, request)
            .without_harmless_doubts();
        let mut cell = Cell::of(match outcome.decision() {
            Decision::Admitted(Remark::None) => Access::Allowed,
            Decision::Admitted(Remark::Warned) => Access::Warned,
            Decision::Admitted(Remark::Audited) => Access::Audited,
            Decision::Unmatched => Access::Unprotected,
            Decision::Undecided(_) => Access::Depends,
            Decision::Denied(_) | Decision::Invalid(_) | Decision::RefusedByRbac(_) => {
                return Cell::of(Access::Denied);
            }
        });
        for (policy, _) in outcome.undecided {
            if inputs.plan().is_some_and(|plan| plan.is_gate(&policy.name)) {
                cell.only.extend(self.conditions(inputs, policy, request));
            } else {
                cell.must_pass.insert(policy.name.clone());
            }
        }
        cell
    }

    /// The conditions under which `gate` admits a request like `open`.
    fn conditions(&self, inputs: &Inputs, gate: &Policy, open: &Request) -> Vec<String> {
        let mut conditions = Vec::new();
        for probe in self.plans.iter().flat_map(|plan| probes(plan, open)) {
            let decision = gate
                .admit(&inputs.server.cluster, &probe.fill(open.clone()))
                .decision();
            if matches!(decision, Decision::Admitted(Remark::None)) {
                conditions.push(probe.condition);
            }
        }
        // A hybrid gate ignores this field on every resource, even one with nothing mutable.
        if conditions.is_empty() {
            conditions.push("metadata.managedFields".to_owned());
        }
        conditions
    }
}

fn probes(plan: &Plan, open: &Request) -> Vec<Probe> {
    let mut probes = plan.access.probes(&open.user);
    for mutable in plan.gates.iter().filter_map(|gate| gate.mutable.as_ref()) {
        let paths = mutable.paths.get(&open.resource.unversioned());
        probes.extend(paths.into_iter().flatten().map(Probe::of_mutable));
    }
    probes
}
