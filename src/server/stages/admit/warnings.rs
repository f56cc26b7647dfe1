//! The warnings that survive as HTTP headers: no duplicates, no control characters, and a bound on
//! their length.
//!
//! Follows `k8s.io/apiserver/pkg/endpoints/filters/warning.go`.

const TOTAL_CHARACTERS: usize = 4096;
const CUT_CHARACTERS: usize = 256;

pub(super) fn as_headers(warnings: impl Iterator<Item = String>) -> Vec<String> {
    let mut recorder = Recorder::default();
    for warning in warnings {
        recorder.add(warning);
    }
    recorder.headers
}

#[derive(Default)]
struct Recorder {
    /// As they were given.
    seen: Vec<String>,
    headers: Vec<String>,
    /// In `headers`.
    characters: usize,
    is_cutting: bool,
}

impl Recorder {
    fn add(&mut self, warning: String) {
        let is_full = self.is_cutting && self.characters >= TOTAL_CHARACTERS;
        if is_full || self.seen.contains(&warning) {
            return;
        }
        self.write(&warning);
        self.seen.push(warning);
        if !self.is_cutting && self.characters > TOTAL_CHARACTERS {
            self.start_cutting();
        }
    }

    /// Once the whole is too long, the server writes each warning again, cut short.
    fn start_cutting(&mut self) {
        let seen = std::mem::take(&mut self.seen);
        *self = Self {
            is_cutting: true,
            ..Self::default()
        };
        for warning in &seen {
            self.write(warning);
        }
        self.seen = seen;
    }

    fn write(&mut self, warning: &str) {
        let header = if self.is_cutting {
            warning.chars().take(CUT_CHARACTERS).collect()
        } else {
            warning.to_owned()
        };
        if !header.contains(char::is_control) {
            self.characters += header.chars().count();
            self.headers.push(header);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_and_a_line_break_are_dropped() {
        let warnings = ["a", "b\nc", "a", "d"].map(str::to_owned);
        assert_eq!(as_headers(warnings.into_iter()), ["a", "d"]);
    }

    #[test]
    fn past_the_total_each_is_cut_and_then_no_more_are_taken() {
        for (count, kept, length) in [(4, 4, 1000), (5, 5, 256), (30, 16, 256)] {
            let headers = as_headers((0..count).map(|number| format!("{number:é<1000}")));
            let lengths: Vec<_> = headers.iter().map(|one| one.chars().count()).collect();
            assert_eq!(lengths, vec![length; kept]);
        }
    }
}
