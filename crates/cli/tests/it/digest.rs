use std::io::Write;

use crate::sandbox::Sandbox;

/// Published with the Python tool.
const DANA: &str = "sha256:0841d9c183f1f58bbf01efdc438a65bd62449a2e86ba57dc998d1a7508b13580\n";

#[test]
fn a_file_saved_on_windows_hashes_as_a_clean_one() {
    let sandbox = Sandbox::new();
    let utf16: Vec<u8> = "\u{feff}\"approver: dana\"\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        &b"\"approver: dana\""[..],
        b"\xef\xbb\xbf\"approver: dana\"\r\n\r\n",
        &utf16,
    ] {
        assert_eq!(sandbox.pipe(bytes, &["digest"]).exits(0).stdout, DANA);
        assert_eq!(
            sandbox.pipe(bytes, &["digest", "--lines"]).exits(0).stdout,
            DANA
        );
    }
    assert!(!sandbox.home().exists());
}

#[test]
fn lines_stop_at_the_first_bad_one_and_name_it() {
    let ran = Sandbox::new()
        .pipe(
            "[1.0, 2E-5]\n\nNaN\n1\n",
            &["digest", "--lines", "--canonical"],
        )
        .exits(2);
    assert_eq!(ran.stdout, "[1.0,2e-05]\n");
    assert!(ran.stderr.contains("stdin, line 3"), "{}", ran.stderr);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(&["digest"]).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(b"1").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(141), &b""[..])
    );
}

#[test]
fn lines_keep_their_order_and_stop_at_a_fault_across_batches() {
    let good: String = (0..3000)
        .map(|n| format!("[{n},\"{:900}\"]\n", ""))
        .collect();
    for bad in [&b"NaN\n1\n"[..], b"\xff\n1\n"] {
        let sandbox = Sandbox::new();
        sandbox.save("lines", [good.as_bytes(), bad].concat());
        let ran = sandbox.run(&["digest", "--lines", "--canonical", "lines"]);
        let ran = ran.exits(2);
        assert!(ran.stdout == good && ran.stderr.contains("line 3001"));
    }
}
