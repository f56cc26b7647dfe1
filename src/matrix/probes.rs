//! Concrete requests that show on what a cell depends.

use serde_json::json;

use crate::document::{Json, JsonExt};
use crate::kubernetes::{Operation, Request};
use crate::policy::{MANAGED_BY_LABEL, Plan};

pub(super) const NAME: &str = "any";

/// The conditions under which `admits` holds for a request like `open`.
pub(super) fn admitted(plans: &[&Plan], open: &Request, admits: impl Fn(&Request) -> bool) -> Vec<String> {
    let stored = json!({"metadata": {"name": NAME}});
    let changed = |keys: &[&str]| {
        let mut object = stored.clone();
        keys.split_last().map(|(last, parents)| object.map_at(parents).insert((*last).to_owned(), "changed".into()));
        object
    };
    let (locked, elsewhere) = (changed(&["dcs-gitops\nprobe"]), json!({"metadata": {"name": NAME}}));
    let mut conditions = Vec::new();
    let mut probe = |condition: String, object: &Json, old: &Json, namespace: &Json| {
        let object = if open.operation == Operation::Delete { Json::Null } else { object.clone() }.into();
        let old_object = if open.operation == Operation::Create { Json::Null } else { old.clone() }.into();
        let request = Request { object, old_object, namespace_object: Some(namespace.clone().into()), ..open.clone() };
        conditions.extend(admits(&request).then_some(condition));
    };
    for home in plans.iter().flat_map(|plan| plan.tenants()).map(|tenant| &tenant.namespace) {
        probe(format!("in {home}"), &locked, &stored, &json!({"metadata": {"name": home}}));
        let managed = json!({"metadata": {"name": NAME, "labels": {MANAGED_BY_LABEL: home}}});
        probe(format!("in namespaces managed by {home}"), &locked, &stored, &managed);
    }
    let mutable = plans
        .iter()
        .flat_map(|plan| &plan.gates)
        .filter_map(|gate| gate.mutable.as_ref()?.paths.get(&open.resource.unversioned()));
    for path in mutable.flatten() {
        probe(path.to_string(), &changed(&path.runs().concat()), &stored, &elsewhere);
    }
    probe("finalizers and owners".to_owned(), &changed(&["metadata", "finalizers"]), &stored, &elsewhere);
    probe(
        "owned objects".to_owned(),
        &locked,
        &json!({"metadata": {"name": NAME, "ownerReferences": [{}]}}),
        &elsewhere,
    );
    probe(
        "in a terminating namespace".to_owned(),
        &locked,
        &stored,
        &json!({"metadata": {"name": NAME, "deletionTimestamp": ""}}),
    );
    if conditions.is_empty() {
        conditions.push("metadata.managedFields".to_owned());
    }
    conditions
}
