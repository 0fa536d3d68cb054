use detect::Kind;

use crate::assert_masks;

pub(crate) const KEYS: &[&str] = &[
    "using «sk-¦proj-¦Zq7_Lm2-Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2Io4Nz8Xw_Qr3» now",
    "«sk-¦ant-api03-¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp».",
    "«AKIA¦IOSFODNN7EXAMPLE», «ASIA¦QWERTYUIOPASDFGH»",
    "«ghp¦_Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2»",
    "glued«ghp¦_Zq7Lm2Vx9Tb4\u{200b}Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2»",
    "«github¦_pat_11ABCDEFG0Zq7Lm2Vx9Tb4_Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2»",
    "«glpat¦-Zq7Lm2Vx9Tb4Rk8Wn3Hd».",
    "«glpat¦-SiKvPObqViQwufRkmExh» «sk_¦live_cothIhNugkVkgugNelHUhiUl»",
    "«ghp¦_ewsgscnKbwUYnFFcpmTVSidBDKxNgsagKtgr»",
    "«xox¦b-123456789012-1234567890123-Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1»",
    "https://«hooks.slack¦.com/services/T0A1B2C3D/B4E5F6G7H/Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1»",
    "«sk_¦live_Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1» «AIza¦SyZq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7»",
    "«SG¦.Zq7Lm2Vx9Tb4Rk8Wn3Hd6Y.c1Fs5Ga0Jp7Ue2Io4Nz8XwQr3Zq7Lm2Vx9Tb4Rk8Wn3»",
    "«SK¦0123456789abcdef0123456789abcdef» «hf¦_ZqLmVxTbRkWnHdYcFsGaJpUeIoNzXwQrAb»",
    "/bot«123456789:¦AAZq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7»/getMe",
    "«abc8Q¦~Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7U»",
    "«eyJ¦hbGciOiJIUzI1NiJ9.eyJ¦zdWIiOiIxIn0.Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1».",
];

pub(crate) const PRIVATE_KEYS: &[&str] = &[
    "a\n«-----BEGIN PRIV¦ATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIZq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5\nGa0=\n-----END PRIVATE KEY-----»\nb",
    "«-----BEGIN RSA PRIV¦ATE KEY-----\r\nProc-Type: 4,ENCRYPTED\r\nDEK-Info: AES-128-CBC,00FF\r\n\r\nMC4CAQAwBQYDK2VwBCIEIZq7Lm2Vx9Tb4Rk8\r\n-----END RSA PRIVATE KEY-----»\r\n",
    r#"{"k":"«-----BEGIN PRIV¦ATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIZq7Lm2Vx9Tb4Rk8\n-----END PRIVATE KEY-----»\n"}"#,
    "«-----BEGIN OPENSSH PRIV¦ATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAA\nZq7Lm2Vx9Tb4»\nand it stops there",
    "«-----BEGIN PGP PRIV¦ATE KEY BLOCK-----\n\nlQOYBF\n-----END PGP PRIVATE KEY BLOCK-----»",
];

pub(crate) const LABELLED: &[&str] = &[
    "Authorization: Bearer «abc.def-123»\nHost: x",
    "-H 'authorization: Basic «dXNlcjpw¦YXNz»' x",
    r#"{"Authorization": "token «0123abcd¦4567ef89»"}"#,
    "send bearer «Zq7Lm2¦Vx9Tb4» along",
    "postgres://app:«hun¦ter2»@db.example.com:5432/x redis://:«p/w#@0¦rd»@cache",
    "https://«0123456789abcdef¦0123456789abcdef»@example.com/r.git",
    "DB_PASSWORD=«let¦mein» PGPASSWORD='«two words»' psql",
    "password = \"«correct horse battery»\"",
    "password: «let¦mein»\nuser: x",
    "password = «hun¦ter2»",
    "PASSWORD=«)l2PCz¦1Qh8w» password: «Ab3(x¦Y7#q»",
    "**Password:** «Tr0ub4dor&3»",
    "my password is «hun¦ter2».",
    "const API_KEY: &str = \"«Zq7Lm2¦Vx9Tb4»\";",
    "aws_secret_access_key = «wJalrXUtnFEMI/K7MDENG/¦bPxRfiCYEXAMPLEKEY»",
    "Server=x;Password=«p4ss¦word!»;Database=y",
    "https://example.com/?access_token=«Zq7Lm2¦Vx9Tb4»&page=2",
    "<password>«hun¦ter2»</password> <add key=\"ApiKey\" value=\"«Zq7Lm2¦Vx9Tb4»\"/>",
    "tool --password «let¦mein» --api-key=«Zq7Lm2¦Vx9Tb4» --verbose",
    "curl -s -u admin:«hun¦ter2» x; mysql -uroot -p«hun¦ter2» db; sshpass -p '«a b c»' ssh x",
    "x-api-key: «550e8400-e29b-¦41d4-a716-446655440000»",
    r#"{"password":"«a\"b\\»","n":1}"#,
    r#""{\"password\":\"«a\\\"b c»\",\"n\":1}""#,
    r#""env\nPASSWORD=«hun¦ter2»\nHOME=x""#,
];

#[test]
fn providers_keys_are_masked() {
    assert_masks(Kind::Secret, KEYS);
}

#[test]
fn private_keys_are_masked_whole() {
    assert_masks(Kind::Secret, PRIVATE_KEYS);
}

#[test]
fn labelled_values_are_masked() {
    assert_masks(Kind::Secret, LABELLED);
}
