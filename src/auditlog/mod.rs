//! The API server's audit log: `replay` asks who would be refused, and `trail` who changed what.

mod acknowledgements;
mod change;
mod commits;
mod control;
mod emergency;
mod fields;
#[cfg(test)]
mod fixture;
mod grants;
mod history;
mod installed;
mod judge;
mod marks;
mod namespaces;
mod outline;
mod passage;
mod question;
mod read;
mod replay;
mod skim;
mod tallies;
mod timeline;
mod trail;
mod write;

pub(crate) use acknowledgements::{Acknowledgements, Review};
pub(crate) use change::Change;
pub(crate) use commits::Link;
pub(crate) use control::ControlChange;
pub(crate) use emergency::{Emergency, FieldValue, Outcome, State};
pub(crate) use read::{Extent, Logs, Period};
pub(crate) use replay::{Group, Replay, Replayed, Tally, Totals, rehearsal, replay};
pub(crate) use tallies::{Count, Routine};
pub(crate) use timeline::{Force, Timeline};
pub(crate) use trail::{Asked, Trail, trail};
