//! The one function that only a mutation may call.
//!
//! Follows `k8s.io/apiserver/pkg/cel/library/jsonpatch.go`.

use crate::cel::function::Shape::Text;
use crate::cel::function::{Function, function};
use crate::cel::value::Value as V;

pub(in crate::cel) const ESCAPE_KEY: &str = "jsonpatch.escapeKey";

pub(super) const FUNCTIONS: &[Function] = &[function(
    ESCAPE_KEY,
    &[(&[Text], Text)],
    run!([V::String(key)] => key.replace('~', "~0").replace('/', "~1")),
)];
