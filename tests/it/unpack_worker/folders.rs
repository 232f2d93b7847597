use std::fs;

use super::*;
use crate::support::packages::Tree;

#[test]
fn links_out_of_the_folder_and_pipes_are_never_opened() {
    let home = tempfile::tempdir().unwrap();
    let outside = Tree::skill("outside").write_to(home.path().join("outside"));
    let tree = Tree::skills(&["a", "b", "c"])
        .link("skills/b/key", outside.join("SKILL.md").to_str().unwrap())
        .link("skills/linked", outside.to_str().unwrap())
        .link("skills/a/.git/loop", ".");
    let folder = tree.write_to(home.path().join("repo"));
    nix::unistd::mkfifo(&folder.join("skills/c/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let skills = skills(&Container::open(&folder).unwrap());
    assert_eq!(problems(&skills), ["none", "none", "special_file"]);
    assert_eq!(paths(&skills[1]), ["SKILL.md"]);
    assert_eq!(skills[1].pointers[0].kind, PointerKind::LinkLeftOut);
    assert_eq!(skills[0].left_out, [".git".parse().unwrap()]);
    assert_eq!(
        Container::open(&folder.join("skills/c/pipe"))
            .unwrap_err()
            .code(),
        "not_a_package"
    );
}

#[test]
fn a_folder_swapped_for_a_link_after_the_survey_gives_nothing_away() {
    let home = tempfile::tempdir().unwrap();
    let outside = Tree::new()
        .file("a.txt", "secret")
        .write_to(home.path().join("outside"));
    let folder = Tree::skill("demo")
        .file("docs/a.txt", "public")
        .write_to(home.path().join("demo"));
    let job = open(&Container::open(&folder).unwrap(), &PackageLimits::DEFAULT).unwrap();
    fs::rename(folder.join("docs"), home.path().join("moved")).unwrap();
    std::os::unix::fs::symlink(outside, folder.join("docs")).unwrap();
    assert_eq!(
        problems(&job.extract(&[".".parse().unwrap()]).unwrap()),
        ["source_changed"]
    );
}

#[test]
fn a_local_path_gives_the_fallback_name() {
    let home = tempfile::tempdir().unwrap();
    Tree::new()
        .file("pdf/SKILL.md", "")
        .file("tools.tar.gz", "")
        .file("v1.2.zip", "")
        .write_to(&home);
    for (path, name) in [
        ("pdf/.", "pdf"),
        ("pdf/SKILL.md", "pdf"),
        ("tools.tar.gz", "tools"),
        ("v1.2.zip", "v1.2"),
    ] {
        assert_eq!(
            Container::open(&home.path().join(path)).unwrap().name(),
            name
        );
    }
}

#[test]
fn a_folder_is_walked_to_its_depth_limit_and_no_further() {
    let home = tempfile::tempdir().unwrap();
    let folder = Tree::skills(&["a"]).write_to(&home);
    let listed = || open(&Container::open(&folder).unwrap(), &PackageLimits::DEFAULT).map(drop);
    let deepest = folder.join("deep").join(r".\/".repeat(127));
    fs::create_dir_all(&deepest).unwrap();
    assert_eq!(listed(), Ok(()));
    fs::create_dir(deepest.join("one-more")).unwrap();
    assert_eq!(listed().unwrap_err().code(), "path_too_deep");
}

#[test]
fn each_skill_of_a_wide_folder_has_its_own_files_without_what_is_ignored() {
    let home = tempfile::tempdir().unwrap();
    let skill =
        |number: u32| Tree::skill(&format!("s{number}")).file("a/b/c.txt", number.to_string());
    let mut tree = Tree::new()
        .file("skills/.gitignore", "*.log")
        .file("skills/t.txt", "");
    for number in 10..50 {
        tree = tree.with(
            &format!("skills/s{number}"),
            &skill(number).file("a/x.log", ""),
        );
    }
    let folder = tree.write_to(home.path().join("repo"));
    let container = Container::open(&folder)
        .unwrap()
        .leaving_out(&folder, Default::default());
    let digests = Vec::from_iter(skills(&container).iter().map(|skill| skill.digest));
    assert_eq!(
        digests,
        Vec::from_iter((10..50).map(|number| Some(skill(number).digest())))
    );
}
