//! The words around a number, which say what it is when its shape does not.

use std::ops::Range;

use crate::Kind;
use crate::text::{Text, is_alnum, is_digit, is_gap, words};

/// How many bytes before a number are read.
const REACH_BEFORE: usize = 72;
/// How many bytes after a number are read.
pub(crate) const REACH_AFTER: usize = 32;

/// What a word says about a number near it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cue {
    Ssn,
    /// "card", "visa": perhaps a payment card.
    Card,
    /// "credit card", "card number": nothing else.
    PaymentCard,
    Phone,
    /// "call", "office": a phone number, if it also looks like one.
    Contact,
    /// "order", "id": a number that is nobody's personal data.
    Reference,
    /// "account", "passport": not a phone number.
    Account,
    Version,
}

/// The cues around one number.
#[derive(Default)]
pub(crate) struct Cues {
    /// One bit for each cue seen before the number.
    seen: u8,
    /// The last cue before the number.
    nearest: Option<Cue>,
    /// How many words stand between that cue and the number, not counting "number", "is" and such.
    distance: usize,
    /// A cue that follows directly: "… is my SSN", "… (mobile)".
    after: Option<Cue>,
}

/// Whether `label` says that a number under it is personal data.
pub(crate) fn names_a_number(label: &str) -> bool {
    let mut cues = Cues::default();
    cues.read(label.as_bytes());
    [
        Cue::Ssn,
        Cue::Card,
        Cue::PaymentCard,
        Cue::Phone,
        Cue::Contact,
    ]
    .into_iter()
    .any(|cue| cues.mention(cue))
}

impl Cues {
    /// Reads the name of the field, then the words on both sides of `number`.
    pub(crate) fn around(text: Text<'_>, key: &str, number: Range<usize>) -> Self {
        let mut cues = Self::default();
        let mut before = text.behind(number.start, REACH_BEFORE);
        if before.len() < REACH_BEFORE {
            cues.read(Text(key).behind(key.len(), REACH_BEFORE));
        } else if is_alnum(text.back(number.start, REACH_BEFORE + 1)) {
            // The end of a longer word, such as the "tel" of "hotel".
            let cut = before.iter().take_while(|&&byte| is_alnum(byte)).count();
            before = before.get(cut..).unwrap_or_default();
        }
        cues.read(before);
        let line_end = text.skip_up_to(number.end, REACH_AFTER, |byte| {
            byte == b' ' || !(is_gap(byte) || b"<,;.\"".contains(&byte))
        });
        let after = text.slice(number.end..line_end);
        // In "1234567 Fax: 7654321" the word labels the next number.
        if !after
            .iter()
            .any(|&byte| is_digit(byte) || byte == b':' || byte == b'=')
        {
            cues.after = words(after)
                .map(meaning)
                .find(|word| !matches!(word, Word::Filler | Word::Pointer))
                .and_then(|word| match word {
                    Word::Cue(cue) => Some(cue),
                    Word::Social => Some(Cue::Ssn),
                    _ => None,
                });
        }
        cues
    }

    fn read(&mut self, mut prose: &[u8]) {
        // A mask is no cue, and hides how far away the words before it really are.
        let is_mask_end = |&at: &usize| {
            let head = prose.get(..=at).unwrap_or_default();
            Kind::ALL
                .iter()
                .any(|kind| head.ends_with(kind.mask().as_bytes()))
        };
        if let Some(at) = memchr::memrchr_iter(b'>', prose).find(is_mask_end) {
            *self = Self::default();
            prose = prose.get(at..).unwrap_or_default();
        }
        let mut previous = Word::Other;
        for word in words(prose).map(meaning) {
            let cue = match (previous, word) {
                (Word::Social, Word::Security | Word::Number | Word::Filler)
                | (Word::Security, Word::Social) => Some(Cue::Ssn),
                (Word::Tax, Word::Number | Word::Cue(Cue::Reference)) => Some(Cue::Ssn),
                (Word::Cue(Cue::Ssn), Word::Cue(Cue::Reference)) => Some(Cue::Ssn),
                (Word::Credit, Word::Cue(Cue::Card)) | (Word::Cue(Cue::Card), Word::Number) => {
                    Some(Cue::PaymentCard)
                }
                (Word::Cue(Cue::Contact), Word::Number) => Some(Cue::Phone),
                (_, Word::Cue(cue)) => Some(cue),
                _ => None,
            };
            if let Some(cue) = cue {
                self.seen |= 1 << cue as u8;
                (self.nearest, self.distance) = (Some(cue), 0);
            } else if matches!(word, Word::Pointer) {
                self.end_label();
            } else if !matches!(word, Word::Filler | Word::Number) {
                self.distance += 1;
            }
            previous = word;
        }
        let mut gap = prose.iter().rev().take_while(|&&byte| !is_alnum(byte));
        if !matches!(previous, Word::Number) && gap.any(|byte| b".,!?".contains(byte)) {
            self.end_label();
        }
    }

    /// In "any time at …" and "your order. …" the word no longer labels the number. Only cues that
    /// would hide a value are dropped.
    fn end_label(&mut self) {
        self.nearest = self
            .nearest
            .filter(|cue| !matches!(cue, Cue::Reference | Cue::Account | Cue::Version));
    }

    /// Whether `cue` is anywhere in reach.
    pub(crate) fn mention(&self, cue: Cue) -> bool {
        self.seen & (1 << cue as u8) != 0 || self.after == Some(cue)
    }

    /// Whether `cue` follows, or is the last one before and at most `distance` words away.
    pub(crate) fn point_to(&self, cue: Cue, distance: usize) -> bool {
        (self.nearest == Some(cue) && self.distance <= distance) || self.after == Some(cue)
    }

    /// Whether `cue` stands right before the number.
    pub(crate) fn label(&self, cue: Cue) -> bool {
        self.nearest == Some(cue) && self.distance == 0
    }
}

#[derive(Clone, Copy)]
enum Word {
    Cue(Cue),
    Social,
    Security,
    Tax,
    Credit,
    Number,
    Filler,
    /// A filler that starts a new phrase: "at", "on".
    Pointer,
    Other,
}

fn meaning(word: &[u8]) -> Word {
    if !word.is_ascii() {
        // Some of these scripts put no spaces between words.
        const PHONE: [&str; 13] = [
            "éléphon",
            "eléfono",
            "óvil",
            "тел",
            "Тел",
            "電話",
            "电话",
            "手机",
            "携帯",
            "전화",
            "هاتف",
            "טלפון",
            "ηλέφων",
        ];
        let starts_at = |at: usize| {
            PHONE.iter().any(|stem| {
                stem.as_bytes().first() == word.get(at)
                    && word
                        .get(at..)
                        .is_some_and(|rest| rest.starts_with(stem.as_bytes()))
            })
        };
        let is_phone = (0..word.len()).any(starts_at);
        return if is_phone {
            Word::Cue(Cue::Phone)
        } else {
            Word::Other
        };
    }
    let mut buffer = [0; 32];
    let Some(lower) = buffer.get_mut(..word.len()) else {
        return Word::Other;
    };
    lower.copy_from_slice(word);
    lower.make_ascii_lowercase();
    match &*lower {
        b"ssn"
        | b"ssns"
        | b"ss"
        | b"itin"
        | b"tin"
        | b"taxpayer"
        | b"taxid"
        | b"socialsecurity"
        | b"socialnumber"
        | b"socialnum"
        | b"socialsecuritynumber"
        | b"sozialversicherungsnummer"
        | b"nss"
        | b"bsn"
        | b"ahv" => Word::Cue(Cue::Ssn),
        b"card" | b"cards" | b"cc" | b"pan" | b"visa" | b"mastercard" | b"amex" | b"maestro"
        | b"diners" | b"jcb" | b"unionpay" | b"carte" | b"karte" | b"tarjeta" | b"carta" => {
            Word::Cue(Cue::Card)
        }
        b"creditcard" | b"cardnumber" | b"creditcardnumber" | b"ccn" | b"ccnum"
        | b"kreditkarte" | b"kartennummer" => Word::Cue(Cue::PaymentCard),
        b"phone" | b"phones" | b"phonenumber" | b"telephone" | b"tel" | b"ph" | b"tlf"
        | b"mobile" | b"mob" | b"cellphone" | b"fax" | b"landline" | b"hotline" | b"helpline"
        | b"whatsapp" | b"msisdn" | b"telefon" | b"telefono" | b"telefone" | b"telefoon"
        | b"telefonnummer" | b"telefoonnummer" | b"rufnummer" | b"mobil" | b"celular"
        | b"cellulare" | b"puhelin" => Word::Cue(Cue::Phone),
        b"call" | b"called" | b"calling" | b"calls" | b"dial" | b"text" | b"sms" | b"cell"
        | b"contact" | b"contacted" | b"reach" | b"reached" | b"office" | b"desk" | b"home"
        | b"answering" | b"voicemail" | b"messages" | b"appelez" | b"anrufen" | b"llame" => {
            Word::Cue(Cue::Contact)
        }
        b"order" | b"invoice" | b"id" | b"ids" | b"ref" | b"reference" | b"tracking"
        | b"ticket" | b"serial" | b"sku" | b"isbn" | b"ean" | b"upc" | b"imei" | b"part"
        | b"timestamp" | b"ts" | b"time" | b"ms" | b"ns" | b"seed" | b"hash" | b"nonce"
        | b"size" | b"bytes" | b"total" | b"amount" | b"price" | b"count" | b"offset" => {
            Word::Cue(Cue::Reference)
        }
        b"account" | b"acct" | b"routing" | b"passport" | b"license" | b"licence" | b"policy"
        | b"zip" | b"case" | b"record" | b"mrn" => Word::Cue(Cue::Account),
        b"version" | b"ver" | b"rv" | b"chapter" | b"v" | b"release" | b"build" | b"section"
        | b"oid" => Word::Cue(Cue::Version),
        b"social" | b"soc" => Word::Social,
        b"security" | b"sec" | b"insurance" | b"seguro" | b"seguridad" => Word::Security,
        b"tax" => Word::Tax,
        b"credit" | b"debit" | b"payment" | b"bank" => Word::Credit,
        b"number" | b"numbers" | b"num" | b"no" | b"nr" | b"identification" => Word::Number,
        b"is" | b"was" | b"my" | b"his" | b"her" | b"their" | b"your" | b"the" => Word::Filler,
        b"me" | b"us" | b"at" | b"on" => Word::Pointer,
        _ => Word::Other,
    }
}
