//! What a manifest from a repository leaves to whoever applies it: its namespace, Flux variables, encrypted values.
//!
//! No upstream file matches it: a real server gets the object with all of these filled in.

use super::decision::{Answer, Decision};
use super::request::Request;
use super::stages::Server;
use crate::document::{Code, Document, JsonExt, KeyPath, Placeholder, Problem, Problems, Result};

impl Server {
    /// The `answer` to `manifest`, with a warning of all that was taken for granted.
    ///
    /// `None` if it cannot be read until its placeholders are filled in, and no policy would look at it then.
    pub(crate) fn qualified<'s>(
        &self,
        answer: Answer<'s>,
        manifest: &Document,
        warnings: &mut Problems,
    ) -> Result<Option<Answer<'s>>> {
        if let Decision::Invalid(problems) = answer.decision {
            return self
                .invalid(problems, &answer.request, manifest, warnings)
                .map(|()| None);
        }
        let answer = answer.settled(|| manifest.origin.start())?;
        if answer.request.is_from_manifest {
            warnings.extend_once(self.default_namespace(&answer.request, manifest));
            warnings.extend_once(self.placeholder_that_matters(&answer.request, manifest));
        }
        Ok(Some(answer))
    }

    fn invalid(
        &self,
        problems: Problems,
        request: &Request,
        manifest: &Document,
        warnings: &mut Problems,
    ) -> Result<()> {
        let placeholders = Placeholder::all_in(&manifest.value, &KeyPath::ROOT);
        let is_covered = self.policies.that_may_match(request).next().is_some();
        let mut errors = Problems::default();
        for problem in problems {
            let is_cause =
                |one: &&Placeholder| problem.place == Some(manifest.origin.value(&one.path));
            match placeholders.iter().find(is_cause) {
                None => errors.push(problem),
                Some(cause) if is_covered => {
                    errors.push(
                        manifest
                            .error(cause.code(), &cause.path, cause.message())
                            .help(cause.mend()),
                    );
                }
                Some(cause) => {
                    let message = format!(
                        "{}; no policy covers a {}, so it is skipped",
                        cause.message(),
                        manifest.kind()
                    );
                    warnings.push_once(Problem::note(cause.code(), message).at(problem.place));
                }
            }
        }
        errors.or(())
    }

    fn default_namespace(&self, request: &Request, manifest: &Document) -> Option<Problem> {
        if !request.is_namespaced()
            || !manifest
                .value
                .text_at(&["metadata", "namespace"])
                .is_empty()
        {
            return None;
        }
        let policy = self
            .policies
            .that_may_match(request)
            .find(|policy| policy.may_read_namespace())?;
        let message = format!(
            "an object in `{}` has no namespace and is taken to be in `default`, on which policy `{}` may hang",
            manifest.origin.file(),
            policy.name
        );
        Some(
            Problem::warning(Code::DefaultNamespace, message)
                .help("say where it is applied, with `--object-namespace`"),
        )
    }

    /// A `${NAME}` is as often a shell's as Flux's, so one that no policy reads is left in peace.
    fn placeholder_that_matters(&self, request: &Request, manifest: &Document) -> Option<Problem> {
        for placeholder in Placeholder::all_in(&manifest.value, &KeyPath::ROOT) {
            let mut policies = self.policies.that_may_match(request);
            if let Some(policy) = policies.find(|policy| policy.may_read(&placeholder.path)) {
                let message = format!(
                    "{}, and policy `{}` is asked about it as it stands",
                    placeholder.message(),
                    policy.name
                );
                let error = manifest.error(placeholder.code(), &placeholder.path, message);
                return Some(error.help(placeholder.mend()).into_warning());
            }
        }
        None
    }
}
