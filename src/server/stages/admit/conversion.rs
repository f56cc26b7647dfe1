//! An object in the version that a policy asks for.
//!
//! Follows `k8s.io/apiserver/pkg/admission/conversion.go`.

use std::borrow::Cow;

use crate::cel::Unseen;
use crate::document::JsonExt;
use crate::server::request::Body;
use crate::server::served::{Conversion, Served};

/// `body` as the version that the policy asks for. What only the server can convert becomes unseen.
pub(super) fn converted<'b>(body: &'b Body, to: &Served) -> Cow<'b, Body> {
    let (kind, version) = (&to.kind.kind, to.kind.api_version());
    if body.json.is_null() || body.json.text_at(&["apiVersion"]) == version {
        return Cow::Borrowed(body);
    }
    let mut body = body.clone();
    let parts = body.json.map_at(&[]);
    parts.insert("apiVersion".to_owned(), version.as_str().into());
    let by = match to.conversion() {
        Conversion::ApiVersionOnly => return Cow::Owned(body),
        Conversion::Webhook => "a conversion webhook",
        Conversion::BuiltIn => "the server's own conversion",
    };
    let cause = format!(
        "it reads the {kind} as `{version}`, which takes {by}; give the object in that version"
    );
    // No conversion may change these.
    parts.retain(|key, _| ["apiVersion", "kind", "metadata"].contains(&key.as_str()));
    Cow::Owned(Body {
        unseen: Some(Unseen {
            cause: cause.into(),
            differs: false,
        }),
        ..body
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::stages::testing::{manifest, value};
    use crate::server::{GroupVersionKind, Kinds};

    #[test]
    fn of_what_only_the_server_can_convert_only_the_metadata_is_known() {
        let (kinds, kind) = (Kinds::default(), "HorizontalPodAutoscaler");
        let to = kinds
            .find(&GroupVersionKind::new("autoscaling/v1", kind))
            .unwrap();
        let body = Body::from(value(&manifest("autoscaling/v2", kind, "spec: {}")));
        let found = converted(&body, to);
        assert_eq!(*found.json, value(&manifest("autoscaling/v1", kind, "{}")));
        assert!(found.unseen.is_some());
        assert!(converted(&Body::default(), to).unseen.is_none());
    }
}
