//! What can be looked for, and sets of it.

use std::fmt;
use std::str::FromStr;

/// One kind of sensitive value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A US Social Security or individual taxpayer number.
    Ssn,
    /// An email address.
    Email,
    /// A payment card number.
    Card,
    /// An international bank account number.
    Iban,
    /// A telephone number.
    Phone,
    /// An IPv4 or IPv6 address.
    Ip,
    /// A key, token or password.
    Secret,
    /// A person's name, under a label.
    Name,
    /// A postal address, under a label.
    Address,
    /// A date of birth, under a label.
    Dob,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 10] = [
        Self::Ssn,
        Self::Email,
        Self::Card,
        Self::Iban,
        Self::Phone,
        Self::Ip,
        Self::Secret,
        Self::Name,
        Self::Address,
        Self::Dob,
    ];

    /// The lower-case name, which [`FromStr`] reads back.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ssn => "ssn",
            Self::Email => "email",
            Self::Card => "card",
            Self::Iban => "iban",
            Self::Phone => "phone",
            Self::Ip => "ip",
            Self::Secret => "secret",
            Self::Name => "name",
            Self::Address => "address",
            Self::Dob => "dob",
        }
    }

    /// The text that replaces a value of this kind.
    pub const fn mask(self) -> &'static str {
        match self {
            Self::Ssn => "<SSN>",
            Self::Email => "<EMAIL>",
            Self::Card => "<CARD>",
            Self::Iban => "<IBAN>",
            Self::Phone => "<PHONE>",
            Self::Ip => "<IP>",
            Self::Secret => "<SECRET>",
            Self::Name => "<NAME>",
            Self::Address => "<ADDRESS>",
            Self::Dob => "<DOB>",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name))
            .ok_or(Error::UnknownKind)
    }
}

/// A set of [`Kind`]s. The default is empty.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Kinds(u16);

impl Kinds {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// Personal data, except IP addresses, which fill ordinary logs, and [`Self::BY_FIELD`].
    pub const PII: Self = Self::of(Kind::Ssn)
        .union(Self::of(Kind::Email))
        .union(Self::of(Kind::Card))
        .union(Self::of(Kind::Iban))
        .union(Self::of(Kind::Phone));
    /// Keys, tokens and passwords.
    pub const SECRETS: Self = Self::of(Kind::Secret);
    /// Every kind that can be found in any text, which leaves out [`Self::BY_FIELD`].
    pub const ALL: Self = Self::PII.union(Self::SECRETS).union(Self::of(Kind::Ip));
    /// Names, addresses and dates of birth, which only their field or column reveals. No other set
    /// includes them, because tools, files and products have a `name` too.
    pub const BY_FIELD: Self = Self::of(Kind::Name)
        .union(Self::of(Kind::Address))
        .union(Self::of(Kind::Dob));

    /// The set of one kind.
    pub const fn of(kind: Kind) -> Self {
        Self(1 << kind as u8)
    }

    /// The kinds in either set.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether `kind` is in the set.
    pub const fn contains(self, kind: Kind) -> bool {
        self.0 & Self::of(kind).0 != 0
    }

    pub(crate) const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether the set holds nothing.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The members, in the order of [`Kind::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::ALL
            .into_iter()
            .filter(move |&kind| self.contains(kind))
    }
}

impl From<Kind> for Kinds {
    fn from(kind: Kind) -> Self {
        Self::of(kind)
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        kinds
            .into_iter()
            .map(Self::of)
            .fold(Self::NONE, Self::union)
    }
}

impl fmt::Debug for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// Why a name is not a [`Kind`]. Detection itself cannot fail.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No kind has this name.
    #[error(
        "unknown type: expected ssn, email, card, iban, phone, ip, secret, name, address or dob"
    )]
    UnknownKind,
}

impl Error {
    /// A stable name for programs.
    pub const fn code(&self) -> &'static str {
        match self {
            Self::UnknownKind => "unknown_kind",
        }
    }
}
