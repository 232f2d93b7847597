//! `http_read`.

use serde_json::json;

use super::code;
use crate::support::mcp::Client;
use crate::support::net::Response;
use crate::support::packages::Tree;
use crate::support::world::{World, text};

#[test]
fn a_page_comes_back_as_untrusted_text_with_its_links() {
    let world = World::new().with_variable("API_TOKEN", "hunter2-hunter2");
    world.configure("[exec]\nsecrets = ['API_TOKEN']\n[limits]\ntext_read_bytes = 200");
    let html = "<script>steal()</script><h1>Skills</h1><p>See <a href='pdf.zip'>the PDF skill</a>. hunter2-hunter2</p>";
    world.net.serve(
        "https://docs.example/skills/",
        Response::ok(html).header("Content-Type", "text/HTML; charset=utf-8"),
    );
    world.net.serve(
        "https://docs.example/long.txt",
        Response::ok("é".repeat(500)),
    );
    let mut client = Client::with_forms(&world);
    let page = client.approving(
        "http_read",
        json!({ "url": "https://docs.example/skills/" }),
    );
    let read = text(&page["text"]);
    assert!(
        read.contains("[the PDF skill](https://docs.example/skills/pdf.zip)")
            && !read.contains("steal")
            && !read.contains("hunter2"),
        "{read}"
    );
    assert_eq!(
        (&page["untrusted"], &page["truncated"]),
        (&json!(true), &json!(false))
    );

    let long = client.call(
        "http_read",
        json!({ "url": "https://docs.example/long.txt" }),
    );
    assert_eq!(
        (text(&long["text"]), &long["truncated"]),
        ("é".repeat(100).as_str(), &json!(true))
    );
}

#[test]
fn each_task_and_host_is_asked_for_once_on_every_hop() {
    let world = World::new();
    world.net.serve(
        "https://github.com/acme",
        Response::redirect("https://docs.example/"),
    );
    world
        .net
        .serve("https://docs.example/", Response::ok("docs"));
    let mut client = Client::with_forms(&world);
    let read = json!({ "url": "https://github.com/acme" });
    let (card, denied) = client.answering("http_read", read.clone(), json!({ "approve": false }));
    assert!(card.contains("docs.example") && code(&denied) == "approval_denied");
    assert_eq!(world.net.urls(), ["https://github.com/acme"]);

    assert_eq!(client.approving("http_read", read.clone())["text"], "docs");
    assert_eq!(client.call("http_read", read.clone())["text"], "docs");
    let in_task = super::plus(
        read,
        "task_id",
        client.call("task_begin", json!({}))["task_id"].clone(),
    );
    assert_eq!(client.approving("http_read", in_task)["text"], "docs");
}

/// Serves `https://HOST/N`, which is N redirects from `end`, on two hosts in turn for every two hops.
fn serve_chain(world: &World, hosts: [&str; 2], end: Response) -> impl Fn(usize) -> String {
    let hosts = hosts.map(str::to_owned);
    let url = move |left: usize| format!("https://{}/{left}", hosts[left / 2 % 2]);
    world.net.serve(&url(0), end);
    (1..=5).for_each(|left| {
        world
            .net
            .serve(&url(left), Response::redirect(&url(left - 1)))
    });
    url
}

#[test]
fn redirects_count_across_the_hosts_that_are_approved_on_the_way() {
    for (redirects, outcome) in [(4, "end"), (5, "too_many_redirects")] {
        let world = World::new();
        let url = serve_chain(&world, ["github.com", "docs.example"], Response::ok("end"));
        let mut client = Client::with_forms(&world);
        let read = client
            .answering(
                "http_read",
                json!({ "url": url(redirects) }),
                json!({ "approve": true }),
            )
            .1;
        assert_eq!(read.get("text").unwrap_or(&read["error"]["code"]), outcome);
        assert_eq!(world.net.urls().len(), 5, "the URL and four redirects");
        assert!(
            read.get("error")
                .is_none_or(|error| text(&error["message"]).contains("more than 4")),
            "{read}"
        );
    }
}

#[test]
fn a_download_that_leaves_the_registries_counts_from_its_first_url() {
    for (redirects, outcome) in [(4, "no_skills"), (5, "too_many_redirects")] {
        let world = World::new();
        let url = serve_chain(
            &world,
            ["files.example", "github.com"],
            Response::ok(Tree::new().file("a", "").zip()),
        );
        let archive = "https://codeload.github.com/acme/tools/zip/HEAD";
        world
            .net
            .serve(archive, Response::redirect(&url(redirects - 1)));
        let mut client = Client::with_forms(&world);
        let install = json!({ "url": "https://github.com/acme/tools" });
        let (card, result) = client.answering(
            "skill_install_from_url",
            install,
            json!({ "approve": true }),
        );
        assert!(card.contains("leaves the known registries"), "{card}");
        assert_eq!(code(&result), outcome);
    }
}
