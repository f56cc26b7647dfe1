//! Plain JSON values, read and written by key.

pub(crate) type Json = serde_json::Value;
pub(crate) type JsonMap = serde_json::Map<String, Json>;

/// Reading and writing by key, where anything absent reads as empty.
pub(crate) trait JsonExt {
    fn at(&self, keys: &[&str]) -> &Json;
    /// The map under `keys`, created where it is absent or not a map.
    fn map_at(&mut self, keys: &[&str]) -> &mut JsonMap;

    /// The items of the list at a JSON pointer, to change in place.
    fn items_mut(&mut self, pointer: &str) -> &mut [Json];
    /// Sets each field of `defaults` that this map lacks, at any depth.
    fn fill(&mut self, defaults: Json);

    fn text_at(&self, keys: &[&str]) -> &str {
        self.at(keys).as_str().unwrap_or_default()
    }

    fn items_at(&self, keys: &[&str]) -> &[Json] {
        self.at(keys).as_array().map_or(&[], Vec::as_slice)
    }

    /// The items that are text.
    fn texts_at(&self, keys: &[&str]) -> impl Iterator<Item = &str> {
        self.items_at(keys).iter().filter_map(Json::as_str)
    }

    /// The entries of the map under `keys`.
    fn entries_at(&self, keys: &[&str]) -> impl Iterator<Item = (&String, &Json)> {
        self.at(keys).as_object().into_iter().flatten()
    }

    /// The kind of value, in the words of an error message.
    fn described(&self) -> &'static str {
        match self.at(&[]) {
            Json::Null => "null",
            Json::Bool(_) => "true or false",
            Json::Number(_) => "a number",
            Json::String(_) => "text",
            Json::Array(_) => "a list",
            Json::Object(_) => "a map",
        }
    }
}

impl JsonExt for Json {
    fn at(&self, keys: &[&str]) -> &Json {
        keys.iter()
            .try_fold(self, |value, key| value.get(key))
            .unwrap_or(&Json::Null)
    }

    fn map_at(&mut self, keys: &[&str]) -> &mut JsonMap {
        match (self, keys.split_first()) {
            (Json::Object(map), None) => map,
            (Json::Object(map), Some((key, rest))) => {
                map.entry(*key).or_insert(Json::Null).map_at(rest)
            }
            (other, _) => {
                *other = Json::Object(JsonMap::new());
                other.map_at(keys)
            }
        }
    }

    fn items_mut(&mut self, pointer: &str) -> &mut [Json] {
        self.pointer_mut(pointer)
            .and_then(Json::as_array_mut)
            .map_or(&mut [], Vec::as_mut_slice)
    }

    fn fill(&mut self, defaults: Json) {
        let (Json::Object(map), Json::Object(defaults)) = (self, defaults) else {
            return;
        };
        for (key, default) in defaults {
            match map.get_mut(&key) {
                Some(present) if !present.is_null() => present.fill(default),
                _ if default.is_null() => {}
                _ => drop(map.insert(key, default)),
            }
        }
    }
}
