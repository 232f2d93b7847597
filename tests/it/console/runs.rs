//! Past runs, their files, and the audit timeline.

use serde_json::json;

use super::HOSTILE;
use super::http::{Console, between};
use crate::support::packages::Tree;
use crate::support::world::{World, greeter, text};

const WRITER: &str = r#"
import pathlib, sys
print(sys.argv[1])
for name in ["a.md", "b.csv", "c.svg", "d.html", "e.png"]:
    pathlib.Path("output", name).write_text("**bold** ![](https://x.example/a.png)," + sys.argv[1])
pathlib.Path("output/长.txt").write_text("line\n" * 100_000 + "the end")
pathlib.Path("output/gbk.csv").write_bytes("城市".encode("gbk"))
pathlib.Path("output/z.bin").write_bytes(b"\0")
sys.exit(3)
"#;

#[test]
fn kept_files_are_previewed_as_text_and_downloaded_whole() {
    let world = World::new();
    world.install(&Tree::skill("writer").script("scripts/write.py", WRITER));
    world
        .run(&["run", "writer", "scripts/write.py", "--yes", "--", HOSTILE])
        .expect(3);
    let console = Console::start(&world);
    let run = console.follow(console.get("runs").shows(&["exit code 3"]), "writer");
    for (file, markup) in [
        ("a.md", "<strong>bold"),
        ("b.csv", "<th>**bold**"),
        ("c.svg", "<pre"),
        ("d.html", "<pre"),
    ] {
        let page = console.follow(&run, file);
        assert!(
            page.is_inert().body.contains(markup) && !page.body.contains("=\"http"),
            "{file}: {}",
            page.body
        );
    }
    console.follow(&run, "gbk.csv").shows(&["not UTF-8"]);
    console.follow(&run, "z.bin").shows(&["no preview"]);

    let page = console.follow(&run, "e.png");
    let address = between(&page.body, "<img src=\"image", "\"")
        .next()
        .unwrap()
        .replace("&amp;", "&");
    let image = console.get(&format!("image{address}"));
    assert_eq!(
        [
            image.headers("content-type"),
            image.headers("x-content-type-options")
        ],
        [["image/png"], ["nosniff"]]
    );
    assert!(image.headers("content-security-policy")[0].starts_with("sandbox"));
    assert_eq!(
        console
            .get(&format!("image{}", address.replace("e.png", "c.svg")))
            .status,
        400
    );
    assert_eq!(
        console
            .get(&format!(
                "download{}",
                address.replace("e.png", "..%2F..%2Fstdout")
            ))
            .status,
        400
    );
    assert_eq!(
        console
            .get(&format!(
                "download{}",
                address.replace("e.png", "other.png")
            ))
            .status,
        404
    );

    let page = console.follow(&run, "长.txt");
    console.follow(&page, "Read on").shows(&["more follow"]);
    let file = console.get(&page.link("Read on").replacen("run?", "download?", 1));
    assert!(file.body.len() == 500_007 && file.body.ends_with("the end"));
    assert_eq!(
        file.headers("content-disposition"),
        ["attachment; filename*=UTF-8''%E9%95%BF%2Etxt"]
    );
    assert_eq!(
        console.follow(&run, "Download the whole log").body,
        format!("{HOSTILE}\n")
    );
}

#[test]
fn the_timeline_is_filtered_by_actor_and_task_and_checked() {
    let world = World::new();
    for name in ["first", "second"] {
        world.install(&greeter(name));
    }
    let records = world.json(&["audit", "--actor", "registry"])["records"].clone();
    assert_eq!(records[0]["detail"]["skill"], json!("first"));
    let console = Console::start(&world);
    let shown = |query: &str| {
        let text = console.get(&format!("audit?{query}")).text();
        ["skill first", "skill second", "Install first?"].map(|words| text.contains(words))
    };
    let task = text(&records[0]["task"]);
    assert_eq!(shown("actor=&about="), [true, true, true]);
    assert_eq!(shown("actor=registry"), [true, true, false]);
    assert_eq!(shown(&format!("about={task}")), [true, false, true]);
    assert_eq!(
        shown(&format!("actor=approvals&about={task}")),
        [false, false, true]
    );
    console.get("audit?about=nonsense").shows(&["is not an id"]);

    let page = console.get("audit");
    console
        .press(&page, "Check the hash chains")
        .shows(&["every chain is whole"]);
    world.write(
        "state/audit/registry.jsonl",
        world
            .read("state/audit/registry.jsonl")
            .replace("first", "other"),
    );
    console
        .press(&page, "Check the hash chains")
        .shows(&["audit_broken"]);
}
