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
    "org 00D5g000004Ab9x, session «00D5g000004Ab9x¦!AQEAQZq7Lm2Vx9Tb4Rk8.Wn3Hd6Yc1Fs5Ga0Jp7Ue2Io4Nz8Xw_Qr3Zq7Lm2Vx9Tb4Rk8».",
    "«ghp¦_Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2»,«acme_sbox_¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1»",
    "«sk_¦live_Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1-Fs5Ga0Jp7»",
];

pub(crate) const PRIVATE_KEYS: &[&str] = &[
    "---- BEGIN «SSH2 ENCRYPTED PRIV¦ATE KEY ----\nComment: \"ada\"\nP2/56wAAA+4AAAA3Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5\nGa0Jp7Ue2»\n---- END SSH2 ENCRYPTED PRIVATE KEY ----\n",
    "---- BEGIN SSH2 PUBLIC KEY ----\nAAAAB3NzaC1yc2EAZq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5\n---- END SSH2 PUBLIC KEY ----\n",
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
    "https://a.example/api/run?code=«Zq7Lm2Vx9Tb4¦Rk8Wn3Hd6Yc1==»&n=1 /list?code=SPRING25&code=404",
    "vault operator unseal «Zq7Lm2+Vx9Tb4¦Rk8Wn3/Hd6Yc1»",
    "MQTT_PASS=«let¦mein» RENDER_PASS=shadow",
    "POSTGRES_PASSWORD=«mysecret¦password»\nDB_PASSWORD=«blue_¦horse»\r\nDB_PASS=«admin¦pass» # x",
    "password: «super¦secret1»\npasswd: «root¦password»\nmysql --password=«top¦secret» db",
    "password = db_pass2\ntoken = credentials3;\nconnect(PASSWORD=db_password, PWD=pwd)",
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

pub(crate) const COOKIES: &[&str] = &[
    "> Cookie: sessionid=«p8ix4ea4q9om¦4894zjoj7yae»; theme=dark; _app=«Zq7Lm2Vx9¦Tb4Rk8Wn3»\nHost: x",
    "Set-Cookie: id=«Zq7Lm2Vx9¦Tb4Rk8Wn3»; Expires=Wed, 21 Oct 2031 07:28:00 GMT; Path=/; HttpOnly",
    "curl -s -b 'lang=en-GB; connect.sid=«s%3Aab¦c123»' https://example.com",
    r#"{"cookie": "a=1; auth=\"«Zq7Lm2¦Vx9»\"; csrftoken=«ab12¦cd34»", "n": 1}"#,
    "Cookie: theme=dark; session=$SESSION; logged_in=yes",
];

pub(crate) const BELOW_THEIR_NAME: &[&str] = &[
    "env:\n- name: DB_PASSWORD\n  value: «Tr4m¦poline-Ox9»\n- name: DB_HOST\n  value: db1234\n",
    "- name: \"DB_PASSWORD\"\r\n  value: «open sesame now» # rotate\r\n",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n      key: password\n- name: A\n  value: b1c2d3\n",
    "Result:\n{\"name\": \"DB_PASSWORD\",\n \"value\": \"«Tr4m¦poline-Ox9»\"}",
    "{\n  \"Name\": \"api_key\",\n  \"Type\": \"SecureString\",\n  \"Value\": \"«Zq7Lm2¦Vx9Tb4»\"\n}",
    "password: |\n  «open sesame»\n\n  «second line»\nuser: ada\n",
    "- name: API_TOKEN\n  value: >-\n    «Zq7Lm2¦Vx9Tb4»\n",
    "db:\n  password:\n    «let¦mein»\n  secret:\n    secretName2: x\n",
    "Password:\n«Tr4m¦poline-Ox9»\n",
    "API_KEY = (\n    \"«Zq7Lm2¦Vx9Tb4»\"\n)",
    "<key>Password</key>\n<string>«let¦mein»</string>",
    "variable \"db_password\" {\n  type = string\n  default = \"«let¦mein»\"\n}",
];

pub(crate) const KUBERNETES: &[&str] = &[
    "kind: Secret\nmetadata:\n  name: db\ndata:\n  URL: «cG9zdGdy¦ZXM6Ly9h»\nstringData:\n  a: \"«b c»\"\n  conf: |\n    «x: y»\n  t: {{ .Values.t }}\ntype: Opaque\n---\nkind: ConfigMap\ndata:\n  URL: cG9zdGdy\n",
    "items:\n- apiVersion: v1\n  data:\n    user: «YWRt¦aW4=»\n  kind: Secret\n  metadata:\n    annotations:\n      kubectl.kubernetes.io/last-applied-configuration: |\n        «{\"data\":{\"user\":\"YWRt¦aW4=\"}}»\n",
    "apiVersion: v1\ndata:\n  level: info\n  mode: disabled\nkind: ConfigMap\n",
    "kind: Secret\ndata: {user: «YWRt¦aW4=», b: «eA==»}\n",
    "user:\n  client-certificate-data: Zq7Lm2Vx9Tb4Rk8Wn3\n  client-key-data: «Zq7Lm2Vx9¦Tb4Rk8Wn3»\n  token: «Zq7Lm2Vx9¦Tb4Rk8Wn3»\n",
];

pub(crate) const IN_CODE_AND_FILES: &[&str] = &[
    "define( 'DB_PASSWORD', '«let¦mein»' ); define('DB_USER', 'app');",
    "os.Setenv(\"API_KEY\", \"«Zq7Lm2¦Vx9Tb4»\"); props.put(\"password\", \"«let¦mein»\");",
    "ds.setPassword(\"«let¦mein»\"); fields = [\"password\", \"email\"]",
    "new NetworkCredential(\"ada\", \"«let¦mein»\"); get(url, auth=('ada', '«let¦mein»'))",
    "process.env.DB_PASSWORD || '«let¦mein»'; ${DB_PASSWORD:-«let¦mein»}",
    "CREATE USER 'a'@'%' IDENTIFIED BY '«let¦mein»'; it is identified by 'name'",
    "alter user a identified with mysql_native_password by '«open sesame»';",
    "CREATE ROLE a WITH LOGIN PASSWORD '«let¦mein»'; alter role a with password '«let¦mein»'",
    "ssh ada (pw:«Tr4m¦poline») PW: «let¦mein»\npass: «Tr4m¦poline»\n密码：«Tr4m¦poline»",
    "the password for admin is «Tr4m¦poline»",
    "<entry key=\"password\">«let¦mein»</entry> <a:Password type=\"x\">«let¦mein»</a:Password>",
    "<add name=\"Password\" type=\"x\" value=\"«let¦mein»\"/> <password><![CDATA[«let¦mein»]]></password>",
    "<add value=\"«open sesame»\" key=\"Password\"/> <add value=\"b1c2d3\" key=\"Host\"/>",
    "app:«let¦mein»@tcp(db:3306)/x jdbc:oracle:thin:app/«let¦mein»@db:1521:x",
    "define('NONCE_SALT', '«x|+a 9$Kd;3}Lq<Zp0¦-w@Y7&e^Rt5[uI8]oP1~sD4fG6hJ2»');",
    "keytool -storepass «let¦mein»; openssl rsa -passin pass:«let¦mein»",
    "«acme_pat_¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2Io4N» «key_¦0f1e2d3c4b5a69788796a5b4c3d2»",
    "Your API key: «4f9a8b7c6d¦5e4f3a2b1c»",
    "machine example.com\n  login ada\n  password «let¦mein»\n",
    "//registry.example/:_authToken=«Zq7Lm2¦Vx9Tb4»\ndb.example:5432:*:ada:«let¦mein»\n",
    "ENV DB_PASSWORD «let¦mein»\n#define WIFI_PASSWORD \"«let¦mein»\"",
    "ConvertTo-SecureString \"«let¦mein»\" -AsPlainText; sqlcmd -U sa -P «let¦mein»",
    "mailgun_key = \"«0f1e2d3c4b5a6978¦8796a5b4c3d2e1f0»\" cache_key = \"0f1e2d3c4b5a69788796a5b4c3d2e1f0\"",
    "«acme_live_¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1» «0f1e2d3c4b5a69788796a5b4c3d2e1f0¦-us12» pk_live_¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1",
];

pub(crate) const NEAR_A_PROVIDER: &[&str] = &[
    "deepgram = «0f1e2d3c4b5a6978¦8796a5b4c3d2e1f0»; \"LaunchDarkly\": \"«Zq7Lm2Vx9Tb4¦Rk8Wn3Hd6Yc1»\"",
    "PAGERDUTY_ROUTING_KEY=«0f1e2d3c4b5a6978¦8796a5b4c3d2e1f0» Unseal Key 2: «Zq7Lm2+Vx9Tb4¦Rk8Wn3/Hd6Yc1»",
    "the Datadog application key is «0f1e2d3c4b5a6978¦8796a5b4c3d2e1f0».",
    "asana project 0f1e2d3c4b5a69788796a5b4c3d2e1f0, OKTA_CLIENT_ID=Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1",
    "uses: codecov/codecov@0f1e2d3c4b5a69788796a5b4c3d2e1f0 jira 0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0",
    "openai: gpt-4o-mini-2024-07-18, anthropic: msg_01Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1",
    r#"{"api_keys": ["«Zq7Lm2Vx9Tb4¦Rk8Wn3Hd6Yc1»"]} CHAT_WEBHOOK_URL=https://a.example/in/«Zq7Lm2Vx9Tb4¦Rk8Wn3Hd6Yc1»"#,
    "VAULT_CLIENT_TOKEN=«s.Zq7Lm2Vx9Tb4¦Rk8Wn3Hd6Yc1» ClientToken=Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1",
    "https://chat.example/hooks/«Zq7Lm2Vx9Tb4¦Rk8Wn3Hd6Yc1». https://api.example/webhooks/Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1",
    "https://a.webhook.office.com/webhookb2/«0f1e2d3c4b5a6978¦8796a5b4@c3d2/IncomingWebhook/e1f0» ok",
    "ACME=«Zq7Lm2Vx9Tb4¦Rk8Wn3Hd6Yc1»\nexport ACME_DEPLOY=\"«0f1e2d3c4b5a6978¦8796a5b4c3d2e1f0»\"",
    "ACMECLIENTID=Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1\nTRACE=0f1e2d3c4b5a69788796a5b4c3d2e1f0",
    "UPSTREAM=0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c\nACME=0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0",
    "use «acm_¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7», not acm_¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1",
    r#"{"id": "acm_¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7"} and call_¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7"#,
    "ACME=«0f1e2d3c4b5a6978¦8796a5b4:Zq7Lm2Vx9Tb4¦Rk8Wn3Hd6Yc1» ok",
    "key.wrapping_mul(0x9E3779B97F4A7C15)",
    "deepgram_key                        = «Zq7Lm2Vx9Tb4¦Rk8Wn3Hd6Yc1»",
];

pub(crate) const BEFORE_THEIR_NAME: &[&str] = &[
    "env:\n- value: «open sesame»\n  name: DB_PASSWORD\n- value: eu1234\n  name: REGION\n",
    "- value: \"«let¦mein»\"\r\n  name: \"DB_PASSWORD\"\r\n",
    "- name: REGION\n  value: eu1234\n- name: DB_PASSWORD\n  valueFrom: {}\n",
    r#"[{"value": "«let¦mein»", "name": "DB_PASSWORD"}, {"value": "eu1234"}, {"name": "PASSWORD"}]"#,
];

#[test]
fn a_token_after_a_providers_name_is_masked_and_an_id_is_not() {
    assert_masks(Kind::Secret, NEAR_A_PROVIDER);
}

#[test]
fn a_value_before_its_name_is_masked() {
    assert_masks(Kind::Secret, BEFORE_THEIR_NAME);
}

#[test]
fn the_private_part_of_a_putty_key_is_masked() {
    let line = "Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2Io4Nz8XwQr3Zq7Lm2Vx9Tb4Rk8Wn";
    let key = format!(
        "Public-Lines: 1\r\n{line}\r\n«Private-¦Lines: 2\r\n{line}\r\nQr3Z\r\nPrivate-MAC: 0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c»\r\nbye"
    );
    assert_masks(Kind::Secret, &[&key]);
}

#[test]
fn session_cookies_are_masked() {
    assert_masks(Kind::Secret, COOKIES);
}

#[test]
fn a_value_below_its_name_is_masked() {
    assert_masks(Kind::Secret, BELOW_THEIR_NAME);
}

#[test]
fn kubernetes_secrets_are_masked() {
    assert_masks(Kind::Secret, KUBERNETES);
}

#[test]
fn passwords_in_calls_statements_and_files_are_masked() {
    assert_masks(Kind::Secret, IN_CODE_AND_FILES);
}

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
