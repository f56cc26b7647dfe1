//! Finds the tokens of JSON without blanks, 64 bytes at a time, and checks its strings and scalars.

use serde::de::IgnoredAny;
use wide::u8x32;

pub(super) const BLOCK_BYTES: usize = 64;

/// A bit for each byte of a block. The lowest is for the first.
pub(super) type Places = u64;

/// The positions in the text of `places`, in the block at `start`.
pub(super) fn positions(start: usize, mut places: Places) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (places != 0).then(|| start + places.trailing_zeros() as usize)?;
        places &= places - 1;
        Some(first)
    })
}

/// Moves the places of each block in turn one byte on, the last of them into the next block.
#[derive(Default)]
pub(super) struct Shift(pub(super) Places);

impl Shift {
    pub(super) fn after(&mut self, places: Places) -> Places {
        places << 1 | std::mem::replace(&mut self.0, places >> (BLOCK_BYTES - 1))
    }
}

/// Of one block. Nothing inside a string is among them.
pub(super) struct Tokens {
    pub(super) opening_brackets: Places,
    pub(super) closing_brackets: Places,
    pub(super) colons: Places,
    pub(super) commas: Places,
    pub(super) quotes: Places,
    /// The first byte of each key and value.
    pub(super) starts: Places,
}

/// What one block leaves for the next.
#[derive(Default)]
pub(super) struct Lexer {
    is_in_string: bool,
    escapes_next: bool,
    scalars: Shift,
}

impl Lexer {
    /// Of the block at `start`. `None` if it has a control character, a bad escape or a bad scalar.
    #[inline(always)]
    pub(super) fn tokens(&mut self, text: &[u8], start: usize) -> Option<Tokens> {
        let block = Block::first_of(&text[start..]);
        let escaped = if self.escapes_next || block.has_backslash_or_control() {
            self.escaped(&block, text, start)?
        } else {
            0
        };
        let quotes = block.places_of(b'"') & !escaped;
        let strings = self.strings(quotes);
        let outside = !(strings | quotes) & block.used;
        let opening_brackets = block.places_of_either(b'{', b'[') & outside;
        let closing_brackets = block.places_of_either(b'}', b']') & outside;
        let (colons, commas) = (
            block.places_of(b':') & outside,
            block.places_of(b',') & outside,
        );
        let scalars = outside & !(opening_brackets | closing_brackets | colons | commas);
        let scalar_starts = scalars & !self.scalars.after(scalars);

        for at in positions(start, scalar_starts) {
            check_scalar(&text[at..])?;
        }
        let starts = quotes & strings | opening_brackets | scalar_starts;
        Some(Tokens {
            opening_brackets,
            closing_brackets,
            colons,
            commas,
            quotes,
            starts,
        })
    }

    /// The places after a backslash that is not itself escaped.
    #[inline(always)]
    fn escaped(&mut self, block: &Block, text: &[u8], start: usize) -> Option<Places> {
        if block.places_where(is_control) != 0 {
            return None;
        }
        let mut escaped = u128::from(self.escapes_next);
        for at in positions(0, block.places_of(b'\\')) {
            if escaped >> at & 1 == 0 {
                check_escape(&text[start + at + 1..])?;
                escaped |= 2 << at;
            }
        }
        self.escapes_next = escaped >> BLOCK_BYTES == 1;
        Some(escaped as Places)
    }

    /// From each opening quote up to the closing one: the places where the count of quotes is odd.
    #[inline(always)]
    fn strings(&mut self, quotes: Places) -> Places {
        let mut odd = quotes;
        for distance in [1, 2, 4, 8, 16, 32] {
            odd ^= odd << distance;
        }
        let strings = odd ^ if self.is_in_string { Places::MAX } else { 0 };
        self.is_in_string = strings >> (BLOCK_BYTES - 1) == 1;
        strings
    }
}

/// `text` follows a backslash.
fn check_escape(text: &[u8]) -> Option<()> {
    match text {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(()),
        [b'u', rest @ ..] => rest
            .first_chunk::<4>()?
            .iter()
            .all(u8::is_ascii_hexdigit)
            .then_some(()),
        _ => None,
    }
}

fn ends_a_scalar(byte: &u8) -> bool {
    matches!(byte, b',' | b'}' | b']')
}

/// All of `text` up to the next comma or closing bracket must be one number, `true`, `false` or `null`.
#[inline(always)]
fn check_scalar(text: &[u8]) -> Option<()> {
    let digits = text.iter().position(|byte| !byte.is_ascii_digit())?;
    if ends_a_scalar(&text[digits]) {
        (digits == 1 || text[0] != b'0').then_some(())
    } else {
        check_word(text)
    }
}

fn check_word(text: &[u8]) -> Option<()> {
    match text.split(ends_a_scalar).next()? {
        b"true" | b"false" | b"null" => Some(()),
        word if word.contains(&b' ') => None,
        word => serde_json::from_slice::<IgnoredAny>(word).ok().map(drop),
    }
}

#[inline(always)]
fn is_control(bytes: u8x32) -> u8x32 {
    bytes.min(u8x32::splat(0x1f)).simd_eq(bytes)
}

struct Block {
    halves: [u8x32; 2],
    /// The rest lies past the end of the text.
    used: Places,
}

impl Block {
    #[inline(always)]
    fn first_of(text: &[u8]) -> Self {
        let of = |bytes: &[u8; BLOCK_BYTES], used| Self {
            halves: [0, 1].map(|half| u8x32::from_array(bytes.as_chunks().0[half])),
            used,
        };
        if let Some(whole) = text.first_chunk() {
            return of(whole, Places::MAX);
        }
        let mut padded = [b' '; BLOCK_BYTES];
        padded[..text.len()].copy_from_slice(text);
        of(&padded, (1 << text.len()) - 1)
    }

    #[inline(always)]
    fn places_where(&self, test: impl Fn(u8x32) -> u8x32) -> Places {
        let [low, high] = self.halves;
        Places::from(test(low).to_bitmask()) | Places::from(test(high).to_bitmask()) << 32
    }

    #[inline(always)]
    fn places_of(&self, byte: u8) -> Places {
        self.places_where(|half| half.simd_eq(u8x32::splat(byte)))
    }

    /// The two must differ in one bit.
    #[inline(always)]
    fn places_of_either(&self, one: u8, other: u8) -> Places {
        self.places_where(|half| {
            (half | u8x32::splat(one ^ other)).simd_eq(u8x32::splat(one | other))
        })
    }

    #[inline(always)]
    fn has_backslash_or_control(&self) -> bool {
        let ([low, high], backslash) = (self.halves, u8x32::splat(b'\\'));
        (is_control(low.min(high)) | low.simd_eq(backslash) | high.simd_eq(backslash)).any()
    }
}
