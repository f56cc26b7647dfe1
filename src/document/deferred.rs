//! JSON that is built only if it is read. Most reviews are settled by who sent them, and building their objects takes
//! three times as long as checking them.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Json, Origin, Source};

#[derive(Clone, Debug, Default)]
pub(crate) struct Deferred {
    /// Where an object starts that was found to parse.
    written: Option<(Arc<Source>, usize)>,
    built: OnceLock<Json>,
}

impl Deferred {
    /// Does not build it.
    pub(crate) fn is_object(&self) -> bool {
        self.built
            .get()
            .map_or(self.written.is_some(), Json::is_object)
    }

    /// False only if nothing has read it.
    pub(crate) fn is_built(&self) -> bool {
        self.built.get().is_some()
    }

    fn build(&self) -> Option<Json> {
        let (source, start) = self.written.as_ref()?;
        Json::deserialize(&mut serde_json::Deserializer::from_str(
            &source.text()[*start..],
        ))
        .ok()
    }
}

impl From<Json> for Deferred {
    fn from(json: Json) -> Self {
        Self {
            written: None,
            built: json.into(),
        }
    }
}

impl Deref for Deferred {
    type Target = Json;

    fn deref(&self) -> &Json {
        self.built.get_or_init(|| self.build().unwrap_or_default())
    }
}

impl DerefMut for Deferred {
    #[expect(clippy::expect_used, reason = "`get_mut_or_init` is not stable")]
    fn deref_mut(&mut self) -> &mut Json {
        let _: &Json = self;
        self.built.get_mut().expect("it has just been built")
    }
}

/// What a field that holds an object is read as.
pub(crate) trait Deferrable: Default {
    /// `origin` is that of the document which it was read from.
    fn defer(self, origin: &Origin) -> Deferred;
}

impl Deferrable for Json {
    fn defer(self, _: &Origin) -> Deferred {
        self.into()
    }
}

impl Deferrable for Option<CheckedObject<'_>> {
    fn defer(self, origin: &Origin) -> Deferred {
        let source = origin.source();
        let written = self.and_then(|object| {
            let key_start = object.first_key.as_ptr().addr() - source.text().as_ptr().addr();
            Some((source.clone(), source.text()[..key_start].rfind('{')?))
        });
        Deferred {
            written,
            built: OnceLock::new(),
        }
    }
}

/// An object that would parse as [`Json`]. serde tells no positions, but a key that it lends lies in the text.
///
/// One with no key to lend is refused, and so is left to the caller's slower way of reading.
pub(crate) struct CheckedObject<'t> {
    first_key: &'t str,
}

impl<'t> Deserialize<'t> for CheckedObject<'t> {
    fn deserialize<D: Deserializer<'t>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(FirstKey)
    }
}

struct FirstKey;

impl<'t> Visitor<'t> for FirstKey {
    type Value = CheckedObject<'t>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'t>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let Some((first_key, Checked)) = map.next_entry::<&str, _>()? else {
            return Err(de::Error::invalid_length(0, &self));
        };
        Checked.visit_str::<M::Error>(first_key)?;
        Checked.visit_map(map)?;
        Ok(CheckedObject { first_key })
    }
}

/// Fails wherever [`Json`] could. `IgnoredAny` lets through deep nesting, a lone surrogate and a number out of range.
struct Checked;

impl<'t> Deserialize<'t> for Checked {
    fn deserialize<D: Deserializer<'t>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self)
    }
}

impl<'t> Visitor<'t> for Checked {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        if text.starts_with("$serde_json::") {
            return Err(E::custom(
                "serde_json gives such a key a meaning of its own",
            ));
        }
        Ok(self)
    }

    fn visit_seq<S: SeqAccess<'t>>(self, mut items: S) -> Result<Self, S::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<M: MapAccess<'t>>(self, mut map: M) -> Result<Self, M::Error> {
        while map.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second item of an array, so that it does not start the text.
    fn deferred(object: &str) -> Option<Deferred> {
        let source = Source::new("a.json".into(), 1, format!(r#"[{{"é{{": 1}}, {object} ]"#));
        let (_, checked): (Json, Option<CheckedObject<'_>>) =
            serde_json::from_str(source.text()).ok()?;
        Some(checked.defer(&Origin::new(source.clone(), 0..source.text().len())))
    }

    #[test]
    fn it_is_built_as_it_would_have_been_at_once() {
        for object in [
            "null",
            r#"{"":null}"#,
            "{ \n \"{a\" : [1, -2, 3.5e1, true, \"\\ud83d\\ude00\"], \"b\\n\": {} }",
            r#"{"a":1,"a":2}"#,
        ] {
            let (deferred, json) = (
                deferred(object).unwrap(),
                serde_json::from_str::<Json>(object).unwrap(),
            );
            assert_eq!(deferred.is_object(), json.is_object());
            assert!(!deferred.is_built());
            assert_eq!(*deferred, json);
        }
    }

    #[test]
    fn what_could_fail_later_is_refused_at_once() {
        let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(200), "]".repeat(200));
        for object in [
            &deep,
            r#"{"a":1e999}"#,
            r#"{"a":"\ud800"}"#,
            r#"{"a":{"b":1,}}"#,
            r#"{"$serde_json::private::RawValue":1}"#,
            r#"{"a":{"$serde_json::private::RawValue":1}}"#,
        ] {
            assert!(serde_json::from_str::<Json>(object).is_err(), "{object}");
            assert!(deferred(object).is_none(), "{object}");
        }
    }
}
