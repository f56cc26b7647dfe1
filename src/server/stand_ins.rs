//! Stand-ins for what the server picks at random or by the clock, so that the same input gives the
//! same answer.
//!
//! They replace `FillObjectMetaSystemFields` in `k8s.io/apiserver/pkg/registry/rest/meta.go`.

pub(super) const UID: &str = "00000000-0000-4000-8000-000000000000";
pub(super) const NOW: &str = "2025-01-01T00:00:00Z";
pub(super) const NAME_SUFFIX: &str = "xxxxx";
