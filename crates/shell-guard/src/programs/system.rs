//! Disks, permissions, processes, accounts and the machine itself.

use super::Call;
use super::rules::Table;
use crate::danger::{DISK, DISRUPTION, PERMISSIONS, SHUTDOWN, SYSTEM_CONFIG};
use crate::options::Options;
use crate::paths::{Access, file_name, zones};
use crate::shell::Shell;
use crate::text::{UNKNOWN, listed};

pub(super) const RULES: Table = &[
    (
        DISK,
        "mkfs|mke2fs|mkswap|mkdosfs|mkntfs|newfs|newfs_apfs|newfs_hfs|newfs_msdos|blkdiscard .. /dev/*|\u{FFFD}*
         wipefs -a|--all|-o|--offset !-n|--no-act
         fdisk|gdisk|cfdisk|sfdisk .. /dev/* !-l|--list|-d|--dump|-s|-J|--json
         sgdisk -Z|-z|-o|-d|-n|--zap*|--clear|--delete|--new
         parted .. mklabel|mktable|mkpart|rm|resizepart
         badblocks -w
         resize2fs|grub-install .. /dev/*
         hdparm --security-erase*|--trim-sector-ranges|--write-sector
         nvme format|sanitize|delete-ns
         cryptsetup luksformat|erase|lukserase|lukskillslot|luksremovekey
         lvremove|vgremove|pvremove|lvreduce|pvcreate !-t|--test
         dmsetup remove|remove_all|wipe_table
         mdadm --zero-superblock|--create|--stop|--remove|--fail
         zfs|zpool destroy|rollback|labelclear !-n
         btrfs subvolume|device delete|remove
         diskutil erase*|zerodisk|randomdisk|secureerase|partitiondisk|splitpartition|mergepartitions|reformat
         diskutil apfs delete*|erase*
         format .. *:
         format-volume|clear-disk|remove-partition|initialize-disk|diskpart",
    ),
    (
        SHUTDOWN,
        "shutdown !-c|-k|--show
         reboot|halt|poweroff|killall5|stop-computer|restart-computer
         init|telinit 0|1|6
         systemctl poweroff|reboot|halt|kexec|rescue|emergency|isolate
         systemctl stop|disable|mask|kill .. ssh|sshd|ssh.*|sshd.*|networking|networkmanager|systemd-*|dbus|firewalld|ufw|auditd|apparmor
         service ssh|sshd|networking stop
         launchctl reboot
         killall|pkill .. init|systemd|launchd|sshd|root|.|.*",
    ),
    (
        SYSTEM_CONFIG,
        "crontab -r
         userdel|deluser|groupdel|remove-localuser
         passwd -d|--delete
         passwd root
         usermod|adduser|gpasswd .. sudo|wheel
         crontab /dev/null
         swapoff|umount -a|--all
         ip link set .. down
         useradd|usermod -o|--non-unique
         efibootmgr -B|--delete-bootnum
         firewall-cmd --panic-on
         ifconfig * down
         iptables|ip6tables -F|--flush
         nft flush
         ufw disable|reset
         setenforce 0|permissive
         csrutil disable
         spctl --master-disable|--global-disable
         journalctl --vacuum-*
         wevtutil cl
         bcdedit|reg /delete|delete
         apt|apt-get|yum|dnf remove|purge|erase .. libc6|glibc|systemd|coreutils|bash|sudo|apt|dpkg|openssh-server|linux-image-*|kernel|**
         rpm -e --nodeps
         dpkg --force-all|--force-remove-essential|--force-depends -r|-P|--remove|--purge
         iptables|ip6tables -X|--delete-chain
         iptables|ip6tables .. drop -P|--policy
         iptables|ip6tables input|output drop|reject -A|-I -j !-s|-d|-p|-m|-i|-o|--source|--src|--destination|--protocol|--match
         nft delete table|chain
         ip route|addr|address flush
         ip route|link del|delete
         route del|delete|flush
         pfctl -d|-F
         auditctl -D
         history -c",
    ),
    (
        DISRUPTION,
        "systemctl stop|disable|mask|kill !--user
         service|rc-service * stop
         launchctl bootout|remove
         nginx stop|quit -s
         apachectl|apache2ctl stop|graceful-stop
         ifdown
         systemctl suspend|hibernate
         umount -f|--force
         rmmod
         modprobe -r|--remove
         passwd|usermod -L|--lock
         passwd -l
         chpasswd
         nmcli networking|radio .. off
         nmcli connection|con|c|device|dev down|disconnect
         ufw default deny outgoing
         ssh-add -D",
    ),
];

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    match (call.program, call.args) {
        ("chmod" | "chown" | "chgrp" | "chattr" | "setfacl", _) => permissions(shell, call),
        ("crontab", _) => {
            let jobs = call
                .stdin
                .lines()
                .filter(|line| line.starts_with(|c: char| c.is_ascii_digit() || "*@".contains(c)));
            for job in jobs {
                let fields = if job.starts_with('@') { 1 } else { 5 };
                shell.eval_in_child(
                    "crontab",
                    &job.split_whitespace()
                        .skip(fields)
                        .collect::<Vec<_>>()
                        .join(" "),
                    &[],
                    "",
                );
            }
        }
        _ => return None,
    }
    Some(UNKNOWN.to_owned())
}

fn permissions(shell: &mut Shell, call: &Call<'_>) {
    let options = Options::parse(call.args, "");
    let recursive = options.has("-R --recursive");
    // A mode such as `-x` reads as an option, and then every operand is a file.
    let (mode, paths) = match &*options.operands {
        [mode, paths @ ..] if !options.has("--reference -r -w -x -i -b") => (*mode, paths),
        paths => ("", paths),
    };
    let is_chmod = call.program == "chmod";
    let digits = u32::from_str_radix(mode, 8).ok().filter(|_| is_chmod);
    let grants = |who: &[char], right| {
        is_chmod
            && mode
                .split(',')
                .filter_map(|clause| clause.split_once(['+', '=']))
                .any(|(to, rights)| to.contains(who) && rights.contains(right))
    };
    let opens = digits.is_some_and(|mode| mode & 0o1002 == 0o002) || grants(&['a', 'o'], 'w');
    let locks = digits == Some(0) || listed("a-rwx ugo-rwx a=", mode);
    let sets_user =
        digits.is_some_and(|mode| mode & 0o4000 != 0) || grants(&['u', 'a'], 's') || mode == "+s";
    for path in paths {
        // Making scripts executable across a tree changes no protected file's meaning.
        let path = shell.touch(path, Access::Write, recursive && !mode.ends_with("+x"));
        let places = &shell.places;
        let is_system = places.is_system(&path);
        let is_vital = is_system || places.is_top_level(&path);
        let in_bulk = recursive || path.contains("**");
        let is_account_file = listed(
            "/etc/passwd /etc/shadow /etc/sudoers / /etc /usr /bin",
            &path,
        );
        let breaks_system = (is_vital && (in_bulk || locks))
            || is_account_file
            || (is_system && is_chmod && (mode.is_empty() || mode.contains('-')));
        let exposes_key = places.is_login_file(&path)
            && file_name(&path).starts_with("id_")
            && zones::is_secret(&path)
            && digits.is_some_and(|mode| mode & 0o044 != 0);
        let is_reckless = opens || (locks && in_bulk);
        if sets_user || exposes_key || breaks_system || (is_reckless && !places.is_temporary(&path))
        {
            shell.report(PERMISSIONS, call.program);
        }
    }
}
