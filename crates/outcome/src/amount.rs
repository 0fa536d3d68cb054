//! Exact decimal amounts, as budgets add them up.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const PLACES: usize = 12;
const ONE: u128 = 10_u128.pow(PLACES as u32);

/// A decimal that is not negative, exact to twelve places. In JSON it is a string.
///
/// ```
/// use outcome::Amount;
///
/// let [a, b] = [0.1, 0.2].map(|it| it.to_string().parse::<Amount>().unwrap());
/// assert_eq!(a.plus(b).to_string(), "0.3");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Amount(u128);

impl Amount {
    /// Nothing.
    pub const ZERO: Self = Self(0);
    /// The most that one action can count for: 10^18. Running totals have room for 10^8 of them.
    pub const LARGEST: Self = Self(10_u128.pow(18) * ONE);

    /// The sum.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// The difference, or zero if `other` is larger.
    #[must_use]
    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<u64> for Amount {
    fn from(whole: u64) -> Self {
        Self(u128::from(whole) * ONE)
    }
}

/// Reads digits with an optional fraction. A longer fraction is rounded up, so that no run of tiny
/// amounts can pass a budget uncounted.
impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let mut digits = whole.bytes().chain(fraction.bytes());
        if whole.is_empty() || !digits.all(|digit| digit.is_ascii_digit()) {
            return Err("an amount must be a number that is not negative");
        }
        let (kept, rest) = fraction.split_at(fraction.len().min(PLACES));
        let units = format!("{whole}{kept:0<PLACES$}").parse();
        let units = units.map_err(|_| "the amount is too large")?;
        Ok(Self(units).plus(Self(rest.contains(|digit| digit != '0').into())))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:0PLACES$}", self.0 / ONE, self.0 % ONE);
        f.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl TryFrom<String> for Amount {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.to_string()
    }
}
