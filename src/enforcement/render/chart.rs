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

macro_rules! embedded {
    ($name:literal) => {
        include_str!(concat!("../../../templates/chart/", $name))
    };
}

/// `plan` is made as if enabled. `oldest` is the first Kubernetes that would store every policy.
pub(crate) fn chart(
    plan: &Plan,
    manifests: &Manifests,
    layered: &Layered,
    oldest: KubeVersion,
) -> Result<Folder> {
    let mut folder = Folder::default();
    folder.add("values.yaml", &defaults());
    folder.add_json("values.schema.json", values::json_schema()?);
    folder.add("templates/enforcement.yaml", embedded!("enforcement.yaml"));
    folder.add("templates/release.yaml", embedded!("release.yaml"));
    folder.add("templates/NOTES.txt", embedded!("NOTES.txt"));
    let mut paths = Vec::new();
    for manifest in &manifests.0 {
        // Outside `templates/`, so that a `{{` in a message stays text.
        let path = format!("manifests/{}", manifest.file_name);
        folder.add(&path, &safe_from_helm(manifest)?);
        paths.push(path);
    }
    folder.add_json("export.json", export(plan, layered, &paths)?);
    // Flux rebuilds a chart only when its version changes. The `-0` admits the pre-release versions that managed
    // clusters report.
    let versions = format!(
        "version: 1.0.0+{}\nkubeVersion: \">={oldest}.0-0\"\n",
        folder.digest()
    );
    folder.add("Chart.yaml", &[embedded!("Chart.yaml"), &versions].concat());
    Ok(folder)
}

/// With no default for `enabled`, so that the templates can tell values that were forgotten from a rollback.
fn defaults() -> String {
    let unset = "  # It has no default here: an upgrade must say which.\n  # enabled: false\n";
    values::DEFAULTS.replacen("  enabled: false\n", unset, 1)
}

/// What the chart's templates read.
fn export(plan: &Plan, layered: &Layered, manifest_paths: &[String]) -> Result<Json> {
    let mut frozen = layered.merged.at(&[ROOT_KEY]).clone();
    frozen.map_at(&[]).insert("enabled".to_owned(), true.into());
    let has_class = plan.class_gates().next().is_some();
    Ok(json!({
        ROOT_KEY: frozen,
        "release": plan.release,
        "manifests": manifest_paths,
        "refusal": values::audit_linkage_gap(&plan.values),
        "onCallBinding": has_class.then(|| on_call_binding(plan)).transpose()?,
    }))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_charts_defaults_are_ours_without_the_switch() {
        let parsed = |text: &str| {
            Document::parse_all("values", text, &mut Problems::default())
                .unwrap()
                .remove(0)
                .value
        };
        let mut ours = parsed(values::DEFAULTS);
        ours.map_at(&[ROOT_KEY]).remove("enabled").unwrap();
        assert_eq!(parsed(&defaults()), ours);
    }
}
