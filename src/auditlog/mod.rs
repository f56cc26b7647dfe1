//! The API server's audit log: `replay` asks who would be refused, and `trail` who changed what.

mod emergency;
mod event;
mod flux;
mod history;
mod logs;
mod order;
mod replay;
mod trail;

pub(crate) use emergency::Emergency;
pub(crate) use flux::Link;
pub(crate) use logs::Logs;
pub(crate) use replay::{Replay, Replayed, Tally, rehearsal, replay};
pub(crate) use trail::{Change, Trail, trail};
