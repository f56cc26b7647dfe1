//! Fills a cluster from the objects that the user declares, each as the server would have stored it.
//!
//! No upstream file matches it: a real server reads these from etcd.

use super::cluster::Cluster;
use super::crd::Crd;
use super::group_version::GroupVersionKind;
use super::mutator::Mutator;
use super::profile::Profile;
use super::stages::fetch;
use crate::document::{Code, Document, JsonExt, KeyPath, Problems, Result};

impl Cluster {
    pub(crate) fn new(
        profile: &'static Profile,
        crds: Vec<Crd>,
        state: Vec<Document>,
        warnings: &mut Problems,
    ) -> Result<Self> {
        let mut cluster = Self::empty(profile);
        let declared = Crd::find_all(
            state
                .iter()
                .filter(|document| Crd::is_one(document))
                .cloned(),
        )?;
        for crd in crds.into_iter().chain(declared) {
            cluster.kinds.add(crd);
        }
        let mut errors = Problems::default();
        for document in state {
            errors.keep(cluster.add(document, warnings));
        }
        errors.or(cluster)
    }

    fn add(&mut self, mut document: Document, warnings: &mut Problems) -> Result<()> {
        if document.kind().is_empty() || document.value.text_at(&["apiVersion"]).is_empty() {
            let error = document.error(
                Code::NotAnObject,
                KeyPath::ROOT,
                "this is not a Kubernetes object",
            );
            return Err(error
                .help("the state holds objects with `apiVersion` and `kind`")
                .into());
        }
        let kind = GroupVersionKind::new(document.value.text_at(&["apiVersion"]), document.kind());
        if let Some(served) = self.kinds.find(&kind).filter(|_| !Crd::is_one(&document)) {
            document.value = fetch::stored(&document, served, &self.kinds, warnings)?;
        }
        if kind.group == "rbac.authorization.k8s.io" {
            self.rbac.add(&document)?;
        }
        self.mutators.extend(Mutator::read(&document));
        self.store(kind, document.value);
        Ok(())
    }
}
