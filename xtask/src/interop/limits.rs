//! An optimised binary, short of memory, time or disk: see [`dist::binary`] for which one.

mod disks;
mod sizes;

use anyhow::Result;

use super::tools;
use crate::dist;

pub(super) fn run() -> Result<()> {
    tools::apt(&["util-linux", "mount"])?;
    let binary = dist::binary()?;
    disks::run(&binary).and(sizes::run(&binary))
}
