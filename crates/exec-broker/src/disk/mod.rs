//! Holds a sandbox's folder to its limits, where no file system of its own does.
//!
//! A walk is exact and slow. So a root that may be large is walked only when its file system has grown by more than
//! the room that was left, and now and then in case others' deletions hid that growth.

mod usage;

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use skillhost_shared::Result;
use skillhost_shared::protocol::exec::{Blueprint, Cause, Lifetime, Resource, Tier};
#[cfg(target_os = "linux")]
pub use usage::BLOCK_BYTES;
pub use usage::ENTRY_BYTES;
use usage::{Measured, Usage, measure};

use crate::Building;
use crate::family::TICK;
use crate::root::Root;

/// After a walk, the keeper rests this many times as long.
const REST: u32 = 4;
/// With no sign of growth, commands run this many times as long as a walk took before the next.
const BACKSTOP: u32 = 200;
const SHORTEST_BACKSTOP: Duration = Duration::from_secs(1);
/// The longest that a walk keeps commands waiting.
const SLICE: Duration = Duration::from_millis(1);
/// A script that changes a folder's mode can make one walk fail, but only one that hides makes them all fail.
const MAX_BLIND_WALKS: u32 = 5;
/// What a root that starts over its limit may gain, so that the shell which cleans it up can work.
const SLACK: Usage = Usage {
    bytes: 1 << 20,
    entries: 64,
};

pub struct DiskGauge {
    folder: OwnedFd,
    limit: Usage,
    /// The limit, or more for as long as a root that started over it stays so.
    ceiling: Usage,
    /// Whether the root has been too deep to measure ever since the build.
    started_too_deep: bool,
    /// Whether growth decides when to walk. A script's own folder is walked as often as the rest allows.
    is_gated: bool,
    /// What the last walk found.
    used: Usage,
    /// The sum of the file system's increases since the last whole walk.
    growth: Usage,
    file_system: Usage,
    sampled: Instant,
    rest_until: Instant,
    /// How much longer commands may run without a walk.
    backstop: Duration,
    blind_walks: u32,
}

impl DiskGauge {
    /// None where nothing is limited, or the kernel does it.
    pub fn new(blueprint: &Blueprint, root: &Root) -> Result<Option<Self>> {
        let is_kept = blueprint.root.is_kept();
        if blueprint.tier == Tier::None || blueprint.tier == Tier::Namespaces && !is_kept {
            return Ok(None);
        }
        let limit = Usage {
            bytes: blueprint.allowance.disk_bytes,
            entries: blueprint.allowance.files,
        };
        let started = Instant::now();
        let folder = root.folder().try_clone_to_owned();
        let mut gauge = Self {
            folder: folder.step("open the sandbox's folder")?,
            limit,
            ceiling: limit,
            started_too_deep: false,
            is_gated: is_kept || blueprint.lifetime == Lifetime::Lasting,
            used: Usage::default(),
            growth: Usage::default(),
            file_system: Usage::of_file_system(root.folder()).unwrap_or_default(),
            sampled: started,
            rest_until: started,
            backstop: Duration::ZERO,
            blind_walks: 0,
        };
        if is_kept {
            let found = measure(&gauge.folder, 0, |_| true);
            gauge.used = found.used;
            gauge.started_too_deep = found.is_too_deep;
            gauge.ceiling = gauge.ceiling_over(found.used.with(SLACK, u64::saturating_add));
            gauge.backstop = SHORTEST_BACKSTOP.max(started.elapsed() * BACKSTOP);
        }
        Ok(Some(gauge))
    }

    /// `raised` for each part in which the root is over its limit, and the limit for the others.
    fn ceiling_over(&self, raised: Usage) -> Usage {
        let pick = |used, limit, raised| if used > limit { raised } else { limit };
        Usage {
            bytes: pick(self.used.bytes, self.limit.bytes, raised.bytes),
            entries: pick(self.used.entries, self.limit.entries, raised.entries),
        }
    }

    /// Whether [`Self::check`] is due. It takes one system call. Ask at each tick, and when a command ends.
    pub fn needs_walk(&mut self) -> bool {
        let now = Instant::now();
        // A longer gap is time in which nothing ran.
        self.backstop = self.backstop.saturating_sub(TICK.min(now - self.sampled));
        self.sampled = now;
        let sample = self.is_gated.then(|| Usage::of_file_system(&self.folder));
        let Some(sample) = sample.flatten() else {
            return now >= self.rest_until;
        };
        let mut gained = sample.with(self.file_system, u64::saturating_sub);
        gained.bytes = gained
            .bytes
            .saturating_add(gained.entries.saturating_mul(ENTRY_BYTES));
        self.file_system = sample;
        self.growth = self.growth.with(gained, u64::saturating_add);
        let most = self.used.with(self.growth, u64::saturating_add);
        let is_suspect = most.over(self.ceiling).is_some() || self.blind_walks > 0;
        now >= self.rest_until && (is_suspect || self.backstop.is_zero())
    }

    /// Walks the root, calling `serve` now and then, and fails if it is over a limit or `serve` fails.
    pub fn check(
        &mut self,
        unnamed_bytes: u64,
        mut serve: impl FnMut() -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let started = Instant::now();
        let mut pause_at = started + SLICE;
        let mut served = Ok(());
        let found = measure(&self.folder, unnamed_bytes, |used| {
            if Instant::now() >= pause_at {
                served = serve();
                pause_at = Instant::now() + SLICE;
            }
            served.is_ok() && used.over(self.ceiling).is_none()
        });
        served?;
        let took = started.elapsed();
        self.rest_until = Instant::now() + took * REST;
        self.backstop = SHORTEST_BACKSTOP.max(took * BACKSTOP);
        self.evaluate(&found)
            .map_or(Ok(()), |resource| Err(Cause::Exceeded(resource)))
    }

    fn evaluate(&mut self, found: &Measured) -> Option<Resource> {
        if let Some(resource) = found.used.over(self.ceiling) {
            return Some(resource);
        }
        if found.is_too_deep {
            // Growth is then all that can be known of it.
            let is_tolerated = self.started_too_deep && self.growth.over(self.limit).is_none();
            return (!is_tolerated).then_some(Resource::Disk);
        }
        if found.has_failed {
            self.blind_walks += 1;
            return (self.blind_walks >= MAX_BLIND_WALKS).then_some(Resource::Disk);
        }
        self.used = found.used;
        self.growth = Usage::default();
        self.blind_walks = 0;
        self.started_too_deep = false;
        self.ceiling = self.ceiling_over(self.ceiling);
        None
    }
}
