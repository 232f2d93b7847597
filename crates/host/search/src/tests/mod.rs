mod folder;
mod matching;
mod ordering;

use skillhost_shared::protocol::catalog::CatalogRow;

use crate::{Index, ResultPage, Selection};

fn row(id: &str, name: &str, description: &str) -> CatalogRow {
    CatalogRow {
        id: id.into(),
        name: name.into(),
        description: description.into(),
        source: "ClawHub".into(),
        category: "other".into(),
        installable: true,
        ..CatalogRow::default()
    }
}

fn ids(page: ResultPage) -> Vec<String> {
    page.rows.into_iter().map(|row| row.id).collect()
}

fn found(index: &Index, query: &str) -> Vec<String> {
    ids(index.search(query, Selection::first(10)).unwrap())
}
