//! Any text as `skillhost.lock`: what parses names nothing outside its package, and is written as it reads back.
#![no_main]

use std::path::{Component, Path};

use skillhost_store::lockfile::LockFile;

fn parse(text: &str) -> skillhost_shared::Result<LockFile> {
    LockFile::parse(text, Path::new("skillhost.lock"))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lock = match parse(text) {
        Ok(lock) => lock,
        Err(error) => {
            return assert!(["invalid_lock_file", "format_too_new"].contains(&error.code()));
        }
    };
    for (name, entry) in &lock.skills {
        let path = Path::new(name.as_str()).join(entry.path.as_str());
        assert!(
            path.components()
                .all(|part| matches!(part, Component::Normal(_)))
        );
    }
    let written = lock.edit(text).unwrap();
    assert_eq!(parse(&written).as_ref(), Ok(&lock));
    // As git checks it out on Windows.
    assert_eq!(
        parse(&written.lines().collect::<Vec<_>>().join("\r\n")),
        Ok(lock)
    );
});
