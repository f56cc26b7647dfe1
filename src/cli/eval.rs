//! `dcs-gitops eval`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::flags::{Annotated, RequesterFlags, SourceFlags};
use super::{Console, Exit};
use crate::document::{self, Chunk, Code, Origin, Parsed, Problem, Problems, Result};
use crate::report::{Finding, github, json, sarif, text};
use crate::server::{Answer, Asking, Decision, Operation, Requests, Server};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dcs-gitops eval -f values/production.yaml -n dcs-system --as alice fixtures/requests/recipe.yaml
  dcs-gitops eval -f values/production.yaml --crds fixtures/crds -n dcs-system -o json fixtures/requests/reviews.jsonl
  dcs-gitops eval -f values/production.yaml --crds fixtures/crds -n dcs-system --explain --as oncall --as-group dcs.io:break-glass --operation delete fixtures/requests/recipe.yaml
  dcs-gitops eval --policy fixtures/policies --state fixtures/state --as alice fixtures/requests/deployment.yaml")]
pub(super) struct Args {
    /// AdmissionReviews or plain manifests: files, folders or `-`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// What is done with a plain manifest [default: create, or update with --old]
    #[arg(long, ignore_case = true)]
    operation: Option<Verb>,
    /// The stored object; for a subresource, its parent
    #[arg(long, value_name = "FILE")]
    old: Vec<PathBuf>,
    /// Such as `status` or `scale`
    #[arg(
        long,
        value_name = "NAME",
        default_value = "",
        hide_default_value = true
    )]
    subresource: String,
    /// Authorise against the RBAC in --state first, as the server does
    #[arg(long)]
    rbac: bool,
    /// Show what matched, each variable, and the part of each expression that decided
    #[arg(long)]
    explain: bool,
    /// With `-o json`, add the request as the server would have prepared it
    #[arg(long)]
    show_request: bool,
    /// `json` is one AdmissionReview a line
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Annotated,
    #[command(flatten)]
    requester: RequesterFlags,
    #[command(flatten)]
    sources: SourceFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Verb {
    Create,
    Update,
    Delete,
}

impl From<Verb> for Operation {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Create => Self::Create,
            Verb::Update => Self::Update,
            Verb::Delete => Self::Delete,
        }
    }
}

struct Evaluator {
    server: Server,
    requests: Requests,
    asking: Asking,
    output: Annotated,
    explain: bool,
    show_request: bool,
}

/// What the documents of one chunk came to.
#[derive(Default)]
struct Evaluated {
    text: String,
    findings: Vec<Finding>,
    warnings: Problems,
    /// `None` while there has been no request.
    exit: Option<Exit>,
}

impl Args {
    pub(super) fn run(self, console: &mut Console) -> Result<Exit> {
        if self.explain && self.output != Annotated::Text
            || self.show_request && self.output != Annotated::Json
        {
            return Err(Problem::error(
                Code::InvalidUsage,
                "`--explain` goes with text output, and `--show-request` with `-o json`",
            )
            .into());
        }
        let inputs = self
            .sources
            .sources(&console.search)
            .load(&mut console.warnings)?;
        inputs.require_policy()?;
        let operation = self.operation.map(Operation::from);
        let stored = (!self.old.is_empty())
            .then(|| console.search.read_all(&self.old, &mut console.warnings))
            .transpose()?;
        let evaluator = Evaluator {
            server: inputs.server,
            requests: Requests::new(self.requester.user(), operation, self.subresource, stored),
            asking: Asking {
                with_rbac: self.rbac,
                with_trace: self.output == Annotated::Text,
            },
            output: self.output,
            explain: self.explain,
            show_request: self.show_request,
        };
        let (mut exit, mut findings) = (None, Vec::new());
        let bytes_of = |chunk: &Result<Chunk>| chunk.as_ref().map_or(0, Chunk::size);
        document::map_in_order(
            console.search.clone().chunks(&self.files)?,
            bytes_of,
            |chunk| evaluator.chunk(chunk?),
            |evaluated| {
                let evaluated = evaluated?;
                evaluated
                    .warnings
                    .into_iter()
                    .for_each(|warning| console.warnings.push_once(warning));
                findings.extend(evaluated.findings);
                exit = exit.max(evaluated.exit);
                console.print(&evaluated.text)
            },
        )?;
        if self.output == Annotated::Sarif {
            console.print(&sarif::log(&findings, None))?;
        }
        match exit {
            None => console.warnings.push(Problem::warning(
                Code::NothingChecked,
                "the input holds no request, so nothing was evaluated",
            )),
            Some(Exit::RefusedByRbac) => {
                console.note("RBAC refused a request, so the policy was never asked about it.")
            }
            Some(_) => {}
        }
        Ok(exit.unwrap_or(Exit::Done))
    }
}

impl Evaluator {
    fn chunk(&self, chunk: Chunk) -> Result<Evaluated> {
        let mut evaluated = Evaluated::default();
        match chunk.typed_or_manifests(&mut evaluated.warnings)? {
            Parsed::Typed(review, origin) => {
                let answer = self.requests.answer_review(
                    review,
                    &origin,
                    &self.server,
                    self.asking,
                    &mut evaluated.warnings,
                )?;
                self.report(answer, &origin, &mut evaluated)?;
            }
            Parsed::Manifests(documents) => {
                for document in documents {
                    let answer = self.requests.answer(
                        &document,
                        &self.server,
                        self.asking,
                        &mut evaluated.warnings,
                    )?;
                    self.report(answer, &document.origin, &mut evaluated)?;
                }
            }
        }
        Ok(evaluated)
    }

    fn report(&self, answer: Answer<'_>, origin: &Origin, into: &mut Evaluated) -> Result<()> {
        let answer = answer.settled(|| origin.start())?;
        match self.output {
            Annotated::Text => into.text += &text::eval::verdict(&answer, &origin.start()),
            Annotated::Json => into.text += &json::review(&answer, self.show_request),
            Annotated::Github => into.text.extend(
                Finding::of_answer(&answer, &origin.start())
                    .iter()
                    .map(github::annotation),
            ),
            Annotated::Sarif => into
                .findings
                .extend(Finding::of_answer(&answer, &origin.start())),
        }
        if self.explain {
            into.text += &text::explain::steps(&answer.outcome);
        }
        into.warnings.extend(answer.warnings());
        into.exit = into.exit.max(Some(exit_of(&answer.decision)));
        Ok(())
    }
}

fn exit_of(decision: &Decision<'_>) -> Exit {
    match decision {
        Decision::Admitted(_) | Decision::Unmatched => Exit::Done,
        Decision::Denied(_) => Exit::No,
        Decision::RefusedByRbac(_) => Exit::RefusedByRbac,
        Decision::Invalid(_) | Decision::Undecided(_) => Exit::BadInput,
    }
}
