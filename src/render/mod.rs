//! Templates to manifests, a kustomize folder or a Helm chart.

mod chart;
mod folder;
mod self_check;
mod templates;

use std::collections::BTreeMap;

use minijinja::{Value, context};

pub(crate) use chart::chart;
pub(crate) use folder::{Change, Folder};
pub(crate) use self_check::self_check;
use templates::{Templates, serialized};

use crate::document::{Document, Json, JsonExt, Problem, Problems, Result};
use crate::kubernetes::{GroupResource, Operation};
use crate::policy::{Header, Plan};

/// What the text of `render` is called where a line of it is cited.
pub(crate) const RENDERED: &str = "<rendered>";
/// With the instance label, this selects what we render and nothing of the product's.
const COMPONENT: &str = "gitops-enforcement";

#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    file_name: String,
    text: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Manifests(Vec<Manifest>);

impl Manifests {
    pub(crate) fn new(plan: &Plan) -> Result<Self> {
        let templates = Templates::new(plan)?;
        let mut manifests = Vec::new();
        let mut add = |template, header: &Header, rules: Rules<'_>, operations: &[Operation], own: Value| {
            let shared = context! { header => serialized(header), rules => serialized(&rules), operations => serialized(operations) };
            for (kind, template) in [("policy", template), ("binding", "binding.yaml.j2")] {
                let text = templates.render(template, minijinja::value::merge_maps([shared.clone(), own.clone()]))?;
                manifests.push(Manifest { file_name: format!("{}-{kind}.yaml", header.short_name), text });
            }
            Ok::<_, Problem>(())
        };
        for gate in &plan.gates {
            // `units` alone would let `kubectl scale` through.
            let rules = by_group(&gate.resources, |resource| vec![format!("{}/*", resource.resource)]);
            let operations = if gate.class.is_some() { &Operation::WRITES[..] } else { &Operation::WRITES[..2] };
            add("gate.yaml.j2", &gate.header, rules, operations, context! { gate => serialized(gate) })?;
        }
        if let Some(header) = &plan.definitions {
            let rules = [("apiextensions.k8s.io", vec!["customresourcedefinitions".to_owned()])].into();
            let names: Vec<_> = plan.protected().collect();
            add("definitions.yaml.j2", header, rules, &[Operation::Delete], context! { names => serialized(&names) })?;
        }
        for guardrail in &plan.guardrails {
            // `pods/*` would deny evictions.
            let rules = by_group(&guardrail.resources, |resource| match resource.to_string().as_str() {
                "pods" => vec!["pods".to_owned(), "pods/ephemeralcontainers".to_owned()],
                _ => vec![resource.resource.clone()],
            });
            add(
                "guardrail.yaml.j2",
                &guardrail.header,
                rules,
                &Operation::WRITES[..2],
                context! { guardrail => serialized(guardrail) },
            )?;
        }
        if plan.values.create_break_glass_role && plan.class_gates().next().is_some() {
            let text = templates.render("role.yaml.j2", context! { rules => serialized(&plan.role_resources()) })?;
            manifests.push(Manifest { file_name: "break-glass-role.yaml".to_owned(), text });
        }
        Ok(Self(manifests))
    }

    /// All of them, as one stream of documents.
    pub(crate) fn text(&self) -> String {
        self.0.iter().flat_map(|manifest| ["---\n", &manifest.text]).collect()
    }

    /// Parsed back, like anyone else's.
    pub(crate) fn documents(&self) -> Result<Vec<Document>> {
        Document::parse_all(RENDERED, &self.text(), &mut Problems::default())
    }

    /// One file a manifest, and a `kustomization.yaml` that stays when there are none, so that they are pruned.
    pub(crate) fn kustomize_folder(&self, plan: &Plan) -> Result<Folder> {
        let mut folder = Folder::default();
        self.0.iter().for_each(|manifest| folder.add(&manifest.file_name, &manifest.text));
        let files: Vec<_> = self.0.iter().map(|manifest| &manifest.file_name).collect();
        folder.add(
            "kustomization.yaml",
            &Templates::new(plan)?.render("kustomization.yaml.j2", context! { files => serialized(&files) })?,
        );
        Ok(folder)
    }
}

type Rules<'r> = BTreeMap<&'r str, Vec<String>>;

fn by_group<'r>(
    resources: impl IntoIterator<Item = &'r GroupResource>,
    names: fn(&GroupResource) -> Vec<String>,
) -> Rules<'r> {
    let mut rules = Rules::new();
    resources.into_iter().for_each(|resource| rules.entry(&resource.group).or_default().extend(names(resource)));
    rules
}

/// The label selector for all that is rendered for `plan`.
pub(crate) fn selector(plan: &Plan) -> String {
    format!("app.kubernetes.io/instance={},app.kubernetes.io/component={COMPONENT}", plan.release.name)
}

/// Whether a live object was rendered by us. Argo CD rewrites the instance label, so the name may stand in for it.
pub(crate) fn is_ours(object: &Json, plan: &Plan) -> bool {
    let (label, name) = (|key| object.text_at(&["metadata", "labels", key]), object.text_at(&["metadata", "name"]));
    let is_of_release =
        label("app.kubernetes.io/instance") == plan.release.name || name == plan.values.break_glass_role;
    label("app.kubernetes.io/component") == COMPONENT && is_of_release
}

/// A ClusterRoleBinding for a person to fill in. It is never rendered, because the rota outlives a release.
pub(crate) fn on_call_binding(plan: &Plan) -> Result<String> {
    Ok(Templates::new(plan)?.render("on-call-binding.yaml.j2", context! {})?)
}
