//! Editing TOML.

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillhost_model::settings::parse_toml;
use toml_edit::ser::ValueSerializer;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::{Parsed, list_edits};

/// Tables this deep have a header. Deeper ones are written as dotted keys, such as `env.NAME`.
const HEADER_DEPTH: usize = 2;

pub fn parse(text: &str) -> Parsed<DocumentMut> {
    text.parse()
        .map_err(|cause: toml_edit::TomlError| cause.message().to_owned())
}

/// What a reader finds under the top-level key `name`, once `document` is written.
pub fn read_part(document: &DocumentMut, name: &str) -> Parsed<Option<Value>> {
    let mut part = DocumentMut::new();
    part.insert(name, document.get(name).cloned().unwrap_or_default());
    Ok(parse_toml::<Map<_, _>>(&part.to_string())?.remove(name))
}

pub fn set(
    document: &mut DocumentMut,
    tables: &[String],
    name: &str,
    value: Option<&Value>,
) -> Parsed<()> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for (depth, name) in tables.iter().enumerate() {
        if !table.contains_key(name) {
            let mut new = Table::new();
            new.set_implicit(true);
            new.set_dotted(depth >= HEADER_DEPTH);
            table.insert(name, Item::Table(new));
        }
        let inner = table.get_mut(name).and_then(Item::as_table_like_mut);
        table = inner.ok_or_else(|| format!("{name} is not a table"))?;
    }
    match (table.get_mut(name).and_then(Item::as_value_mut), value) {
        (Some(toml_edit::Value::Array(list)), Some(Value::Array(new))) => {
            let read =
                |item: &toml_edit::Value| Value::deserialize(item.clone().into_deserializer());
            let old = Vec::from_iter(list.iter().map(|item| read(item).unwrap_or_default()));
            let (removed, appended) = list_edits(&old, new);
            removed.into_iter().for_each(|at| drop(list.remove(at)));
            for item in appended {
                list.push(input(item)?);
            }
        }
        (Some(old), Some(new)) => {
            let comments = old.decor().clone();
            *old = input(new)?;
            *old.decor_mut() = comments;
        }
        (None, Some(new)) => drop(table.insert(name, input(new)?.into())),
        (_, None) => drop(table.remove(name)),
    }
    Ok(())
}

fn input(value: &Value) -> Parsed<toml_edit::Value> {
    value
        .serialize(ValueSerializer::new())
        .map_err(|cause| cause.to_string())
}
