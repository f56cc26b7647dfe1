//! The objects that `eval` and `audit` ask about: any number of them, read one at a time.

use std::path::PathBuf;

use regex::bytes::Regex;

use super::Inputs;
use crate::document::{
    self, Chunk, Code, Document, JsonExt, Previewed, Problem, Problems, Result, Search, Strays,
};
use crate::server::admit::Policies;
use crate::server::{Cluster, Crd};

pub(crate) struct Objects {
    files: Vec<Previewed>,
    sieve: Sieve,
}

#[derive(Clone)]
pub(crate) struct Sieve {
    search: Search,
    strays: Strays,
    /// For an object that names none.
    namespace: Option<String>,
}

/// What the documents of one chunk came to.
#[derive(Default)]
pub(crate) struct Part<T> {
    pub(crate) found: T,
    pub(crate) warnings: Problems,
    /// They end the work on one document, and not the run.
    pub(crate) errors: Problems,
}

impl Sieve {
    pub(crate) fn new(search: &Search, strays: Strays, namespace: Option<String>) -> Self {
        Self {
            search: search.clone(),
            strays,
            namespace,
        }
    }

    /// `None` for a document that is skipped.
    pub(crate) fn object(
        &self,
        document: Document,
        warnings: &mut Problems,
    ) -> Result<Option<Document>> {
        let mut object = self.search.object(document, self.strays, warnings)?;
        if let (Some(object), Some(namespace)) = (&mut object, &self.namespace)
            && object.value.at(&["metadata"]).is_object()
            && object.value.text_at(&["metadata", "namespace"]).is_empty()
        {
            object
                .value
                .map_at(&["metadata"])
                .insert("namespace".to_owned(), namespace.as_str().into());
        }
        Ok(object)
    }

    /// All at once, for files that are looked up rather than walked through.
    pub(crate) fn read_all(
        &self,
        paths: &[PathBuf],
        warnings: &mut Problems,
    ) -> Result<Vec<Document>> {
        let mut objects = Vec::new();
        for file in self.search.object_files(paths, warnings)? {
            for object in self.search.objects_in(&file, self.strays, warnings)? {
                objects.extend(self.object(object, warnings)?);
            }
        }
        Ok(objects)
    }
}

impl Objects {
    pub(crate) fn find(paths: &[PathBuf], sieve: Sieve, warnings: &mut Problems) -> Result<Self> {
        let files = sieve.search.object_files(paths, warnings)?;
        let files = files
            .into_iter()
            .map(Previewed::new)
            .collect::<Result<_>>()?;
        Ok(Self { files, sieve })
    }

    /// Puts the CRDs, Namespaces and params among the objects into the cluster, as applying them together would.
    pub(crate) fn share_context(
        &mut self,
        inputs: &mut Inputs,
        warnings: &mut Problems,
    ) -> Result<()> {
        let server = &mut inputs.server;
        let mentions_context = kinds_pattern(&server.policies)?;
        let (mut context, mut has_others) = (Vec::new(), false);
        for file in &mut self.files {
            // A bad chunk is reported in its turn. A review stands alone, and they come by the million.
            for chunk in file
                .preview()
                .flatten()
                .take_while(|chunk| !is_review(chunk))
            {
                has_others |= !context.is_empty();
                if !mentions_context.is_match(chunk.bytes()) {
                    has_others = true;
                    continue;
                }
                for object in chunk.by_item().flat_map(|item| self.sieve.quietly(item)) {
                    has_others |=
                        !context.is_empty() || !Cluster::is_context(&object, &server.policies);
                    context.extend(
                        Some(object).filter(|object| Cluster::is_context(object, &server.policies)),
                    );
                }
            }
        }
        // An object does not exist yet when it is itself created.
        if has_others {
            server.cluster.adopt(context, warnings);
            let kinds = &inputs.server.cluster.kinds;
            warnings.extend_once(
                inputs
                    .plan()
                    .into_iter()
                    .flat_map(|plan| plan.unprotected(kinds)),
            );
        }
        Ok(())
    }

    /// Gives `sink` what `work` makes of each chunk, in order and on every core.
    pub(crate) fn for_each<T: Default>(
        self,
        work: impl Fn(Chunk, &Sieve, &mut Part<T>) -> Result<()> + Sync,
        sink: impl FnMut(Part<T>) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { files, sieve } = self;
        let in_folders = Sieve {
            strays: Strays::Skip,
            ..sieve.clone()
        };
        let chunks = files.into_iter().flat_map(|file| {
            let (path, is_discovered) = (file.file.path.clone(), file.file.discovered);
            let is_blank = |chunk: &Result<Chunk>| chunk.as_ref().is_ok_and(Chunk::is_blank);
            let mut chunks = file.into_chunks().skip_while(is_blank).peekable();
            if chunks.peek().is_none() {
                sieve.search.skip(Search::EMPTY, path);
            }
            let sieve = if is_discovered { &in_folders } else { &sieve };
            chunks.flat_map(by_item).map(move |chunk| (chunk, sieve))
        });
        document::map_in_order(
            chunks,
            |(chunk, _)| chunk.as_ref().map_or(0, Chunk::size),
            |(chunk, sieve)| {
                let mut part = Part::default();
                let done = chunk.and_then(|chunk| work(chunk, sieve, &mut part));
                part.errors.keep(done);
                part
            },
            sink,
        )
    }
}

impl Sieve {
    fn quietly(&self, chunk: Chunk) -> Vec<Document> {
        let mut unheard = Problems::default();
        let documents = chunk.manifests(&mut unheard).unwrap_or_default();
        documents
            .into_iter()
            .flat_map(|document| self.object(document, &mut unheard))
            .flatten()
            .collect()
    }
}

fn by_item(chunk: Result<Chunk>) -> Box<dyn Iterator<Item = Result<Chunk>> + Send> {
    match chunk {
        Ok(chunk) => Box::new(chunk.by_item().map(Ok)),
        Err(problems) => Box::new(std::iter::once(Err(problems))),
    }
}

fn is_review(chunk: &Chunk) -> bool {
    #[derive(serde::Deserialize)]
    struct Typed {
        kind: String,
    }
    serde_json::from_slice(chunk.bytes()).is_ok_and(|Typed { kind }| kind == "AdmissionReview")
}

/// Only saves parsing every document twice: what it matches is parsed, and judged by its real kind.
fn kinds_pattern(policies: &Policies) -> Result<Regex, Problem> {
    let kinds = policies.param_kinds().chain(["Namespace", Crd::KIND]);
    let kinds: Vec<_> = kinds.map(regex::escape).collect();
    Regex::new(&format!(
        r#"(?-u)kind["' ]*:[\s"']*(?:{})"#,
        kinds.join("|")
    ))
    .map_err(|error| {
        Problem::error(
            Code::OverLimit,
            format!("the policies have too many kinds of param: {error}"),
        )
    })
}
