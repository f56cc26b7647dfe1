//! Makes one write of a request's several events, and drops the copies that overlapping logs hold.

use foldhash::{HashMap, HashSet};

use super::event::{RequestId, Stage};
use crate::auditlog::write::Write;
use crate::server::Operation;

/// Sorting by time brings copies together, so it is enough to remember the last events: between one and two
/// times this many.
const EVENTS_REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(super) struct Stages {
    newer: HashSet<(RequestId, Stage)>,
    older: HashSet<(RequestId, Stage)>,
    unanswered: HashMap<RequestId, Write>,
    /// A connection is logged when it opens, and again when it closes, which the log may not reach.
    open: HashSet<RequestId>,
}

impl Stages {
    fn has_seen(&self, request: RequestId, stage: Stage) -> bool {
        self.newer.contains(&(request, stage)) || self.older.contains(&(request, stage))
    }

    /// False for a copy.
    pub(super) fn see(&mut self, request: RequestId, stage: Stage) -> bool {
        if self.has_seen(request, stage) {
            return false;
        }
        if self.newer.len() == EVENTS_REMEMBERED {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert((request, stage));
        if matches!(stage, Stage::ResponseComplete | Stage::Panic) {
            self.unanswered.remove(&request);
        }
        true
    }

    /// Where times are coarse, the end may come first.
    fn has_ended(&self, request: RequestId) -> bool {
        self.has_seen(request, Stage::ResponseComplete) || self.has_seen(request, Stage::Panic)
    }

    /// Keeps a write that has only been received, in case no answer is logged.
    pub(super) fn hold(&mut self, request: RequestId, write: Write) {
        if !self.has_ended(request) {
            self.unanswered.insert(request, write);
        }
    }

    /// Whether an answer counts at this stage.
    pub(super) fn counts(
        &mut self,
        request: RequestId,
        stage: Stage,
        operation: Operation,
    ) -> bool {
        if stage != Stage::ResponseStarted {
            return operation != Operation::Connect || !self.open.remove(&request);
        }
        !self.has_ended(request) && self.open.insert(request)
    }

    /// Oldest first.
    pub(super) fn take_unanswered(&mut self) -> Vec<Write> {
        let mut writes: Vec<_> = self.unanswered.drain().map(|(_, write)| write).collect();
        writes.sort_by(|a, b| (&a.time, &a.audit_id).cmp(&(&b.time, &b.audit_id)));
        writes
    }
}
