//! Each line as an entry's path, a skill's name and text to show; then all the paths as one skill.
#![no_main]

use std::collections::HashSet;
use std::path::{Component, Path};

use skillhost_shared::protocol::unpack::{PackageLimits, rules};
use skillhost_shared::text::{is_invisible, one_line, shorten};
use skillhost_shared::{EntryPath, SkillName, SkillRoot};

fn check_path(path: &EntryPath) {
    let text = path.as_str();
    assert!(
        Path::new(text)
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    );
    assert!(text.len() <= 1024 && path.names().all(|name| (1..=255).contains(&name.len())));
    assert!(!text.contains(|c: char| c.is_control() || c == '\\'));
    assert_eq!(EntryPath::new(text).as_ref(), Ok(path));
    assert_eq!(path.parent().strip(path), Some(path.file_name()));
    assert_eq!(
        path.parent().as_str().parse::<SkillRoot>(),
        Ok(path.parent())
    );
}

fn check_name(name: &SkillName) {
    let text = name.as_str();
    assert_eq!(
        EntryPath::new(text).expect("a name is a path").file_name(),
        text
    );
    assert!(
        !text.starts_with(['-', '.'])
            && !text.contains(|c: char| c.is_whitespace() || is_invisible(c))
    );
    assert_eq!(SkillName::normalise(text).as_ref(), Some(name));
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    for line in text.lines() {
        SkillName::normalise(line).iter().for_each(check_name);
        let shown = one_line(line);
        assert!(!shown.contains(|c: char| c.is_control() || is_invisible(c) && c != '\u{fe0f}'));
        assert_eq!(one_line(&shown), shown);
        assert!(shorten(line, 8).chars().count() <= 8);
    }
    let paths: Vec<_> = text
        .lines()
        .filter_map(|line| EntryPath::new(line).ok())
        .collect();
    paths.iter().for_each(check_path);
    let files: Vec<_> = paths.iter().map(|path| (path.as_str(), 0)).collect();
    if rules::check_files(&files, &PackageLimits::DEFAULT).is_ok() {
        let lower: HashSet<_> = paths
            .iter()
            .map(|path| path.as_str().to_lowercase())
            .collect();
        assert_eq!(
            lower.len(),
            paths.len(),
            "two files are one where case is ignored"
        );
        assert!(!lower.iter().any(|path| {
            path.match_indices('/')
                .any(|(end, _)| lower.contains(&path[..end]))
        }));
    }
});
