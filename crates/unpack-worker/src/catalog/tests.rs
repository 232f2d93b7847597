use proptest::prelude::*;
use serde_json::{Value, json};
use skillhost_shared::protocol::catalog::{CatalogRow, read_rows};

use super::*;

const TIDES: &str = r#"{"name":"Tides","source":"ClawHub","identifier":"tides"}"#;

fn normalised(catalog: impl AsRef<[u8]>) -> Result<(Vec<CatalogRow>, u64)> {
    let mut frames = Vec::new();
    let summary = convert(catalog.as_ref(), &mut frames)?;
    let rows = read_rows(&frames[..]).collect::<Result<Vec<_>>>().unwrap();
    assert_eq!(rows.len() as u64, summary.rows);
    Ok((rows, summary.skipped))
}

fn only_row(catalog: Value) -> CatalogRow {
    let (mut rows, skipped) = normalised(catalog.to_string()).unwrap();
    assert_eq!((rows.len(), skipped), (1, 0), "{catalog}");
    rows.remove(0)
}

#[test]
fn a_hermes_row_keeps_its_fields_whatever_their_types() {
    let row = only_row(json!([{
        "name": 2048, "description": " Slide tiles. ", "category": null, "source": "built-in",
        "author": ["Ana", {"name": "Bo"}], "version": 1.5, "license": "", "tags": "game, puzzle", "platforms": null,
        "envVars": ["KEY", null], "commands": ["curl"], "sourceUrl": "", "_search": {"a": [1]},
        "installIdentifier": "NousResearch/hermes-agent/skills/games/2048",
    }]));
    let expected = CatalogRow {
        id: "NousResearch/hermes-agent/skills/games/2048".into(),
        name: "2048".into(),
        description: "Slide tiles.".into(),
        source: "built-in".into(),
        category: "other".into(),
        author: Some("Ana, Bo".into()),
        version: Some("1.5".into()),
        tags: vec!["game".into(), "puzzle".into()],
        commands: vec!["curl".into()],
        env_vars: vec!["KEY".into()],
        installable: true,
        ..CatalogRow::default()
    };
    assert_eq!(row, expected);
}

#[test]
fn an_absent_id_is_derived() {
    for (source, key, value, id, installable) in [
        ("ClawHub", "identifier", "tides", "clawhub/tides", true),
        (
            "skills.sh",
            "identifier",
            "skills-sh/o/r/tides",
            "skills-sh/o/r/tides",
            true,
        ),
        (
            "skills.sh",
            "identifier",
            "o/r/tides",
            "skills-sh/o/r/tides",
            true,
        ),
        (
            "OpenAI",
            "identifier",
            "openai/skills/.curated/tides",
            "openai/skills/.curated/tides",
            true,
        ),
        ("LobeHub", "identifier", "tides", "lobehub/tides", false),
        (
            "built-in",
            "docsPath",
            "bundled/sea/sea-tides",
            "NousResearch/hermes-agent/skills/sea/tides",
            true,
        ),
        (
            "built-in",
            "docsPath",
            "bundled/tides/tides-tides",
            "NousResearch/hermes-agent/skills/tides",
            true,
        ),
        (
            "optional",
            "docsPath",
            "optional/sea/sea-north-tides",
            "official/sea/north/tides",
            true,
        ),
        (
            "GitHub",
            "sourceUrl",
            "https://github.com/o/r/tree/main/a/tides",
            "o/r/a/tides",
            true,
        ),
        (
            "GitHub",
            "sourceUrl",
            "https://github.com/o/r/tree/v2/tides",
            "github:tides",
            false,
        ),
    ] {
        let row = only_row(json!([{"name": "tides", "source": source, key: value}]));
        assert_eq!(
            (&*row.id, &*row.source, row.installable),
            (id, source, installable)
        );
    }
}

#[test]
fn the_hermes_index_is_read_without_its_placeholders() {
    let row = only_row(json!({"version": 1, "meta": {"skills": [1]}, "skills": [{
        "name": "tides", "description": "Indexed by skills.sh from o/r", "source": "skills-sh",
        "identifier": "skills-sh/o/r/tides", "trust_level": "builtin", "extra": {"installs": 41},
    }], "skill_count": 1}));
    assert_eq!(
        (&*row.source, &*row.description, row.installs),
        ("skills.sh", "", Some(41))
    );
    assert!(row.is_unverified());
}

#[test]
fn a_community_row_is_installable_by_its_download_url() {
    for (url, installable) in [
        ("https://a.example/SKILL.md", true),
        ("http://a.example/SKILL.md", false),
    ] {
        let row = only_row(
            json!({"skills": [{"id": "tides", "name": "Tides", "download_url": url, "stars": 3}]}),
        );
        assert_eq!(
            (&*row.id, &*row.source, row.installs),
            ("openhuman/tides", "OpenHuman", None)
        );
        assert_eq!(
            (row.installable, row.download_url.is_some()),
            (installable, installable)
        );
    }
}

#[test]
fn a_malformed_row_costs_only_itself() {
    let deep = format!(
        r#"{{"source":"x","name":{}{}}}"#,
        "[".repeat(5000),
        "]".repeat(5000)
    );
    let bad: [&[u8]; 7] = [
        b"null",
        br#"["name","description","","source"]"#,
        br#"{"source":"ClawHub","identifier":"x"}"#,
        br#"{"name":"x","installIdentifier":"a\u001bb"}"#,
        br#"{"name":"x" "source":NaN}"#,
        b"{\"name\":\"\xff\",\"source\":\"x\"}",
        deep.as_bytes(),
    ];
    for row in bad {
        let catalog = [
            "\u{feff}[\r\n".as_bytes(),
            row,
            b",\r\n",
            TIDES.as_bytes(),
            b"]\r\n",
        ]
        .concat();
        let (rows, skipped) = normalised(catalog).unwrap();
        assert_eq!((rows.len(), skipped), (1, 1), "{}", row.escape_ascii());
    }
}

#[test]
fn a_row_is_read_up_to_its_size_limit() {
    let padded = |bytes: usize| format!("{{{}{}", " ".repeat(bytes - TIDES.len()), &TIDES[1..]);
    let catalog = format!(
        "[{},{}]",
        padded(split::MAX_ROW_BYTES + 1),
        padded(split::MAX_ROW_BYTES)
    );
    let (rows, skipped) = normalised(catalog).unwrap();
    assert_eq!((rows.len(), skipped), (1, 1));
}

#[test]
fn what_is_no_catalog_is_refused_with_its_cause() {
    for (text, cause) in [
        ("\n<!doctype html>", "HTML"),
        ("Not Found", "not a JSON"),
        (r#"{"message":"rate limited"}"#, "`skills`"),
        ("[1,2]", "none of its 2 rows"),
        ("[] []", "more text"),
        ("[{}}", "`}` in place of `,`"),
    ] {
        let error = normalised(text).unwrap_err();
        assert!(
            error.code() == "catalog_invalid" && error.message().contains(cause),
            "{text}: {error}"
        );
    }
    assert_eq!(normalised("[]").unwrap(), (vec![], 0));
}

#[test]
fn every_cut_is_noticed() {
    for whole in [
        format!("[{TIDES}, {TIDES}]"),
        format!(r#"{{"skills": [{TIDES}], "count": 1}}"#),
    ] {
        for cut in 0..whole.len() {
            assert_eq!(
                normalised(&whole[..cut]).unwrap_err().code(),
                "catalog_truncated",
                "{}",
                &whole[..cut]
            );
        }
    }
}

proptest! {
    #![proptest_config(skillhost_shared::seeded!())]

    #[test]
    fn rows_split_where_a_json_parser_splits_them(
        texts in prop::collection::vec(r#"[\[\]{}",:\\a潮 ]{0,12}"#, 0..6),
        buffer_bytes in 1..20usize,
    ) {
        let rows: Vec<Value> = texts.iter().flat_map(|text| [json!({text: [text]}), json!(text)]).collect();
        let catalog = serde_json::to_vec_pretty(&rows).unwrap();
        let mut found = Vec::<Value>::new();
        split::for_each_row(BufReader::with_capacity(buffer_bytes, &catalog[..]), |row| {
            found.push(serde_json::from_slice(row.unwrap()).unwrap());
            Ok(())
        })
        .unwrap();
        prop_assert_eq!(found, rows);
    }

    #[test]
    fn damage_gives_checked_rows_or_a_catalog_error(at: prop::sample::Index, byte: u8) {
        let mut catalog = format!("[{TIDES},{TIDES}]").into_bytes();
        *at.get_mut(&mut catalog) = byte;
        if let Err(error) = normalised(catalog) {
            prop_assert!(error.code().starts_with("catalog_"));
        }
    }
}
