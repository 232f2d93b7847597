use proptest::prelude::*;

use super::*;
use crate::source::Source;

#[test]
fn each_spelling_has_one_canonical_form() {
    for (typed, canonical) in [
        (" acme/tools/ ", "acme/tools"),
        ("acme/tools.git#release/v1", "acme/tools#release/v1"),
        (
            "acme/tools/skills/.curated/c%23",
            "acme/tools/skills/.curated/c%23",
        ),
        ("github/awesome/x", "github/awesome/x"),
        ("github:official/tools", "github:official/tools"),
        ("https://github.com/acme/tools.git//a#v1", "acme/tools/a#v1"),
        ("acme/tools@tide", "acme/tools@tide"),
        (
            "github:acme/tools.git@Tide Tables#v1",
            "acme/tools@Tide Tables#v1",
        ),
        ("acme/tools/@sea/tide#pkg@1", "acme/tools/@sea/tide#pkg@1"),
        (
            "https://clawhub.ai/skills-sh/acme/tools/tide",
            "skills-sh/acme/tools/tide",
        ),
        (
            "git@a.example:acme/tools.git",
            "git@a.example:acme/tools.git",
        ),
        (
            "work:acme/tools.git//a/b/#v1",
            "work:acme/tools.git//a/b#v1",
        ),
        (
            "git+ssh://git@a.example:2222/~me/tools",
            "ssh://git@a.example:2222/~me/tools",
        ),
        (
            "https://a.example:3000/g/sub/tools.git/",
            "https://a.example:3000/g/sub/tools.git",
        ),
        (
            "git+https://a.example/tools#v1",
            "git+https://a.example/tools#v1",
        ),
        (
            "https://a.example/o/My%20Project/_git/r",
            "https://a.example/o/My%20Project/_git/r",
        ),
        ("GitHub.com/acme/tools", "acme/tools"),
        ("https://www.github.com/acme/tools.git#v1", "acme/tools#v1"),
        ("https://github.com/acme/tools#readme", "acme/tools"),
        (
            "https://github.com/acme/tools?tab=readme-ov-file#install",
            "acme/tools",
        ),
        ("https://github.com/acme/tools/tree/main", "acme/tools#main"),
        (
            "https://github.com/acme/tools/releases/tag/v1",
            "acme/tools#v1",
        ),
        (
            "https://github.com/acme/tools/tree/a/b%20c/",
            "acme/tools/b c#a",
        ),
        (
            "https://github.com/acme/tools/blob/a/b/SKILL.md?plain=1#L3",
            "https://github.com/acme/tools/tree/a/b/SKILL.md",
        ),
        (
            "https://raw.githubusercontent.com/acme/tools/refs/heads/main/SKILL.md",
            "acme/tools/SKILL.md#main",
        ),
        (
            "https://raw.githubusercontent.com/acme/tools/HEAD/a/SKILL.md",
            "acme/tools/a/SKILL.md",
        ),
        (
            "https://github.com/acme/tools/blob/main/x.zip",
            "https://raw.githubusercontent.com/acme/tools/main/x.zip",
        ),
        (
            "https://github.com/acme/tools/archive/main.zip",
            "https://github.com/acme/tools/archive/main.zip",
        ),
        (
            "official/sea/tides",
            "NousResearch/hermes-agent/optional-skills/sea/tides",
        ),
        ("browse-sh/a.example/book", "browse-sh/a.example/book"),
        ("ClawHub/tides", "clawhub/tides"),
        ("clawhub:mara/tides@1.2.0", "clawhub/@mara/tides#1.2.0"),
        ("@mara/tides@latest", "clawhub/@mara/tides"),
        (
            "https://clawhub.ai/mara/skills/tides#files",
            "clawhub/@mara/tides",
        ),
        ("clawhub.ai/mara/tides", "clawhub/@mara/tides"),
        (
            "https://clawhub.ai/api/v1/download?slug=tides&owner=mara&version=2",
            "clawhub/@mara/tides#2",
        ),
        (
            "skills-sh:acme/tools/react:forms",
            "skills-sh/acme/tools/react:forms",
        ),
        (
            "https://www.skills.sh/acme/tools/tides",
            "skills-sh/acme/tools/tides",
        ),
        ("skills.sh/acme/tools", "acme/tools"),
        (
            "skills-sh/a.example/tides",
            "well-known:https://a.example/#tides",
        ),
        (
            "https://skillhub.cn/skills/mara/tides",
            "skillhub/@mara/tides",
        ),
        (
            "https://api.skillhub.cn/api/v1/download?slug=tides",
            "skillhub/tides",
        ),
        (
            "https://a.example/d/.well-known/agent-skills/",
            "well-known:https://a.example/d/.well-known/agent-skills/index.json",
        ),
        (
            "well-known:https://a.example/.well-known/skills/x",
            "well-known:https://a.example/.well-known/skills/index.json#x",
        ),
        (
            "https://a.example/.well-known/skills/x.tar.gz",
            "https://a.example/.well-known/skills/x.tar.gz",
        ),
    ] {
        let locator = remote(typed).unwrap_or_else(|error| panic!("{typed}: {error}"));
        assert_eq!(locator.to_string(), canonical);
        assert_eq!(remote(canonical), Ok(locator), "{typed}");
    }
}

#[test]
fn bad_text_is_refused_and_no_secret_is_quoted() {
    for (code, texts) in [
        (
            "local_source_refused",
            "/etc ./x ../x/y ~/x . x.zip file:///x C:\\x",
        ),
        (
            "source_invalid",
            "pdf a.example/x.zip?hunter2 me:hunter2@a.example/x a/b/../c a/b#../c a/b# a/b@ a/.. clawhub/",
        ),
        (
            "source_invalid",
            "clawhub/a/b/c skillhub/a#1 https://github.com/a/b/tree a/b?token=hunter2 a/b#c:d",
        ),
        (
            "source_invalid",
            "https://u:hunter2@a.example/x.git https://hunter2@a.example/x.git ssh://-oX=hunter2/x -oX@a.example:x git@a.example:-x \
             git@a.example: git@a.example:a/../b.git git+https://a.example/x?hunter2 git@a.example:x//../y git@a.example:x#a:b",
        ),
        (
            "url_refused",
            "http://a.example/x https://u:hunter2@github.com/a/b https://a.example/x#y https://a.example:1/",
        ),
        (
            "not_installable",
            "lobehub/poet https://lobehub.com/agent/poet",
        ),
        ("catalog_row_needed", "openhuman/tides gstack:tides"),
    ] {
        for text in texts.split(' ') {
            let error = remote(text).unwrap_err();
            assert!(
                error.code() == code && !format!("{error:?}").contains("hunter2"),
                "{text}: {error:?}"
            );
        }
    }
}

#[test]
fn text_is_a_path_if_it_looks_like_one_or_exists() {
    let exists = |path: &Path| {
        ["skills", "skills/pdf", "pdf"]
            .map(Path::new)
            .contains(&path)
    };
    for text in [
        "skills/pdf",
        "pdf",
        "./gone",
        "gone.zip",
        "skills/gone.zip",
        "file:///a%20b",
    ] {
        assert!(local(text, exists).unwrap().is_some(), "{text}");
    }
    for text in [
        "acme/tools",
        "skills/other",
        "acme/agents.md",
        "github:skills/pdf",
        "https://a.example/x.zip",
    ] {
        assert_eq!(local(text, exists), Ok(None), "{text}");
    }
}

#[test]
fn only_a_host_off_the_list_needs_a_card() {
    let needs = |text| Source::remote(text).unwrap().download_card().is_some();
    for text in [
        "a/b",
        "clawhub/a",
        "skillhub/a",
        "skills-sh/a/b/c",
        "https://codeload.github.com/a/b/zip/main",
    ] {
        assert!(!needs(text), "{text}");
    }
    for text in [
        "https://github.com.a.example/a/b",
        "https://gist.github.com/a/b",
        "skills-sh/a.example/b",
    ] {
        assert!(needs(text), "{text}");
    }
}

#[test]
fn a_row_leads_to_its_files_or_names_its_page() {
    let of = |id: &str, page: &str, download: &str| {
        let source_url = Some(page.to_owned()).filter(|page| !page.is_empty());
        let download_url = download.parse().ok();
        let installable = !id.starts_with("lobehub/");
        row(&CatalogRow {
            id: id.into(),
            name: "Poet".into(),
            source_url,
            download_url,
            installable,
            ..Default::default()
        })
    };
    let browse =
        "https://github.com/browserbase/browse.sh/tree/main/skills/a.example/book/SKILL.md";
    for (id, page, download, locator) in [
        (
            "acme/tools/x",
            "https://github.com/acme/tools/tree/main/x",
            "",
            "acme/tools/x",
        ),
        (
            "clawhub/tides",
            "https://clawhub.ai/mara/skills/tides",
            "",
            "clawhub/@mara/tides",
        ),
        (
            "clawhub/tides",
            "https://clawhub.ai/mara/skills/other",
            "",
            "clawhub/tides",
        ),
        (
            "browse-sh/a.example/book",
            &browse.replace("tree", "blob"),
            "",
            browse,
        ),
        (
            "openhuman/x",
            "",
            "https://raw.githubusercontent.com/a/b/HEAD/x/SKILL.md",
            "a/b/x/SKILL.md",
        ),
        ("gstack:x", "https://github.com/a/b/tree/dev", "", "a/b#dev"),
    ] {
        assert_eq!(of(id, page, download).unwrap().to_string(), locator);
    }
    for id in ["lobehub/poet", "/etc"] {
        let error = of(id, "https://a.example/poet", "").unwrap_err();
        assert!(
            error.is(SourceCode::NotInstallable)
                && error.message().ends_with("https://a.example/poet"),
            "{error}"
        );
        assert!(error.hint().contains("search \"Poet\""));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..skillhost_shared::seeded!() })]

    #[test]
    fn what_parses_is_remote_and_parses_back(
        start in "|github:|@|git@a:|git[+]https://a/|(clawhub|skillhub|skills-sh|official|browse-sh)/|https://(github[.]com/a/b/(tree/)?|skills[.]sh/)",
        rest in "([ab]{1,2}/){0,3}([ab./#@ :é]|%2[35Ff]|\\.git){0,5}",
    ) {
        if let Ok(locator) = remote(&format!("{start}{rest}")) {
            prop_assert!(locator.url().is_some());
            prop_assert_eq!(remote(&locator.to_string()), Ok(locator));
        }
    }
}

#[test]
fn a_url_that_is_a_remote_only_once_tidied_is_refused() {
    for text in [
        "https:////host.example/a/b.git//x",
        "https://host.example/a/b.git/x/..",
    ] {
        assert_eq!(remote(text).unwrap_err().code(), "source_invalid", "{text}");
    }
}

#[test]
fn an_ssh_host_with_the_name_of_a_prefix_stays_a_git_remote() {
    for text in [
        "git+github:a/b.git",
        "git+file:a.git",
        "git+.user@host:a",
        "work:a/b.git",
    ] {
        assert_eq!(remote(text).unwrap().to_string(), text);
    }
}
