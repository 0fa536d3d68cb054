//! Seeded JSON texts, weighted towards what parsers and printers get wrong.

use canon_hash::{MAX_DEPTH, MAX_INTEGER_DIGITS};
use fastrand::Rng;

/// Few, and some spelled two ways, so that they repeat.
const KEYS: &str =
    r#"a \u0061 b é \u00e9 \u00E9 / \/ \n \u000a 🦀 \ud83e\udd80 $serde_json::private::Number"#;
const ESCAPES: &str =
    r#"\" \\ \/ \b \f \n \r \t \u0000 \u001F \u0022 \u005c \u007f \u2028 \uFEFF \uffff"#;
const EDGE_NUMBERS: &str = "0 -0 0.0 -0.0 -0e0 0.000 1e-400 -1e-400 5e-324 2.4703282292062327e-324 \
    2.4703282292062328e-324 2.2250738585072011e-308 1.7976931348623158e308 1e-9 1e-5 0.0001 \
    0.00009999999999999999 1e15 1e16 9999999999999998.0 9007199254740993.0 1e22 1e23 \
    0e99999999999999999999 9223372036854775807 9223372036854775808 -9223372036854775808 \
    -9223372036854775809 18446744073709551615 18446744073709551616 \
    -170141183460469231731687303715884105729 340282366920938463463374607431768211456";
/// CPython reads these but cannot write them, so they pass only if a repeated key hides them.
const UNWRITABLE: &str =
    r#"NaN Infinity -Infinity 1E400 -1.8e308 "\ud800" "\udc00\ud800" "\ud800\u0041" {"\udfff":1}"#;
const NEAR_MISSES: &str = r#"01 -01 +1 .5 1. 1.e3 1e 1e+ - -NaN nan inf 0x10 1_000 ١ True nul 'a' [1,] [,1] {"a":1,} {1:2} {"a"} "\x41" "\u12" "\u+123" "\U0041" /**/1"#;

/// An endless sequence of documents, some of them invalid.
pub(super) struct Documents {
    rng: Rng,
    text: String,
}

impl Iterator for Documents {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        if self.one_in(50) {
            self.text.push('\u{feff}');
        }
        if self.one_in(2000) {
            self.deepest();
        } else {
            self.value(4);
        }
        let mut document = std::mem::take(&mut self.text).into_bytes();
        if self.one_in(8) {
            self.damage(&mut document);
        }
        Some(document)
    }
}

impl Documents {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            text: String::new(),
        }
    }

    fn value(&mut self, levels: u32) {
        self.whitespace();
        match self.rng.u32(..100 + 25 * levels) {
            0 => self.pick(UNWRITABLE),
            1 if self.one_in(2) => self.pick(NEAR_MISSES),
            1..8 => self.pick("null true false"),
            8..16 => self.pick(EDGE_NUMBERS),
            16..28 => self.integer(),
            28..48 => self.decimal(),
            48..68 => self.double(),
            68..100 => self.string(),
            roll => self.container(roll % 2 == 0, levels - 1),
        }
        self.whitespace();
    }

    fn container(&mut self, is_object: bool, levels: u32) {
        let most = if self.one_in(40) { 40 } else { 5 };
        self.text.push(if is_object { '{' } else { '[' });
        for index in 0..self.rng.u32(..=most) {
            if index > 0 {
                self.text.push(',');
            }
            if is_object {
                self.key();
            }
            self.value(levels);
        }
        self.whitespace();
        self.text.push(if is_object { '}' } else { ']' });
    }

    fn deepest(&mut self) {
        self.text += &r#"[{"k":"#.repeat(MAX_DEPTH / 2 - 1);
        self.value(1);
        self.text += &"}]".repeat(MAX_DEPTH / 2 - 1);
    }

    fn key(&mut self) {
        self.whitespace();
        if self.one_in(3) {
            self.string();
        } else {
            self.text.push('"');
            self.pick(KEYS);
            self.text.push('"');
        }
        self.whitespace();
        self.text.push(':');
    }

    fn string(&mut self) {
        let most = if self.one_in(5000) { 20_000 } else { 8 };
        self.text.push('"');
        for _ in 0..self.rng.u32(..=most) {
            match self.rng.u8(..6) {
                0 => self.pick(ESCAPES),
                1 => self.text.push(self.rng.char('\u{7f}'..)),
                2 => self.escaped_character(),
                3 => self.text.push(self.rng.char(']'..'\u{800}')),
                _ => self.text += &"some ! text#".repeat(4).split_off(self.rng.usize(..48)),
            }
        }
        self.text.push('"');
    }

    fn escaped_character(&mut self) {
        let last = self
            .rng
            .choice(['\u{7f}', '\u{ffff}', char::MAX])
            .unwrap_or(char::MAX);
        for unit in self.rng.char(..=last).encode_utf16(&mut [0; 2]) {
            self.text += &format!("\\u{unit:04x}");
        }
    }

    fn integer(&mut self) {
        let length = if self.one_in(500) {
            self.rng
                .usize(MAX_INTEGER_DIGITS - 1..=MAX_INTEGER_DIGITS + 1)
        } else {
            self.rng.usize(1..45)
        };
        self.whole_part(length);
    }

    /// Arbitrary digits, which seldom are the shortest for their float.
    fn decimal(&mut self) {
        let length = if self.one_in(2) {
            self.rng.usize(..2)
        } else {
            self.rng.usize(..19)
        };
        self.whole_part(length);
        let has_fraction = !self.one_in(5);
        if has_fraction {
            self.text.push('.');
            if self.one_in(3) {
                self.text += &"0".repeat(self.rng.usize(..8));
            }
            let length = self.rng.usize(1..22);
            self.digits(length);
        }
        if !has_fraction || self.one_in(4) {
            self.pick("e E e+ E+ e- E- e0 e-00");
            let limit = if self.one_in(4) { 330 } else { 25 };
            self.text += &self.rng.u32(..limit).to_string();
        }
    }

    /// Any double; a power of two, where the gap below is the smaller; or a short binary fraction,
    /// whose digits can end in an exact tie.
    fn double(&mut self) {
        let float = match self.rng.u8(..4) {
            0 => f64::from_bits(self.rng.u64(..2047) << 52),
            1 => self.rng.u64(..1 << 53) as f64 / f64::from(1 << self.rng.u8(..12)),
            _ => f64::from_bits(self.rng.u64(..)),
        };
        self.text += &format!("{float:?}");
    }

    fn whole_part(&mut self, length: usize) {
        if self.one_in(3) {
            self.text.push('-');
        }
        self.text.push(if length == 0 {
            '0'
        } else {
            self.rng.char('1'..='9')
        });
        self.digits(length.saturating_sub(1));
    }

    fn digits(&mut self, count: usize) {
        self.text.extend((0..count).map(|_| self.rng.digit(10)));
    }

    fn whitespace(&mut self) {
        while self.one_in(5) {
            self.text.extend(self.rng.choice([' ', '\t', '\r', '\n']));
        }
    }

    fn damage(&mut self, document: &mut Vec<u8>) {
        let at = self.rng.usize(..document.len());
        match self.rng.u8(..4) {
            0 => document.truncate(at),
            1 => drop(document.remove(at)),
            2 => document.insert(at, self.rng.u8(..)),
            _ => drop(document.splice(at..=at, self.rng.choice(*b"\"\\,:[]{}-.e0 \n\x0c"))),
        }
    }

    fn pick(&mut self, words: &str) {
        let words: Vec<_> = words.split(' ').collect();
        self.text.extend(self.rng.choice(words));
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }
}
