use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    Index::in_memory([
        row("tides", "Tide Tables", "Look up tides for any harbour."),
        row(
            "charts",
            "sea-charts",
            "Draws nautical charts, with the tide and the depth.",
        ),
        row("knots", "KnotTutor", "Teaches sailing knots."),
        row(
            "voyage",
            "voyage-planner",
            "Routes and provisions for the crew.",
        ),
        row(
            "log",
            "logbook",
            "Optimizes a ship's records and keeps them in a spreadsheet.",
        ),
        row(
            "light",
            "lighthouse-keeper",
            "Watches the lamp at a café in C++.",
        ),
        row("engines", "多引擎网页搜索工具", ""),
        row("fish", "fish-guide", "识别鱼类，索取许可。"),
        row("weather", "weather", "Wind and rain."),
        row("anchor", "⚓", ""),
        CatalogRow {
            tags: vec!["semaphore".into()],
            category: "Signals".into(),
            author: Some("Marisol".into()),
            ..row("flags", "flags", "")
        },
    ])
    .unwrap()
});

#[test]
fn each_kind_of_query_finds_its_row_first() {
    for (kind, query, id) in [
        ("name", "TIDE_tables", "tides"),
        ("name without words", "⚓", "anchor"),
        ("start of a name", "voyagepl", "voyage"),
        ("id", "engines", "engines"),
        ("tag", "semaphore", "flags"),
        ("category", "signals", "flags"),
        ("author", "marisol", "flags"),
        ("word order", "depth tide nautical", "charts"),
        ("inflection", "sailed", "knots"),
        ("spelling", "optimisation", "log"),
        ("camel case", "tutor", "knots"),
        ("doer", "planning", "voyage"),
        ("prefix", "nauti", "charts"),
        ("swap", "nuatical", "charts"),
        ("first letter", "mautical", "charts"),
        ("two typos", "provishons", "voyage"),
        ("ending", "spreadsheadd", "log"),
        ("split", "spread sheet", "log"),
        ("joined", "sailingknots", "knots"),
        ("synonym", "excel", "log"),
        ("accent", "CAFE", "light"),
        ("symbols", "c++", "light"),
        (
            "sentence",
            "can you find me something for the tides in my harbour?",
            "tides",
        ),
        ("only grammar", "them", "log"),
        ("Chinese", "搜索", "engines"),
        ("Traditional Chinese", "幫我識別魚類", "fish"),
        ("one character", "鱼", "fish"),
        ("translation", "查天气", "weather"),
    ] {
        assert_eq!(
            found(&INDEX, query).first().map(String::as_str),
            Some(id),
            "{kind}: {query}"
        );
    }
}

#[test]
fn a_row_needs_a_word_of_the_query() {
    assert_eq!(found(&INDEX, "搜索"), ["engines"]);
    assert_eq!(found(&INDEX, "the knots"), ["knots"]);
    for query in ["zebra", "other", "*", "\"", "斑马"] {
        assert_eq!(
            INDEX.search(query, Selection::first(10)).unwrap(),
            ResultPage {
                total: 0,
                rows: vec![]
            },
            "{query}"
        );
    }
}

#[test]
fn operators_are_only_text() {
    assert_eq!(found(&INDEX, "-knots AND NOT (\"x:*"), ["knots"]);
}

#[test]
fn a_long_query_is_cut() {
    assert_eq!(
        found(&INDEX, &format!("knots {} tides", "潮 ".repeat(100_000))),
        ["knots"]
    );
}

#[test]
fn rows_that_a_registry_found_by_meaning_come_last() {
    let rows = [
        row("a", "moon", ""),
        row("b", "sea", "About tides."),
        row("c", "tides", ""),
        row("c", "again", ""),
    ];
    let names: Vec<_> = crate::rank(rows, "tides")
        .unwrap()
        .into_iter()
        .map(|row| row.name)
        .collect();
    assert_eq!(names, ["tides", "sea", "moon"]);
    assert_eq!(crate::rank([], "tides").unwrap(), []);
}

proptest! {
    #![proptest_config(skillhost_shared::seeded!())]

    #[test]
    fn any_text_is_a_query(query in "(\\PC|[a-z]{1,50}|[ 搜索的\\x00+#]|tide|knots){0,80}") {
        let page = INDEX.search(&query, Selection::first(usize::MAX)).unwrap();
        prop_assert_eq!(page.rows.len(), page.total);
    }
}
