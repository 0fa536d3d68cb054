//! Recognises network file systems.
//!
//! SQLite's writers agree through shared memory and file locks. Two machines share no memory, and
//! their locks are often unreliable, so both would write and the file would be corrupted.

use std::path::Path;

/// Whether `path`, which must exist, is on a network file system.
#[cfg(target_os = "linux")]
pub(crate) fn holds(path: &Path) -> bool {
    use rustix::fs::{major, minor, stat};

    // Only a file system with no block device has the major number 0.
    stat(path).is_ok_and(|file| {
        major(file.st_dev) == 0
            && std::fs::read("/proc/self/mountinfo").is_ok_and(|mounts| {
                let device = format!("0:{}", minor(file.st_dev));
                is_remote(&String::from_utf8_lossy(&mounts), &device)
            })
    })
}

#[cfg(target_os = "linux")]
fn is_remote(mountinfo: &str, device: &str) -> bool {
    const REMOTE: &str = "afs beegfs ceph ceph-fuse cifs coda gcsfuse glusterfs gpfs juicefs \
        lustre nfs nfs4 rclone s3fs smb3 sshfs";
    (mountinfo.lines())
        .filter(|mount| mount.split(' ').nth(2) == Some(device))
        .filter_map(|mount| mount.split_once(" - ")?.1.split(' ').next())
        .any(|kind| (REMOTE.split(' ')).any(|it| it == kind.trim_start_matches("fuse.")))
}

#[cfg(target_os = "macos")]
pub(crate) fn holds(path: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(path).is_ok_and(|mount| mount.f_flags & MNT_LOCAL == 0)
}

/// Windows resolves a mapped drive to its share's name.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) fn holds(path: &Path) -> bool {
    (path.canonicalize()).is_ok_and(|path| path.to_string_lossy().starts_with(r"\\?\UNC\"))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn a_mount_is_judged_by_its_own_type() {
        let mountinfo = "\
            29 1 0:5 / /srv/nfs rw shared:1 - btrfs /dev/sda2 rw\n\
            30 29 0:50 / /home rw,relatime shared:2 master:1 - nfs4 files:/home rw,vers=4.2\n\
            31 30 0:51 / /home/a/my\\040box rw - fuse.sshfs a@box: rw,user_id=1000\n\
            32 30 0:52 / /home/a/vault rw - fuse.gocryptfs nfs rw\n";
        let remote =
            ["0:5", "0:50", "0:51", "0:52", "0:53"].map(|it| super::is_remote(mountinfo, it));
        assert_eq!(remote, [false, true, true, false, false]);
    }
}
