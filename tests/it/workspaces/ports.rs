//! Ports for the person's browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{advises, both_tiers, code, open, world};
use crate::support::workspace::Workspace;
use crate::support::world::{eventually, text};

/// Answers with the `Host` that it was asked for, and echoes whatever follows an upgrade.
const SERVER: &str = r"
require('http').createServer((request, answer) => answer.end(`page for ${request.headers.host}`))
  .on('upgrade', (_, socket) => { socket.write('HTTP/1.1 101 Switching Protocols\r\n\r\n'); socket.pipe(socket); })
  .listen(process.argv[2], 'localhost', () => require('fs').writeFileSync(process.env.TMPDIR + '/up', ''));
";

/// A forward, as the browser addresses it.
struct Site(String);

impl Site {
    fn of(url: &str) -> Self {
        Self(
            url.trim()
                .strip_prefix("http://")
                .unwrap()
                .trim_end_matches('/')
                .to_owned(),
        )
    }

    fn first(opened: &Value) -> Self {
        Self::of(text(&opened["ports"][0]["url"]))
    }

    fn port(&self) -> u16 {
        self.0.rsplit_once(':').unwrap().1.parse().unwrap()
    }

    fn send(&self, host: &str, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port())).unwrap();
        let request = format!("GET / HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn get_as(&self, host: &str) -> String {
        std::io::read_to_string(self.send(host, "Connection: close\r\n")).unwrap()
    }

    fn get(&self) -> String {
        self.get_as(&self.0)
    }
}

fn start_server(workspace: &mut Workspace, port: u16) {
    workspace.call(
        "write",
        json!({ "path": "$TMPDIR/server.js", "content": SERVER }),
    );
    workspace.printed(&format!(
        "rm -f $TMPDIR/up; node $TMPDIR/server.js {port} & until test -e $TMPDIR/up; do sleep 0.05; done"
    ));
}

#[test]
fn the_browser_gets_pages_and_websockets_under_the_one_name_until_the_workspace_ends() {
    both_tiers(|world| {
        let canary = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = canary.local_addr().unwrap().port();
        let mut workspace = Workspace::open(world, json!({ "ports": [port, port] }));
        for words in [
            &format!("Browser ports {port} "),
            "can reach the internet from there",
        ] {
            assert!(workspace.card.contains(words), "{}", workspace.card);
        }
        let site = Site::first(&workspace.opened);
        assert!(site.0.contains(".localhost:") && advises(&workspace.opened, &[&site.0]));
        assert!(site.get().starts_with("HTTP/1.1 502"));

        start_server(&mut workspace, port);
        assert!(site.get().ends_with(&format!("page for {}", site.0)));
        for other in [
            "localhost",
            "127.0.0.1",
            "other.localhost",
            "rebound.example",
        ] {
            let answer = site.get_as(&format!("{other}:{}", site.port()));
            assert!(
                answer.starts_with("HTTP/1.1 421") && !answer.contains(&site.0),
                "{answer}"
            );
        }

        let mut socket = site.send(&site.0, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
        let mut switching = [0; 36];
        socket.read_exact(&mut switching).unwrap();
        assert!(switching.starts_with(b"HTTP/1.1 101"));
        for frame in [&[0x81, 0x00, 0xff][..], &[7; 50_000]] {
            let mut echo = vec![0; frame.len()];
            socket.write_all(frame).unwrap();
            socket.read_exact(&mut echo).unwrap();
            assert_eq!(echo, frame);
        }

        workspace.call("close", json!({}));
        assert_eq!(socket.read(&mut [0]).unwrap_or(0), 0);
        eventually("the port is free", || {
            TcpListener::bind(("127.0.0.1", site.port())).ok()
        });
        canary.set_nonblocking(true).unwrap();
        assert!(canary.accept().is_err());
    });
}

#[test]
fn a_port_can_be_added_to_a_running_server_and_outlasts_a_new_sandbox() {
    both_tiers(|world| {
        let mut workspace = open(world);
        start_server(&mut workspace, 5173);
        let (card, opened) = workspace.approving("open", json!({ "ports": [5173] }));
        assert!(
            card.contains("New ports 5173") && card.contains("files/job can be sent anywhere"),
            "{card}"
        );
        let site = Site::first(&opened);
        assert!(site.get().contains("page for"));

        world.write("files/job/new.txt", "private");
        let held_back = workspace.run("test ! -e new.txt");
        assert!(held_back["exit_code"] == 0 && advises(&held_back, &["New outside", "new.txt"]));

        assert!(advises(
            &workspace.run("kill -KILL $PPID; sleep 5"),
            &["Every process"]
        ));
        assert!(site.get().starts_with("HTTP/1.1 502"));
        start_server(&mut workspace, 5173);
        assert!(site.get().contains("page for"));
    });
}

#[test]
fn always_allow_never_covers_a_port_and_a_bad_one_is_refused() {
    let world = world();
    let mut client = crate::support::mcp::Client::with_forms(&world);
    let always = json!({ "approve": true, "always": true });
    client.answering("workspace_open", json!({ "skills": ["kit"] }), always);
    assert!(
        client.call("workspace_open", json!({ "skills": ["kit"] }))["workspace_id"].is_string()
    );
    let with_port = |port: i64| json!({ "skills": ["kit"], "ports": [port] });
    let (_, denied) =
        client.answering("workspace_open", with_port(80), json!({ "approve": false }));
    assert_eq!(code(&denied), "approval_denied");
    for port in [0, -1, 65536] {
        assert_eq!(
            code(&client.call("workspace_open", with_port(port))),
            "invalid_argument"
        );
    }
}

#[test]
fn shell_prints_the_address_before_its_command_ends() {
    both_tiers(|world| {
        let command = "python -m http.server 8000 -d $SKILLS/kit 2>/dev/null & read; kill $!";
        let mut shell = world.command(&[
            "shell", "kit", "--port", "8000", "--yes", "--json", "--", command,
        ]);
        let shell = shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let site =
            lines.find_map(|line| Some(Site::of(line.unwrap().split_once("will be at ")?.1)));
        let site = site.unwrap();
        eventually("the server answers", || {
            site.get().contains("kit.py").then_some(())
        });
        drop(child.stdin.take());
        assert!(child.wait().unwrap().success());
    });
}
