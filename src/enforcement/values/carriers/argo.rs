//! The releases of an Application. Follows `GetSources` and `values.go` in `argoproj/argo-cd/pkg/apis/application/v1alpha1`.

use super::carrier::{Carried, Carrier, PASS_A_FILE};
use crate::document::{Code, Document, KeyPath, Problem, Problems, Result};

const PASS_FLAGS: &str = "move them into `valuesObject`, or pass the values as a file with `-f` and each of these with `--set` or `--set-file`";

/// The hydrator's source replaces `sources`, which replaces `source`.
pub(super) fn releases(carrier: &Carrier) -> Result<Vec<Carried>> {
    let spec = KeyPath::from(["spec"]);
    let hydrated = spec.key("sourceHydrator").key("drySource");
    if carrier.last(&hydrated).is_some() {
        return Ok(vec![release(carrier, carrier, &hydrated)?]);
    }
    let list = spec.key("sources");
    let Some((position, count)) = last_list(carrier, &list) else {
        return Ok(vec![release(carrier, carrier, &spec.key("source"))?]);
    };
    // A patch replaces a list whole.
    let parts = carrier
        .parts
        .iter()
        .filter(|(own, _)| *own == position)
        .cloned()
        .collect();
    let giver = Carrier {
        identity: carrier.identity.clone(),
        parts,
    };
    let sources = (0..count).map(|index| list.index(index));
    let with_helm =
        sources.filter(|source| count == 1 || giver.last(&source.key("helm")).is_some());
    with_helm
        .map(|source| release(carrier, &giver, &source))
        .collect()
}

/// The position of the part that gives a list, and its length. `None` for an empty one.
fn last_list(carrier: &Carrier, path: &KeyPath) -> Option<(usize, usize)> {
    let (position, list) = carrier.all(path).pop()?;
    Some((position, list.value.as_array()?.len())).filter(|(_, count)| *count > 0)
}

/// `giver` holds those parts of the `application` that have a say in `source`.
fn release(application: &Carrier, giver: &Carrier, source: &KeyPath) -> Result<Carried> {
    let helm = source.key("helm");
    let mut problems = Problems::default();
    problems.extend(giver.unfollowed(&helm.key("valueFiles"), None, PASS_A_FILE));
    problems.extend(giver.unfollowed(&helm.key("parameters"), Some("name"), PASS_FLAGS));
    problems.extend(giver.unfollowed(&helm.key("fileParameters"), Some("name"), PASS_FLAGS));
    problems.extend(application.second_whole(&[
        ["spec", "project"].into(),
        ["spec", "destination"].into(),
        source.key("repoURL"),
    ]));
    problems.extend(giver.slips(&[
        (KeyPath::ROOT, &[]),
        (["spec"].into(), &["source", "sources", "destination"]),
        (source.clone(), &["helm"]),
        (
            helm.clone(),
            &[
                "values",
                "valuesObject",
                "valueFiles",
                "parameters",
                "fileParameters",
            ],
        ),
    ]));
    problems.extend(ignored_source(application, source));
    let namespaces = [
        helm.key("namespace"),
        ["spec", "destination", "namespace"].into(),
    ];
    Ok(Carried {
        identity: application.identity.clone(),
        title: format!("`{source}` of {}", application.identity),
        files: application.files(),
        values: values(giver, &helm, &mut problems)?,
        destination: giver
            .destination(namespaces.clone())
            .or_else(|| application.destination(namespaces)),
        is_applied_by_flux: false,
        names_ours: giver.names_ours(source),
        problems,
    })
}

fn ignored_source(application: &Carrier, read: &KeyPath) -> Option<Problem> {
    let single = KeyPath::from(["spec", "source"]);
    let given = application
        .last(&single)
        .filter(|_| *read != single && application.names_ours(&single))?;
    let warning = Problem::warning(
        Code::UnusedInput,
        format!("Argo CD ignores `{single}` when there is a `{read}`"),
    );
    Some(
        warning
            .at(given.origin.key(&KeyPath::ROOT))
            .help("move its values there"),
    )
}

fn values(
    carrier: &Carrier,
    helm: &KeyPath,
    warnings: &mut Problems,
) -> Result<Vec<(usize, Document)>> {
    let objects = carrier.all(&helm.key("valuesObject"));
    // It is text, so a patch replaces it whole.
    let Some((position, text)) = carrier.all(&helm.key("values")).pop() else {
        return Ok(objects);
    };
    if objects.is_empty() {
        return Ok(vec![(position, text.parse_text(warnings)?)]);
    }
    let warning = Problem::warning(
        Code::UnusedInput,
        "Argo CD ignores `values` when there is a `valuesObject`",
    );
    warnings.push(
        warning
            .at(text.origin.key(&KeyPath::ROOT))
            .help("merge the two"),
    );
    Ok(objects)
}
