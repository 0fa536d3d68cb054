//! Choosing the store. `cargo xtask interop postgres` covers what needs a server.

use engine::Engine;
use home::Env;

const URL: &str = "CRUX_JEV_DATABASE_URL";
const URL_FILE: &str = "CRUX_JEV_DATABASE_URL_FILE";

#[test]
fn a_database_that_cannot_be_used_never_means_the_file() {
    let url = concat!("mysql://crux:", "hunter2@localhost/crux");
    let unusable = if cfg!(feature = "postgres") {
        "bad_database_url"
    } else {
        "postgres_unsupported"
    };
    let folder = tempfile::tempdir().unwrap();
    let (home, empty) = (folder.path().join("home"), folder.path().join("empty"));
    std::fs::write(&empty, "\n").unwrap();
    let env = || Env::default().with("CRUX_JEV_HOME", &home);
    for (env, code) in [
        (env().with(URL, url), unusable),
        (env().with(URL_FILE, &empty), unusable),
        (env().with(URL_FILE, url), "bad_database_url"),
        (
            env().with(URL, url).with(URL_FILE, &empty),
            "bad_database_url",
        ),
    ] {
        let error = Engine::from_env(&env).err().unwrap();
        assert_eq!(error.code(), code);
        assert!(!format!("{error:?}").contains("hunter2"));
        assert!(!home.exists());
    }
}
