//! What the policies would say of one logged write, found with as little work as settles it.

use serde::Serialize;

use super::history::History;
use super::outline::Outline;
use super::question::Question;
use super::write::{Doubt, Lack, Write, is_account};
use crate::document::{Memo, Problems};
use crate::enforcement::access::Needs;
use crate::enforcement::render;
use crate::inputs::Inputs;
use crate::server::{self, Decision, GroupVersionResource, Operation, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Allowed,
    Undecided,
    Denied,
}

/// Of several for one write, the greatest stands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Judgement {
    pub(crate) verdict: Verdict,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) policy: String,
    /// The denial, or what would settle it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) message: String,
}

pub(super) const ALLOWED: Judgement = Judgement {
    verdict: Verdict::Allowed,
    policy: String::new(),
    message: String::new(),
};

impl Judgement {
    pub(super) fn given_lack(self, lack: Option<Lack>) -> Self {
        match lack {
            Some(lack) if self.verdict == Verdict::Denied => Self {
                verdict: Verdict::Undecided,
                policy: self.policy,
                message: lack.cause().to_owned(),
            },
            _ => self,
        }
    }

    /// A write that may have failed is not called refused. An unanswered one may have been made as anyone.
    pub(super) fn given_doubt(self, doubt: Option<Doubt>) -> Self {
        match doubt {
            Some(doubt) if doubt == Doubt::Unanswered || self.verdict != Verdict::Allowed => Self {
                verdict: Verdict::Undecided,
                policy: self.policy,
                message: doubt.cause().to_owned(),
            },
            _ => self,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Ruling {
    /// `None` when no policy matches.
    pub(super) judgement: Option<Judgement>,
    /// What was taken for granted of the cluster.
    pub(super) assumptions: Problems,
    /// Of an account that is not plainly admitted.
    pub(super) needs: Needs,
    /// Nothing unknown was read: not the objects, but to see that they differ, nor the namespace's labels.
    is_certain: bool,
}

impl Ruling {
    fn verdict(&self) -> Option<Verdict> {
        self.judgement.as_ref().map(|judgement| judgement.verdict)
    }

    fn stops_an_account(&self, write: &Write) -> bool {
        self.verdict() > Some(Verdict::Allowed) && is_account(&write.user.username)
    }

    /// It holds for every write that asks the same question, and changes something. What an account needs differs.
    fn is_general(&self, write: &Write) -> bool {
        self.is_certain && !self.stops_an_account(write)
    }
}

/// How far a write is settled before the writes that came before it are known.
pub(super) enum Early {
    Settled(Ruling),
    /// Unless it changed nothing.
    IfChanged(Ruling),
    Open,
}

pub(super) struct Judge<'j> {
    inputs: &'j Inputs,
    /// Ours never refuse an update for changing nothing.
    has_only_our_policies: bool,
    may_read_names: bool,
    /// A few writers make nearly all writes. `None` stands for a question that has no general answer.
    precedents: Memo<Question<'static>, Option<Ruling>>,
}

impl<'j> Judge<'j> {
    pub(super) fn new(inputs: &'j Inputs) -> Self {
        let policies = &inputs.server.policies;
        Self {
            inputs,
            has_only_our_policies: policies.iter().all(render::is_rendered),
            may_read_names: policies.may_read_request_name(),
            precedents: Memo::new(),
        }
    }

    /// A write to a subresource may be matched by no policy, and still change an object that one reads.
    pub(super) fn wants(&self, resource: &GroupVersionResource, subresource: &str) -> bool {
        let policies = &self.inputs.server.policies;
        resource.is("", "namespaces")
            || policies.may_match(resource, "")
            || policies.may_match(resource, subresource)
    }

    /// Most writes are settled by who made them. That needs no history, so it is done on every core.
    pub(super) fn without_history(&self, write: &Write, outline: &Outline) -> Early {
        let ruling = self
            .general_ruling(write, outline)
            .unwrap_or_else(|| self.rule_on(write, &Question::of(write, outline)));
        // The bodies may show that an update changed nothing, or that a collection was empty.
        let may_be_idle = write.response_body.is_some()
            && (write.operation == Operation::Update || write.name.is_empty());
        let is_settled = match ruling.verdict() {
            _ if !ruling.is_certain => false,
            None => true,
            Some(Verdict::Allowed) => self.has_only_our_policies || !may_be_idle,
            Some(Verdict::Denied | Verdict::Undecided) => !may_be_idle,
        };
        if is_settled {
            Early::Settled(ruling)
        } else if ruling.is_general(write) {
            Early::IfChanged(ruling)
        } else {
            Early::Open
        }
    }

    /// Asks about an object of any name, where that is all the same: a policy that reads it is then not certain.
    fn general_ruling(&self, write: &Write, outline: &Outline) -> Option<Ruling> {
        let mut question = Question::of(write, outline);
        if !self.may_read_names {
            question = question.without_name();
        }
        if let Some(known) = self.precedents.lock().get(&question) {
            return known.clone();
        }
        let ruling = Some(self.rule_on(write, &question)).filter(|ruling| ruling.is_general(write));
        self.precedents
            .lock()
            .insert(question.into_owned(), ruling.clone());
        ruling
    }

    fn rule_on(&self, write: &Write, question: &Question<'_>) -> Ruling {
        self.rule(write, &question.bare_request(&self.inputs.server.cluster))
    }

    /// `history` has the writes before this one.
    pub(super) fn finish(
        &self,
        early: Early,
        write: &Write,
        outline: &Outline,
        history: &History,
    ) -> Ruling {
        match early {
            Early::Settled(ruling) => ruling,
            Early::IfChanged(ruling) if history.shows_a_change(write, outline) => ruling,
            _ => self.with_history(write, outline, history),
        }
    }

    fn with_history(&self, write: &Write, outline: &Outline, history: &History) -> Ruling {
        let requests = history.requests(write, outline, &self.inputs.server.cluster);
        let mut gravest = Ruling {
            // An empty collection asks admission nothing.
            judgement: requests.is_empty().then_some(ALLOWED),
            ..Ruling::default()
        };
        for request in &requests {
            let ruling = self.rule(write, request);
            gravest.needs.add(ruling.needs);
            gravest.judgement = gravest.judgement.max(ruling.judgement);
            gravest.assumptions.extend_once(ruling.assumptions);
        }
        gravest
    }

    fn rule(&self, write: &Write, request: &Request) -> Ruling {
        let server = &self.inputs.server;
        let outcome = server.policies.admit(&server.cluster, request);
        let is_certain = outcome.undecided.is_empty() && !outcome.has_met_unknown;
        let outcome = outcome.without_harmless_doubts();
        let judgement = match outcome.decision() {
            Decision::Unmatched => None,
            Decision::Denied(failure) => Some(Judgement {
                verdict: Verdict::Denied,
                policy: failure.policy.name.clone(),
                message: failure.message,
            }),
            Decision::Undecided(server::Doubt::Policy(policy, cause)) => Some(Judgement {
                verdict: Verdict::Undecided,
                policy: policy.name.clone(),
                message: cause.to_string(),
            }),
            _ => Some(ALLOWED),
        };
        let mut ruling = Ruling {
            judgement,
            assumptions: outcome.assumptions,
            needs: Needs::default(),
            is_certain,
        };
        if ruling.stops_an_account(write) {
            ruling.needs = Needs::of(request, write.merge_patch());
        }
        ruling
    }
}
