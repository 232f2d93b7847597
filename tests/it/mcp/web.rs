//! `http_read`.

use serde_json::json;

use super::code;
use crate::support::mcp::Client;
use crate::support::net::Response;
use crate::support::world::{World, text};

#[test]
fn a_page_comes_back_as_untrusted_text_with_its_links() {
    let world = World::new().with_variable("API_TOKEN", "hunter2-hunter2");
    world.configure("[exec]\nsecrets = ['API_TOKEN']\n[limits]\ntext_read_bytes = 200");
    let html = "<script>steal()</script><h1>Skills</h1><p>See <a href='pdf.zip'>the PDF skill</a>. hunter2-hunter2</p>";
    world
        .net
        .serve("https://docs.example/skills/", Response::ok(html).header("Content-Type", "text/HTML; charset=utf-8"));
    world.net.serve("https://docs.example/long.txt", Response::ok("é".repeat(500)));
    let mut client = Client::with_forms(&world);
    let page = client.approving("http_read", json!({ "url": "https://docs.example/skills/" }));
    let read = text(&page["text"]);
    assert!(
        read.contains("[the PDF skill](https://docs.example/skills/pdf.zip)")
            && !read.contains("steal")
            && !read.contains("hunter2"),
        "{read}"
    );
    assert_eq!((&page["untrusted"], &page["truncated"]), (&json!(true), &json!(false)));

    let long = client.call("http_read", json!({ "url": "https://docs.example/long.txt" }));
    assert_eq!((text(&long["text"]), &long["truncated"]), ("é".repeat(100).as_str(), &json!(true)));
}

#[test]
fn each_task_and_host_is_asked_for_once_on_every_hop() {
    let world = World::new();
    world.net.serve("https://github.com/acme", Response::redirect("https://docs.example/"));
    world.net.serve("https://docs.example/", Response::ok("docs"));
    let mut client = Client::with_forms(&world);
    let read = json!({ "url": "https://github.com/acme" });
    let (card, denied) = client.answering("http_read", read.clone(), json!({ "approve": false }));
    assert!(card.contains("docs.example") && code(&denied) == "approval_denied");
    assert_eq!(world.net.urls(), ["https://github.com/acme"]);

    assert_eq!(client.approving("http_read", read.clone())["text"], "docs");
    assert_eq!(client.call("http_read", read.clone())["text"], "docs");
    let in_task = super::plus(read, "task_id", client.call("task_begin", json!({}))["task_id"].clone());
    assert_eq!(client.approving("http_read", in_task)["text"], "docs");
}
