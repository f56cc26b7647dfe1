//! Server-side apply: who owns which field, and how an applied object merges with the stored one.
//!
//! Follows `sigs.k8s.io/structured-merge-diff`, and `k8s.io/apimachinery/pkg/util/managedfields`.

mod check;
mod compare;
mod field_set;
mod managers;
mod merge;
mod owned;
mod parts;
mod updater;

pub(super) use check::{atomic_parts, first_misfit};
pub(super) use managers::{Manager, Managers};
pub(super) use merge::merge;
pub(super) use updater::{Conflict, Updater};

#[cfg(test)]
mod tests;
