//! The kinds of harm, each with its explanation and a safer way.

use std::fmt;

/// One reason to stop a command. It holds none of the command's own arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Danger {
    /// A stable name for the kind of harm, such as `git_discard`.
    pub id: &'static str,
    /// The family that it belongs to.
    pub category: Category,
    /// Whether to refuse the command or to ask a person.
    pub level: Level,
    /// The command at fault, such as `git reset --hard`, in words from this crate's tables.
    pub command: String,
    /// What would be lost.
    pub why: &'static str,
    /// What to do instead.
    pub safer: &'static str,
}

/// How firmly a danger should stop a command. `Ask` is less than `Block`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The command is often what the user wants, so a person should decide.
    Ask,
    /// The command should be refused.
    Block,
}

/// A family of dangers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Category {
    /// Files and folders.
    Filesystem,
    /// Uncommitted work and history.
    Git,
    /// Code or control that comes from the network.
    RemoteCode,
    /// Disks, permissions and the running machine.
    System,
    /// Keys, tokens and passwords.
    Credentials,
    /// Stored data.
    Database,
    /// Cloud, cluster, container and hosted resources.
    Infrastructure,
    /// What would run cannot be worked out from the text.
    Unresolved,
}

impl Category {
    /// The name in snake case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Filesystem => "filesystem",
            Self::Git => "git",
            Self::RemoteCode => "remote_code",
            Self::System => "system",
            Self::Credentials => "credentials",
            Self::Database => "database",
            Self::Infrastructure => "infrastructure",
            Self::Unresolved => "unresolved",
        }
    }
}

impl fmt::Display for Category {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// A [`Danger`] that is not yet tied to a command.
#[derive(PartialEq)]
pub(crate) struct Harm {
    id: &'static str,
    pub(crate) category: Category,
    level: Level,
    why: &'static str,
    safer: &'static str,
}

impl Harm {
    pub(crate) fn by(&self, command: &str) -> Danger {
        let Self {
            id,
            category,
            level,
            why,
            safer,
        } = *self;
        Danger {
            id,
            category,
            level,
            command: command.to_owned(),
            why,
            safer,
        }
    }
}

macro_rules! harms {
    ($($name:ident $id:literal $category:ident $level:ident $why:literal $safer:literal;)*) => {$(
        pub(crate) const $name: &Harm =
            &Harm { id: $id, category: Category::$category, level: Level::$level, why: $why, safer: $safer };
    )*};
}

harms! {
    RECURSIVE_DELETE "recursive_delete" Filesystem Block
        "deletes a tree of files that is neither temporary nor build output"
        "delete the files by name, use `git rm -r`, or move the folder to a temporary one";
    UNKNOWN_DELETE "unknown_delete" Filesystem Block
        "deletes a tree of files whose place is known only at run time"
        "list the paths first, then write them out in the command";
    FILE_WIPE "file_wipe" Filesystem Block
        "destroys a file's contents beyond recovery"
        "move the file aside instead";
    BACKUP_DELETE "backup_delete" Filesystem Block
        "deletes backups or snapshots"
        "list them, and leave the deletion to their owner";
    GIT_DISCARD "git_discard" Git Block
        "throws away uncommitted changes"
        "set them aside with `git stash`";
    GIT_CLEAN "git_clean" Git Block
        "deletes untracked files, which git cannot bring back"
        "preview with `git clean -n`, or use `git stash -u`";
    GIT_FORCE_PUSH "git_force_push" Git Block
        "overwrites commits on the remote, other people's included"
        "use `git push --force-with-lease`";
    GIT_DELETE_REF "git_delete_ref" Git Block
        "deletes a branch or stash that may hold the only copy of some work"
        "use `git branch -d` or `git stash pop`, and leave remote branches to their owner";
    GIT_HISTORY "git_history" Git Block
        "rewrites history or removes the means to recover it"
        "work on a fresh clone, and let git expire old objects itself";
    GIT_RESET_BRANCH "git_reset_branch" Git Ask
        "moves the branch if it exists, and leaves its commits behind"
        "use `git switch -c`, which refuses an existing branch";
    GIT_REWRITE_MAIN "git_rewrite_main" Git Ask
        "replaces commits of the main branch, on which others have built"
        "undo them with `git revert`, or push to a branch of your own";
    GIT_REMOVE_ALL "git_remove_all" Git Ask
        "removes every tracked file"
        "name the files, or use `git rm --cached` to keep them on disk";
    DOWNLOAD_RUN "download_run" RemoteCode Block
        "runs code straight from the network"
        "save it to a file and read it first, or use a package manager";
    REMOTE_SHELL "remote_shell" RemoteCode Block
        "gives another machine a shell on this one"
        "use ssh";
    DISK "disk_wipe" System Block
        "overwrites a disk, partition or volume"
        "inspect it with `lsblk`, or work on an image file";
    SYSTEM_FILE "system_file" System Block
        "replaces or removes a file that the system or the user's login depends on"
        "write the new version elsewhere, for a person to install";
    PERMISSIONS "permissions" System Block
        "opens up or breaks the ownership or permissions of important files"
        "grant the narrowest mode, such as `u+x`, on named files in the project";
    FORK_BOMB "fork_bomb" System Block
        "starts processes until the machine stops responding"
        "use a loop with a bound";
    SHUTDOWN "shutdown" System Block
        "stops the machine, or processes that it needs"
        "stop only the process that you started, by its id";
    BROAD_KILL "broad_kill" System Ask
        "stops every process that matches, including ones that the user or other tools started"
        "stop only the process that you started, by its id";
    SYSTEM_CONFIG "system_config" System Block
        "removes accounts, schedules, logs, core packages or protections"
        "show the current state, and leave the change to an administrator";
    HOST_ACCESS "host_access" System Ask
        "lets a container change the system of the machine that it runs on"
        "mount only the project's folder, or mount read-only without `--privileged`";
    SEND_CREDENTIALS "send_credentials" Credentials Block
        "sends keys, tokens or the whole environment to another machine"
        "send only public keys, or a file with the secrets taken out";
    READ_CREDENTIALS "read_credentials" Credentials Ask
        "shows the user's keys or tokens to the model"
        "let the tool that needs the credential read it, as `ssh -i KEY` does";
    DELETE_CREDENTIALS "delete_credentials" Credentials Block
        "deletes keys or stored secrets"
        "rotate or disable the secret first, and let its owner delete it";
    DATABASE "database_wipe" Database Block
        "drops or empties stored data"
        "take a backup, and change only the rows that a condition selects";
    CLOUD "cloud_delete" Infrastructure Block
        "deletes hosted resources or their data"
        "preview with the tool's plan, list or dry run, and let a person apply it";
    CLUSTER "cluster_delete" Infrastructure Block
        "removes workloads or data from a cluster"
        "preview with `--dry-run`, or restart the workload instead";
    CONTAINER "container_delete" Infrastructure Block
        "deletes containers, volumes or machines together with their data"
        "stop them, or remove one stopped container by name and keep its volumes";
    DESTRUCTIVE_VERB "destructive_verb" Infrastructure Ask
        "says that it deletes something, which may be hosted or hold the only copy of some data"
        "list what it would delete, or use the tool's dry run";
    DISRUPTION "service_disruption" Infrastructure Ask
        "stops, rolls back or cuts off a service that others may depend on"
        "show its current state first, and let its owner make the change";
    UNKNOWN_PROGRAM "unknown_program" Unresolved Block
        "the program's name is known only at run time"
        "write the name out";
    UNKNOWN_SCRIPT "unknown_script" Unresolved Block
        "a shell would run text that is known only at run time"
        "print the text first, then run the commands themselves";
}
