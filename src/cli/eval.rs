//! `dcs-gitops eval`.

use std::path::PathBuf;

use super::acceptance::Strictness;
use super::flags::{ObjectFlags, SourceFlags};
use super::request::RequestFlags;
use super::{Console, Exit};
use crate::document::{
    CheckedObject, Chunk, Code, Document, Origin, Problem, Problems, Result, Strays,
};
use crate::inputs::{Objects, Part, Sieve};
use crate::report::{Annotated, Finding, json, text};
use crate::server::{
    Answer, Asking, Decision, Depth, Precedents, Requests, Review, Sending, Server,
};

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
    /// Ask the policies alone, about a sketch of an object that its schema would refuse
    #[arg(long)]
    policy_only: bool,
    /// Authorise against the RBAC in --state first, as the server does
    #[arg(long)]
    rbac: bool,
    /// Show what matched, each mutation and variable, and the part of each expression that decided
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
    request: RequestFlags,
    #[command(flatten)]
    sources: SourceFlags,
}

struct Evaluator<'s> {
    server: &'s Server,
    precedents: Precedents<'s>,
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

impl Evaluated {
    /// Most chunks have one answer, which need not be copied.
    fn add(&mut self, text: String) {
        if self.text.is_empty() {
            self.text = text;
        } else {
            self.text += &text;
        }
    }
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
        let sources = self.sources.sources(console)?;
        let mut inputs = sources.load_for_writes(&mut console.warnings)?;
        if self.policy_only || !sources.is_cluster_alone() {
            inputs.require_policy()?;
        }
        let sieve = self.objects.sieve(&console.search, Strays::Refuse);
        let requests = self.request.requests(&sieve, &mut console.warnings)?;
        let mut objects = Objects::find(&self.files, sieve, &mut console.warnings)?;
        objects.share_context(&mut inputs, &mut console.warnings)?;
        let asking = Asking {
            with_rbac: self.rbac,
            with_trace: self.output == Annotated::Text,
            depth: if self.policy_only {
                Depth::PolicyOnly
            } else {
                Depth::Whole
            },
        };
        let evaluator = Evaluator {
            server: &inputs.server,
            precedents: Precedents::new(&inputs.server, asking),
            requests,
            asking,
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

impl Evaluator<'_> {
    fn chunk(&self, chunk: Chunk, sieve: &Sieve, part: &mut Part<Evaluated>) -> Result<()> {
        let mut warnings = Problems::default();
        let text = chunk.into_text()?;
        if let Some((review, origin)) = text.typed::<Review<Option<CheckedObject<'_>>>>() {
            let request = self
                .requests
                .of_review(review, &origin, self.server, &mut warnings)?;
            let answer = self.precedents.review(request);
            self.report(
                &answer.decided_by_policies(|| origin.start())?,
                &origin,
                &mut warnings,
                &mut part.found,
            );
            part.warnings = warnings;
            return Ok(());
        }
        let documents = text.manifests(&mut warnings)?;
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
        let object = match self.requests.sending {
            Sending::Patch(_) => Some(document),
            _ => sieve.object(document, warnings)?,
        };
        let Some(object) = object else {
            return Ok(());
        };
        let answer = self
            .requests
            .answer(&object, self.server, self.asking, warnings)?;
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
            Annotated::Text => into.add(text::eval::verdict(answer, &origin.start())),
            Annotated::Json => {
                let own: Vec<_> = warnings
                    .iter()
                    .map(|one| self.strictness.judged(one))
                    .collect();
                let problems = self.common.iter().chain(&own).collect();
                into.add(json::review(
                    answer,
                    self.server.stored(answer),
                    self.show_request,
                    problems,
                ));
            }
            // Its lines stand alone, so none need be kept.
            Annotated::Github => into.add(
                self.output
                    .of_findings(&Finding::of_answer(answer, &origin.start()), None),
            ),
            _ => into
                .findings
                .extend(Finding::of_answer(answer, &origin.start())),
        }
        if self.explain {
            into.add(text::explain::steps(&answer.outcome));
        }
        into.exit = into.exit.max(Some(exit_of(&answer.decision)));
    }
}

fn exit_of(decision: &Decision<'_>) -> Exit {
    match decision {
        Decision::Admitted(_) | Decision::Unmatched => Exit::Done,
        Decision::Denied(_) | Decision::Invalid(_) => Exit::No,
        Decision::RefusedByRbac(_) => Exit::RefusedByRbac,
        Decision::Undecided(_) => Exit::BadInput,
    }
}
