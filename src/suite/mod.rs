//! Suites of requests with expected verdicts.

mod cases;
mod coverage;
mod format;
mod judge;
mod starter;

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

pub(crate) use coverage::Coverage;
pub(crate) use format::Expect;
pub(crate) use starter::starter;

use crate::document::{
    self, Code, Document, Input, JsonExt, KeyPath, Place, Problem, Problems, Result,
};
use crate::inputs::Inputs;
use crate::server::{Answer, Asking};
use format::Suite;

const VERSION_KEY: &str = "suiteVersion";

/// The suites in these files and folders.
pub(crate) fn find(paths: &[PathBuf], warnings: &mut Problems) -> Result<Vec<Document>> {
    let mut suites = Vec::new();
    for input in document::Search::default()
        .expand(paths, Input::is_manifest)?
        .into_iter()
        .filter(|input| !input.discovered || is_suite(input))
    {
        let before = suites.len();
        for chunk in input.chunks() {
            suites.extend(Some(chunk?.yaml(warnings)?).filter(|suite| !suite.value.is_null()));
        }
        if suites.len() == before {
            return Err(Problem::error(
                Code::InvalidSuite,
                format!("`{}` holds no suite", input.name()),
            )
            .help("write one with `test --init`")
            .into());
        }
    }
    Ok(suites)
}

/// By its name or by its version key, so that a slip in one of them hides no suite.
fn is_suite(input: &Input) -> bool {
    const SEARCHED_BYTES: u64 = 4 << 20;
    let declares_version = |file: Box<dyn Read + Send>| {
        let mut lines = Input::decoded(file.take(SEARCHED_BYTES))
            .lines()
            .map_while(|line| line.ok());
        lines.any(|line| {
            line.trim_start_matches(['{', ' ', '\t', '"'])
                .starts_with(VERSION_KEY)
        })
    };
    input
        .path
        .file_stem()
        .is_some_and(|stem| stem.to_string_lossy().ends_with(".suite"))
        || input.open().is_ok_and(declares_version)
}

#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    /// Only cases whose name, or whose suite's name or file, holds this.
    pub(crate) filter: &'a str,
    pub(crate) with_coverage: bool,
    /// Describes a traced answer to a person.
    pub(crate) explain: fn(&Answer<'_>) -> String,
}

#[derive(Debug, Default)]
pub(crate) struct SuiteResult {
    pub(crate) name: String,
    pub(crate) file: String,
    pub(crate) cases: Vec<CaseResult>,
    pub(crate) coverage: Coverage,
    pub(crate) warnings: Problems,
}

/// One case, for one of its requesters.
#[derive(Debug)]
pub(crate) struct CaseResult {
    pub(crate) name: String,
    pub(crate) mismatch: Option<Mismatch>,
}

#[derive(Debug)]
pub(crate) struct Mismatch {
    pub(crate) place: Place,
    pub(crate) expected: String,
    pub(crate) got: String,
    pub(crate) explanation: String,
}

impl SuiteResult {
    pub(crate) fn failed(&self) -> usize {
        self.cases
            .iter()
            .filter(|case| case.mismatch.is_some())
            .count()
    }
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
    if !takes_all
        && !suite
            .cases
            .iter()
            .any(|case| case.name.contains(options.filter))
    {
        return Ok(result);
    }
    let loaded = suite.sources(document)?.load(&mut result.warnings);
    if let Some(wanted) = &suite.expect_invalid {
        result.warnings = Problems::default();
        result.cases.push(judge::invalidity(
            wanted,
            loaded.err(),
            document.origin.value(&["expectInvalid"].into()),
        ));
        return Ok(result);
    }
    let inputs = loaded?;
    result.coverage = if options.with_coverage {
        Coverage::of(&inputs.server.policies)
    } else {
        Coverage::default()
    };
    let mut runner = Runner {
        inputs: &inputs,
        options,
        cases: cases::Reader::new(&suite, document),
        result,
    };
    let mut errors = Problems::default();
    for (index, case) in suite
        .cases
        .iter()
        .enumerate()
        .filter(|(_, case)| takes_all || case.name.contains(options.filter))
    {
        errors.keep(runner.run(case, &KeyPath::from(["cases"]).index(index), suite.rbac));
    }
    errors.or(runner.result)
}

struct Runner<'r> {
    inputs: &'r Inputs,
    options: Options<'r>,
    cases: cases::Reader<'r>,
    result: SuiteResult,
}

impl Runner<'_> {
    fn run(&mut self, case: &format::Case, path: &KeyPath, with_rbac: bool) -> Result<()> {
        let origin = self.cases.origin();
        let with_rbac = case
            .rbac
            .unwrap_or(with_rbac || case.expect == Expect::RefusedByRbac);
        let server = &self.inputs.server;
        let asking = Asking {
            with_rbac,
            with_trace: self.options.with_coverage,
        };
        for (name, draft) in self
            .cases
            .writes(case, path, self.inputs, &mut self.result.warnings)?
            .drafts()
        {
            let answer = server
                .write(draft, asking, &mut self.result.warnings)?
                .settled(|| origin.value(path))?;
            self.result.coverage.record(&answer.outcome);
            for warning in answer.warnings() {
                self.result.warnings.push_once(warning);
            }
            let mut mismatch = None;
            if let Some(got) = judge::mismatch(case, &answer) {
                let traced = server.write(
                    draft,
                    Asking {
                        with_trace: true,
                        ..asking
                    },
                    &mut Problems::default(),
                )?;
                let explanation = (self.options.explain)(&traced);
                mismatch = Some(Mismatch {
                    place: origin.value(path),
                    expected: judge::expectation(case),
                    got,
                    explanation,
                });
            }
            self.result.cases.push(CaseResult {
                name: name.to_owned(),
                mismatch,
            });
        }
        Ok(())
    }
}

/// A path in a suite is relative to the suite's file.
fn beside(suite: &Document, path: &str) -> PathBuf {
    Path::new(suite.origin.file())
        .parent()
        .unwrap_or(Path::new(""))
        .join(path)
}

fn version_of(document: &Document) -> Option<i64> {
    document.value.at(&[VERSION_KEY]).as_i64()
}
