//! Tokens for GitHub, GitHub Enterprise and GitLab: where they go, and who is asked.

use std::collections::BTreeSet;

use serde_json::json;

use super::{
    TOKEN, assert_installed, assert_not_stored, install, install_update_and_sync, release, tide,
};
use crate::support::mcp::Client;
use crate::support::net::{GitHub, Response, gitlab};
use crate::support::packages::Tree;
use crate::support::world::{World, text};

fn private_github(world: &World) -> GitHub {
    let github = GitHub::on(&world.net);
    github.keep_private(TOKEN, &["acme/tools"]);
    github.push("acme/tools", "main", &release("one"));
    github.push("acme/open", "main", &release("open"));
    github
}

/// The hosts that have been sent any credentials.
fn holders(world: &World) -> Vec<String> {
    let requests = world.net.requests().into_iter();
    let hosts = requests
        .filter(|request| request.header("authorization").is_some())
        .map(|request| request.host);
    hosts.collect::<BTreeSet<_>>().into_iter().collect()
}

/// A world with a `gh` that is logged in to `host` alone, and that repeats its variables as the real one does.
fn with_gh(host: &str) -> World {
    let world = World::new();
    let script = format!(
        "#!/bin/sh\n[ \"$*\" = 'auth token --hostname {host}' ] && echo \"${{GH_TOKEN:-{TOKEN}}}\"\n"
    );
    world.shell(
        "home",
        &format!("mkdir bin; cat > bin/gh <<'END'\n{script}END\nchmod +x bin/gh"),
    );
    let path = world.path("home/bin");
    world.with_variable("PATH", path.to_str().unwrap())
}

#[test]
fn a_private_repository_on_github_takes_either_variable_or_the_login_of_gh() {
    let worlds = [
        World::new().with_variable("GITHUB_TOKEN", TOKEN),
        World::new().with_variable("GH_TOKEN", TOKEN),
        with_gh("github.com"),
    ];
    for (world, source) in worlds.iter().zip([
        "acme/tools@tide",
        "acme/tools/skills/tide",
        "git@github.com:acme/tools.git//skills/tide",
    ]) {
        let github = private_github(world);
        install_update_and_sync(world, &[source], |tree| {
            github.push("acme/tools", "main", tree)
        });
        assert!(!world.net.urls().iter().any(|url| url.contains("zipball")));
        let lock = world.read("project/skillhost.lock");
        assert_eq!(lock.contains("git@"), source.starts_with("git@"), "{lock}");
        let whole = world
            .run(&["-vv", "inspect", "acme/tools", "--json"])
            .expect(0);
        assert_eq!(whole.json()["total"], 2);
        assert!(
            !format!("{whole:?}").contains(TOKEN)
                && !format!("{whole:?}").contains("for-one-archive")
        );
        assert_eq!(holders(world), ["api.github.com"]);
        assert_not_stored(world, TOKEN);
    }
}

#[test]
fn a_token_lifts_the_limit_and_a_stale_one_spoils_nothing_public() {
    for world in [
        World::new().with_variable("GITHUB_TOKEN", TOKEN),
        with_gh("github.com"),
    ] {
        private_github(&world).limit_api(0);
        install(&world, &["acme/open/skills/tide"]);
        assert!(!world.net.urls().iter().any(|url| url.contains("codeload")));
    }

    let world = World::new().with_variable("GITHUB_TOKEN", "ghp_stale_0123456789");
    private_github(&world);
    install(&world, &["acme/open@tide"]);
    assert_installed(&world, &tide("open"));
    let error = world.error(&["inspect", "acme/tools"]);
    assert!(
        error["code"] == "token_refused" && text(&error["message"]).contains("GITHUB_TOKEN"),
        "{error}"
    );
    assert_not_stored(&world, "ghp_stale");

    let world = World::new();
    private_github(&world);
    assert!(
        text(&world.error(&["inspect", "acme/tools"])["hint"])
            .contains("set GITHUB_TOKEN, or run `gh auth login`")
    );
}

#[test]
fn a_token_follows_no_redirect_not_even_to_its_own_host() {
    let world = World::new().with_variable("GITHUB_TOKEN", TOKEN);
    private_github(&world);
    world.net.serve(
        "https://api.github.com/repos/acme/old/zipball",
        Response::redirect("/moved"),
    );
    world.net.serve(
        "https://api.github.com/moved",
        Response::redirect("https://mirror.example/tools.zip"),
    );
    world.net.serve(
        "https://mirror.example/tools.zip",
        Response::ok(tide("one").zip()),
    );
    install(&world, &["acme/old"]);
    let with_token = world
        .net
        .requests()
        .into_iter()
        .filter(|request| request.bearer().is_some());
    assert_eq!(
        with_token.map(|request| request.path).collect::<Vec<_>>(),
        ["/repos/acme/old/zipball"]
    );
}

#[test]
fn a_model_gets_a_card_before_the_token_is_used_and_its_web_tools_never_have_it() {
    let world = World::new().with_variable("GITHUB_TOKEN", TOKEN);
    private_github(&world);
    let mut client = Client::with_forms(&world);
    let api = json!({ "url": "https://api.github.com/repos/acme/tools/zipball" });
    assert_eq!(
        client.call("http_read", api.clone())["error"]["code"],
        "http_status"
    );
    let (_, downloaded) = client.answering("http_download", api, json!({ "approve": true }));
    assert_eq!(downloaded["error"]["code"], "http_status");
    let open = client.approving(
        "skill_install_from_url",
        json!({ "url": "acme/open/skills/other" }),
    );
    assert_eq!(open["installed"][0]["name"], "other");

    let private = json!({ "url": "acme/tools@tide" });
    let (card, refused) = client.answering(
        "skill_install_from_url",
        private.clone(),
        json!({ "approve": false }),
    );
    assert!(
        card.contains("GITHUB_TOKEN") && card.contains("acme/tools") && !card.contains(TOKEN),
        "{card}"
    );
    assert!(refused["error"].is_object());
    assert_eq!(holders(&world), [""; 0]);

    let call = client.begin("skill_install_from_url", private);
    for _ in ["the token", "the install"] {
        let form = client.form();
        client.accept(&form, json!({ "approve": true }));
    }
    assert_eq!(client.result(call)["installed"][0]["name"], "tide");
}

#[test]
fn github_enterprise_gets_its_own_token_and_not_githubs() {
    let by_variable = World::new()
        .with_variable("GH_ENTERPRISE_TOKEN", TOKEN)
        .with_variable("GH_HOST", "ghe.example");
    let by_login = with_gh("ghe.example").with_variable("GH_TOKEN", "ghp_for_github_itself");
    by_login.configure("[sources.'ghe.example']\nkind = 'github'");
    for world in [by_variable, by_login] {
        let server = GitHub::enterprise(&world.net, "ghe.example");
        server.keep_private(TOKEN, &["acme/tools"]);
        let source = ["https://ghe.example/acme/tools/tree/main/skills/tide"];
        let lock = install_update_and_sync(&world, &source, |tree| {
            server.push("acme/tools", "main", tree)
        });
        assert!(
            lock.contains("https://ghe.example/acme/tools.git//skills/tide#main"),
            "{lock}"
        );
        assert_eq!(
            world.json(&["inspect", "ghe.example/acme/tools"])["total"],
            2
        );
        let hint = &world.error(&["inspect", "ghe.example/acme/tools/tide"])["hint"];
        assert_eq!(hint, "Did you mean ghe.example/acme/tools/skills/tide?");
        assert_eq!(holders(&world), ["ghe.example"]);
    }
}

#[test]
fn gitlab_serves_a_project_in_a_subgroup_to_its_token() {
    for (host, kind) in [("gitlab.com", ""), ("lab.example", "kind = 'gitlab'")] {
        let world = World::new().with_variable("LAB_TOKEN", TOKEN);
        world.configure(&format!(
            "[sources.'{host}']\ntoken_env = 'LAB_TOKEN'\n{kind}"
        ));
        let history = std::cell::RefCell::new(Vec::<(String, Tree)>::new());
        let publish = |tree: &Tree| {
            let sha = format!("{:.40}", tree.digest());
            history.borrow_mut().insert(0, (sha.clone(), tree.clone()));
            let history = history.borrow();
            let commits: Vec<_> = history
                .iter()
                .map(|(sha, tree)| ("release/1", sha.as_str(), tree))
                .collect();
            gitlab(&world.net, host, TOKEN, "acme/sea/tools", &commits);
            sha
        };
        let page =
            format!("https://{host}/acme/sea/tools/-/tree/release/1/skills/tide?ref_type=heads");
        install_update_and_sync(&world, &[&page], publish);
        assert_not_stored(&world, TOKEN);

        let mut client = Client::with_forms(&world);
        let before = world.net.requests().len();
        let call = client.begin(
            "skill_install_from_url",
            json!({ "url": format!("https://{host}/acme/sea/tools"), "skill": "other" }),
        );
        let form = client.form();
        assert!(
            form.to_string().contains("LAB_TOKEN") && world.net.requests().len() == before,
            "{form}"
        );
        client.accept(&form, json!({ "approve": true }));
        let form = client.form();
        client.accept(&form, json!({ "approve": true }));
        assert_eq!(client.result(call)["installed"][0]["name"], "other");
    }
}

#[test]
fn a_policy_refuses_a_host_before_it_gets_its_token_or_git_is_run() {
    let world = World::new()
        .with_variable("GH_ENTERPRISE_TOKEN", TOKEN)
        .with_variable("GH_HOST", "ghe.example");
    world.configure("[policy]\nallow_sources = ['ghe.example/acme/*']");
    let server = GitHub::enterprise(&world.net, "ghe.example");
    server.keep_private(TOKEN, &["acme/tools"]);
    server.push("acme/tools", "main", &release("one"));
    for source in [
        "https://ghe.example/mole/tools",
        "git@ghe.example:mole/tools.git",
        "acme/tools@tide",
    ] {
        assert_eq!(world.error(&["inspect", source])["code"], "policy_denied");
    }
    assert!(world.net.requests().is_empty());
    install(&world, &["ghe.example/acme/tools", "--skill", "tide"]);
}
