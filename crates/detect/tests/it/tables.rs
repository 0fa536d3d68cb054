use detect::{Kind, Kinds, StreamRedactor, redact};

use crate::assert_masks;
use crate::stream::streamed;

pub(crate) const SSNS: &[&str] = &[
    "name,city,plan,ssn,note\nAda,Leeds,pro,«219099999»,x\nBo,York,free,«219099998»,y\nCy,Hull,pro,«219099997»,z",
    "\u{feff}SSN;name;total\r\n«219099999»;Ada;1,5\r\n\r\n«219099998»;Bo;2,5\r\n«219099997»;Cy\r\n",
    "\"note\",\"Social Security Number\"\n\"a, \"\"b\"\"\nand c\",\"«219099999»\"\n,«219099998»\n",
    "id\tname\tssn\n1\tAda\t«219099999»\n2\t\t«219099998»\n",
    "     1\tid\tname\tssn\n     2\t1\tAda\t«219099999»\n     3\t2\tBo\t«219099998»\n",
    "Here it is:\n\n| Name | **SSN** |\n|---|--:|\n| A \\| B | «219099999» |\n| Bo | `«219099998»` |\n",
    " name |    ssn\n------+-----------\n Ada  | «219099999»\n      | «219099998»\n(2 rows)\n",
    "+-----------+\n| ssn       |\n+-----------+\n| «219099999» |\n| «219099998» |\n+-----------+\n",
    "    ssn\n-----------\n «219099999»\n «219099998»\n",
    "┌──────┬─────┐\n│ name │ ssn │\n├──────┼─────┤\n│ Ada │ «219099999» │\n│ Bo │ «219099998» │\n",
    "     name        ssn\n0  Ada King  «219099999»\n1     Bo Li  «219099998»\n",
];

pub(crate) const SECRETS: &[&str] = &[
    "Accounts,,\nuser,password,role\nada,«let¦mein»,admin\n",
    "Contact\naddress1,password\nx,«let¦mein»\nuser,role,secret\nada,admin,«let¦mein»\n",
    "$ psql | head\n user | password\n------+---------\n ada  | «let¦mein»\n",
    "user,password,role\nada,«let¦mein»,admin\nbo,\"«two, words»\",dev\ncy,,dev\ndi,NULL,dev\n",
    "| Service | API key |\n| - | - |\n| mail | «Zq7Lm2¦Vx9Tb4» |\n\n| Service | Owner |\n| - | - |\n| mail | ops |\n",
    "user, password\nada, «let¦mein»\n",
];

pub(crate) const INSERTS: &[&str] = &[
    "INSERT INTO users (name, password, role) VALUES ('O''Neil, A', '«let¦mein»', 'a'), (f(1, 2), '«it''s me»', 'b');",
    "insert into `u`\n  (`id`,\n   `password`)\nvalues\n  (1, md5('«let¦mein»')),\n  (2, NULL);\nselect ('a', 'other');",
    "INSERT INTO u(note,\"api key\") VALUES('a\nb\\'','«Zq7Lm2¦Vx9Tb4»');INSERT INTO v(a,b) VALUES('c','other')",
    "run(\"INSERT INTO u (name, password) VALUES ('\" + name + \"', '\" + word + \"')\")",
    "{\n \"a\": \"INSERT INTO u (password) VALUES ('cut\"\n}",
    "INSERT INTO u (password, pwd, passwd) VALUES ($1, '%s', :word)",
];

pub(crate) const NO_TABLES: &[&str] = &[
    "a<b\ttext\npassword\ttext\nregion\ttext\n",
    "host\ttext\npassword\ttext\nregion\ttext\n",
    "connect(\n    user, password, host,\n    port, name, timeout,\n)",
    "Enter your password, then wait\nIf it fails, try again\n",
    "| Option | Type |\n|---|---|\n| password | text |\n| region | text |\n",
    "type Login struct {\n\tPassword string\n\tRegion   string\n}",
    "Password\n--------\nChoose one of 12 letters.\n",
];

#[test]
fn every_row_under_a_heading_is_masked() {
    assert_masks(Kind::Ssn, SSNS);
    assert_masks(Kind::Secret, SECRETS);
}

#[test]
fn the_columns_of_an_insert_label_its_values() {
    assert_masks(Kind::Secret, INSERTS);
    assert_masks(
        Kind::Ssn,
        &[
            "INSERT INTO t (ssn, note, total) VALUES («219099999», 'a note that is longer than most of its kind', 219099998), ('«219099997»', '', 4)",
        ],
    );
}

#[test]
fn a_line_of_labelled_values_does_not_hide_the_heading_below_it() {
    let text = "a, phone 2025550143, b\nid,name,item\n1,Ada King,Lamp\n";
    let mut stream = StreamRedactor::new(Kinds::ALL.union(Kinds::BY_FIELD));
    assert_eq!(
        stream.push(text) + &stream.finish(),
        "a, phone <PHONE>, b\nid,name,item\n1,<NAME>,Lamp\n"
    );
}

#[test]
fn code_and_prose_are_no_tables() {
    assert_masks(Kind::Secret, NO_TABLES);
}

#[test]
fn a_heading_reaches_the_end_of_a_long_table() {
    let table = |row: &str| format!("id,note,phone,password\n{}", row.repeat(1_500));
    let text = table("7,a note that is long enough to pass the limit,2025550143,open sesame\n");
    let expected = table("7,a note that is long enough to pass the limit,<PHONE>,<SECRET>\n");
    assert!(redact(&text, Kinds::ALL) == expected);
    assert!(streamed(&text, 7) == expected);
}

#[test]
fn a_row_longer_than_a_stream_holds_is_masked() {
    let long = "ab ".repeat(30_000);
    let text = format!("password,note,ssn\n{long}c,{long},219099999\nletmein,x,219099998\n");
    let expected = format!("password,note,ssn\n<SECRET>,{long},<SSN>\n<SECRET>,x,<SSN>\n");
    assert!(streamed(&text, 1_000) == expected);
}
