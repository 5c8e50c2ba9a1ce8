//! Reads the characters of a JSON string byte by byte, through UTF-8 and escapes.

use std::ops::RangeInclusive;

/// A range of characters, without surrogates.
pub(crate) type Codes = RangeInclusive<u32>;

/// The most bytes in one run of whitespace.
pub(crate) const LONGEST_GAP: u8 = 64;

const SHORT: [(u8, u8); 7] = [
    (b'"', b'"'),
    (b'\\', b'\\'),
    (b'b', 8),
    (b'f', 12),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
];

#[inline]
pub(crate) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

/// The characters whose UTF-8 starts with `byte`, if there are any.
pub(crate) fn codes_starting(byte: u8) -> Option<Codes> {
    match byte {
        ..0x80 => Some(byte.into()..=byte.into()),
        0xC2..=0xF4 => Some(Pending::lead(byte).utf8_codes()),
        _ => None,
    }
}

/// Fixes the one plain spelling of each character: itself where that is possible, else a short
/// escape, else `\u` and lowercase digits.
#[derive(Clone, Debug)]
pub(crate) struct Escapes {
    raw: [bool; 256],
    /// The characters whose plain spelling starts with `\u`.
    numbered: Vec<Codes>,
}

impl Escapes {
    /// A character is escaped if `writable` denies its first byte.
    pub fn new(writable: impl Fn(u8) -> bool) -> Self {
        let (mut raw, mut numbered) = ([false; 256], vec![0..=7, 11..=11, 14..=31]);
        for byte in (b' '..=0xF4).filter(|byte| !b"\"\\\xC0\xC1".contains(byte)) {
            raw[usize::from(byte)] = writable(byte);
            numbered.extend(codes_starting(byte).filter(|_| !writable(byte)));
        }
        Self { raw, numbered }
    }

    /// Whether `byte` of a character's UTF-8 stands for itself.
    #[inline]
    pub fn is_raw(&self, byte: u8) -> bool {
        self.raw[usize::from(byte)]
    }

    /// Appends the plain spelling of `text`.
    pub fn write(&self, text: &str, out: &mut Vec<u8>) {
        for (at, c) in text.char_indices() {
            let bytes = &text.as_bytes()[at..at + c.len_utf8()];
            if self.is_raw(bytes[0]) {
                out.extend(bytes);
            } else if let Some(&(letter, _)) = SHORT.iter().find(|short| short.1 == bytes[0]) {
                out.extend([b'\\', letter]);
            } else {
                let mut units = [0; 2];
                out.extend(
                    c.encode_utf16(&mut units)
                        .iter()
                        .flat_map(|unit| format!("\\u{unit:04x}").into_bytes()),
                );
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Stage {
    #[default]
    Clear,
    /// Inside a UTF-8 sequence of two, three or four bytes.
    Two,
    Three,
    Four,
    Backslash,
    /// Among the digits of `\u`.
    Unit,
    /// After a high surrogate, then after its partner's backslash, then among that one's digits.
    High,
    HighBackslash,
    Low,
}

/// The part of a character that has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Pending {
    stage: Stage,
    /// The continuation bytes or digits still to come.
    left: u8,
    /// Whether a digit was uppercase.
    odd: bool,
    /// The bits so far. Those of a low surrogate follow the ten that its partner gave.
    code: u32,
}

pub(crate) enum Read {
    Char { code: u32, plain: bool },
    Partial,
    Quote,
}

impl Pending {
    fn lead(byte: u8) -> Self {
        let (stage, left, bits) = match byte {
            ..0xE0 => (Stage::Two, 1, 0x1F),
            0xE0..0xF0 => (Stage::Three, 2, 0x0F),
            _ => (Stage::Four, 3, 0x07),
        };
        Self { stage, left, odd: false, code: u32::from(byte & bits) }
    }

    #[inline]
    pub fn is_clear(self) -> bool {
        self.stage == Stage::Clear
    }

    pub fn is_escape(self) -> bool {
        !matches!(self.stage, Stage::Clear | Stage::Two | Stage::Three | Stage::Four)
    }

    /// The first byte of a character that is being written as itself.
    #[inline]
    pub fn first_byte(self) -> Option<u8> {
        let (marker, len) = match self.stage {
            Stage::Two => (0xC0, 2),
            Stage::Three => (0xE0, 3),
            Stage::Four => (0xF0, 4),
            _ => return None,
        };
        Some(marker | (self.code >> (6 * (len - 1 - self.left))) as u8)
    }

    /// A number that tells this from every other state.
    #[inline]
    pub fn bits(self) -> u32 {
        self.code << 8 | (self.stage as u32) << 4 | u32::from(self.left) << 1 | u32::from(self.odd)
    }

    /// Reads one byte, unless no string can have it here.
    #[inline]
    pub fn read(&mut self, byte: u8, escapes: &Escapes) -> Option<Read> {
        if self.is_clear() && byte < 0x80 && escapes.is_raw(byte) {
            return Some(Read::Char { code: byte.into(), plain: true });
        }
        self.read_other(byte, escapes)
    }

    fn read_other(&mut self, byte: u8, escapes: &Escapes) -> Option<Read> {
        match (self.stage, byte) {
            (Stage::Clear, b'"') => return Some(Read::Quote),
            (Stage::Clear, b'\\') => self.stage = Stage::Backslash,
            (Stage::Clear, 0xC2..) if escapes.is_raw(byte) => *self = Self::lead(byte),
            (Stage::Two | Stage::Three | Stage::Four, 0x80..0xC0) => {
                (self.code, self.left) = (self.code << 6 | u32::from(byte & 0x3F), self.left - 1);
                if self.utf8_codes().is_empty() {
                    return None;
                } else if self.left == 0 {
                    return Some(Read::Char { code: std::mem::take(self).code, plain: true });
                }
            }
            (Stage::Backslash, b'u') => (self.stage, self.left) = (Stage::Unit, 4),
            (Stage::Backslash, _) => {
                let code =
                    if byte == b'/' { byte } else { SHORT.iter().find(|short| short.0 == byte)?.1 };
                *self = Self::default();
                return Some(Read::Char { code: code.into(), plain: byte != b'/' });
            }
            (Stage::High, b'\\') => self.stage = Stage::HighBackslash,
            (Stage::HighBackslash, b'u') => (self.stage, self.left) = (Stage::Low, 4),
            (Stage::Unit | Stage::Low, _) => return self.read_digit(byte, escapes),
            _ => return None,
        }
        Some(Read::Partial)
    }

    fn read_digit(&mut self, byte: u8, escapes: &Escapes) -> Option<Read> {
        self.code = self.code << 4 | char::from(byte).to_digit(16)?;
        self.left -= 1;
        self.odd |= byte.is_ascii_uppercase();
        let first = self.escaped_codes().into_iter().find(|codes| !codes.is_empty())?;
        if self.left > 0 {
            return Some(Read::Partial);
        } else if self.stage == Stage::Unit && *first.start() > 0xFFFF {
            (self.stage, self.code) = (Stage::High, self.code & 0x3FF);
            return Some(Read::Partial);
        }
        let (code, odd) = (*first.start(), std::mem::take(self).odd);
        Some(Read::Char {
            code,
            plain: !odd && escapes.numbered.iter().any(|codes| codes.contains(&code)),
        })
    }

    fn utf8_codes(self) -> Codes {
        let low = self.code << (6 * self.left);
        let (floor, ceiling) = match self.stage {
            Stage::Two => (0x80, 0x7FF),
            Stage::Three if low & 0xF000 == 0xD000 => (0xD000, 0xD7FF),
            Stage::Three => (0x800, 0xFFFF),
            _ => (0x1_0000, 0x10_FFFF),
        };
        low.max(floor)..=(low | ((1 << (6 * self.left)) - 1)).min(ceiling)
    }

    /// The characters that a `\u` escape can still become. Some of the ranges are empty.
    fn escaped_codes(self) -> [Codes; 3] {
        let digits = if matches!(self.stage, Stage::Unit | Stage::Low) { self.left } else { 4 };
        let start = self.code << (4 * digits);
        let (low, high) = (start & 0xFFFF, (start & 0xFFFF) | ((1 << (4 * digits)) - 1));
        let within = |floor: u32, ceiling: u32| low.max(floor)..=high.min(ceiling);
        let none = || within(1, 0);
        let pair = |high: u32, low: u32| 0x1_0000 + ((high & 0x3FF) << 10 | low & 0x3FF);
        if matches!(self.stage, Stage::Backslash | Stage::Unit) {
            let highs = within(0xD800, 0xDBFF);
            let pairs = if highs.is_empty() {
                none()
            } else {
                pair(*highs.start(), 0)..=pair(*highs.end(), 0x3FF)
            };
            return [within(0, 0xD7FF), within(0xE000, 0xFFFF), pairs];
        }
        let lows = within(0xDC00, 0xDFFF);
        let pairs = if lows.is_empty() {
            none()
        } else {
            pair(start >> 16, *lows.start())..=pair(start >> 16, *lows.end())
        };
        [pairs, none(), none()]
    }

    /// Whether `wanted` holds for some range of the characters that this can still become, and
    /// with `plain` set, become in their plain spelling.
    pub fn may_become(
        self,
        plain: bool,
        escapes: &Escapes,
        mut wanted: impl FnMut(Codes) -> bool,
    ) -> bool {
        if !self.is_escape() {
            return wanted(self.utf8_codes());
        }
        let mut wanted = |codes: Codes| !codes.is_empty() && wanted(codes);
        if !plain {
            return self.escaped_codes().into_iter().any(wanted);
        }
        let overlap = |a: &Codes, b: &Codes| *a.start().max(b.start())..=*a.end().min(b.end());
        (self.stage == Stage::Backslash
            && SHORT.iter().any(|&(_, code)| wanted(code.into()..=code.into())))
            || (!self.odd
                && self
                    .escaped_codes()
                    .iter()
                    .any(|a| escapes.numbered.iter().any(|b| wanted(overlap(a, b)))))
    }

    /// One state for all those that take the same bytes, whichever character results.
    pub fn blurred(self) -> Self {
        let lead = |left: u8| Self::lead([0xC2, 0xE1, 0xF1][usize::from(left) - 1]);
        let code = match (self.stage, self.left) {
            (Stage::Two | Stage::Three | Stage::Four, left) => {
                let codes = self.utf8_codes();
                return if codes.end() - codes.start() + 1 == 1 << (6 * left) {
                    lead(left)
                } else {
                    self
                };
            }
            (Stage::Clear, _) => return self,
            (Stage::Unit, left) if self.code << (4 * left) & 0xF800 == 0xD800 => {
                0xD800 >> (4 * left)
            }
            (Stage::Unit, 3) if self.code == 0xD => 0xD,
            (Stage::Low, left) => 0xDC00 >> (4 * left),
            _ => 0,
        };
        Self { code, odd: false, ..self }
    }

    /// The bytes that may continue a character that is partly read.
    pub fn continuations(self) -> impl Iterator<Item = u8> {
        let (listed, wide): (&[u8], _) = match self.stage {
            Stage::Backslash => (b"\"\\nrtbf/u", false),
            Stage::Unit | Stage::Low => (b"0123456789abcdefABCDEF", false),
            Stage::High => (b"\\", false),
            Stage::HighBackslash => (b"u", false),
            _ => (b"", true),
        };
        listed.iter().copied().chain(0x80..if wide { 0xC0 } else { 0x80 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The characters of a whole text, and whether all were plain.
    fn decode(bytes: &[u8], escapes: &Escapes) -> Option<(String, bool)> {
        let (mut pending, mut text, mut all_plain) = (Pending::default(), String::new(), true);
        for &byte in bytes {
            match pending.read(byte, escapes)? {
                Read::Char { code, plain } => {
                    text.push(char::from_u32(code).unwrap());
                    all_plain &= plain;
                }
                Read::Partial => assert!(pending.may_become(false, escapes, |_| true)),
                Read::Quote => return None,
            }
        }
        pending.is_clear().then_some((text, all_plain))
    }

    #[test]
    fn strings_decode_as_serde_json_decodes_them() {
        let pieces: [&[u8]; 20] = [
            b"a",
            b"\\",
            b"u",
            b"\\u",
            b"00",
            b"1F",
            b"d8",
            b"3d",
            b"dc",
            b"\\ud83d",
            b"\\udE00",
            b"n",
            b"/",
            b"\x1f",
            b"\xC3",
            b"\xA9",
            b"\xED",
            b"\x9F",
            b"\xF4\x8F",
            b"\xE0",
        ];
        let (mut rng, escapes) = (fastrand::Rng::with_seed(1), Escapes::new(|_| true));
        for _ in 0..200_000 {
            let text: Vec<u8> =
                (0..rng.usize(1..6)).flat_map(|_| pieces[rng.usize(..20)]).copied().collect();
            let expected =
                serde_json::from_slice::<String>(&[b"\"", &text[..], b"\""].concat()).ok();
            assert_eq!(
                decode(&text, &escapes).map(|(text, _)| text),
                expected,
                "{}",
                text.escape_ascii()
            );
        }
    }

    #[test]
    fn a_character_whose_first_byte_is_missing_is_plain_as_an_escape() {
        let (escapes, mut bytes) = (Escapes::new(|byte| byte != 0xF1), Vec::new());
        escapes.write("é\u{1f}\n\u{40000}", &mut bytes);
        assert_eq!(bytes, "é\\u001f\\n\\ud8c0\\udc00".as_bytes());
        assert_eq!(decode(&bytes, &escapes), Some(("é\u{1f}\n\u{40000}".into(), true)));
        assert_eq!(decode("\u{40000}".as_bytes(), &escapes), None);
    }
}
