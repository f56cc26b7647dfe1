//! Runs one suite.

use super::format::{Case, Expect, Suite};
use super::{CaseResult, Coverage, Mismatch, SuiteResult, cases, judge};
use crate::document::{Document, KeyPath, Problems, Result, Search};
use crate::inputs::Inputs;
use crate::server::{Answer, Asking, Draft, KubeVersion};

#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    /// Only cases whose name, or whose suite's name or file, holds this.
    pub(crate) filter: &'a str,
    pub(crate) with_coverage: bool,
    /// In place of each suite's own.
    pub(crate) version: Option<KubeVersion>,
    pub(crate) search: &'a Search,
    /// Describes a traced answer to a person.
    pub(crate) explain: fn(&Answer<'_>) -> String,
}

/// An error is a suite that cannot be run, not a case that fails.
pub(crate) fn run(document: &Document, options: Options<'_>) -> Result<SuiteResult> {
    let suite = Suite::read(document)?;
    let file = document.origin.file().to_owned();
    let mut result = SuiteResult {
        name: suite.name.clone().unwrap_or_else(|| file.clone()),
        file,
        ..SuiteResult::default()
    };
    let takes_all = result.name.contains(options.filter) || result.file.contains(options.filter);
    let mut taken: Vec<_> = suite.cases.iter().enumerate().collect();
    taken.retain(|(_, case)| takes_all || case.name.contains(options.filter));
    if !takes_all && taken.is_empty() {
        return Ok(result);
    }
    let mut sources = suite.sources(document, options.search)?;
    sources.version = options.version.unwrap_or(sources.version);
    if let Some(wanted) = &suite.expect_invalid {
        let errors = sources.load(&mut Problems::default()).err();
        let place = document.origin.value(&["expectInvalid"].into());
        result.cases.push(judge::invalidity(wanted, errors, place));
        return Ok(result);
    }
    let inputs = sources.load(&mut result.warnings)?;
    if options.with_coverage {
        result.coverage = Coverage::of(&inputs.server.policies);
    }
    let mut runner = Runner {
        inputs: &inputs,
        options,
        with_rbac: suite.rbac,
        cases: cases::Reader::new(&suite, document, &inputs.server.policies),
        result,
    };
    let mut errors = Problems::default();
    for (index, case) in taken {
        errors.keep(runner.case(case, &KeyPath::from(["cases"]).index(index)));
    }
    errors.or(runner.result)
}

struct Runner<'r> {
    inputs: &'r Inputs,
    options: Options<'r>,
    with_rbac: bool,
    cases: cases::Reader<'r>,
    result: SuiteResult,
}

impl Runner<'_> {
    fn case(&mut self, case: &Case, path: &KeyPath) -> Result<()> {
        let writes = self.cases.writes(case, path, &mut self.result.warnings)?;
        for (name, user) in &writes.senders {
            let mismatch = self.write(case, path, writes.draft(user))?;
            self.result.cases.push(CaseResult {
                name: name.clone(),
                mismatch,
            });
        }
        Ok(())
    }

    fn write(&mut self, case: &Case, path: &KeyPath, draft: Draft<'_>) -> Result<Option<Mismatch>> {
        let (server, origin) = (&self.inputs.server, self.cases.origin());
        let asking = Asking {
            with_rbac: case
                .rbac
                .unwrap_or(self.with_rbac || case.expect == Expect::RefusedByRbac),
            with_trace: self.options.with_coverage,
        };
        let answer = server.write(draft, asking, &mut self.result.warnings)?;
        let answer = answer.settled(|| origin.value(path))?;
        self.result.coverage.record(&answer.outcome);
        self.result.warnings.extend_once(answer.warnings());
        let Some(got) = judge::mismatch(case, &answer) else {
            return Ok(None);
        };
        let with_trace = Asking {
            with_trace: true,
            ..asking
        };
        let traced = server.write(draft, with_trace, &mut Problems::default())?;
        Ok(Some(Mismatch {
            place: origin.value(path),
            expected: judge::expectation(case),
            got,
            explanation: (self.options.explain)(&traced),
        }))
    }
}
