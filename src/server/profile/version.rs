//! The cluster's version.
//!
//! Stands for `k8s.io/apimachinery/pkg/util/version/version.go`, of which only the minor matters.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KubeVersion {
    pub(crate) minor: u32,
}

impl KubeVersion {
    /// The first with `admissionregistration.k8s.io/v1` policies.
    pub(crate) const OLDEST: Self = Self { minor: 30 };
}

impl Default for KubeVersion {
    fn default() -> Self {
        Self { minor: 34 }
    }
}

/// Takes `1.31`, and what `kubectl version` prints, such as `v1.31.2-eks-7f9249a`.
impl FromStr for KubeVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some(minor) = minor_of(text) else {
            return Err(format!("write the version like {}", Self::default()));
        };
        let (version, oldest) = (Self { minor }, Self::OLDEST);
        if version < oldest {
            return Err(format!(
                "ValidatingAdmissionPolicy needs Kubernetes {oldest} or later, not {version}: \
                 upgrade the cluster first"
            ));
        }
        Ok(version)
    }
}

fn minor_of(text: &str) -> Option<u32> {
    let rest = text.trim_start_matches('v').strip_prefix("1.")?;
    rest.split(['.', '+', '-']).next()?.parse().ok()
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}
