//! Numbers as Python holds them.

use std::fmt;

use crate::scalar;

/// An integer of any size, or a 64-bit float. `1` and `1.0` differ, as do `0.0` and `-0.0`.
#[derive(Clone, PartialEq, Eq)]
pub struct Number(pub(crate) Repr);

/// Each number has one representation, so the derived equality is that of the canonical text.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Repr {
    Unsigned(u64),
    Negative(i64),
    /// The sign and digits of an integer that fits neither of the above.
    Big(Box<str>),
    FloatBits(u64),
}

impl Number {
    /// `digits` is a JSON integer.
    pub(crate) fn from_digits(digits: &str) -> Self {
        let small = digits.parse::<i64>().map(Self::from);
        small
            .or_else(|_| digits.parse::<u64>().map(Self::from))
            .unwrap_or_else(|_| Self(Repr::Big(digits.into())))
    }

    /// Whether this is an integer rather than a float. `1.0` is not.
    pub fn is_integer(&self) -> bool {
        !matches!(self.0, Repr::FloatBits(_))
    }

    /// False for NaN and the infinities, which cannot be hashed.
    pub fn is_finite(&self) -> bool {
        self.is_integer() || self.as_f64().is_some()
    }

    /// The integer, if it fits.
    pub fn as_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Unsigned(n) => n.try_into().ok(),
            Repr::Negative(n) => Some(n),
            Repr::Big(_) | Repr::FloatBits(_) => None,
        }
    }

    /// The integer, if it fits.
    pub fn as_u64(&self) -> Option<u64> {
        match self.0 {
            Repr::Unsigned(n) => Some(n),
            _ => None,
        }
    }

    /// The nearest float, if that is finite: NaN would slip past a caller's comparisons.
    pub fn as_f64(&self) -> Option<f64> {
        let float = match &self.0 {
            Repr::Unsigned(n) => *n as f64,
            Repr::Negative(n) => *n as f64,
            Repr::Big(digits) => digits.parse().ok()?,
            Repr::FloatBits(bits) => f64::from_bits(*bits),
        };
        float.is_finite().then_some(float)
    }
}

impl From<u64> for Number {
    fn from(n: u64) -> Self {
        Self(Repr::Unsigned(n))
    }
}

impl From<i64> for Number {
    fn from(n: i64) -> Self {
        Self(u64::try_from(n).map_or(Repr::Negative(n), Repr::Unsigned))
    }
}

impl From<f64> for Number {
    fn from(float: f64) -> Self {
        let float = if float.is_nan() { f64::NAN } else { float };
        Self(Repr::FloatBits(float.to_bits()))
    }
}

impl From<i128> for Number {
    fn from(n: i128) -> Self {
        Self::from_digits(itoa::Buffer::new().format(n))
    }
}

impl From<u128> for Number {
    fn from(n: u128) -> Self {
        Self::from_digits(itoa::Buffer::new().format(n))
    }
}

macro_rules! widen {
    ($wide:ty: $($narrow:ty),*) => {$(
        impl From<$narrow> for Number {
            fn from(n: $narrow) -> Self {
                Self::from(n as $wide)
            }
        }
    )*};
}
widen!(u64: u8, u16, u32, usize);
widen!(i64: i8, i16, i32, isize);
widen!(f64: f32);

/// The canonical text, or one of the bare words `NaN`, `Infinity` and `-Infinity`.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Unsigned(n) => n.fmt(f),
            Repr::Negative(n) => n.fmt(f),
            Repr::Big(digits) => f.write_str(digits),
            Repr::FloatBits(bits) => match f64::from_bits(*bits) {
                f64::INFINITY => f.write_str("Infinity"),
                f64::NEG_INFINITY => f.write_str("-Infinity"),
                float if float.is_nan() => f.write_str("NaN"),
                float => {
                    let mut text = String::new();
                    scalar::write_float(&mut text, float);
                    f.write_str(&text)
                }
            },
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
