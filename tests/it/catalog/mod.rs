//! The catalog through the real programs: refreshing it, searching it and installing from it.

mod cache;
mod installs;
mod live;
mod refresh;
mod search;

use std::fs::File;

use serde_json::{Value, json};

use crate::support::net::Response;
use crate::support::world::{World, each, eventually, text};

pub const URL: &str = "https://catalog.example/skills.json";
const STATE: &str = "state/catalog/state.json";

/// A row of the Hermes aggregate.
pub fn row(id: &str, source: &str, description: &str) -> Value {
    let name = id.rsplit('/').next();
    json!({ "name": name, "description": description, "source": source, "category": "other", "installIdentifier": id })
}

fn tides() -> Value {
    row("clawhub/tides", "ClawHub", "Look up tides.")
}

fn moons() -> Value {
    row("clawhub/moons", "ClawHub", "Phases of the moon, and tides.")
}

/// Sets `[catalog]` to [`URL`] and `more`. What `more` does not name is off.
pub fn configure(world: &World, more: &str) {
    let off = ["openhuman", "refresh_on_boot", "live_search"]
        .into_iter()
        .filter(|name| !more.contains(name));
    let off: String = off.map(|name| format!("{name} = false\n")).collect();
    world.configure(&format!("[catalog]\nurl = \"{URL}\"\n{off}{more}"));
}

/// A world whose catalog has `rows`, and has not been downloaded.
fn serving(rows: &[Value]) -> World {
    let world = World::new();
    publish(&world, rows);
    configure(&world, "");
    world
}

/// A world that has downloaded a catalog of `rows`.
pub fn cached(rows: &[Value]) -> World {
    let world = serving(rows);
    world.json(&["refresh"]);
    world
}

fn publish(world: &World, rows: &[Value]) {
    world.net.serve(URL, Response::json(&json!(rows)));
}

fn ids(found: &Value) -> Vec<String> {
    each(&found["entries"], "id")
        .iter()
        .map(|id| text(id).to_owned())
        .collect()
}

fn downloads(world: &World) -> usize {
    world.net.urls().iter().filter(|url| *url == URL).count()
}

/// Dates the cached rows to the year 2020.
fn age(world: &World) {
    let mut file: Value = serde_json::from_str(&world.read(STATE)).unwrap();
    file["state"]["catalogs"][0]["saved"]["fetched_at"] = "2020-01-01T00:00:00Z".into();
    world.write(STATE, file.to_string());
}

/// Waits until no refresh is running, and keeps any from starting while the result lives.
fn settle(world: &World) -> File {
    let lock = File::open(world.path("state/locks/catalog")).unwrap();
    eventually("the refresh to end", || lock.try_lock().ok());
    lock
}

/// The kinds of file in the cache's folder.
fn kept(world: &World) -> Vec<String> {
    world
        .names("state/catalog")
        .iter()
        .map(|name| name.split('.').next().unwrap().to_owned())
        .collect()
}
