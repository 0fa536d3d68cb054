use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use canon_hash::json;

use crate::sandbox::{Sandbox, repository};

#[test]
fn tokens_are_made_listed_without_their_secret_and_revoked() {
    let sandbox = Sandbox::new();
    let create = |args: &[&str]| sandbox.run(&[&["token", "create"], args].concat());
    let scopes = ["--scope", "facts:write,query:read", "--scope", "decide:run"];
    let made = create(&[&["--agent", "bot"], &scopes[..]].concat()).json(0);
    assert_eq!(
        made["scopes"],
        json!(["query:read", "facts:write", "decide:run"])
    );
    assert!(
        create(&["--agent", "bot", "--scope", "root"])
            .exits(2)
            .stderr
            .contains("query:read")
    );
    create(&["--agent", "bot", "--operator", "on-call"]).exits(2);
    create(&[]).exits(2);

    let listed = sandbox.run(&["token", "list"]).json(0);
    assert_eq!(listed["tokens"][0]["id"], made["id"]);
    assert!(!listed.to_string().contains(made["token"].as_str().unwrap()));
    assert_eq!(
        sandbox.run(&["token", "revoke", "bot"]).json(0)["revoked"],
        listed["tokens"]
    );
    assert_eq!(
        sandbox.run(&["token", "list"]).json(0),
        json!({"tokens": []})
    );
    sandbox.run(&["token", "revoke", "bot"]).exits(2);
}

#[test]
fn a_bad_policy_or_address_stops_it_from_starting() {
    let sandbox = Sandbox::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for address in ["9620", &taken] {
        assert!(
            sandbox
                .run(&["serve", "--listen", address])
                .exits(2)
                .stderr
                .contains("cannot_listen")
        );
    }
    sandbox
        .run(&[
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--policy",
            "missing.toml",
        ])
        .exits(2);
}

#[cfg(unix)]
#[test]
fn it_reports_a_broken_edit_and_on_sigterm_finishes_the_request_under_way() {
    let sandbox = Sandbox::new();
    let token = sandbox.token("--agent", "bot");
    sandbox.save(
        "policy.toml",
        std::fs::read(repository("policies/starter.toml")).unwrap(),
    );
    let mut server = sandbox.serve(&["--policy", "policy.toml"]);
    let mut log = server.log.by_ref().map(Result::unwrap);
    let address = server.url.replace("http://", "");

    sandbox.save("policy.toml", "default = ");
    assert!(log.any(|line| line.starts_with("POLICY NOT RELOADED")));

    let body = std::fs::read(repository("examples/send-email.json")).unwrap();
    let mut socket = TcpStream::connect(&address).unwrap();
    let head = format!(
        "POST /v1/decisions HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\n\
         expect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        token,
        body.len()
    );
    socket.write_all(head.as_bytes()).unwrap();
    socket
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();
    let terminate = format!("kill -TERM {}", server.process.id());
    assert!(
        Command::new("sh")
            .args(["-c", &terminate])
            .status()
            .unwrap()
            .success()
    );
    while TcpStream::connect(&address).is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }

    socket.write_all(&body).unwrap();
    assert!(
        std::io::read_to_string(socket)
            .unwrap()
            .contains("SSN <SSN>")
    );
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
    assert_eq!(log.collect::<Vec<_>>(), [""; 0]);
}
