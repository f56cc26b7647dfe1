//! Checks objects that already exist against the rules on content. The rule on who may write is not applied.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::admission::{Failure, Policy};
use crate::document::{Document, JsonExt, Place, Problems, Result};
use crate::inputs::{Asking, Inputs};
use crate::kubernetes::{Draft, Operation, User};

pub(crate) struct Auditor {
    inputs: Inputs,
    user: User,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Audit {
    /// Kubernetes objects read.
    pub(crate) objects: usize,
    /// Those to which some rule applies.
    pub(crate) checked: usize,
    /// Documents that are not Kubernetes objects.
    pub(crate) skipped: usize,
    /// The number of violations, by rule.
    pub(crate) rules: BTreeMap<String, usize>,
    pub(crate) violations: Vec<Violation>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Violation {
    pub(crate) rule: String,
    pub(crate) kind: String,
    /// `namespace/name`.
    pub(crate) object: String,
    pub(crate) message: String,
    pub(crate) place: Place,
}

impl Auditor {
    /// `None` when no rule on content is left.
    pub(crate) fn new(mut inputs: Inputs, user: Option<User>) -> Option<Self> {
        let guardrails: Vec<_> =
            inputs.plan().iter().flat_map(|plan| &plan.guardrails).map(|one| one.header.name.clone()).collect();
        inputs.policies.retain(|policy| !Inputs::is_rendered(policy) || guardrails.contains(&policy.name));
        let user = user.unwrap_or_else(|| User::in_no_group("dcs-gitops:audit"));
        (!inputs.policies.is_empty()).then_some(Self { inputs, user })
    }

    /// With every rule at zero.
    pub(crate) fn blank(&self) -> Audit {
        let rules = self
            .inputs
            .policies
            .iter()
            .flat_map(|policy| (0..policy.validation_count()).map(|index| self.rule(policy, index)));
        Audit { rules: rules.map(|rule| (rule, 0)).collect(), ..Audit::default() }
    }

    fn rule(&self, policy: &Policy, index: usize) -> String {
        let guardrail =
            self.inputs.plan().and_then(|plan| plan.guardrails.iter().find(|one| one.header.name == policy.name));
        guardrail
            .map_or_else(|| format!("{}/validations[{index}]", policy.name), |guardrail| guardrail.rule_name(index))
    }

    /// Each object is judged as if it were being created. A guardrail skips an update that changes nothing.
    pub(crate) fn check(&self, document: &Document, audit: &mut Audit, warnings: &mut Problems) -> Result<()> {
        if document.kind().is_empty() || document.value.text_at(&["apiVersion"]).is_empty() {
            audit.skipped += 1;
            return Ok(());
        }
        let draft =
            Draft { manifest: document, old: None, operation: Operation::Create, subresource: "", user: &self.user };
        let request = draft.prepare(&self.inputs.cluster, &self.inputs.policies, warnings)?;
        let answer = self
            .inputs
            .ask(&request, Asking { with_rbac: false, with_trace: false })
            .map_err(|why| why.at(document.origin.start()))?;
        let Some(outcome) = answer.outcome() else { return Ok(()) };
        warnings.extend(outcome.assumptions.iter().cloned());
        audit.objects += 1;
        audit.checked += usize::from(!outcome.matched.is_empty());
        let violation = |failure: &Failure<'_>| Violation {
            rule: self.rule(failure.policy, failure.expression_index),
            kind: request.kind.kind.clone(),
            object: request.object_name(),
            message: failure.message.clone(),
            place: document.origin.start(),
        };
        audit.violations.extend(outcome.failures.iter().chain(&outcome.ignored_errors).map(violation));
        Ok(())
    }
}

impl Audit {
    pub(crate) fn add(&mut self, part: Self) {
        self.objects += part.objects;
        self.checked += part.checked;
        self.skipped += part.skipped;
        part.violations.iter().for_each(|violation| *self.rules.entry(violation.rule.clone()).or_default() += 1);
        self.violations.extend(part.violations);
    }
}
