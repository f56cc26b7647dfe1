//! The Cloud-Native DCS release that the policy serves.

use serde::Serialize;

use crate::cel::names;
use crate::document::{Problem, Problems, Result};

const HELM_NAME_LIMIT: usize = 53;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Release {
    pub(crate) name: String,
    pub(crate) namespace: String,
    #[serde(skip)]
    is_namespace_assumed: bool,
}

impl Release {
    pub(crate) fn new(name: Option<&str>, namespace: Option<&str>) -> Result<Self> {
        let release = Self {
            name: name.unwrap_or("cloud-native-dcs").to_owned(),
            namespace: namespace.unwrap_or("dcs-system").to_owned(),
            is_namespace_assumed: namespace.is_none(),
        };
        let too_long =
            (release.name.len() > HELM_NAME_LIMIT).then(|| format!("Helm takes at most {HELM_NAME_LIMIT} characters"));
        let complaints = [
            ("--release-name", &release.name, names::dns_subdomain(&release.name).pop().or(too_long)),
            ("--namespace", &release.namespace, names::dns_label(&release.namespace).pop()),
        ];
        let error = |(flag, text, why): (_, _, Option<_>)| {
            Some(Problem::error(format!("`{text}` is not a valid `{flag}`")).help(why?))
        };
        complaints.into_iter().filter_map(error).collect::<Problems>().or(release)
    }

    pub(super) fn warning(&self) -> Option<Problem> {
        let namespace = &self.namespace;
        if self.is_namespace_assumed {
            let assumed = Problem::warning(format!("the release namespace is assumed to be `{namespace}`"));
            return Some(assumed.help("name it with `--namespace`: operators in any other namespace are locked out"));
        }
        ["default", "kube-system"].contains(&namespace.as_str()).then(|| {
            Problem::warning(format!(
                "the release namespace is `{namespace}`, so its service accounts are taken for operators"
            ))
            .help("install the product in a namespace of its own, or list `operators.serviceAccounts`")
        })
    }
}
