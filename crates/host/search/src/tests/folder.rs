use std::fs;
use std::path::Path;

use skillhost_shared::Error;

use super::*;
use crate::{BuildOutcome, SearchCode, build};

fn build_one(folder: &Path) {
    build(
        folder,
        [Ok(row("clawhub/tides", "tides", "Look up tides."))],
    )
    .unwrap();
}

fn is_unusable(folder: &Path) -> bool {
    Index::open(folder).is_err_and(|error| error.is(SearchCode::IndexUnusable))
}

#[test]
fn an_index_outlives_its_folder_and_keeps_the_first_of_an_id() {
    let home = tempfile::tempdir().unwrap();
    let new = home.path().join("new");
    let current = home.path().join("current");
    let rows = [
        row("a", "tides", ""),
        row("b", "knots", ""),
        row("a", "impostor", ""),
    ];
    assert_eq!(
        build(&new, rows.clone().map(Ok)).unwrap(),
        BuildOutcome {
            rows: 2,
            duplicates: 1
        }
    );
    fs::rename(&new, &current).unwrap();
    let index = Index::open(&current).unwrap();
    fs::remove_dir_all(&current).unwrap();
    assert_eq!(
        (index.get("a").unwrap().as_ref(), index.get("A").unwrap()),
        (Some(&rows[0]), None)
    );
    assert_eq!(
        (found(&index, "knot"), found(&index, "impostor")),
        (vec!["b".into()], vec![])
    );
}

#[test]
fn an_empty_catalog_makes_an_empty_index() {
    let folder = tempfile::tempdir().unwrap();
    build(folder.path(), []).unwrap();
    let index = Index::open(folder.path()).unwrap();
    assert_eq!(
        (
            index.row_count(),
            found(&index, "tides"),
            index.sources().unwrap()
        ),
        (0, vec![], vec![])
    );
}

#[test]
fn a_failed_build_leaves_no_index() {
    for (last, code) in [
        (Err(Error::cancelled()), "cancelled"),
        (Ok(row("", "knots", "")), "catalog_row_invalid"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(
            build(folder.path(), [Ok(row("a", "tides", "")), last])
                .unwrap_err()
                .code(),
            code
        );
        assert!(is_unusable(folder.path()));
    }
}

#[test]
fn an_index_is_never_built_over_another() {
    let folder = tempfile::tempdir().unwrap();
    build_one(folder.path());
    assert!(build(folder.path(), []).is_err());
    assert_eq!(Index::open(folder.path()).unwrap().row_count(), 1);
}

#[test]
fn another_format_or_a_cut_file_does_not_open() {
    let folder = tempfile::tempdir().unwrap();
    assert!(is_unusable(&folder.path().join("absent")));
    build_one(folder.path());
    for file in folder
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let whole = fs::read(&file).unwrap();
        fs::write(&file, &whole[..whole.len() / 2]).unwrap();
        assert!(is_unusable(folder.path()), "{}", file.display());
        fs::write(&file, whole).unwrap();
    }
    let manifest = folder.path().join("manifest");
    assert!(!is_unusable(folder.path()));
    fs::write(
        &manifest,
        format!("older-{}", fs::read_to_string(&manifest).unwrap()),
    )
    .unwrap();
    assert!(is_unusable(folder.path()));
}
