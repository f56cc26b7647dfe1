//! The manifests of a plan.

use std::collections::BTreeMap;

use minijinja::value::merge_maps;
use minijinja::{Value, context};
use serde::Serialize;

use super::folder::Folder;
use super::templates::{Templates, serialized};
use crate::document::{Document, Problem, Problems, Result};
use crate::enforcement::access::Guarded;
use crate::enforcement::guardrail::Guardrail;
use crate::enforcement::header::Header;
use crate::enforcement::plan::{Gate, Plan};
use crate::server::admit::Policy;
use crate::server::{GroupResource, Kinds, Operation};

/// What the text of `render` is called where a line of it is cited.
const RENDERED: &str = "<rendered>";
const CREATE_AND_UPDATE: &[Operation] = &[Operation::Create, Operation::Update];

#[derive(Clone, Debug)]
pub(super) struct Manifest {
    pub(super) file_name: String,
    pub(super) text: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Manifests(pub(super) Vec<Manifest>);

/// What the templates of every policy and binding read.
#[derive(Serialize)]
struct Outline<'o> {
    header: &'o Header,
    /// Resources, by group.
    rules: BTreeMap<&'o str, Vec<String>>,
    operations: &'o [Operation],
}

struct Renderer<'r> {
    plan: &'r Plan,
    templates: Templates,
    manifests: Vec<Manifest>,
}

impl Manifests {
    pub(in crate::enforcement) fn new(plan: &Plan, built_in: &Kinds) -> Result<Self> {
        let mut renderer = Renderer {
            plan,
            templates: Templates::new(plan)?,
            manifests: Vec::new(),
        };
        for gate in &plan.gates {
            renderer.gate(gate)?;
        }
        if let Some(header) = &plan.definitions {
            renderer.definitions(header)?;
        }
        for guardrail in &plan.guardrails {
            renderer.guardrail(guardrail)?;
        }
        if plan.rendered_role().is_some() {
            let rules = serialized(&plan.role_resources(built_in));
            renderer.add(
                "break-glass-role.yaml".to_owned(),
                "role.yaml.j2",
                context! { rules },
            )?;
        }
        Ok(Self(renderer.manifests))
    }

    /// All of them, as one stream of documents.
    pub(crate) fn text(&self) -> String {
        self.0
            .iter()
            .flat_map(|manifest| ["---\n", &manifest.text])
            .collect()
    }

    /// Parsed back, like anyone else's.
    pub(crate) fn documents(&self) -> Result<Vec<Document>> {
        Document::parse_all(RENDERED, &self.text(), &mut Problems::default())
    }

    /// One file a manifest, and a `kustomization.yaml` that stays when there are none, so that they are pruned.
    pub(crate) fn kustomize_folder(&self, plan: &Plan) -> Result<Folder> {
        let mut folder = Folder::default();
        for manifest in &self.0 {
            folder.add(&manifest.file_name, &manifest.text);
        }
        let files: Vec<_> = self.0.iter().map(|manifest| &manifest.file_name).collect();
        let context = context! { files => serialized(&files) };
        let text = Templates::new(plan)?.render("kustomization.yaml.j2", context)?;
        folder.add("kustomization.yaml", &text);
        Ok(folder)
    }
}

impl Renderer<'_> {
    fn gate(&mut self, gate: &Gate) -> Result<(), Problem> {
        let operations = if gate.class.is_some() {
            &Operation::WRITES
        } else {
            CREATE_AND_UPDATE
        };
        let outline = Outline {
            header: &gate.header,
            rules: by_group(&gate.resources, with_subresources),
            operations,
        };
        let access = serialized(&self.plan.access.variables(gate.guarded()));
        self.policy_and_binding(
            "gate.yaml.j2",
            &outline,
            context! { gate => serialized(gate), access },
        )
    }

    fn definitions(&mut self, header: &Header) -> Result<(), Problem> {
        let rules = [(
            "apiextensions.k8s.io",
            vec!["customresourcedefinitions".to_owned()],
        )]
        .into();
        let outline = Outline {
            header,
            rules,
            operations: &[Operation::Delete],
        };
        let names = serialized(&self.plan.protected().collect::<Vec<_>>());
        let access = serialized(&self.plan.access.variables(Guarded::Definitions));
        self.policy_and_binding("definitions.yaml.j2", &outline, context! { names, access })
    }

    fn guardrail(&mut self, guardrail: &Guardrail) -> Result<(), Problem> {
        let rules = by_group(&guardrail.resources, with_containers);
        let outline = Outline {
            header: &guardrail.header,
            rules,
            operations: CREATE_AND_UPDATE,
        };
        self.policy_and_binding(
            "guardrail.yaml.j2",
            &outline,
            context! { guardrail => serialized(guardrail) },
        )
    }

    fn policy_and_binding(
        &mut self,
        template: &str,
        outline: &Outline<'_>,
        own: Value,
    ) -> Result<(), Problem> {
        let (name, outline) = (&outline.header.short_name, serialized(outline));
        self.add(
            format!("{name}-policy.yaml"),
            template,
            merge_maps([outline.clone(), own]),
        )?;
        self.add(format!("{name}-binding.yaml"), "binding.yaml.j2", outline)
    }

    fn add(&mut self, file_name: String, template: &str, context: Value) -> Result<(), Problem> {
        self.manifests.push(Manifest {
            file_name,
            text: self.templates.render(template, context)?,
        });
        Ok(())
    }
}

fn by_group<'r>(
    resources: impl IntoIterator<Item = &'r GroupResource>,
    names: fn(&GroupResource) -> Vec<String>,
) -> BTreeMap<&'r str, Vec<String>> {
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for resource in resources {
        rules
            .entry(resource.group.as_str())
            .or_default()
            .extend(names(resource));
    }
    rules
}

/// `units` alone would let `kubectl scale` through.
fn with_subresources(resource: &GroupResource) -> Vec<String> {
    vec![format!("{}/*", resource.resource)]
}

/// `pods/*` would deny evictions.
fn with_containers(resource: &GroupResource) -> Vec<String> {
    if *resource == "pods".into() {
        return vec!["pods".to_owned(), "pods/ephemeralcontainers".to_owned()];
    }
    vec![resource.resource.clone()]
}

/// Otherwise it came from the user's own files.
pub(crate) fn is_rendered(policy: &Policy) -> bool {
    policy.origin.file() == RENDERED
}

/// A ClusterRoleBinding for a person to fill in. It is never rendered, because the rota outlives a release.
pub(crate) fn on_call_binding(plan: &Plan) -> Result<String> {
    Ok(Templates::new(plan)?.render("on-call-binding.yaml.j2", context! {})?)
}
