//! The one path from a command's sources to a ready evaluator: values, render, parse back, state.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::admission::{Outcome, Policies, Policy, Reason, Response};
use crate::cel::names;
use crate::document::{self, Document, Problem, Problems, Result};
use crate::kubernetes::{Cluster, Crd, KubeVersion, Request};
use crate::policy::{Ingredients, Plan, Release};
use crate::render::{self, Manifests};
use crate::values::{Destination, Layered, Layers};

#[derive(Clone, Debug, Default)]
pub(crate) struct Sources {
    pub(crate) values: Layers,
    pub(crate) release_name: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) crds: Documents,
    pub(crate) policies: Documents,
    pub(crate) state: Documents,
    pub(crate) version: KubeVersion,
    /// Render even if the values turn enforcement off.
    pub(crate) as_if_enabled: bool,
}

/// Files and folders, and documents that are already read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Documents {
    pub(crate) paths: Vec<PathBuf>,
    /// `Some`, even of nothing, counts as given.
    pub(crate) inline: Option<Vec<Document>>,
}

#[derive(Debug)]
pub(crate) struct Inputs {
    /// `None` when only `--policy` is given.
    pub(crate) rendered: Option<Rendered>,
    pub(crate) policies: Policies,
    pub(crate) cluster: Cluster,
}

#[derive(Debug)]
pub(crate) struct Rendered {
    pub(crate) layered: Layered,
    pub(crate) plan: Plan,
    pub(crate) manifests: Manifests,
    pub(crate) documents: Vec<Document>,
}

impl From<Vec<PathBuf>> for Documents {
    fn from(paths: Vec<PathBuf>) -> Self {
        Self { paths, inline: None }
    }
}

impl Documents {
    pub(crate) fn is_given(&self) -> bool {
        !self.paths.is_empty() || self.inline.is_some()
    }

    pub(crate) fn read(&self, warnings: &mut Problems) -> Result<Vec<Document>> {
        let mut documents = document::read_all(&self.paths, warnings)?;
        documents.extend(self.inline.iter().flatten().cloned());
        Ok(documents)
    }
}

impl Sources {
    pub(crate) fn is_empty(&self) -> bool {
        let has_documents = self.crds.is_given() || self.policies.is_given() || self.state.is_given();
        let has_release = self.release_name.is_some() || self.namespace.is_some();
        self.values.is_empty() && !has_documents && !has_release && self.version == KubeVersion::default()
    }

    /// Reports the problems of every source together.
    pub(crate) fn load(&self, warnings: &mut Problems) -> Result<Inputs> {
        let mut errors = Problems::default();
        let crds = errors.keep(self.crds.read(warnings).and_then(Crd::find_all));
        let uses_values = !self.values.is_empty() || !self.policies.is_given();
        let rendered = uses_values.then(|| errors.keep(self.render(crds.as_deref(), warnings))).flatten().flatten();
        let mut documents = rendered.as_ref().map(|rendered| rendered.documents.clone()).unwrap_or_default();
        documents.extend(errors.keep(self.own_policies(warnings)).into_iter().flatten());
        let policies = errors.keep(Policies::load(&documents, self.version, warnings));
        if let (Some(rendered), Some(policies)) = (&rendered, &policies) {
            errors.keep(render::self_check(&rendered.plan, &rendered.documents, policies));
        }
        if !uses_values && self.namespace.is_some() {
            let warning = Problem::warning("the namespace given is the release's, and does nothing without values");
            warnings.push(warning.help("put an object's own in its `metadata.namespace`"));
        }
        let state = errors.keep(self.state.read(warnings)).unwrap_or_default();
        warnings.extend(unasked_policy(&state, &documents));
        let cluster = errors.keep(self.cluster(crds.unwrap_or_default(), state, rendered.as_ref(), warnings));
        if let (Some(rendered), Some(cluster)) = (&rendered, &cluster) {
            rendered.plan.warn_of_absent_fields(&rendered.layered, &cluster.kinds, warnings);
        }
        errors.or(Inputs { rendered, policies: policies.unwrap_or_default(), cluster: cluster.unwrap_or_default() })
    }

    /// `crds` is `None` when they could not be read. The values are still checked then, and nothing is rendered.
    fn render(&self, crds: Option<&[Crd]>, warnings: &mut Problems) -> Result<Option<Rendered>> {
        let mut errors = Problems::default();
        let layered = errors.keep(self.values.merge(warnings));
        let destination = layered.as_ref().and_then(|layered| layered.destination.as_ref());
        let release = errors.keep(self.release(destination, warnings));
        let values = layered.as_ref().and_then(|layered| errors.keep(layered.validate(self.version, warnings)));
        let (Some(release), Some(layered), Some(mut values), Some(crds)) = (release, layered, values, crds) else {
            errors.extend(crds.into_iter().flatten().filter_map(|crd| crate::policy::labelled_class(crd).err()));
            return errors.or(None);
        };
        values.enabled |= self.as_if_enabled;
        let plan = Plan::new(
            Ingredients { layered: &layered, values, release, crds: self.crds.is_given().then_some(crds) },
            warnings,
        )?;
        let manifests = Manifests::new(&plan)?;
        Ok(Some(Rendered { documents: manifests.documents()?, layered, plan, manifests }))
    }

    /// `--namespace` wins over the namespace of a HelmRelease or an Application.
    fn release(&self, destination: Option<&Destination>, warnings: &mut Problems) -> Result<Release> {
        let (name, given) = (self.release_name.as_deref(), self.namespace.as_deref());
        let Some(Destination { namespace, place }) = destination else { return Release::new(name, given) };
        match (given, names::dns_label(namespace).pop()) {
            (None, Some(why)) => {
                let error = Problem::error(format!("`{namespace}` is not a valid namespace")).at(place.clone());
                return Err(error.help(format!("{why}; or pass `--namespace`")).into());
            }
            (Some(given), None) if given != namespace => warnings.push(
                Problem::warning(format!("the release installs in `{namespace}`, and `--namespace` is `{given}`"))
                    .at(place.clone())
                    .help(format!("operators in `{namespace}` are locked out: drop the flag")),
            ),
            _ => {}
        }
        Release::new(name, given.or(Some(namespace)))
    }

    fn own_policies(&self, warnings: &mut Problems) -> Result<Vec<Document>> {
        let documents = self.policies.read(warnings)?;
        if self.policies.is_given() && self.values.is_empty() && !documents.iter().any(Policies::reads) {
            let error = Problem::error("the policy files hold no ValidatingAdmissionPolicy and no binding");
            return Err(error.help("check the path; a values file is given with `-f`").into());
        }
        Ok(documents)
    }

    /// The rendered role is in the cluster too, so that a binding to it in the state takes effect.
    fn cluster(
        &self,
        crds: Vec<Crd>,
        state: Vec<Document>,
        rendered: Option<&Rendered>,
        warnings: &mut Problems,
    ) -> Result<Cluster> {
        let role = rendered
            .iter()
            .flat_map(|rendered| &rendered.documents)
            .filter(|document| document.kind() == "ClusterRole" && self.state.is_given());
        Cluster::new(crds, state.into_iter().chain(role.cloned()).collect(), warnings)
    }
}

/// A cluster would enforce a policy in its state; here only those under test are asked.
fn unasked_policy(state: &[Document], tested: &[Document]) -> Option<Problem> {
    let is_policy = |document: &&Document| document.kind() == "ValidatingAdmissionPolicy";
    let tested: BTreeSet<_> = tested.iter().filter(is_policy).map(Document::name).collect();
    let unasked = state.iter().filter(is_policy).find(|policy| !tested.contains(policy.name()))?;
    let warning = Problem::warning(format!("policies in the state, such as `{}`, are not evaluated", unasked.name()));
    Some(warning.at(unasked.origin.value(&["metadata", "name"].into())).help("give them with `--policy` too"))
}

/// How far a request got.
#[derive(Debug)]
pub(crate) enum Answer<'p> {
    /// With the server's message. The policy was never asked.
    RefusedByRbac(String),
    Admission(Outcome<'p>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Asking {
    pub(crate) with_rbac: bool,
    pub(crate) with_trace: bool,
}

impl Inputs {
    pub(crate) fn plan(&self) -> Option<&Plan> {
        self.rendered.as_ref().map(|rendered| &rendered.plan)
    }

    pub(crate) fn require_rendered(&self) -> Result<&Rendered, Problem> {
        self.rendered.as_ref().ok_or_else(|| Problem::error("this needs values").help("give them with `-f`"))
    }

    pub(crate) fn is_rendered(policy: &Policy) -> bool {
        policy.origin.file() == render::RENDERED
    }

    /// With no policy, everything would be admitted.
    pub(crate) fn require_policy(&self) -> Result<(), Problem> {
        let help = match self.plan() {
            _ if !self.policies.is_empty() => return Ok(()),
            Some(plan) if plan.values.enabled => "the values enforce no class and hold no guardrail",
            Some(_) => {
                "give values with `gitopsEnforcement.enabled: true`, or add `--set gitopsEnforcement.enabled=true`"
            }
            None => "give the policies that the bindings name",
        };
        Err(Problem::error("there is no policy to evaluate").help(help))
    }

    /// The server's answer. What cannot be known offline is an error.
    pub(crate) fn ask(&self, request: &Request, asking: Asking) -> Result<Answer<'_>, Problem> {
        if asking.with_rbac {
            if request.resource.resource == request.kind.kind {
                let unknown = Problem::error(format!(
                    "RBAC goes by the plural, and that of `{}` is not known",
                    request.kind.kind
                ));
                return Err(unknown.help("give its CRD with `--crds` or `--state`"));
            }
            if let Some(message) = self.cluster.rbac.refusal(request)? {
                return Ok(Answer::RefusedByRbac(message));
            }
        }
        let outcome =
            if asking.with_trace { Policies::trace } else { Policies::admit }(&self.policies, &self.cluster, request);
        match outcome.undecided.first() {
            None => Ok(Answer::Admission(outcome)),
            Some((policy, cause)) => {
                Err(Problem::error(format!("policy `{}` cannot be decided offline: {}", policy.name, cause.0))
                    .help("give what is missing, or ask a real server with `kubectl apply --dry-run=server`"))
            }
        }
    }
}

impl Answer<'_> {
    pub(crate) fn response(&self, uid: &str) -> Response {
        match self {
            Self::RefusedByRbac(message) => Response::refusal(uid, Reason::Forbidden, message.clone()),
            Self::Admission(outcome) => outcome.response(uid),
        }
    }

    pub(crate) fn outcome(&self) -> Option<&Outcome<'_>> {
        if let Self::Admission(outcome) = self { Some(outcome) } else { None }
    }
}
