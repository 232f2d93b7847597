//! Plain URLs, well-known indexes and local paths.

use serde_json::json;
use skillhost_shared::{Digest, Result};
use skillhost_sources::source::{self, AllowedHostNames, Source, SourceKind};

use super::{Asking, Got, plain_tides, refusal, review, tides};
use crate::support::net::{Response, TestNet, legacy_well_known, well_known};
use crate::support::packages::Tree;

const SITE: &str = "https://docs.example";
const INDEX: &str = "https://docs.example/.well-known/agent-skills/index.json";

fn approved(net: &TestNet, text: &str) -> Result<Got> {
    Asking {
        hosts: AllowedHostNames::Any,
        ..Asking::default()
    }
    .get(net, text)
}

fn page() -> Response {
    Response::ok("<!doctype html><title>Docs</title>")
        .header("Content-Type", "text/html; charset=utf-8")
}

#[test]
fn a_plain_url_needs_consent_and_its_query_is_not_recorded() {
    let net = TestNet::start();
    let zip = tides().zip();
    net.serve(
        "https://a.example/get",
        Response::redirect("https://b.example/t.zip?signature=hunter2"),
    );
    net.serve("https://b.example/t.zip", Response::ok(&zip));
    assert_eq!(
        (
            refusal(&net, "https://a.example/get").code(),
            net.requests().len()
        ),
        ("host_refused", 0)
    );
    let got = approved(&net, "https://a.example/get?token=hunter2").unwrap();
    assert_eq!(
        (got.digests(), got.origin.sha256),
        (vec![tides().digest()], Some(Digest::of(zip)))
    );
    assert!(
        !serde_json::to_string(&got.origin)
            .unwrap()
            .contains("hunter2")
    );
}

#[test]
fn a_lone_manifest_without_a_name_takes_its_folders() {
    let net = TestNet::start();
    net.serve(
        "https://a.example/tides/SKILL.md",
        Response::ok("---\ndescription: Tides.\n---\n"),
    );
    let got = approved(&net, "https://a.example/tides/SKILL.md").unwrap();
    assert_eq!(got.skills[0].identity().unwrap().0.as_str(), "tides");
}

#[test]
fn a_site_its_pages_and_its_index_lead_to_its_skills() {
    let net = TestNet::start();
    let moon = Tree::skill("moon");
    let mut index = well_known(&net, SITE, &[("tides", &tides()), ("moon", &moon)]);
    index["skills"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "name": "later", "type": "bundle" }));
    net.serve(INDEX, Response::json(&index));
    net.serve("https://docs.example/guide", page());
    for source in [SITE, INDEX, "https://docs.example/guide"] {
        let got = approved(&net, source).unwrap();
        assert_eq!(
            (got.digests(), got.origin.registry),
            (vec![moon.digest(), tides().digest()], SourceKind::WellKnown)
        );
    }
    for source in [
        "https://docs.example/skills/tides",
        "well-known:https://docs.example#tides",
    ] {
        let got = approved(&net, source).unwrap();
        assert_eq!(
            (got.digests(), got.origin.locator),
            (vec![tides().digest()], format!("well-known:{INDEX}#tides"))
        );
    }
    assert_eq!(
        approved(&net, "https://docs.example/typo")
            .unwrap_err()
            .code(),
        "http_status"
    );
    assert_eq!(
        approved(&net, "well-known:https://docs.example#gone")
            .unwrap_err()
            .code(),
        "source_not_found"
    );
}

#[test]
fn a_wrong_digest_refuses_that_skill_and_no_other_that_is_chosen() {
    let net = TestNet::start();
    well_known(
        &net,
        SITE,
        &[
            ("tides", &tides()),
            ("moon", &Tree::skill("moon")),
            ("sun", &Tree::skill("sun")),
        ],
    );
    net.serve(
        &INDEX.replace("index.json", "tides.tar.gz"),
        Response::ok(plain_tides().tar_gz()),
    );
    net.serve(
        &INDEX.replace("index.json", "moon/SKILL.md"),
        Response::ok("changed"),
    );
    let choosing = |name: &str| {
        Asking {
            hosts: AllowedHostNames::Any,
            wanted: &[name.into()],
            ..Asking::default()
        }
        .get(&net, SITE)
    };
    assert_eq!(choosing("tides").unwrap_err().code(), "digest_mismatch");
    assert_eq!(choosing("moon").unwrap_err().code(), "digest_mismatch");
    assert_eq!(
        choosing("Sun").unwrap().digests(),
        [Tree::skill("sun").digest()]
    );
}

#[test]
fn an_old_index_is_found_under_a_path_of_a_site_that_answers_everything() {
    let net = TestNet::start();
    net.handle("docs.example", |_| page());
    assert_eq!(approved(&net, SITE).unwrap_err().code(), "html_page");
    legacy_well_known(&net, "https://docs.example/sea", "tides", &plain_tides());
    let got = approved(&net, "https://docs.example/sea/").unwrap();
    assert_eq!(got.digests(), [plain_tides().digest()]);
    assert!(got.origin.note.unwrap().contains("no hashes"));
}

#[test]
fn a_faulty_index_is_refused_before_anything_is_fetched() {
    let schema = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
    for (index, code) in [
        (
            json!({ "$schema": "https://a.example/9", "skills": [] }),
            "registry_invalid",
        ),
        (
            json!({ "$schema": schema, "skills": [] }),
            "source_not_found",
        ),
        (
            json!({ "$schema": schema, "skills": [{ "name": "a", "type": "archive", "url": "a.zip" }] }),
            "registry_invalid",
        ),
        (
            json!({ "skills": [{ "name": "a", "files": ["SKILL.md", "../../x"] }] }),
            "registry_invalid",
        ),
        (json!([]), "registry_invalid"),
    ] {
        let net = TestNet::start();
        net.serve(INDEX, Response::json(&index));
        assert_eq!(
            (
                approved(&net, SITE).unwrap_err().code(),
                net.requests().len()
            ),
            (code, 1),
            "{index}"
        );
    }
}

#[test]
fn a_local_path_is_a_source_for_a_person_only() {
    let folder = tempfile::tempdir().unwrap();
    let path = tides()
        .write_to(folder.path().join("tides"))
        .canonicalize()
        .unwrap();
    let typed = format!("{}/scripts/..", path.display());
    assert_eq!(
        Source::remote(&typed).unwrap_err().code(),
        "local_source_refused"
    );
    let got = review(
        &source::open_local(
            Source::parse(&typed).unwrap().local_path().unwrap(),
            Default::default(),
        )
        .unwrap(),
    )
    .unwrap();
    assert_eq!(got.digests(), [tides().digest()]);
    assert_eq!(got.origin.latest().unwrap().local_path(), Some(&*path));
}
