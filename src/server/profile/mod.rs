//! A Kubernetes version, as one value: its CEL and its built-in kinds. A new release is one more
//! entry in [`PROFILES`].
//!
//! Follows `k8s.io/apiserver/pkg/cel/environment/base.go`, and tables recorded from a real
//! kube-apiserver.

mod built_in;
mod version;

pub(super) use built_in::BuiltIn;
pub(crate) use version::KubeVersion;

use crate::cel::Dialect;
use built_in::Tables;

#[derive(Debug)]
pub(crate) struct Profile {
    pub(crate) version: KubeVersion,
    pub(crate) cel: Dialect,
    pub(super) built_in: &'static BuiltIn,
}

static RECORDED_FROM_1_34: BuiltIn = BuiltIn::new(Tables {
    kinds: include_str!("1.34/kinds.tsv"),
    fields: include_str!("1.34/fields.tsv"),
    defaults: include_str!("1.34/defaults.tsv"),
    roles: include_str!("1.34/roles.jsonl"),
});

const V1_30: Profile = Profile {
    version: KubeVersion::OLDEST,
    cel: Dialect {
        libraries: 30,
        charges_libraries: false,
        checks_formats: false,
        names_optional_type: false,
    },
    built_in: &RECORDED_FROM_1_34,
};
const V1_31: Profile = Profile {
    cel: Dialect {
        checks_formats: true,
        names_optional_type: true,
        ..V1_30.next().cel
    },
    ..V1_30.next()
};
const V1_32: Profile = Profile {
    cel: Dialect {
        charges_libraries: true,
        ..V1_31.next().cel
    },
    ..V1_31.next()
};
const V1_33: Profile = V1_32.next();
const V1_34: Profile = V1_33.next();
const V1_35: Profile = V1_34.next();

/// Oldest first, with no gap.
static PROFILES: &[Profile] = &[V1_30, V1_31, V1_32, V1_33, V1_34, V1_35];

impl Profile {
    /// The following release, as far as nothing changes but the CEL functions that it adds.
    const fn next(&self) -> Self {
        let minor = self.version.minor + 1;
        Self {
            version: KubeVersion { minor },
            cel: Dialect {
                libraries: minor,
                ..self.cel
            },
            built_in: self.built_in,
        }
    }

    pub(crate) fn all() -> &'static [Self] {
        PROFILES
    }

    /// A version newer than any that is known gets the newest.
    pub(crate) fn of(version: KubeVersion) -> &'static Self {
        let newest_not_above = PROFILES.iter().rfind(|profile| profile.version <= version);
        newest_not_above.unwrap_or(&PROFILES[0])
    }
}

impl Default for &'static Profile {
    fn default() -> Self {
        Profile::of(KubeVersion::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_known_version_has_its_own_profile_and_a_newer_one_gets_the_last() {
        for (profile, minor) in PROFILES.iter().zip(KubeVersion::OLDEST.minor..) {
            assert_eq!(profile.version.minor, minor);
            assert_eq!(Profile::of(profile.version).cel.libraries, minor);
        }
        assert_eq!(
            Profile::of(KubeVersion { minor: 99 }).version,
            PROFILES.last().unwrap().version
        );
    }
}
