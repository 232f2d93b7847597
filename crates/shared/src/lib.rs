//! What two skillhost processes both need: protocols, framing, checked types and confinement.

#[allow(unsafe_code)]
pub mod allocator;
pub mod confine;
pub mod confusable;
mod error;
pub mod frame;
pub mod protocol;
pub mod python;
pub mod text;
mod types;
pub mod worker;
pub mod worker_log;

pub use error::{CommonCode, Error, IoContext, Result};
pub use types::digest::{Digest, Hasher};
pub use types::host_name::HostName;
pub use types::https_url::HttpsUrl;
pub use types::name::SkillName;
pub use types::path::{EntryPath, PathError, SkillRoot};
pub use types::skill_file::{SkillFile, skill_digest};
pub use types::stamp::{FileId, Stamp};

/// The configuration of every property test: a fixed seed, and no files written.
#[macro_export]
macro_rules! seeded {
    () => {
        proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..proptest::test_runner::Config::default()
        }
    };
}
