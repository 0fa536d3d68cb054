//! Programs that fetch from the network or send to it.

use super::{Call, unknown};
use crate::danger;
use crate::options::Options;
use crate::paths::{Access, file_name};
use crate::shell::Shell;
use crate::text::{DOWNLOADED, SECRET, entry, listed};

/// Options whose values prove who is calling. Using a key is not leaking it.
const AUTHENTICATION: &str = "-H --header -u --user --oauth2-bearer --password --key --cert -E --cacert --netrc-file -K --config";
const BODY: &str = "-d --data --data-binary --data-raw --data-ascii --data-urlencode --json -F --form --post-data --body-data";
const UPLOAD: &str = "-T --upload-file --post-file --body-file";

/// The ports of data stores, where an HTTP `DELETE` loses data even on this machine.
const STORE_PORTS: [&str; 7] = [
    ":9200", ":9090", ":8086", ":5984", ":7700", ":6333", ":6443",
];

const SENDERS: &str = "mail mailx sendmail mutt ftp sftp lftp tftp dig nslookup host ping whois pastebinit wormhole croc";

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    match call.program {
        "curl" | "wget" => Some(transfer(shell, call)),
        "http" | "https" | "xh" | "fetch" | "aria2c" | "lynx" | "iwr" | "irm"
        | "invoke-webrequest" | "invoke-restmethod" => {
            send(shell, call.program, call.stdin);
            for (_, path) in call.args.iter().filter_map(|arg| arg.split_once('@')) {
                send_file(shell, call.program, path);
            }
            if let [method, url, ..] = *Options::parse(call.args, "-a --auth").operands {
                judge_request(shell, call.program, method, url);
            }
            unknown::note_files(shell, call);
            Some(DOWNLOADED.to_owned())
        }
        "nc" | "ncat" | "netcat" | "socat" | "telnet" => Some(socket(shell, call)),
        "openssl" if call.args.first()? == "s_client" => Some(socket(shell, call)),
        program => {
            let uploads = match (program, call.args) {
                ("aws" | "gsutil" | "rclone" | "gcloud", [.., target]) => {
                    target.contains(':')
                        && call
                            .args
                            .iter()
                            .any(|arg| listed("cp sync copy mv rsync", arg))
                }
                ("gh", [first, ..]) => first == "gist",
                _ => entry(SENDERS, program).is_some(),
            };
            uploads.then(|| {
                send(shell, program, &call.opaque_output());
                for path in Options::parse(call.args, "-i --exclude").operands {
                    send_file(shell, program, path);
                }
                call.opaque_output()
            })
        }
    }
}

/// Has `command` send `content` to another machine.
pub(super) fn send(shell: &mut Shell, command: &str, content: &str) {
    if content.contains(SECRET) {
        shell.report(danger::SEND_CREDENTIALS, command);
    }
}

fn send_file(shell: &mut Shell, command: &str, path: &str) {
    let content = shell.read(path, true);
    send(shell, command, &content);
}

fn transfer(shell: &mut Shell, call: &Call<'_>) -> String {
    let is_curl = call.program == "curl";
    let (output, folder) = if is_curl {
        ("-o --output", "--output-dir")
    } else {
        ("-O --output-document", "-P --directory-prefix")
    };
    let side_files = if is_curl {
        "-D --dump-header -c --cookie-jar --trace --stderr"
    } else {
        "-o --output-file -a"
    };
    let valued = format!(
        "{AUTHENTICATION} {BODY} {UPLOAD} {output} {folder} {side_files} -X --request --method -A -b -w -m -x"
    );
    // wget's short options mean other things than curl's.
    let valued: Vec<&str> = valued
        .split(' ')
        .filter(|name| is_curl || !listed("-H -E -K -d -F -b -m -x", name))
        .collect();
    let options = Options::parse(call.args, &valued.join(" "));

    for value in options
        .values(BODY)
        .chain(options.values("-A -b"))
        .chain(options.operands.iter().copied())
    {
        send(shell, call.program, value);
    }
    for header in options.values("-H --header") {
        let name = header.split(':').next().unwrap_or(header).to_lowercase();
        if !listed("*authorization *key *token *auth *secret cookie", &name) {
            send(shell, call.program, header);
        }
    }
    let named = options
        .values(BODY)
        .filter_map(|value| value.split_once(['@', '<'])?.1.split(';').next());
    for path in named.chain(options.values(UPLOAD)) {
        match path {
            "-" | "." | "/dev/stdin" => send(shell, call.program, call.stdin),
            _ => send_file(shell, call.program, path),
        }
    }
    let usual = if options.values(BODY).next().is_some() {
        "post"
    } else {
        "get"
    };
    let method = options.value("-X --request --method").unwrap_or(usual);
    for url in &options.operands {
        judge_request(shell, call.program, method, url);
    }
    for path in options.values(side_files) {
        shell.touch(path, Access::Write, false);
    }
    let keeps_name = if is_curl {
        options.has("-O --remote-name")
    } else {
        !options.has(output)
    };
    let names = options
        .operands
        .iter()
        .filter(|_| keeps_name)
        .filter_map(|url| url.split('?').next());
    let by_name = names.map(|url| {
        format!(
            "{}/{}",
            options.value(folder).unwrap_or("."),
            file_name(url)
        )
    });
    for path in by_name.chain(
        options
            .values(output)
            .filter(|path| *path != "-")
            .map(str::to_owned),
    ) {
        shell.write(call.program, &path, DOWNLOADED, false);
    }
    DOWNLOADED.to_owned()
}

fn socket(shell: &mut Shell, call: &Call<'_>) -> String {
    send(shell, call.program, &call.opaque_output());
    let addresses = || call.args.iter().filter_map(|arg| arg.split_once(':'));
    let runs_program = match call.program {
        "socat" => addresses().any(|(kind, _)| listed("exec system shell", &kind.to_lowercase())),
        "openssl" | "telnet" => false,
        _ => Options::parse(call.args, "-x -X -P -p -s -w -T").has("-e -c --exec --sh-exec"),
    };
    for (_, path) in addresses().filter(|(kind, _)| listed("file open", &kind.to_lowercase())) {
        send_file(shell, call.program, path);
    }
    if runs_program {
        shell.report(danger::REMOTE_SHELL, call.program);
    }
    DOWNLOADED.to_owned()
}

/// Judges an HTTP request that deletes by its method, or by an endpoint such as `_delete_by_query`.
fn judge_request(shell: &mut Shell, program: &str, method: &str, url: &str) {
    let endpoint = file_name(url.split('?').next().unwrap_or(url)).to_lowercase();
    let says_delete = endpoint
        .split(['-', '_', ':', '.'])
        .any(|word| listed("*delete destroy purge", word));
    if !holds_real_data(url) {
        return;
    }
    if method.eq_ignore_ascii_case("delete") {
        shell.report(danger::CLOUD, &format!("{program} -X DELETE"));
    } else if method.eq_ignore_ascii_case("post") && says_delete {
        shell.report(danger::DESTRUCTIVE_VERB, &format!("{program} -X POST"));
    }
}

/// Whether `url` is anything but a developer's own server.
fn holds_real_data(url: &str) -> bool {
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    STORE_PORTS.iter().any(|port| address.contains(port))
        || !listed("localhost* :* 127.* 0.0.0.0* [::1]* \u{FFFD}*", address)
}
