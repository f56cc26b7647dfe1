//! The Go packages that the server's CEL leans on, where no crate gives the same answers.
//!
//! Each file names the package that it follows.

pub(super) mod fmt;
pub(super) mod layout;
pub(super) mod mail;
pub(super) mod netip;
pub(super) mod regexp;
pub(super) mod strconv;
pub(super) mod strfmt;
pub(super) mod time;
pub(super) mod url;
