//! Whether each resource that the values name exists. A misspelt one matches nothing.

use std::collections::BTreeSet;

use super::Fit;
use crate::document::{Code, KeyPath, Problem, nearest};
use crate::enforcement::classes::labelled_class;
use crate::enforcement::{Class, Plan};
use crate::server::{Crd, GroupResource, Kinds};

/// How many slips of the keyboard may lie between a name and the built-in one that was meant.
const MOST_SLIPS: usize = 2;

impl Plan {
    /// A warning for each CRD in the cluster that its label puts in an enforced class, and the policy leaves out.
    pub(crate) fn unprotected(&self, kinds: &Kinds) -> Vec<Problem> {
        let protected: BTreeSet<_> = self.gates.iter().flat_map(|gate| &gate.resources).collect();
        let is_enforced = |class| self.gates.iter().any(|gate| gate.class == Some(class));
        let mut left_out: Vec<_> = kinds
            .crds()
            .filter(|crd| !protected.contains(&crd.resource))
            .collect();
        left_out.retain(|crd| matches!(labelled_class(crd), Ok(Some(class)) if is_enforced(class)));
        left_out.sort_by_key(|crd| &crd.resource);
        left_out.into_iter().map(unprotected).collect()
    }
}

fn unprotected(crd: &Crd) -> Problem {
    let message = format!(
        "`{}` is labelled with an enforced class, and is not protected, since `--crds` lacks it",
        crd.resource
    );
    Problem::warning(Code::MissingCrds, message)
        .at(crd.document.origin.value(&["metadata", "name"].into()))
        .help("give it with `--crds`")
}

impl Fit<'_> {
    pub(super) fn class_resources(&mut self) {
        let classes = &self.plan.values.classes;
        for (class, listed) in [
            (Class::Engineering, &classes.engineering.resources),
            (Class::Hybrid, &classes.hybrid.resources),
        ] {
            self.resources(&class.path().key("resources"), listed);
        }
    }

    pub(super) fn resources(&mut self, list: &KeyPath, names: &[String]) {
        for (index, name) in names.iter().enumerate() {
            if self.kinds.of_resource(&name.as_str().into()).is_empty() {
                self.report(&list.index(index), self.unknown(name));
            }
        }
    }

    fn unknown(&self, name: &str) -> Problem {
        let built_in = self.kinds.built_in_names();
        if let Some(meant) = built_in.iter().find(|known| is_slip_for(name, known)) {
            let message = format!("no built-in resource is named `{name}`");
            return Problem::warning(Code::UnknownResource, message)
                .help(format!("did you mean `{meant}`?"));
        }
        // Listing resources by name is how to do without CRDs, and then there is nothing to hold them against.
        let Some(crds) = &self.plan.crds else {
            let message = format!("with no CRDs given, `{name}` is taken to exist");
            return Problem::note(Code::UnknownResource, message)
                .help("give its CRD with `--crds`");
        };
        let given: Vec<_> = crds.0.keys().map(ToString::to_string).collect();
        let help = match nearest(name, given.iter().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "check its spelling, or give its CRD with `--crds` too".to_owned(),
        };
        Problem::warning(
            Code::UnknownResource,
            format!("no given CRD is named `{name}`"),
        )
        .help(help)
    }
}

/// A few letters are wrong, or a version stands before the group, as kubectl allows.
fn is_slip_for(name: &str, known: &str) -> bool {
    let GroupResource { resource, group } = name.into();
    let is_versioned = group.split_once('.').is_some_and(|(version, group)| {
        is_version(version) && format!("{resource}.{group}").trim_end_matches('.') == known
    });
    is_versioned
        || name.len().abs_diff(known.len()) <= MOST_SLIPS
            && strsim::damerau_levenshtein(name, known) <= MOST_SLIPS
}

fn is_version(text: &str) -> bool {
    text.strip_prefix('v')
        .is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_another_products_resource() {
        let ingresses = "ingresses.networking.k8s.io";
        assert!(is_slip_for("deployments.v1.apps", "deployments.apps"));
        assert!(is_slip_for("ingress.networking.k8s.io", ingresses));
        assert!(is_slip_for("ingresses.networking.k8s.oi", ingresses));
        assert!(!is_slip_for("deployments.vendor.apps", "deployments.apps"));
        assert!(!is_slip_for("ingresses.config.openshift.io", ingresses));
    }
}
