//! Programs whose job is to run another command.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{Call, find, network};
use crate::danger::HOST_ACCESS;
use crate::options::Options;
use crate::paths::Access;
use crate::shell::Shell;
use crate::syntax::name_length;
use crate::text::{SECRET, UNKNOWN, index, listed};

/// How a wrapper's command is given, after its options.
#[derive(Clone, Copy)]
enum Takes {
    /// As arguments, after this many operands of its own.
    Arguments(usize),
    /// As words to be joined and given to a shell, after this many operands.
    Words(usize),
    /// As arguments after `--`, or else after this many operands.
    Separated(usize),
    /// Only as the value of one of these options.
    Option(&'static str),
}
use Takes::{Arguments, Separated, Words};

const CONTAINER: &str = "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network --net --platform
    --entrypoint -m --memory --cpus --gpus -l --label --add-host --cap-add --device -h --hostname --restart --index --pull --shm-size
    --pid --ipc --userns --security-opt --cap-drop --tmpfs --ulimit --volumes-from";
const PYTHON: &str = "--with --from -p --python --project --directory --extra --group --package --env-file --spec -n --name --prefix -e";

/// Programs, the subcommands that make them wrappers, their options with values, and the form.
type Wrapper = (&'static str, &'static str, &'static str, Takes);

static BY_PROGRAM: LazyLock<BTreeMap<&str, Vec<Wrapper>>> =
    LazyLock::new(|| index(WRAPPERS.iter().map(|row| (row.0, *row))));

const WRAPPERS: &[Wrapper] = &[
    (
        "sudo doas pkexec run0 gsudo",
        "",
        "-u --user -g --group -h --host -p --prompt -C -D --chdir -R -T -U -r -t",
        Arguments(0),
    ),
    (
        "env",
        "",
        "-u --unset -C --chdir -S --split-string -P",
        Arguments(0),
    ),
    (
        "command builtin nohup setsid busybox toybox unbuffer chronic noglob nocorrect shx cross-env fakeroot eatmydata",
        "",
        "",
        Arguments(0),
    ),
    (
        "caffeinate torsocks proxychains proxychains4 valgrind firejail setpriv numactl arch corepack winpty rlwrap",
        "",
        "",
        Arguments(0),
    ),
    ("exec", "", "-a", Arguments(0)),
    (
        "nice ionice stdbuf",
        "",
        "-n --adjustment -c --class -i -o -e",
        Arguments(0),
    ),
    (
        "time strace ltrace",
        "",
        "-f --format -o --output -e -p -s",
        Arguments(0),
    ),
    (
        "unshare nsenter systemd-run xvfb-run",
        "",
        "-t --target --unit --property -s",
        Arguments(0),
    ),
    ("timeout", "", "-s --signal -k --kill-after", Arguments(1)),
    (
        "chroot taskset chrt gosu su-exec setarch faketime",
        "",
        "",
        Arguments(1),
    ),
    ("flock", "", "-w --timeout -E", Arguments(1)),
    ("sshpass", "", "-p -f -d", Arguments(0)),
    ("wsl", "", "-d --distribution -u --user --cd", Arguments(0)),
    ("screen", "", "-S -dmS", Arguments(0)),
    ("watch", "", "-n --interval", Words(0)),
    (
        "tmux",
        "new|new-session|new-window|split-window|send-keys|run-shell",
        "-s -n -c -t -x -y",
        Words(0),
    ),
    (
        "ssh autossh",
        "",
        "-b -c -D -E -e -F -I -i -J -L -l -M -m -O -o -p -Q -R -S -W -w",
        Words(1),
    ),
    (
        "su runuser script sg",
        "",
        "",
        Takes::Option("-c --command"),
    ),
    (
        "nix-shell vagrant gcloud",
        "",
        "",
        Takes::Option("--run --command -c"),
    ),
    ("ansible", "", "", Takes::Option("-a --args")),
    ("runuser", "", "-u -g", Separated(0)),
    ("script", "", "-t", Arguments(1)),
    ("npx bunx pnpx", "", "-p --package -c --call", Arguments(0)),
    (
        "npm pnpm yarn bun bundle composer rbenv pyenv asdf",
        "exec|dlx|x",
        "-p --package -c --call --filter",
        Arguments(0),
    ),
    ("uvx", "", PYTHON, Arguments(0)),
    (
        "uv poetry pipenv pdm hatch rye pipx pixi conda mamba micromamba devbox railway",
        "run",
        PYTHON,
        Arguments(0),
    ),
    ("uv", "tool run", PYTHON, Arguments(0)),
    (
        "heroku",
        "run|run:detached",
        "-a --app -r --remote -s --size -e --env --type",
        Arguments(0),
    ),
    ("rustup", "run", "", Arguments(1)),
    ("direnv aws-vault mise", "exec|x", "", Separated(1)),
    (
        "doppler op infisical dotenvx",
        "run",
        "-f --env-file",
        Separated(0),
    ),
    (
        "sail ddev",
        "exec|run",
        "-s --service -d --dir",
        Arguments(0),
    ),
    (
        "fly flyctl",
        "ssh console",
        "",
        Takes::Option("-C --command"),
    ),
    ("dotenv dotenv-cli", "", "-e -f", Separated(0)),
    (
        "docker podman nerdctl docker-compose podman-compose",
        "exec|run",
        CONTAINER,
        Arguments(1),
    ),
    (
        "docker podman nerdctl",
        "compose|container exec|run",
        CONTAINER,
        Arguments(1),
    ),
    (
        "kubectl oc k lxc incus multipass",
        "exec|run|rsh|debug",
        "-n --namespace -c --container",
        Separated(1),
    ),
];

/// Options with values that may precede a wrapper's subcommand.
const BEFORE_SUBCOMMAND: &str = "-f --file -p --project-name --profile --env-file -H --host --context -n --namespace --kubeconfig --directory --filter -C";

/// Tools that package managers run by name alone, as in `yarn prisma migrate reset`.
const PACKAGE_TOOLS: &str =
    "prisma rimraf sequelize typeorm knex cdk serverless sst wrangler supabase vercel firebase";

/// Runs the wrapped command, or returns `None` if `call` wraps nothing.
pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    let first = call.args.first().map_or("", String::as_str);
    match call.program {
        "xargs" => return Some(find::xargs(shell, call)),
        "parallel" => return Some(find::parallel(shell, call)),
        "command" if matches!(first, "-v" | "-V") => {
            return Some(format!("{UNKNOWN}/{}", call.args.last()?));
        }
        "ansible" if call.args.iter().any(|arg| listed("-C --check", arg)) => return None,
        "yarn" | "pnpm" | "bun" if listed(PACKAGE_TOOLS, first) => {
            return Some(super::run(shell, call.args, call.stdin));
        }
        _ => {}
    }
    BY_PROGRAM
        .get(call.program)?
        .iter()
        .find_map(|&(_, subcommands, valued, takes)| {
            let mut args = call.args;
            for subcommand in subcommands.split_ascii_whitespace() {
                let (options, rest) = Options::leading(args, BEFORE_SUBCOMMAND);
                for path in options.values("--env-file") {
                    shell.touch(path, Access::Read, false);
                }
                let (word, rest) = rest.split_first()?;
                args = subcommand
                    .split('|')
                    .any(|name| name == word)
                    .then_some(rest)?;
            }
            let call = Call { args, ..*call };
            match call.program {
                // These run a builtin in the shell itself.
                "command" | "builtin" => unwrap(shell, &call, valued, takes),
                _ => shell.in_child(|shell| unwrap(shell, &call, valued, takes)),
            }
        })
}

fn unwrap(shell: &mut Shell, call: &Call<'_>, valued: &str, takes: Takes) -> Option<String> {
    let (options, rest) = Options::leading(call.args, valued);
    let skipped = match takes {
        Takes::Option(names) => {
            let Some(code) = Options::parse(call.args, names).value(names) else {
                return (call.program == "su").then(|| shell.eval("su", call.stdin, ""));
            };
            return Some(shell.eval(call.program, code, call.stdin));
        }
        Separated(operands) => rest.iter().position(|arg| arg == "--").unwrap_or(operands),
        Arguments(operands) | Words(operands) => operands,
    };
    // Options may follow the wrapper's own operands too.
    let (later, mut command) = Options::leading(
        rest.get(skipped..)?,
        if call.program == "flock" {
            "-c --command"
        } else {
            valued
        },
    );
    while let [first, rest @ ..] = command {
        match first.split_once('=') {
            Some((name, value)) if name_length(name) == name.len() => {
                shell.export_variable(name, value)
            }
            _ if first == "-" => {}
            // As in `env $(cat .env) npm start`.
            _ if call.program == "env" && first.contains(SECRET) && !rest.is_empty() => {}
            _ => break,
        }
        command = rest;
    }
    for path in options.values(if listed("dotenv*", call.program) {
        "-e -f --env-file"
    } else {
        "--env-file"
    }) {
        shell.touch(path, Access::Read, false);
    }
    let code = match (call.program, takes) {
        ("env", _) => {
            options
                .values("-u --unset")
                .for_each(|name| shell.set_variable(name, ""));
            options
                .values("-C --chdir")
                .for_each(|folder| shell.change_directory(folder));
            options
                .value("-S --split-string")
                .map(|code| format!("{code} {}", command.join(" ")))
        }
        ("sudo", _) if options.has("-e --edit -l --list") => return None,
        ("sudo", _) if command.is_empty() && options.has("-s -i --shell --login") => {
            Some(call.stdin.to_owned())
        }
        ("sudo", _) => {
            options
                .values("-D --chdir")
                .for_each(|folder| shell.change_directory(folder));
            None
        }
        ("time" | "strace" | "ltrace", _) => {
            options
                .values("-o --output")
                .for_each(|path| _ = shell.touch(path, Access::Write, false));
            None
        }
        ("docker" | "podman" | "nerdctl", _) => {
            mount(shell, call.program, &options);
            None
        }
        ("heroku", _) => command.first().filter(|code| code.contains(' ')).cloned(),
        ("flock", _) => later.value("-c --command").map(str::to_owned),
        ("npx" | "npm", _) => options.value("-c --call").map(str::to_owned),
        ("ssh" | "autossh", _) => {
            network::send(shell, "ssh", &call.opaque_output());
            shell.start_process();
            shell.change_directory("~");
            Some(if command.is_empty() {
                call.stdin.to_owned()
            } else {
                command.join(" ")
            })
        }
        ("tmux", _) => Some(
            command
                .iter()
                .filter(|key| !listed("Enter C-m", key))
                .cloned()
                .collect::<Vec<_>>()
                .join(" "),
        ),
        (_, Words(_)) => Some(command.join(" ")),
        _ => None,
    };
    if let Some(code) = code {
        return Some(shell.eval(call.program, &code, call.stdin) + UNKNOWN);
    }
    let mut argv: Vec<String> = options.values("--entrypoint").map(str::to_owned).collect();
    argv.extend_from_slice(if argv.is_empty() {
        command
    } else {
        rest.get(skipped..)?
    });
    // A package may be named with its version, as in `npx prisma@6`.
    let program = argv.first_mut()?;
    if let Some((name, _)) = program
        .rsplit_once('@')
        .filter(|(name, version)| !name.is_empty() && !version.contains('/'))
    {
        *program = name.to_owned();
    }
    Some(super::run(shell, &argv, call.stdin))
}

/// Notes the host's folders that a container is given.
fn mount(shell: &mut Shell, program: &str, options: &Options<'_>) {
    let volumes = options.values("-v --volume").filter_map(|volume| {
        let mut parts = volume.split(':');
        Some((
            parts.next()?,
            parts.next()?,
            parts.next().unwrap_or_default(),
        ))
    });
    let mounts = options.values("--mount").filter_map(|mount| {
        let field = |names| {
            let mut fields = mount.split(',').filter_map(|field| field.split_once('='));
            fields.find_map(|(name, value)| listed(names, name).then_some(value))
        };
        Some((
            field("source src")?,
            field("target destination dst")?,
            mount,
        ))
    });
    for (host, inside, modes) in volumes.chain(mounts) {
        let writes = !modes
            .split(',')
            .any(|mode| listed("ro readonly ro=true readonly=true", mode));
        let path = shell.touch(
            host,
            if writes { Access::Write } else { Access::Read },
            false,
        );
        shell.link(inside, host);
        if listed("/ /etc /boot /usr /root", &path) && (writes || options.is_given("--privileged"))
        {
            shell.report(HOST_ACCESS, program);
        }
    }
}
