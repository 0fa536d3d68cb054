use detect::{Kind, Kinds, find, find_in_field, mask};

use crate::{assert_masks_among, unmarked};

const NAMES: &[&str] = &[
    "name: «Ada King»\nplan: pro",
    "First name: «Zoë», last_name=«van der Berg» id=3",
    r#"{"customerName": "«O'Brien, Pat»", "file_name": "Notes", "tool_name": "Bash"}"#,
    "<surname>«King»</surname>",
    "id,name,Product Name\n1,«Ada King»,Lamp\n2,«李雷»,Desk\n",
    "name: get_weather\nname: web-1\nname = self.name",
];
const ADDRESSES: &[&str] = &[
    "Address: «12 High St, Leeds LS1 4AB»\nplan: pro",
    "address: |\n  «12 High St»\n  «Leeds»\nplan: pro",
    "id,address_line_1,zip\n1,\"«12 High St, Flat 2»\",«02134»\n",
    "ip_address: 10.0.0.1 up\nemail_address: not given\naddress: 0x7ffe\naddress: db:5432",
];
const BIRTHS: &[&str] = &[
    "DOB: «1980-01-02» plan: pro",
    "Date of birth: «2 January 1980», Leeds",
    "| id | birth_date |\n|-|-|\n| 1 | «01/02/1980» |\n",
    "date: 1980-01-02",
];

#[test]
fn labelled_names_addresses_and_births_are_masked() {
    for (kind, texts) in [
        (Kind::Name, NAMES),
        (Kind::Address, ADDRESSES),
        (Kind::Dob, BIRTHS),
    ] {
        assert_masks_among(Kinds::BY_FIELD, kind, texts);
    }
}

#[test]
fn they_are_found_only_on_request() {
    for text in [NAMES, ADDRESSES, BIRTHS].concat() {
        assert_eq!(find(&unmarked(text), Kinds::PII.union(Kinds::SECRETS)), []);
    }
    assert_eq!(find_in_field("name", "Ada King", Kinds::ALL), []);
}

#[test]
fn a_field_says_whose_name_or_address_it_is() {
    for (key, value, expected) in [
        ("name", "Ada King", "<NAME>"),
        ("firstName", "ada", "<NAME>"),
        ("shipping_address", "12 High St", "<ADDRESS>"),
        ("postal_code", "LS1 4AB", "<ADDRESS>"),
        ("dateOfBirth", "1980-01-02", "<DOB>"),
        ("file_name", "Annual Report", "Annual Report"),
        ("tool_name", "Bash", "Bash"),
        ("ip_address", "not known", "not known"),
        ("email_address", "not known", "not known"),
    ] {
        let masked = mask(value, &find_in_field(key, value, Kinds::BY_FIELD));
        assert_eq!(masked, expected, "{key}");
        assert_eq!(find_in_field(key, &masked, Kinds::BY_FIELD), []);
    }
}
