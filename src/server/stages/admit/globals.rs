//! The types of the variables that every expression sees.
//!
//! Follows `BuildRequestType` and `BuildNamespaceType` in
//! `k8s.io/apiserver/pkg/admission/plugin/cel/compile.go`.

use std::sync::LazyLock;

use crate::cel::Type;

pub(super) static COMMON: LazyLock<[(&str, Type); 4]> = LazyLock::new(|| {
    [
        ("object", Type::Dyn),
        ("oldObject", Type::Dyn),
        ("request", request_type()),
        ("namespaceObject", namespace_type()),
    ]
});

const TEXT: Type = Type::String;

fn request_type() -> Type {
    let kind = Type::record(
        "kubernetes.GroupVersionKind",
        [("group", TEXT), ("version", TEXT), ("kind", TEXT)],
    );
    let resource = Type::record(
        "kubernetes.GroupVersionResource",
        [("group", TEXT), ("version", TEXT), ("resource", TEXT)],
    );
    let extra = Type::map(TEXT, Type::list(TEXT));
    let user = Type::record(
        "kubernetes.UserInfo",
        [
            ("username", TEXT),
            ("uid", TEXT),
            ("groups", Type::list(TEXT)),
            ("extra", extra),
        ],
    );
    Type::record(
        "kubernetes.AdmissionRequest",
        [
            ("kind", kind.clone()),
            ("resource", resource.clone()),
            ("subResource", TEXT),
            ("requestKind", kind),
            ("requestResource", resource),
            ("requestSubResource", TEXT),
            ("name", TEXT),
            ("namespace", TEXT),
            ("operation", TEXT),
            ("userInfo", user),
            ("dryRun", Type::Bool),
            ("options", Type::Dyn),
        ],
    )
}

fn namespace_type() -> Type {
    let metadata = Type::record(
        "kubernetes.NamespaceMetadata",
        [
            ("name", TEXT),
            ("generateName", TEXT),
            ("namespace", TEXT),
            ("labels", Type::map(TEXT, TEXT)),
            ("annotations", Type::map(TEXT, TEXT)),
            // Declared in capitals and stored in lower case, so it can never be read.
            ("UID", TEXT),
            ("creationTimestamp", Type::Timestamp),
            ("deletionGracePeriodSeconds", Type::Int),
            ("deletionTimestamp", Type::Timestamp),
            ("generation", Type::Int),
            ("resourceVersion", TEXT),
            ("finalizers", Type::list(TEXT)),
        ],
    );
    let condition = Type::record(
        "kubernetes.NamespaceCondition",
        [
            ("status", TEXT),
            ("type", TEXT),
            ("lastTransitionTime", Type::Timestamp),
            ("message", TEXT),
            ("reason", TEXT),
        ],
    );
    let spec = Type::record(
        "kubernetes.NamespaceSpec",
        [("finalizers", Type::list(TEXT))],
    );
    let status = Type::record(
        "kubernetes.NamespaceStatus",
        [("conditions", Type::list(condition)), ("phase", TEXT)],
    );
    Type::record(
        "kubernetes.Namespace",
        [("metadata", metadata), ("spec", spec), ("status", status)],
    )
}
