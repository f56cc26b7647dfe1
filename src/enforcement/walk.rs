//! CEL that visits each value at a guardrail's `field`, through any lists on the way.

use serde::Serialize;

use super::paths;
use super::values::FieldPath;
use crate::cel::quote;

/// Between `open` and `close` the template says what is wrong with `value`, or `''`. The whole gives a list of those
/// texts.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Walk {
    pub(crate) path: String,
    /// The variable that holds `start`.
    variable: String,
    /// The value at the path, or the first list on the way.
    start: String,
    open: String,
    close: String,
}

impl Walk {
    /// Their variables are `stem1`, `stem2` and so on. The values' rules have refused a text that is no path.
    pub(super) fn of_each(stem: &str, texts: &[String]) -> Vec<Self> {
        let mut walks = Vec::new();
        for path in texts.iter().flat_map(|text| text.parse::<FieldPath>()) {
            walks.push(Self::new(&path, format!("{stem}{}", walks.len() + 1)));
        }
        walks
    }

    fn new(path: &FieldPath, variable: String) -> Self {
        let runs = path.runs();
        let mut runs = runs.iter();
        let start = paths::read_object("object", runs.next().map_or(&[], Vec::as_slice));
        let list_count = runs.len();
        let absent = quote(&format!("must specify {path}"));

        let mut found = format!("variables.{variable}");
        let (mut open, mut close) = (String::new(), ")".to_owned());
        for (keys, depth) in runs.zip(1..) {
            let item = item_name(depth);
            open += &format!(
                "{found} == null ? [] :\ntype({found}) != list ? [{absent}] :\n{found}.map({item}, "
            );
            found = paths::read(&item, keys);
            if depth < list_count {
                // An inner list gives a list of texts, and its item of the outer list keeps the first.
                open += "(\n";
                close += ").filter(problem, problem != '')[?0].orValue(''))";
            }
        }
        if list_count == 0 {
            open += &format!("[{found}].map(value,");
        } else {
            open += &format!("{found}).map(value,");
        }
        Self {
            path: path.to_string(),
            variable,
            start,
            open,
            close,
        }
    }
}

fn item_name(depth: usize) -> String {
    if depth == 1 {
        return "item".to_owned();
    }
    format!("item{depth}")
}
