//! `dcs-gitops eval`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::acceptance::Strictness;
use super::flags::{ObjectFlags, RequesterFlags, SourceFlags};
use super::{Console, Exit};
use crate::document::{Chunk, Code, Document, Origin, Parsed, Problem, Problems, Result, Strays};
use crate::inputs::{Objects, Part, Sieve};
use crate::report::{Annotated, Finding, json, text};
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
    objects: ObjectFlags,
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
    /// Warnings about the sources, which bear on every answer.
    common: Vec<Problem>,
    strictness: Strictness,
}

/// What the documents of one chunk came to.
#[derive(Default)]
struct Evaluated {
    text: String,
    findings: Vec<Finding>,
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
        let (output, first_file) = (self.output, console.search.first_file(&self.files));
        let mut findings = Vec::new();
        let exit = self.evaluate(&mut findings, console);
        let exit = console.errors.keep(exit).unwrap_or(Exit::BadInput);
        if !matches!(output, Annotated::Text | Annotated::Json) {
            findings.extend(console.problem_findings());
            console.print(&output.of_findings(&findings, first_file.as_deref()))?;
        }
        Ok(exit)
    }

    /// Prints each answer as it comes, but for a format whose `findings` make one document.
    fn evaluate(self, findings: &mut Vec<Finding>, console: &mut Console) -> Result<Exit> {
        let mut inputs = self
            .sources
            .sources(&console.search)
            .load(&mut console.warnings)?;
        inputs.require_policy()?;
        let sieve = self.objects.sieve(&console.search, Strays::Refuse);
        let stored = match &self.old[..] {
            [] => None,
            paths => Some(sieve.read_all(paths, &mut console.warnings)?),
        };
        let mut objects = Objects::find(&self.files, sieve, &mut console.warnings)?;
        objects.share_context(&mut inputs.server, &mut console.warnings)?;
        let operation = self.operation.map(Operation::from);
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
            common: console.doubts(),
            strictness: console.strictness.clone(),
        };
        let mut exit = None;
        objects.for_each(
            |chunk, sieve, part| evaluator.chunk(chunk, sieve, part),
            |part| {
                let evaluated = console.absorb(part);
                findings.extend(evaluated.findings);
                exit = exit.max(evaluated.exit);
                console.print(&evaluated.text)
            },
        )?;
        conclude(exit, console)
    }
}

fn conclude(exit: Option<Exit>, console: &mut Console) -> Result<Exit> {
    match exit {
        None => {
            console.check_errors()?;
            let message = "the input holds no request, so nothing was evaluated";
            console
                .warnings
                .push(Problem::warning(Code::NothingChecked, message));
        }
        Some(Exit::RefusedByRbac) => {
            console.note("RBAC refused a request, so the policy was never asked about it.")
        }
        Some(_) => {}
    }
    Ok(exit.unwrap_or(Exit::Done))
}

impl Evaluator {
    fn chunk(&self, chunk: Chunk, sieve: &Sieve, part: &mut Part<Evaluated>) -> Result<()> {
        let mut warnings = Problems::default();
        let documents = match chunk.typed_or_manifests(&mut warnings)? {
            Parsed::Manifests(documents) => documents,
            Parsed::Typed(review, origin) => {
                let answer = self.requests.answer_review(
                    review,
                    &origin,
                    &self.server,
                    self.asking,
                    &mut warnings,
                )?;
                self.report(
                    &answer.settled(|| origin.start())?,
                    &origin,
                    &mut warnings,
                    &mut part.found,
                );
                part.warnings = warnings;
                return Ok(());
            }
        };
        part.warnings = warnings.clone();
        for document in documents {
            let mut warnings = warnings.clone();
            part.errors
                .keep(self.document(document, sieve, &mut warnings, &mut part.found));
            part.warnings.extend(warnings);
        }
        Ok(())
    }

    fn document(
        &self,
        document: Document,
        sieve: &Sieve,
        warnings: &mut Problems,
        into: &mut Evaluated,
    ) -> Result<()> {
        let Some(object) = sieve.object(document, warnings)? else {
            return Ok(());
        };
        let answer = self
            .requests
            .answer(&object, &self.server, self.asking, warnings)?;
        if let Some(answer) = self.server.qualified(answer, &object, warnings)? {
            self.report(&answer, &object.origin, warnings, into);
        }
        Ok(())
    }

    fn report(
        &self,
        answer: &Answer<'_>,
        origin: &Origin,
        warnings: &mut Problems,
        into: &mut Evaluated,
    ) {
        warnings.extend(answer.warnings());
        match self.output {
            Annotated::Text => into.text += &text::eval::verdict(answer, &origin.start()),
            Annotated::Json => {
                let own: Vec<_> = warnings
                    .iter()
                    .map(|one| self.strictness.judged(one))
                    .collect();
                let problems = self.common.iter().chain(&own).collect();
                into.text += &json::review(answer, self.show_request, problems);
            }
            // Its lines stand alone, so none need be kept.
            Annotated::Github => {
                into.text += &self
                    .output
                    .of_findings(&Finding::of_answer(answer, &origin.start()), None)
            }
            _ => into
                .findings
                .extend(Finding::of_answer(answer, &origin.start())),
        }
        if self.explain {
            into.text += &text::explain::steps(&answer.outcome);
        }
        into.exit = into.exit.max(Some(exit_of(&answer.decision)));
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
