//! The command, as a user meets it. Nothing here needs a cluster.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a test fails by panicking, in its helpers too"
)]

mod careless;
mod carriers;
mod check;
mod diff;
mod docs;
mod eval;
mod evidence;
mod exceptions;
mod files;
mod folder;
mod inputs;
mod limits;
mod logs;
mod matrix;
mod project;
mod property;
mod reconcilers;
mod released;
mod reports;
mod slips;
mod snapshots;
mod story;
mod streams;
mod suites;
#[path = "../support/mod.rs"]
mod support;
mod timeline;
mod versions;
mod writes;
