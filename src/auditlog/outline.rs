//! What can be told of a response without building all of it.

use serde::de::IgnoredAny;

use super::skim;
use super::write::Write;

#[derive(Default)]
pub(super) struct Outline {
    pub(super) kind: String,
    pub(super) metadata: OutlineMetadata,
}

#[derive(Default)]
pub(super) struct OutlineMetadata {
    pub(super) uid: String,
    pub(super) generation: Option<i64>,
    pub(super) resource_version: String,
    is_terminating: bool,
    has_finalizers: bool,
}

impl OutlineMetadata {
    fn read(json: &str) -> Option<Self> {
        let names = [
            "uid",
            "generation",
            "resourceVersion",
            "deletionTimestamp",
            "finalizers",
        ];
        let [uid, generation, version, deletion, finalizers] = skim::pick(json, names)?;
        let count = |list| {
            serde_json::from_str::<Vec<IgnoredAny>>(list)
                .ok()
                .map(|items| items.len())
        };
        Some(Self {
            uid: skim::text(uid)?.into_owned(),
            generation: skim::optional(skim::given(generation), |number| number.parse().ok())?,
            resource_version: skim::text(version)?.into_owned(),
            is_terminating: skim::given(deletion).is_some(),
            has_finalizers: skim::optional(skim::given(finalizers), count)? > Some(0),
        })
    }
}

impl Outline {
    /// A response that is absent, or is no Kubernetes object, has no kind.
    pub(super) fn of(write: &Write) -> Self {
        let response = write.response_body.as_ref();
        response
            .and_then(|body| Self::read(body.raw.text()))
            .unwrap_or_default()
    }

    fn read(json: &str) -> Option<Self> {
        let [kind, metadata] = skim::pick(json, ["kind", "metadata"])?;
        Some(Self {
            kind: skim::text(kind)?.into_owned(),
            metadata: skim::optional(skim::given(metadata), OutlineMetadata::read)?
                .unwrap_or_default(),
        })
    }

    /// A client can ask for less, and a delete or a scale is often answered with less.
    pub(super) fn is_whole_object(&self) -> bool {
        !matches!(
            &*self.kind,
            "" | "Status" | "Table" | "Scale" | "PartialObjectMetadata"
        )
    }

    pub(super) fn is_terminating(&self) -> bool {
        self.metadata.is_terminating
    }

    pub(super) fn is_gone(&self) -> bool {
        self.is_terminating() && !self.metadata.has_finalizers
    }
}
