//! The cluster's version.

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
        let minor = text
            .trim_start_matches('v')
            .strip_prefix("1.")
            .and_then(|rest| rest.split(['.', '+', '-']).next());
        match minor
            .and_then(|minor| minor.parse().ok())
            .map(|minor| Self { minor })
        {
            Some(version) if version >= Self::OLDEST => Ok(version),
            Some(version) => Err(format!(
                "ValidatingAdmissionPolicy needs Kubernetes {} or later, not {version}: upgrade the cluster first",
                Self::OLDEST
            )),
            None => Err(format!("write the version like {}", Self::default())),
        }
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}
