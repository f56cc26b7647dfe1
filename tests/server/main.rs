//! What dcs-gitops says offline, held against a real kube-apiserver. `.ci/install-tools` provides the programs.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking, in its helpers too")]

mod delivery;
mod differential;
mod expressions;
mod logs;
mod preflight;
mod preparation;
mod server;
#[path = "../support/mod.rs"]
mod support;
