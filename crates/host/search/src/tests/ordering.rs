use std::collections::HashSet;
use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;
use crate::Facet;

#[test]
fn an_exact_name_beats_every_other_advantage() {
    let index = Index::in_memory([
        CatalogRow {
            installs: Some(1_000_000),
            ..row("official/sea/tides", "tides-pro", "Tides, tides, tides.")
        },
        CatalogRow {
            installable: false,
            ..row("plain", "Tides", "")
        },
    ]);
    assert_eq!(
        found(&index.unwrap(), "tides"),
        ["plain", "official/sea/tides"]
    );
}

#[test]
fn a_repository_finds_its_own_skills_first() {
    let index = Index::in_memory([
        row("other", "acme-tools-guide", "Acme tools."),
        row("acme/tools-old/moon", "moon", "Phases."),
        row("acme/tools/skills/tides", "tides", "High water."),
    ])
    .unwrap();
    for query in ["acme/tools", "acme/tools/"] {
        assert_eq!(found(&index, query), ["acme/tools/skills/tides", "other"]);
    }
}

#[test]
fn standing_breaks_ties() {
    let tied = |id, name| row(id, name, "Look up tides.");
    let index = Index::in_memory([
        CatalogRow {
            installable: false,
            installs: Some(900),
            ..tied("page", "alpha")
        },
        tied("unknown", "bravo"),
        CatalogRow {
            installs: Some(20),
            ..tied("few", "delta")
        },
        CatalogRow {
            installs: Some(30),
            ..tied("more", "echo")
        },
        tied("official/sea/golf", "golf"),
    ])
    .unwrap();
    let expected = ["official/sea/golf", "more", "few", "unknown", "page"];
    assert_eq!(found(&index, "tides"), expected);
    assert_eq!(ids(index.browse(Selection::first(10)).unwrap()), expected);
}

#[test]
fn the_best_copy_stands_for_the_rest() {
    let copies = (0..500).map(|n| CatalogRow {
        installs: Some(n),
        source: if n < 100 { "GitHub" } else { "ClawHub" }.into(),
        author: (n == 7).then(|| "marisol".into()),
        ..row(&format!("copy{n}"), "tides", "Look up tides.")
    });
    let other = CatalogRow {
        source: "GitHub".into(),
        ..row("other", "charts", "Depths, currents and tides.")
    };
    let index = Index::in_memory(copies.chain([other])).unwrap();
    assert_eq!(found(&index, "tides")[..2], ["copy499", "other"]);
    assert_eq!(found(&index, "tides marisol")[0], "copy7");
    assert_eq!(
        ids(index.browse(Selection::first(2)).unwrap()),
        ["copy499", "other"]
    );
    let page = index
        .search(
            "tides",
            Selection {
                source: Some("github"),
                ..Selection::first(2)
            },
        )
        .unwrap();
    assert_eq!(
        (page.total, ids(page)),
        (101, vec!["copy99".into(), "other".into()])
    );
}

#[test]
fn rows_of_one_name_leave_room_for_others() {
    let namesakes = (0..30).map(|n| row(&format!("same{n}"), "tides", &format!("Edition {n}.")));
    let others = ["atlas", "clock", "diary"].map(|word| row(word, &format!("tide-{word}"), ""));
    let page = found(&Index::in_memory(namesakes.chain(others)).unwrap(), "tides");
    assert_eq!(
        page[..6],
        ["same0", "same1", "same2", "atlas", "clock", "diary"]
    );
}

/// Enough rows that a search has to drop some as it goes, with many ties, copies and shared names.
static CROWD: LazyLock<Index> = LazyLock::new(|| {
    const WORDS: [&str; 7] = ["tide", "chart", "knot", "wind", "sail", "port", "reef"];
    let rows = (0..700).map(|n| CatalogRow {
        source: ["ClawHub", "Éire", "clawhub"][n % 3].into(),
        category: ["sea", "seamanship"][n % 2].into(),
        installs: Some((n * 37 % 1000) as u64),
        ..row(
            &n.to_string(),
            WORDS[n % 7],
            &format!("tide {} {}", WORDS[n / 7 % 7], "wind ".repeat(n % 11)),
        )
    });
    Index::in_memory(rows).unwrap()
});

#[test]
fn filters_and_facets_ignore_case() {
    let facet = |name: &str, rows| Facet {
        name: name.into(),
        rows,
    };
    assert_eq!(
        CROWD.sources().unwrap(),
        [facet("ClawHub", 467), facet("Éire", 233)]
    );
    assert_eq!(
        CROWD.categories().unwrap(),
        [facet("sea", 350), facet("seamanship", 350)]
    );
    for (source, category, total) in [
        ("CLAWHUB", "", 467),
        (" ", "Sea", 350),
        ("éIRE", "SEA", 116),
        ("claw", "", 0),
    ] {
        let selection = Selection {
            source: Some(source),
            category: Some(category),
            ..Selection::first(700)
        };
        for page in [
            CROWD.browse(selection).unwrap(),
            CROWD.search("tide", selection).unwrap(),
        ] {
            assert_eq!(
                (page.total, page.rows.len()),
                (total, total),
                "{source}/{category}"
            );
        }
    }
}

#[test]
fn a_page_past_the_end_is_empty() {
    let page = CROWD
        .search(
            "tide",
            Selection {
                offset: usize::MAX,
                ..Selection::first(usize::MAX)
            },
        )
        .unwrap();
    assert_eq!(
        page,
        ResultPage {
            total: 700,
            rows: vec![]
        }
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..skillhost_shared::seeded!() })]

    #[test]
    fn a_page_is_a_slice_of_the_whole_list(
        query in "((tide|wind|knot|reef) ){0,3}",
        offset in 0..300usize,
        limit in 0..30usize,
    ) {
        let all = ids(CROWD.search(&query, Selection::first(usize::MAX)).unwrap());
        let page = CROWD.search(&query, Selection { offset, ..Selection::first(limit) }).unwrap();
        prop_assert_eq!(page.total, all.iter().collect::<HashSet<_>>().len());
        prop_assert_eq!(ids(page), all.into_iter().skip(offset).take(limit).collect::<Vec<_>>());
    }

    #[test]
    fn any_row_is_found_by_its_name_and_its_id(name in "\\PC{1,30}", description in "\\PC{0,80}") {
        prop_assume!(!name.trim().is_empty());
        let wanted = row("the/wanted", &name, &description);
        let index = Index::in_memory([row("the/rival", &format!("{name} rival"), &name), wanted.clone()]).unwrap();
        prop_assert_eq!(&found(&index, &name)[0], "the/wanted");
        prop_assert_eq!(index.get("the/wanted").unwrap(), Some(wanted));
    }
}
