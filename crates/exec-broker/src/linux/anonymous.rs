//! Shared memory that no file backs. Its pages stay allocated while any part of it is mapped anywhere, even if they
//! are in no process's page tables, and /proc gives only a mapping's extent. So it counts in full.

use std::collections::HashMap;

use super::processes::Process;

/// A region can be filled and mostly unmapped between two measurements, so each counts as at least the limit over
/// this.
const MAX_REGIONS: u64 = 1024;
/// How the kernel names such a mapping.
const NAMES: [&str; 3] = ["/dev/zero (deleted)", "[anon_shmem:", "/anon_hugepage"];

/// The largest extent that each live region has been seen to have, by its inode.
#[derive(Default)]
pub struct AnonymousRegions(HashMap<u64, u64>);

impl AnonymousRegions {
    /// The most that the regions of `family` can hold.
    pub fn measure(&mut self, family: &[Process], limit: u64) -> u64 {
        let earlier = std::mem::take(&mut self.0);
        let mut unseen = 0_u64;
        for process in family {
            let Some(maps) = process.mappings() else {
                // It has made itself undumpable, and any of its other mappings may be such a region.
                unseen = unseen.saturating_add(process.unwritable_or_shared_bytes());
                continue;
            };
            for (inode, extent) in maps.lines().filter_map(region) {
                let known = earlier.get(&inode).copied().unwrap_or(limit / MAX_REGIONS);
                let largest = self.0.entry(inode).or_insert(known);
                *largest = extent.max(*largest);
            }
        }
        self.0.values().copied().fold(unseen, u64::saturating_add)
    }
}

/// The inode and the end within it of a line such as `7f00-7f80 rw-s 00000000 00:01 42 /dev/zero (deleted)`.
fn region(line: &str) -> Option<(u64, u64)> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    fields.next().filter(|mode| mode.ends_with('s'))?;
    let offset = hex(fields.next()?)?;
    let inode = fields.nth(1)?.parse().ok()?;
    let name = fields.next()?.trim_start();
    let extent = offset.saturating_add(hex(end)? - hex(start)?);
    NAMES
        .iter()
        .any(|known| name.starts_with(known))
        .then_some((inode, extent))
}
