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
    body.json
        .map_at(&[])
        .insert("apiVersion".to_owned(), version.as_str().into());
    let by = match to.conversion() {
        Conversion::ApiVersionOnly => return Cow::Owned(body),
        Conversion::Webhook => "a conversion webhook",
        Conversion::BuiltIn => "the server's own conversion",
    };
    let cause = format!(
        "it reads the {kind} as `{version}`, which takes {by}; give the object in that version"
    );
    body.json
        .map_at(&[])
        .retain(|key, _| ["apiVersion", "kind", "metadata"].contains(&key.as_str()));
    Cow::Owned(Body {
        unseen: Some(Unseen {
            cause: cause.into(),
            differs: false,
        }),
        ..body
    })
}
