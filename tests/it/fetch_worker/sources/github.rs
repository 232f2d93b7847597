use skillhost_model::settings::FetchLimits;
use skillhost_sources::source::Source;

use super::{Asking, again, asked, exactly, get, refusal, review, tides};
use crate::support::net::{GitHub, Response, TestNet};
use crate::support::packages::Tree;

const API: &str = "api.github.com";
const CODELOAD: &str = "codeload.github.com";

fn repository() -> Tree {
    Tree::new()
        .with("skills/tides", &tides())
        .with("skills/tides2", &Tree::skill("other"))
        .link("docs", "/etc")
}

fn start() -> (TestNet, GitHub, String) {
    let net = TestNet::start();
    let github = GitHub::on(&net);
    let commit = github.push("acme/tools", "main", &repository());
    (net, github, commit)
}

#[test]
fn a_whole_repository_is_one_archive_and_no_api_request() {
    let (net, _, commit) = start();
    let got = get(&net, "https://github.com/acme/tools");
    assert_eq!(
        got.digests(),
        [tides().digest(), Tree::skill("other").digest()]
    );
    assert_eq!(
        (
            got.origin.locator.as_str(),
            got.origin.commit,
            got.origin.pinned
        ),
        ("acme/tools", Some(commit), false)
    );
    assert_eq!(
        net.urls(),
        ["https://codeload.github.com/acme/tools/zip/HEAD"]
    );
}

#[test]
fn one_folder_comes_whole_without_the_archive() {
    for source in [
        "acme/tools/skills/tides",
        "https://github.com/acme/tools/tree/main/skills/tides",
        "https://github.com/acme/tools/blob/main/skills/tides/SKILL.md",
        "https://raw.githubusercontent.com/acme/tools/refs/heads/main/skills/tides/SKILL.md",
    ] {
        let (net, _, commit) = start();
        let got = get(&net, source);
        assert_eq!(
            (got.digests(), got.skills[0].root.as_str()),
            (vec![tides().digest()], "skills/tides"),
            "{source}"
        );
        assert_eq!(got.origin.commit, Some(commit));
        assert_eq!(
            (
                asked(&net, API),
                asked(&net, CODELOAD),
                asked(&net, "raw.githubusercontent.com")
            ),
            (2, 0, 4)
        );
    }
}

#[test]
fn a_ref_with_slashes_is_found_with_or_without_the_api() {
    let (net, github, _) = start();
    let changed = tides().file("new.txt", "new");
    let commit = github.push(
        "acme/tools",
        "feature/a/b",
        &Tree::new().with("skills/tides", &changed),
    );
    for api_requests in [60, 0] {
        github.limit_api(api_requests);
        let got = get(
            &net,
            "https://github.com/acme/tools/tree/feature/a/b/skills/tides",
        );
        assert_eq!(
            (got.digests(), got.origin.commit),
            (vec![changed.digest()], Some(commit.clone()))
        );
        assert_eq!(got.origin.locator, "acme/tools/skills/tides#feature/a/b");
        assert_eq!(
            get(&net, "https://github.com/acme/tools/tree/feature/a/b").digests(),
            [changed.digest()]
        );
    }
}

#[test]
fn a_folder_still_comes_when_only_archives_answer() {
    let faults: [fn(&TestNet, &GitHub); 6] = [
        |_, github| github.limit_api(1),
        |net, _| net.handle(API, |_| Response::not_found()),
        |net, _| net.handle(API, |_| Response::status(500, "")),
        |net, _| net.handle(API, |_| Response::ok("")),
        |net, _| net.unroute(API),
        |net, _| {
            net.handle("raw.githubusercontent.com", |_| {
                Response::too_many_requests(60)
            })
        },
    ];
    for fault in faults {
        let (net, github, commit) = start();
        fault(&net, &github);
        let got = get(&net, "acme/tools/skills/tides");
        assert_eq!(
            (got.digests(), got.origin.commit),
            (vec![tides().digest()], Some(commit))
        );
    }
}

#[test]
fn a_renamed_repository_is_followed() {
    let (net, ..) = start();
    net.serve(
        "https://github.com/acme/old/archive/HEAD.zip",
        Response::redirect("/acme/tools/archive/HEAD.zip"),
    );
    assert_eq!(get(&net, "acme/old").skills.len(), 2);
}

#[test]
fn a_huge_repository_is_never_downloaded_for_one_folder() {
    let (net, github, _) = start();
    let hermes = Tree::new()
        .empty_files(20)
        .with("optional-skills/sea/tides", &tides());
    github.push("NousResearch/hermes-agent", "main", &hermes);
    github.limit_listings(10);
    let got = get(&net, "official/sea/tides");
    assert_eq!(
        (got.digests(), got.origin.unverified),
        (vec![tides().digest()], false)
    );

    github.limit_api(0);
    let error = refusal(&net, "official/sea/tides");
    assert!(
        error.code() == "rate_limited" && error.hint().contains("30 minutes"),
        "{error:?}"
    );
    assert_eq!(asked(&net, CODELOAD), 0);

    let zip = Response::ok("").claim_length((100 << 20) + 1);
    net.serve("https://codeload.github.com/acme/tools/zip/HEAD", zip);
    assert_eq!(
        refusal(&net, "acme/tools/skills/tides").code(),
        "rate_limited"
    );
}

#[test]
fn a_folder_of_many_files_in_a_small_repository_comes_as_the_archive() {
    let (net, github, _) = start();
    let numbered =
        |tree: Tree, number: u32| tree.file(&format!("{number}.txt"), number.to_string());
    let many = (0..200).fold(Tree::skill("many"), numbered);
    github.push(
        "acme/tools",
        "main",
        &repository().with("skills/many", &many),
    );
    assert_eq!(
        get(&net, "acme/tools/skills/many").digests(),
        [many.digest()]
    );
    assert_eq!(
        (
            asked(&net, CODELOAD),
            asked(&net, "raw.githubusercontent.com")
        ),
        (1, 0)
    );
}

#[test]
fn a_listed_folder_keeps_the_rules_and_limits_of_an_archive() {
    let (net, github, commit) = start();
    let limited = |skill_files| Asking {
        limits: FetchLimits {
            skill_files,
            ..FetchLimits::default()
        },
        ..Asking::default()
    };
    assert!(limited(4).get(&net, "acme/tools/skills/tides").is_ok());
    assert_eq!(
        limited(3)
            .get(&net, "acme/tools/skills/tides")
            .unwrap_err()
            .code(),
        "source_too_large"
    );

    net.serve(
        &format!("https://raw.githubusercontent.com/acme/tools/{commit}/skills/tides/.rels"),
        Response::ok("x"),
    );
    assert_eq!(
        refusal(&net, "acme/tools/skills/tides").code(),
        "digest_mismatch"
    );

    github.push(
        "acme/tools",
        "main",
        &repository().link("skills/tides/key", "../../id_rsa"),
    );
    let skill = &get(&net, "acme/tools/skills/tides").skills[0];
    assert!(skill.pointers[0].to_string().starts_with("key is a link"));
    assert!(skill.files.iter().all(|file| file.path.as_str() != "key"));
}

#[test]
fn what_does_not_exist_is_named() {
    let (net, ..) = start();
    for (source, cause) in [
        ("acme/gone", "no public repository acme/gone"),
        ("acme/gone/x", "no public repository acme/gone"),
        ("acme/tools#v9", "`v9`"),
        ("acme/tools/skills/tides#v9", "`v9`"),
        ("acme/tools/tides", "Did you mean acme/tools/skills/tides?"),
        (
            "https://github.com/acme/tools/blob/main/skills/tides/scripts/run.py",
            "Did you mean acme/tools/skills/tides#main?",
        ),
    ] {
        let error = refusal(&net, source);
        assert!(
            error.code() == "source_not_found" && format!("{error:?}").contains(cause),
            "{error:?}"
        );
    }
}

#[test]
fn an_origin_gives_the_latest_files_or_exactly_the_old_ones() {
    let (net, github, commit) = start();
    let sources = [
        "acme/tools",
        "acme/tools/skills/tides",
        "https://github.com/acme/tools/archive/refs/heads/main.zip",
    ];
    let origins = sources.map(|source| get(&net, source).origin);
    let changed = tides().file("new.txt", "new");
    github.push(
        "acme/tools",
        "main",
        &Tree::new().with("skills/tides", &changed),
    );
    for origin in origins {
        let latest = again(&net, origin.latest());
        let exact = exactly(&net, &origin);
        assert_eq!(
            (latest.digests()[0], exact.digests()[0]),
            (changed.digest(), tides().digest())
        );
        assert!(latest.origin.same_source(&origin));
        assert_eq!(
            (exact.origin.locator, exact.origin.pinned),
            (origin.locator, false)
        );
    }
    assert!(get(&net, &format!("acme/tools#{commit}")).origin.pinned);
}

#[test]
fn sources_in_one_repository_can_share_a_download() {
    let (net, _, commit) = start();
    let sources = ["acme/tools/skills/tides", "skills-sh/acme/tools/other"];
    let sources = sources.map(|text| Source::remote(text).unwrap().at(&commit).unwrap());
    assert_eq!(sources[0].repository(), sources[1].repository());
    let whole = Asking::default()
        .fetch(&net, &sources[0].repository().unwrap())
        .unwrap();
    for (source, tree) in sources.iter().zip([tides(), Tree::skill("other")]) {
        let got = review(&whole.for_source(source)).unwrap();
        assert_eq!(
            (got.digests(), got.origin.locator),
            (vec![tree.digest()], source.to_string())
        );
    }
    assert_eq!(net.requests().len(), 1);
}

#[test]
fn a_browse_sh_id_finds_its_folder() {
    let (net, github, _) = start();
    let sites = Tree::new()
        .with("skills/a.example/book", &tides())
        .with("skills/b.example/book", &Tree::skill("b"));
    github.push("browserbase/browse.sh", "main", &sites);
    for api_requests in [60, 0] {
        github.limit_api(api_requests);
        assert_eq!(
            get(&net, "browse-sh/a.example/book").digests(),
            [tides().digest()]
        );
    }
}
