//! A Helm chart around the manifests as rendered. There is no second generator in Go templates.

use serde_json::json;

use super::folder::Folder;
use super::manifests::{Manifest, Manifests, on_call_binding};
use crate::document::{Document, Json, JsonExt, Problems, Result, to_yaml};
use crate::enforcement::plan::Plan;
use crate::enforcement::values::{self, Layered, ROOT_KEY};
use crate::server::KubeVersion;

/// Helm deletes this text from whatever a template prints.
const ERASED_BY_HELM: &str = "<no value>";

/// `plan` is made as if enabled. `oldest` is the first Kubernetes that would store every policy.
pub(crate) fn chart(
    plan: &Plan,
    manifests: &Manifests,
    layered: &Layered,
    oldest: KubeVersion,
) -> Result<Folder> {
    let mut folder = Folder::default();
    // The suffix admits the pre-release versions that managed clusters report.
    folder.add(
        "Chart.yaml",
        &format!(
            "{}kubeVersion: \">={oldest}.0-0\"\n",
            include_str!("../../../templates/chart/Chart.yaml")
        ),
    );
    folder.add("values.yaml", values::DEFAULTS);
    folder.add_json("values.schema.json", values::json_schema()?);
    folder.add(
        "templates/enforcement.yaml",
        include_str!("../../../templates/chart/enforcement.yaml"),
    );
    folder.add(
        "templates/release.yaml",
        include_str!("../../../templates/chart/release.yaml"),
    );
    folder.add(
        "templates/NOTES.txt",
        include_str!("../../../templates/chart/NOTES.txt"),
    );
    // Outside `templates/`, so that a `{{` in a message stays text.
    let paths: Vec<_> = manifests
        .0
        .iter()
        .map(|manifest| format!("manifests/{}", manifest.file_name))
        .collect();
    for (path, manifest) in paths.iter().zip(&manifests.0) {
        folder.add(path, &safe_from_helm(manifest)?);
    }
    let mut frozen = layered.merged.at(&[ROOT_KEY]).clone();
    frozen
        .map_at(&[])
        .insert("enabled".to_owned(), Json::Bool(true));
    folder.add_json(
        "export.json",
        json!({
            ROOT_KEY: frozen,
            "release": plan.release,
            "manifests": paths,
            "refusal": values::audit_linkage_gap(&plan.values),
            "onCallBinding": plan.class_gates().next().map(|_| on_call_binding(plan)).transpose()?,
        }),
    );
    Ok(folder)
}

/// Written out again, every such text is in double quotes, where `<` has an escape.
fn safe_from_helm(manifest: &Manifest) -> Result<String> {
    if !manifest.text.contains(ERASED_BY_HELM) {
        return Ok(manifest.text.clone());
    }
    let documents = Document::parse_all(
        &manifest.file_name,
        &manifest.text,
        &mut Problems::default(),
    )?;
    Ok(documents
        .iter()
        .map(|document| to_yaml(&document.value).replace(ERASED_BY_HELM, "\\u003cno value>"))
        .collect())
}
