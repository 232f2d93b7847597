use super::*;
use crate::support::packages::{Tree, noise, skill_md};

const PRESETS: [PackageLimits; 2] = [PackageLimits::DEFAULT, PackageLimits::STRICT];

/// What the survey says of the package or its one skill.
fn verdict(container: &Container, limits: &PackageLimits) -> Option<Error> {
    open(container, limits).map_or_else(Some, |job| job.survey().skills[0].problem.clone())
}

#[track_caller]
fn assert_edge(limits: &PackageLimits, limit: u64, code: &str, build: impl Fn(usize) -> Container) {
    assert_eq!(verdict(&build(limit as usize), limits), None);
    let error = verdict(&build(limit as usize + 1), limits).expect("a refusal");
    let names_both = [limit, limit + 1]
        .iter()
        .all(|number| error.message().contains(&number.to_string()));
    assert!(
        error.code() == code && names_both,
        "{}: {error}",
        error.code()
    );
}

/// A skill of `total` bytes in sparse files of at most `each`, which take no room on the disk.
fn sparse_skill(home: &tempfile::TempDir, total: u64, each: u64) -> Container {
    let folder = Tree::skill("demo").write_to(home.path().join(format!("{total}-{each}")));
    let rest = total - skill_md("demo").len() as u64;
    for start in (0..rest).step_by(each as usize) {
        File::create(folder.join(start.to_string()))
            .unwrap()
            .set_len(each.min(rest - start))
            .unwrap();
    }
    Container::open(&folder).unwrap()
}

#[test]
fn entries() {
    let beside = |count| Tree::skills(&["a"]).empty_files(count - 1);
    let strict = PackageLimits::STRICT;
    assert_edge(&strict, 200, "too_many_entries", |count| {
        packed(beside(count).zip())
    });
    assert_edge(&strict, 200, "too_many_entries", |count| {
        packed(beside(count).tar_gz())
    });
    let home = tempfile::tempdir().unwrap();
    let folder = |count| Container::open(&beside(count - 3).write_to(&home)).unwrap();
    assert_edge(&strict, 200, "too_many_entries", folder);
    assert_edge(
        &PackageLimits::DEFAULT,
        100_000,
        "too_many_entries",
        |count| packed(beside(count).stored_zip()),
    );
}

#[test]
fn files() {
    for (preset, limit) in PRESETS.into_iter().zip([10_000, 200]) {
        let limits = PackageLimits {
            archive_entries: 100_000,
            ..preset
        };
        let build = |count| packed(Tree::skill("a").empty_files(count - 1).stored_zip());
        assert_edge(&limits, limit, "too_many_files", build);
    }
}

#[test]
fn depth() {
    for (limits, limit) in PRESETS.iter().zip([16, 7]) {
        let build = |depth| {
            Tree::new().with(
                "w/skills/a",
                &Tree::skill("a").file(&vec!["d"; depth].join("/"), ""),
            )
        };
        assert_edge(limits, limit, "path_too_deep", |depth| {
            packed(build(depth).zip())
        });
    }
}

#[test]
fn sizes() {
    let home = tempfile::tempdir().unwrap();
    let manifest = skill_md("demo").len() as u64;
    for (preset, (file, skill)) in PRESETS
        .into_iter()
        .zip([(32 << 20, 128 << 20), (1 << 20, 8 << 20)])
    {
        assert_edge(&preset, file, "file_too_large", |size| {
            sparse_skill(&home, manifest + size as u64, size as u64)
        });
        let limits = PackageLimits {
            archive_bytes: 2 << 30,
            ..preset
        };
        assert_edge(&limits, skill, "skill_too_large", |size| {
            sparse_skill(&home, size as u64, file)
        });
    }
    assert_edge(
        &PackageLimits::STRICT,
        8 << 20,
        "archive_too_large",
        |size| sparse_skill(&home, size as u64, 1 << 19),
    );
}

#[test]
fn a_file_at_the_limit_is_extracted_whole() {
    let tree = Tree::skill("demo").file("data", noise(1 << 20));
    assert_eq!(
        extract_all(&packed(tree.zip()), &PackageLimits::STRICT).unwrap()[0].digest,
        Some(tree.digest())
    );
}

#[test]
fn compression_ratio() {
    let zeros = |size| Tree::skill("demo").file("zeros", vec![0; size]).zip();
    let code =
        |size, limits| verdict(&packed(zeros(size)), &limits).map(|error| error.code().to_owned());
    assert_eq!(code(1 << 20, PackageLimits::DEFAULT), None);
    assert_eq!(
        code((1 << 20) + 1, PackageLimits::DEFAULT).unwrap(),
        "compression_ratio"
    );
    assert_eq!(
        code(50_000, PackageLimits::STRICT).unwrap(),
        "compression_ratio"
    );

    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(zeros(50_000))).unwrap();
    let ratio = 50_000_u64.div_ceil(archive.by_name("zeros").unwrap().compressed_size());
    assert_eq!(
        code(
            50_000,
            PackageLimits {
                compression_ratio: ratio,
                ..PackageLimits::STRICT
            }
        ),
        None
    );
    assert!(
        code(
            50_000,
            PackageLimits {
                compression_ratio: ratio - 1,
                ..PackageLimits::STRICT
            }
        )
        .is_some()
    );
}

#[test]
fn strict_refuses_odd_paths_anywhere() {
    let clean = || Tree::skills(&["a"]);
    for (tree, code) in [
        (clean().file(".github/x", ""), "hidden_path"),
        (clean().file(r"docs\x", ""), "backslash_path"),
        (clean().link("x", "y"), "link_refused"),
    ] {
        assert_eq!(verdict(&packed(tree.zip()), &PackageLimits::DEFAULT), None);
        assert_eq!(
            open(&packed(tree.zip()), &PackageLimits::STRICT)
                .err()
                .unwrap()
                .code(),
            code
        );
    }
}
