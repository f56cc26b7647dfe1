//! The release of a HelmRelease. Follows `fluxcd/pkg/chartutil/values.go`.

use super::carrier::{Carried, Carrier, PASS_A_FILE};
use crate::document::{Code, KeyPath, Problem, Problems};

pub(super) fn release(carrier: &Carrier) -> Carried {
    let spec = KeyPath::from(["spec"]);
    let chart = spec.key("chart").key("spec");
    let mut problems = Problems::default();
    problems.extend(carrier.unfollowed(&spec.key("valuesFrom"), Some("targetPath"), PASS_A_FILE));
    problems.extend(carrier.unfollowed(&chart.key("valuesFiles"), None, PASS_A_FILE));
    problems.extend(carrier.unfollowed(&chart.key("valuesFile"), None, PASS_A_FILE));
    problems.extend(preserved_values(carrier));
    problems.extend(carrier.slips(&[
        (KeyPath::ROOT, &[]),
        (["metadata"].into(), &[]),
        (spec.clone(), &["values", "valuesFrom", "targetNamespace"]),
        (spec.key("chart"), &[]),
        (chart.clone(), &["valuesFiles", "valuesFile"]),
    ]));
    problems.extend(carrier.among_values(&spec.key("values"), "valuesFrom"));
    problems.extend(carrier.second_whole(&[
        spec.key("interval"),
        chart.key("chart"),
        chart.key("sourceRef"),
    ]));
    problems.extend(carrier.second_whole(&[spec.key("interval"), spec.key("chartRef")]));
    Carried {
        identity: carrier.identity.clone(),
        title: carrier.identity.to_string(),
        files: carrier.files(),
        values: carrier.all(&spec.key("values")),
        destination: carrier.destination([
            spec.key("targetNamespace"),
            ["metadata", "namespace"].into(),
        ]),
        is_applied_by_flux: true,
        names_ours: carrier.names_ours(&spec),
        problems,
    }
}

fn preserved_values(carrier: &Carrier) -> Option<Problem> {
    let given = carrier
        .last(&["spec", "upgrade", "preserveValues"].into())
        .filter(|given| given.value == true)?;
    let warning = Problem::warning(
        Code::UnfollowedValues,
        "with `preserveValues`, the release keeps values that are no longer in Git",
    );
    Some(
        warning
            .at(given.origin.value(&KeyPath::ROOT))
            .help(PASS_A_FILE),
    )
}
