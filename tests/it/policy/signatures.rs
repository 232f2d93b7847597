//! OpenSSF Model Signing bundles, made by authorities of the test's own.

use rcgen::{ExtendedKeyUsagePurpose, KeyUsagePurpose, date_time_ymd};
use serde_json::{Value, json};
use skillhost_shared::protocol::unpack::Signature;

use super::{MANIFEST, assert_denied};
use crate::support::packages::Tree;
use crate::support::signing::{Identity, with_bundle};
use crate::support::world::{World, each, text};

const SCRIPT: (&str, &str) = ("scripts/tide.py", "print(1)\n");
const FILES: &[(&str, &str)] = &[MANIFEST, SCRIPT];

fn trust(world: &World, root: &Identity, more: &str) {
    world.write(
        "state/roots.pem",
        Identity::root("Unrelated").pem() + &root.pem(),
    );
    world.configure(&format!("[trust]\ncertificates = [\"roots.pem\"]\n{more}"));
}

fn inspected(world: &World, tree: &Tree) -> Value {
    world.json(&["inspect", &world.zip("inspected", tree)])["skills"][0].clone()
}

#[test]
fn a_trusted_chain_verifies_and_the_card_names_the_signer() {
    let world = World::new();
    let root = Identity::root("Root");
    trust(&world, &root, "");
    let expired = root.issue("Mara", |params| {
        params.not_after = date_time_ymd(2001, 1, 1)
    });
    for signer in [&root.intermediate("Middle").signer("Mara"), &expired] {
        let skill = inspected(&world, &signer.sign(FILES));
        assert_eq!(skill["signature"]["status"], "verified");
        assert_eq!(skill["signature"]["signer"], "CN=Mara");
        assert_eq!(skill["findings"], json!([]));
    }
    let by_root = root
        .sign(FILES)
        .file(".github/x.sh", "")
        .file(".DS_Store", "");
    let package = world.zip("signed", &by_root);
    let shown = world.card(&["install", &package]);
    assert!(shown.contains("CN=Root (verified)"), "{shown}");
    assert_eq!(
        inspected(&world, &by_root)["signature"]["exempt_files"],
        json!([".github/x.sh"])
    );
    assert_eq!(
        inspected(&world, &Tree::skill("plain"))["signature"]["status"],
        "none"
    );
}

#[test]
fn only_a_certificate_that_the_root_issued_for_signing_is_trusted() {
    let world = World::new();
    let root = Identity::root("Root");
    trust(&world, &root, "");
    let for_a_server = root.issue("Server", |params| {
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth]
    });
    let for_keys = root.issue("Keys", |params| {
        params.key_usages = vec![KeyUsagePurpose::KeyAgreement]
    });
    let signers = [
        Identity::root("Root").signer("Mara"),
        root.signer("Mara").signer("Mole"),
        for_a_server,
        for_keys,
    ];
    let mut bundles = Vec::from_iter(signers.iter().map(|signer| signer.bundle(FILES)));
    let good = root.signer("Mara").bundle(FILES);
    let leaf = &good["verificationMaterial"]["x509CertificateChain"]["certificates"][0];
    for material in [
        json!({ "publicKey": { "hint": "00" } }),
        json!({ "certificate": leaf }),
    ] {
        bundles.push_mut(good.clone())["verificationMaterial"] = material;
    }
    for bundle in bundles {
        let skill = inspected(&world, &with_bundle(FILES, &bundle));
        assert_eq!(
            skill["signature"]["status"], "untrusted",
            "{}",
            skill["signature"]
        );
        assert_eq!(skill["findings"], json!([]));
    }
}

#[test]
fn a_signature_that_does_not_hold_is_a_high_finding() {
    let world = World::new();
    let root = Identity::root("Root");
    let signer = root.signer("Mara");
    let bundle = signer.bundle(FILES);
    let changed = [MANIFEST, (SCRIPT.0, "print(2)\n")];
    let mut forged = bundle.clone();
    forged["dsseEnvelope"]["payload"] = signer.bundle(&changed)["dsseEnvelope"]["payload"].clone();
    let mut borrowed = Identity::root("Mole").signer("Mole").bundle(FILES);
    borrowed["verificationMaterial"] = bundle["verificationMaterial"].clone();
    let cases = [
        (
            with_bundle(&changed, &bundle),
            "scripts/tide.py was changed",
        ),
        (
            with_bundle(&[MANIFEST], &bundle),
            "scripts/tide.py was removed",
        ),
        (
            signer.sign(FILES).file(".githubx", ""),
            ".githubx was added",
        ),
        (
            signer.sign(FILES).link("copy", "SKILL.md"),
            "copy was added",
        ),
        (with_bundle(&changed, &forged), "did not sign"),
        (with_bundle(FILES, &borrowed), "did not sign"),
        (
            with_bundle(FILES, &json!("text")),
            "not a model signing bundle",
        ),
    ];
    for is_trusted in [false, true] {
        if is_trusted {
            trust(&world, &root, "");
        }
        for (tree, reason) in &cases {
            let skill = inspected(&world, tree);
            assert_eq!(skill["signature"]["status"], "invalid");
            assert!(
                text(&skill["signature"]["reason"]).contains(reason),
                "{skill}"
            );
            assert_eq!(each(&skill["findings"], "code"), ["signature_invalid"]);
            assert_eq!(skill["findings"][0]["severity"], "high");
        }
    }
}

#[test]
fn an_update_that_loses_its_signature_is_stopped() {
    let world = World::new();
    let root = Identity::root("Root");
    trust(&world, &root, "");
    let signer = root.signer("Mara");
    world.json(&[
        "install",
        &world.zip("tides", &signer.sign(&[MANIFEST])),
        "--yes",
    ]);
    for release in [
        Tree::new().file(MANIFEST.0, MANIFEST.1),
        Identity::root("Root").signer("Mara").sign(FILES),
        with_bundle(FILES, &signer.bundle(&[MANIFEST])),
    ] {
        world.zip("tides", &release);
        let error = world.error(&["update", "--yes"]);
        assert_eq!(error["code"], "new_finding");
        assert!(text(&error["message"]).contains("skill.oms.sig"));
    }
    world.zip("tides", &signer.sign(FILES));
    assert_eq!(
        each(&world.json(&["update", "--yes"])["installed"], "name"),
        ["tides"]
    );
}

#[test]
fn a_required_signature_is_judged_by_the_certificates_of_today() {
    const REQUIRED: &str = "[policy]\nrequire_signature = true";
    let world = World::new();
    let root = Identity::root("Root");
    world.install(&root.signer("Mara").sign(FILES));
    trust(&world, &root, REQUIRED);
    world.json(&["verify"]);
    let plain = world.zip("plain", &Tree::skill("plain"));
    assert_denied(
        &world.error(&["install", &plain, "--yes"]),
        "require_signature",
    );
    let second = world.zip("second", &root.signer("Mara").sign(&[MANIFEST]));
    world.json(&["install", &second, "--as", "second", "--yes"]);

    trust(&world, &Identity::root("Successor"), REQUIRED);
    let verified = world.run(&["verify", "--json"]).expect(1).json();
    assert_eq!(
        each(&verified["violations"], "rule"),
        ["require_signature"; 2]
    );
    world.write("state/roots.pem", "no certificate");
    assert_eq!(world.error(&["verify"])["code"], "invalid_config");
}

#[test]
fn of_many_exempt_files_scripts_come_first_and_all_are_counted() {
    let world = World::new();
    let root = Identity::root("Root");
    trust(&world, &root, "");
    let notes = (0..100).map(|number| format!(".github/{number}.md"));
    let tree = notes
        .fold(root.sign(FILES), |tree, path| tree.file(&path, ""))
        .file(".github/run.py", "");
    let signature = &inspected(&world, &tree)["signature"];
    assert_eq!(signature["exempt_files"][0], ".github/run.py");
    assert_eq!(signature["unlisted_exempt_files"], 1);
    let shown = world.card(&["install", &world.zip("signed", &tree)]);
    assert!(
        shown.contains("101 files in all, .github/run.py"),
        "{shown}"
    );

    let mut stored = signature.clone();
    stored
        .as_object_mut()
        .unwrap()
        .remove("unlisted_exempt_files");
    let earlier: Signature = serde_json::from_value(stored).unwrap();
    assert_eq!(earlier.exempt_files.len(), 100);
}

#[test]
fn a_chain_that_is_too_long_says_so() {
    let world = World::new();
    let root = Identity::root("Root");
    trust(&world, &root, "");
    let sixth = (2..=6).fold(root.intermediate("1"), |above, number| {
        above.intermediate(&number.to_string())
    });
    let verdict = |issuer: &Identity| {
        inspected(&world, &issuer.signer("Mara").sign(FILES))["signature"].clone()
    };
    assert_eq!(verdict(&sixth)["status"], "verified");
    let too_long = verdict(&sixth.intermediate("7"));
    assert!(
        text(&too_long["reason"]).contains("within 6 intermediate"),
        "{too_long}"
    );
}
