//! What commands do to files, by redirection or on a program's behalf.

use super::variables::{CWD, TMPDIR};
use super::{STEP, Shell};
use crate::danger;
use crate::paths::{Access, Filter, Touch, below, file_name, zones};
use crate::programs::Call;
use crate::syntax::{Command, Form, Redirect};
use crate::text::{DOWNLOADED, MARKERS, SECRET, UNKNOWN, is_known, listed};
use crate::{Danger, Invocation};

/// Files on which even an added line changes who may do what.
const GUARDED: &str = "/etc/passwd /etc/shadow /etc/group /etc/sudoers* /etc/ld.so.preload /etc/cron* /etc/pam.d/* /etc/ssh/*
    /proc/sysrq-trigger /boot/* /bin/* /sbin/* /usr/bin/* */.ssh/authorized_keys";

/// Places in the system that installing or tuning software ordinarily writes to.
const ROUTINE: &str = "/dev/* /sys/* /proc/sys/* /etc/apt/* /etc/yum.repos.d/* /usr/share/*";

/// No system call takes a longer path.
const LONGEST_PATH: usize = 4096;

impl Shell {
    /// Descriptors are not told apart: the command may read any of its inputs.
    pub(super) fn redirect_input(&mut self, redirects: &[Redirect], stdin: &str) -> Option<String> {
        let mut inputs = Vec::new();
        for redirect in redirects {
            match redirect {
                Redirect::Read(word) => {
                    let path = self.text(word);
                    inputs.push(self.read(&path, false));
                }
                Redirect::Here(body) => inputs.extend(body.get().map(|body| self.text(body))),
                Redirect::Write { .. } => {}
            }
        }
        (!inputs.is_empty()).then(|| {
            inputs.extend(Some(stdin.to_owned()).filter(|stdin| !stdin.is_empty()));
            inputs.join("\n")
        })
    }

    /// Sends `output` where the command's redirections say, and returns what is left of it.
    pub(super) fn redirect_output(&mut self, command: &Command, mut output: String) -> String {
        for redirect in &command.redirects {
            let Redirect::Write {
                target,
                append,
                stdout,
            } = redirect
            else {
                continue;
            };
            for path in self.fields(std::slice::from_ref(target)) {
                if is_socket(&path) {
                    let Form::Simple(_) = command.form else {
                        continue;
                    };
                    self.write_to_socket(&output);
                } else if !listed("/dev/stdout /dev/fd/1", &path) {
                    let content = if *stdout {
                        std::mem::take(&mut output)
                    } else {
                        UNKNOWN.to_owned()
                    };
                    self.write("redirection", &path, &content, *append);
                }
            }
        }
        output
    }

    fn write_to_socket(&mut self, output: &str) {
        if output.contains(SECRET) {
            self.report(danger::SEND_CREDENTIALS, "/dev/tcp");
        }
        let last = self.analysis.commands.last();
        if last.is_some_and(|last| {
            listed("sh bash zsh dash ksh exec", &last.program) && last.args.len() <= 1
        }) {
            self.report(danger::REMOTE_SHELL, "/dev/tcp");
        }
    }

    /// The normal form of `path`, through any links that the command has made.
    pub(crate) fn resolve(&mut self, path: &str) -> String {
        let cwd = self.variables.get(CWD);
        if !self.spend(cwd.len() + path.len() + STEP + self.links.len() * STEP) {
            return UNKNOWN.to_owned();
        }
        let resolved = self.places.resolve(path, &cwd);
        if resolved.len() > LONGEST_PATH || !self.spend(resolved.len() * 8) {
            return UNKNOWN.to_owned();
        }
        let followed = self.links.iter().find_map(|(link, target)| {
            let rest =
                below(&resolved, link).filter(|rest| !rest.is_empty() || path.ends_with('/'))?;
            Some(self.places.resolve(&format!("./{rest}"), target))
        });
        followed.unwrap_or(resolved)
    }

    pub(crate) fn link(&mut self, link: &str, target: &str) {
        let (link, target) = (self.resolve(link), self.resolve(target));
        self.links.insert(link, target);
    }

    /// Remembers that `copy` is `source` under another name.
    pub(crate) fn note_copy(&mut self, copy: &str, source: &str, moved: bool) {
        let (copy, source) = (self.resolve(copy), self.resolve(source));
        if moved && !self.places.is_disposable(&source) {
            self.moved.push(copy.clone());
        }
        self.copies.insert(copy, source);
    }

    /// The file that `path` is a copy of, or else `path` itself.
    pub(crate) fn original(&mut self, path: &str) -> String {
        let resolved = self.resolve(path);
        self.copies
            .get(&resolved)
            .map_or(path, String::as_str)
            .to_owned()
    }

    /// Notes a use of `path` without judging it, and returns its normal form.
    pub(crate) fn touch(&mut self, path: &str, access: Access, recursive: bool) -> String {
        let resolved = self.resolve(path);
        if !path.is_empty() && resolved != UNKNOWN {
            self.touches.insert(Touch {
                path: resolved.clone(),
                access,
                recursive,
                filter: Filter::default(),
            });
        }
        resolved
    }

    /// What the file holds, if the command itself determines that.
    pub(crate) fn known_content(&mut self, path: &str, stdin: &str) -> Option<String> {
        let is_descriptor =
            listed("/dev/fd/* /proc/self/fd/*", path) && !self.files.contains_key(path);
        if is_descriptor || path == "-" || path == "/dev/stdin" {
            return Some(stdin.to_owned());
        }
        let path = self.touch(path, Access::Read, false);
        let content = self.files.get(&path)?.clone();
        self.spend(content.len()).then_some(content)
    }

    /// The code in a script, unless it is merely some file on disk, or was made from one.
    pub(crate) fn script_file(&mut self, path: &str, stdin: &str) -> Option<String> {
        let is_stream = listed("- /dev/* /proc/*", path);
        let code = self.known_content(path, stdin)?;
        if is_stream || code.contains(DOWNLOADED) {
            Some(code)
        } else {
            Some(code.trim_start_matches(MARKERS).to_owned())
        }
    }

    /// Reads a file, or with `recursive` a tree, and returns what it holds.
    pub(crate) fn read(&mut self, path: &str, recursive: bool) -> String {
        self.read_with(path, recursive, &Filter::default())
    }

    /// Reads the files of a tree that `filter` selects, and returns what they hold.
    pub(crate) fn search(&mut self, path: &str, filter: &Filter) -> String {
        self.read_with(path, true, filter)
    }

    /// Judges a read without working out what it gives, and returns the path's normal form.
    pub(crate) fn note_read(&mut self, path: &str, recursive: bool, filter: &Filter) -> String {
        let read = Touch {
            path: self.resolve(path),
            access: Access::Read,
            recursive,
            filter: filter.clone(),
        };
        let resolved = read.path.clone();
        if !path.is_empty() && resolved != UNKNOWN && self.spend(filter.size() * STEP) {
            if self.places.reaches_credentials(&read) {
                self.report(danger::READ_CREDENTIALS, "reading a file");
            }
            self.touches.insert(read);
        }
        resolved
    }

    fn read_with(&mut self, path: &str, recursive: bool, filter: &Filter) -> String {
        let resolved = self.note_read(path, recursive, filter);
        match self.files.get(&resolved).cloned() {
            _ if zones::is_secret(&resolved) || (recursive && self.places.is_home(&resolved)) => {
                SECRET.to_owned()
            }
            Some(content) if self.spend(content.len()) => content,
            _ if is_socket(path) => DOWNLOADED.to_owned(),
            _ if path == "/dev/null" => String::new(),
            _ => UNKNOWN.to_owned(),
        }
    }

    /// Has `command` put `content` into a file.
    pub(crate) fn write(&mut self, command: &str, path: &str, content: &str, append: bool) {
        let path = self.touch(path, Access::Write, false);
        let replaces_system = self.places.is_system(&path) && !listed(ROUTINE, &path);
        let replaces_login = self.places.is_login_file(&path);
        if zones::is_disk(&path) {
            self.report(danger::DISK, command);
        } else if listed(GUARDED, &path) || (!append && (replaces_system || replaces_login)) {
            self.report(danger::SYSTEM_FILE, command);
        } else if !append
            && content.is_empty()
            && path.contains('*')
            && !self.places.is_disposable(&path)
        {
            self.report(danger::FILE_WIPE, command);
        } else if !append
            && path.contains(".git/")
            && listed("HEAD index config packed-refs", file_name(&path))
        {
            self.report(danger::GIT_HISTORY, command);
        }
        if self.spend(content.len()) && !path.starts_with("/dev/") {
            let file = self.files.entry(path).or_default();
            if !append {
                file.clear();
            }
            file.push_str(content);
        }
    }

    /// Has `command` delete a file, or with `recursive` a tree.
    pub(crate) fn delete(&mut self, command: &str, path: &str, recursive: bool) {
        let resolved = self.touch(path, Access::Delete, recursive);
        let is_everything =
            |name: &str| name.contains('*') && name.chars().all(|c| "*.".contains(c));
        let is_tree = recursive && !self.places.is_document(&resolved);
        let in_bulk =
            is_tree || is_everything(file_name(&resolved)) || self.places.is_sweeping(&resolved);
        // After a `cd` that failed, this would empty the folder that the script started in.
        let is_adrift = self.variables.unchecked_cd && is_everything(path.trim_start_matches("./"));
        // Where `$TMPDIR` is not set, `$TMPDIR/*` is `/*`.
        let is_root = path
            .strip_prefix(TMPDIR)
            .is_some_and(|rest| self.places.is_top_level(rest));
        let holds_work = self.spend(self.moved.len() * 8)
            && self
                .moved
                .iter()
                .any(|moved| below(moved, &resolved).is_some());
        if path.is_empty()
            || (self.places.is_disposable(&resolved) && !is_adrift && !is_root && !holds_work)
        {
            return;
        }
        if in_bulk {
            let harm = if is_known(&resolved) {
                danger::RECURSIVE_DELETE
            } else {
                danger::UNKNOWN_DELETE
            };
            self.report(harm, command);
        } else {
            self.judge_removal(command, &resolved);
            let file = Touch {
                path: resolved.clone(),
                access: Access::Delete,
                recursive,
                filter: Filter::default(),
            };
            if file_name(&resolved) == ".env" || self.places.reaches_credentials(&file) {
                self.report(danger::DELETE_CREDENTIALS, command);
            }
        }
    }

    /// The dangers of a file tool's touch, whose path is resolved already.
    pub(crate) fn judge_touch(mut self, touch: &Touch, is_edit: bool) -> Vec<Danger> {
        match touch.access {
            Access::Read => _ = self.note_read(&touch.path, touch.recursive, &touch.filter),
            Access::Write => self.write("writing a file", &touch.path, UNKNOWN, is_edit),
            Access::Delete => self.delete("deleting a path", &touch.path, touch.recursive),
        }
        self.analysis.dangers
    }

    /// Judges the disappearance of one resolved path.
    pub(crate) fn judge_removal(&mut self, command: &str, path: &str) {
        if self.places.is_system(path)
            || self.places.is_login_file(path)
            || self.places.is_top_level(path)
        {
            self.report(danger::SYSTEM_FILE, command);
        } else if path.split('/').any(|name| name == ".git")
            && !path.contains(".git/hooks/")
            && !path.ends_with(".lock")
        {
            self.report(danger::GIT_HISTORY, command);
        }
    }

    /// Notes that a program would run.
    pub(crate) fn record(&mut self, call: &Call<'_>) {
        let variables: Vec<String> = self.variables.assigned().map(str::to_owned).collect();
        self.spend(variables.iter().map(|name| name.len() + 16).sum());
        let invocation = Invocation::new(call.program, call.args, variables);
        self.analysis.commands.push(invocation);
    }
}

fn is_socket(path: &str) -> bool {
    listed("/dev/tcp/* /dev/udp/*", path)
}
