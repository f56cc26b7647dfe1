//! `dcs-gitops eval`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::flags::{Annotated, RequesterFlags, SourceFlags};
use super::{Console, Exit};
use crate::admission::Verdict;
use crate::document::{self, Chunk, Origin, Parsed, Problem, Problems, Result};
use crate::inputs::{Answer, Asking, Inputs};
use crate::kubernetes::{Operation, Request, Requests};
use crate::report::{Finding, github, json, sarif, text};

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
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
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

struct Evaluator {
    inputs: Inputs,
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
        if self.explain && self.output != Annotated::Text || self.show_request && self.output != Annotated::Json {
            return Err(Problem::error("`--explain` goes with text output, and `--show-request` with `-o json`").into());
        }
        let inputs = self.sources.sources().load(&mut console.warnings)?;
        inputs.require_policy()?;
        let operation = self.operation.map(|verb| Operation::WRITES[verb as usize]);
        let stored =
            (!self.old.is_empty()).then(|| document::read_all(&self.old, &mut console.warnings)).transpose()?;
        let evaluator = Evaluator {
            inputs,
            requests: Requests::new(self.requester.user(), operation, self.subresource, stored),
            asking: Asking { with_rbac: self.rbac, with_trace: self.output == Annotated::Text },
            output: self.output,
            explain: self.explain,
            show_request: self.show_request,
        };
        let (mut exit, mut findings) = (None, Vec::new());
        let bytes_of = |chunk: &Result<Chunk>| chunk.as_ref().map_or(0, Chunk::size);
        document::map_in_order(
            document::chunks_of(&self.files)?,
            bytes_of,
            |chunk| evaluator.chunk(chunk?),
            |evaluated| {
                let evaluated = evaluated?;
                evaluated.warnings.into_iter().for_each(|warning| console.warnings.push_once(warning));
                findings.extend(evaluated.findings);
                exit = exit.max(evaluated.exit);
                console.print(&evaluated.text)
            },
        )?;
        if self.output == Annotated::Sarif {
            console.print(&sarif::log(&findings))?;
        }
        match exit {
            None => console.warnings.push(Problem::warning("the input holds no request, so nothing was evaluated")),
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
        let Inputs { cluster, policies, .. } = &self.inputs;
        match chunk.typed_or_manifests(&mut evaluated.warnings)? {
            Parsed::Typed(review, origin) => {
                let request = self.requests.of_review(review, &origin, cluster, policies, &mut evaluated.warnings)?;
                self.request(&request, &origin, &mut evaluated)?;
            }
            Parsed::Manifests(documents) => {
                for document in documents {
                    let request = self.requests.read(&document, cluster, policies, &mut evaluated.warnings)?;
                    self.request(&request, &document.origin, &mut evaluated)?;
                }
            }
        }
        Ok(evaluated)
    }

    fn request(&self, request: &Request, origin: &Origin, into: &mut Evaluated) -> Result<()> {
        let answer = self.inputs.ask(request, self.asking).map_err(|problem| problem.at(origin.start()))?;
        let findings = || Finding::of_answer(request, &answer, &origin.start());
        match self.output {
            Annotated::Text => into.text += &text::eval::verdict(request, &answer, &origin.start()),
            Annotated::Json => into.text += &json::review(request, &answer, self.show_request),
            Annotated::Github => into.text.extend(findings().iter().map(github::annotation)),
            Annotated::Sarif => into.findings.extend(findings()),
        }
        let exit = match answer {
            Answer::RefusedByRbac(_) => Exit::RefusedByRbac,
            Answer::Admission(outcome) => {
                into.text.extend(self.explain.then(|| text::explain::steps(&outcome)));
                let exit = Exit::no_if(outcome.verdict() == Verdict::Denied);
                into.warnings.extend(outcome.assumptions);
                exit
            }
        };
        into.exit = into.exit.max(Some(exit));
        Ok(())
    }
}
