use detect::Kind;

use crate::assert_masks;

pub(crate) const DATA: &[&str] = &[
    r#"{"seen_ms":1798612345676}"#,
    "1798612345 1798612345676123 1798612345676123456 20310402101500",
    "2031-04-02T10:15:00.123456+02:00, 02.04.2031 10:15, 04/02/2031, 01-02-31 10:15:00",
    "call on 2031-04-02 at 10:15, in 2029-2031",
    "trace 9f3c2b1a-77de-4abc-8123-456709182736 00000000-0000-4000-8000-501800000009",
    "da39a3ee5e6b4b0d3255bfef95601890afd80709 ab4111111111111111cd",
    "open the disk-encryption-rollout-checklist-v2 page, sk-learn-model-selection-guide",
    "v1.2.3.4 version 10.0.0.1 pkg==1.2.3.4 10.0.19045.3803 1.2.3.4.5 Chrome/120.0.0.0",
    "toolu_01Zq7Lm2Vx9Tb4Rk8Wn3Hd6Y call_Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1 resp_0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c4b5a6978",
    "cs_test_a1Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2Io4N sha256-Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2Io4Nz8X=",
    "localhost:8080 ports 8000-8080 5432:5432",
    "$1,234,567.89 1 234 567,89 € 12.345.678 +1 000 000",
    "37.774929, -122.419416 +37.774929 +122.419416 0.4111111111111111",
    "order 219099999, order 4111111111111111, INV-219-09-9999, 112-1234567-1234567",
    "ISBN 978-0-306-40615-7, Boston MA 02134-1234, (2019) 123-145",
    "4111 1111 1111 1112 GB82WEST12345698765433 000-00-0000",
    "00:1a:2b:3c:4d:5e 01:23:45:67:89:ab:cd:ef 0123456789",
    "git@github.com:org/repo.git deploy@host.example.com:/srv ssh -p 22 root@host.example.com",
    "pkg@1.2.3 @scope/pkg@1.0.0-beta.rc icon@2x.png getty@tty1.service https://user@example.com/x",
];

pub(crate) const CODE: &[&str] = &[
    "password = get_password()",
    "password = os.environ[\"DB_PASSWORD\"]",
    "connect(user=user, password=password, token=self.token)",
    "password = password1",
    "def login(password: str, api_key: Optional[str] = None):",
    "struct A { password: String, secret: Vec<u8>, token: &'a str, key: [u8; 32] }",
    "password: string\n",
    "PASSWORD=$DB_PASS TOKEN=${TOKEN} API_KEY=$(cat key) password: ${{ secrets.PASSWORD }}",
    "API_KEY=your-api-key-here password=<password> password: '********' ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
    "postgres://user:password@localhost/db postgres://u:${PW}@h/db http://localhost:3000/@me",
    "Authorization: Bearer $TOKEN, f\"Bearer {token}\", the bearer of bad news",
    "input(\"Password: \") + \"x\"; print(\"password=\" + pw + \"!\")",
    "type={show ? \"password\" : \"secret\"}",
    "password_file = \"secrets.txt\" max_tokens=4096 PWD=/home/app next_page_token=\"Zq7Lm2Vx9Tb4Rk8Wn3\"",
    "\"password\": \"Enter your password\", \"key\": \"da39a3ee5e6b4b0d3255bfef95601890afd80709\"",
    "The password is required. Use the --password option, or --token TOKEN.",
    "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") && pem.ends_with(\"-----END PRIVATE KEY-----\") {",
    "std::f64::consts::E f32::E a[1::2] a[::1] x@self.weight\n+@pytest.fixture",
    "mysql -u root -p mydb",
    "password = toB64(pwd)\nsecret = argV[1]",
    "pub const OPTION_PASSWORD: u32 = 4097u32; const SET_PW: u32 = 2183164128;",
    "#define GENERIC_SECRET (0x10UL)\n#define SINGLE_PW 0x0100",
    "bf16::E linux-2.6.16.60 rv:1.9.2.20 512/768/1024",
];

#[test]
fn ordinary_data_stays_untouched() {
    assert_masks(Kind::Phone, DATA);
}

#[test]
fn ordinary_code_stays_untouched() {
    assert_masks(Kind::Secret, CODE);
}
