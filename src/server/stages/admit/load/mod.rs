//! Reads policies and bindings, and refuses what the server would refuse to store.

mod binding;
mod criteria;
mod policy;
mod reader;

use std::collections::BTreeMap;

use super::policy::{Policies, Policy};
use crate::document::{Code, Document, JsonExt, Problem, Problems, Result, did_you_mean};
use crate::server::kinds::Kinds;
use crate::server::profile::Profile;
use reader::Reader;

const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";

impl Policies {
    /// Whether `load` reads the document, if only to refuse a misspelt kind.
    pub(crate) fn reads(document: &Document) -> bool {
        let kind = document.kind().to_lowercase();
        [POLICY, BINDING].iter().any(|known| {
            strsim::damerau_levenshtein(
                &kind[..kind.floor_char_boundary(64)],
                &known.to_lowercase(),
            ) <= 3
        })
    }

    /// Other kinds among `documents` are skipped.
    pub(crate) fn load(
        documents: &[Document],
        profile: &'static Profile,
        warnings: &mut Problems,
    ) -> Result<Self> {
        let mut errors = Problems::default();
        let (mut policies, mut bindings, mut seen) = (
            BTreeMap::<_, Policy>::new(),
            BTreeMap::new(),
            BTreeMap::new(),
        );
        for document in documents.iter().filter(|document| Self::reads(document)) {
            if let Some(first) = seen.insert((document.kind(), document.name()), document) {
                errors.extend(conflict(first, document));
            }
            let mut reader = Reader {
                profile,
                document,
                errors: &mut errors,
            };
            match document.kind() {
                POLICY => {
                    policies.extend(reader.policy().map(|policy| (policy.name.clone(), policy)))
                }
                BINDING => bindings.extend(
                    reader
                        .binding()
                        .map(|found| (document.name(), (found, document))),
                ),
                other => reader.invalid(&["kind"].into(), did_you_mean(other, &[POLICY, BINDING])),
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        for ((policy_name, binding), document) in bindings.into_values() {
            match policies.get_mut(&policy_name) {
                Some(policy) => policy.bindings.push(binding),
                None => warnings.push(
                    Problem::warning(
                        Code::UnboundPolicy,
                        format!(
                            "binding `{}` names the policy `{policy_name}`, which is not given",
                            binding.name
                        ),
                    )
                    .at(document.origin.value(&["spec", "policyName"].into()))
                    .help(did_you_mean(
                        &policy_name,
                        &policies.keys().map(String::as_str).collect::<Vec<_>>(),
                    )),
                ),
            }
        }
        for policy in policies
            .values()
            .filter(|policy| policy.bindings.is_empty())
        {
            let warning = Problem::warning(
                Code::UnboundPolicy,
                format!(
                    "policy `{}` has no binding, so it does nothing",
                    policy.name
                ),
            );
            warnings.push(
                warning
                    .at(policy.origin.value(&["metadata", "name"].into()))
                    .help(format!("add a {BINDING}")),
            );
        }
        warnings.extend(
            policies
                .values()
                .flat_map(|policy| criteria::absent_resources(policy, &Kinds::new(profile))),
        );
        Ok(Self(policies.into_values().collect()))
    }
}

fn conflict(first: &Document, second: &Document) -> Option<Problem> {
    (first.value.at(&["spec"]) != second.value.at(&["spec"]) && !first.name().is_empty()).then(
        || {
            second
                .error(
                    Code::InvalidPolicy,
                    ["metadata", "name"],
                    format!(
                        "{} `{}` is given twice, with different specs",
                        first.kind(),
                        first.name()
                    ),
                )
                .help(format!(
                    "the other is at {}; a cluster can hold only one",
                    first.origin.start()
                ))
        },
    )
}
