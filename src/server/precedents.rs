//! Answers a long stream of reviews. Where the policies never read the objects, the next review like it gets the same
//! outcome without asking them.
//!
//! No upstream file matches it.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

use super::admit::Outcome;
use super::{Answer, Asking, Body, Request, Server};
use crate::document::Memo;

pub(crate) struct Precedents<'s> {
    server: &'s Server,
    asking: Asking,
    may_read_names: bool,
    /// By the hash of their circumstances.
    known: Memo<u64, (Request, Outcome<'s>)>,
}

impl<'s> Precedents<'s> {
    pub(crate) fn new(server: &'s Server, asking: Asking) -> Self {
        Self {
            server,
            asking,
            may_read_names: server.policies.may_read_request_name(),
            known: Memo::new(),
        }
    }

    /// The same as [`Server::review`].
    pub(crate) fn review(&self, request: Request) -> Answer<'s> {
        // A role may list names, and a trace is of one request.
        if self.asking.with_rbac || self.asking.with_trace {
            return self.server.review(request, self.asking);
        }
        let hash = FixedState::default().hash_one(self.circumstances(&request));
        if let Some((earlier, outcome)) = self.known.lock().get(&hash)
            && self.circumstances(earlier) == self.circumstances(&request)
        {
            return Answer {
                request,
                decision: outcome.decision(),
                outcome: outcome.clone(),
            };
        }
        let answer = self.server.review(request, self.asking);
        if !answer.request.object.json.is_built() && !answer.request.old_object.json.is_built() {
            let without_objects = Request {
                object: Body::default(),
                old_object: Body::default(),
                ..answer.request.clone()
            };
            self.known
                .lock()
                .insert(hash, (without_objects, answer.outcome.clone()));
        }
        answer
    }

    /// All that a policy can read of a review, but for its objects.
    fn circumstances<'r>(&self, request: &'r Request) -> impl Hash + Eq + use<'r> {
        // Every field is named, so that a new one cannot be forgotten. A review has no `namespace_object`.
        let Request {
            kind,
            resource,
            subresource,
            name,
            namespace,
            operation,
            user,
            dry_run,
            options,
            uid: _,
            lacks_plural: _,
            object: _,
            old_object: _,
            is_from_manifest: _,
            namespace_object: _,
        } = request;
        let name = self.may_read_names.then_some(name);
        (
            kind,
            resource,
            subresource,
            name,
            namespace,
            operation,
            user,
            dry_run,
            options,
        )
    }
}
