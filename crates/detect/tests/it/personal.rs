use detect::Kind;

use crate::assert_masks;

pub(crate) const SSNS: &[&str] = &[
    "«123-45-6789»",
    "taxpayer SSN «219‑09‑9999» on file",
    "SSN: «219-09-9999»Status active",
    "«219–09–9999», «219−09−9999», «219 09 9999», «219.09.9999».",
    "«219\u{a0}09\u{a0}9999» and \u{200b}«21\u{200b}9-09-99\u{ad}99»\u{200d}",
    "«２１９－０９－９９９９» «٢١٩-٠٩-٩٩٩٩»",
    "«219-\x1b[1;31m09\x1b[0m-9999»",
    "ITIN «912-70-1234», never issued «666-12-3456» «000-12-3456»",
    "her social security number is «219099999».",
    "SSN:\n«219099999»",
    "«219099999» is my SSN",
    "ssn=«219099999»&x=1",
    "tax id «219099999»",
    "SSN-«219-09-9999»",
    "born 1980-01-02 «219-09-9999» 42",
    "AHV «756.9217.0769.85»",
    r#"{"note":"a\n«219-09-9999»\t«219\u201109\u20119999»"}"#,
];

pub(crate) const EMAILS: &[&str] = &[
    "owner is «ops@example.com».",
    "<«first.last+tag@mail.example.co.uk»>, «o'brien@example.ie»",
    "«josé.müller@bücher.example» «иван@пример.рф» «用户@例子.广告»",
    "请联系«ops@example.com»谢谢",
    "mailto:«ops@example.com»?subject=hi",
    "https://example.com/u?email=«ops%40example.com»&x=1",
    "b'«ops@example.com»'",
    "«ops＠example．com» «o\u{200b}ps@exam\u{2060}ple.com»",
    "«ops@163.com» «ops@example.xn--p1ai»",
    "see «5555555555554444@example.com» now",
    "«ops@example.com»: hello",
    "«ops@example.com».json «ops@np.edu.sg»",
    "ssh access for «ops@example.com»",
    r#""to:\n«ops@example.com»\r\n«jos\u00e9@example.com»""#,
];

pub(crate) const CARDS: &[&str] = &[
    "«4111111111111111» «5555-5555-5555-4444» «2223 0031 2200 3222»",
    "«3782 822463 10005», «3056 930902 5904», «3530111333300000»",
    "«6200000000000005», «2200000000000004», «6011111111111117»",
    "«4222222222222», «501800000009», «6205 5000 0000 0000 004»",
    "«4111 1111 1111 1111» 12/29 123",
    "«4111 1111 1111 1111» 1229",
    "12/29 «4111 1111 1111 1111»",
    "«4111111111111111»|12|29, «4111111111111111»/12/29",
    "«4111 1111 1111 1111» «5555 5555 5555 4444»",
    "«４１１１　１１１１　１１１１　１１１１»",
    "«4111.1111.1111.1111»",
    "pay«4111111111111111»Expires soon",
    "1,«4111111111111111».0,2",
    "credit card number «4111 1111 1111 1112»",
];

pub(crate) const IBANS: &[&str] = &[
    "«GB82WEST12345698765432»",
    "to «DE89 3704 0044 0532 0130 00» by Friday",
    "«fr14 2004 1010 0505 0001 3m02 606».",
    "IBAN«NO9386011117947», «BE68-5390-0754-7034»",
    "«NL91\u{a0}ABNA\u{a0}0417\u{a0}1643\u{a0}00» 12 EUR",
    "«MT84MALT011000012345MTLCAST001S»",
];

pub(crate) const PHONES: &[&str] = &[
    "«+14155552671», «+1 (415) 555-2671», «+44 20 7946 0958», «+49 (0)30 901820»",
    "«(+33) 1 42 68 53 00»; «+91-98765-43210»; «0044 20 7946 0958»",
    "«(415) 555-2671», «415.555.2671», «1-800-555-0199», «415 555 2671»",
    "«415-555-2671 ext. 12», «001-415-555-2671x1234»",
    "«020 7946 0958», «06 12 34 56 78», «030/9018200», «03-1234-5678», «07700900123»",
    "«(11) 98765-4321», «8 (912) 345-67-89», «138 0013 8000», «98765 43210»",
    "«415-555-2671» «415-555-2672» 24 hours",
    "«+1 415 555 2671» 24 hours",
    "Phone: «4155552671», Tel.«22 12 34 56», Téléphone «612345678», 电话«13800138000»",
    "call me on «612 345 678» or «9123 4567» (mobile)",
    "(«415-555-2671»)",
    "any time at «415-555-2671». Thanks for your order. «415-555-2672»",
    "«+56 2 2138 8257», «+82 10-2000-0000», «+688 90 1234»",
];

pub(crate) const ADDRESSES: &[&str] = &[
    "from «203.0.113.7»:8080 to «10.0.0.0»/8.",
    "«10.0.0.1»-«10.0.0.9» «10.0.0.2» «10.0.0.3»",
    "«2001:db8::1», [«2001:db8:0:1:1:1:1:1»]:443, «::1», «fe80::1»%eth0",
    "addr:«2001:db8::8a2e:370:7334»: down",
    "«::ffff:192.0.2.1»",
];

#[test]
fn social_security_numbers_are_masked() {
    assert_masks(Kind::Ssn, SSNS);
}

#[test]
fn email_addresses_are_masked() {
    assert_masks(Kind::Email, EMAILS);
}

#[test]
fn cards_are_masked() {
    assert_masks(Kind::Card, CARDS);
}

#[test]
fn ibans_are_masked() {
    assert_masks(Kind::Iban, IBANS);
}

#[test]
fn phone_numbers_are_masked() {
    assert_masks(Kind::Phone, PHONES);
}

#[test]
fn ip_addresses_are_masked() {
    assert_masks(Kind::Ip, ADDRESSES);
}
