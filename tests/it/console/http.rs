//! An HTTP client that follows a page's links and presses its buttons, as a browser without scripts would.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::terminal::Terminal;
use crate::support::world::{TIMEOUT, World, eventually};

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

/// One request. It is HTTP/1.0, so the body is not chunked. `Host` is `address` unless `headers` give one.
pub fn send(
    address: &str,
    method: &str,
    target: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Reply {
    let host = [("Host", address)]
        .into_iter()
        .filter(|_| headers.iter().all(|(name, _)| *name != "Host"));
    let headers: String = host
        .chain(headers.iter().copied())
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    let request = format!(
        "{method} {target} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).unwrap();
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).unwrap();
    let reply = String::from_utf8_lossy(&reply);
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    Reply {
        status: head[9..12].parse().unwrap(),
        head: head.to_owned(),
        body: body.to_owned(),
    }
}

/// Each text between `before` and the next `after`.
pub fn between<'a>(
    text: &'a str,
    before: &'a str,
    after: &'a str,
) -> impl Iterator<Item = &'a str> {
    text.split(before)
        .skip(1)
        .filter_map(move |rest| Some(rest.split_once(after)?.0))
}

fn unescape(text: &str) -> String {
    text.replace("&quot;", "\"")
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    between(tag, &format!(" {name}=\""), "\"")
        .next()
        .map(unescape)
}

/// A form, as a browser would send it.
#[derive(Clone)]
pub struct Form {
    pub action: String,
    fields: Vec<(String, String)>,
}

impl Form {
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.fields.retain(|(other, _)| other != name);
        self.fields.push((name.into(), value.into()));
        self
    }

    /// With the box of this value ticked too.
    pub fn ticking(mut self, value: &str) -> Self {
        self.fields.push(("tick".into(), value.into()));
        self
    }

    pub fn body(&self) -> String {
        let encode = |text: &str| {
            text.bytes()
                .map(|byte| format!("%{byte:02X}"))
                .collect::<String>()
        };
        self.fields
            .iter()
            .map(|(name, value)| format!("{name}={}", encode(value)))
            .collect::<Vec<_>>()
            .join("&")
    }
}

impl Reply {
    pub fn headers(&self, name: &str) -> Vec<&str> {
        self.head
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .collect()
    }

    /// What a person reads.
    pub fn text(&self) -> String {
        unescape(&between(&self.body, ">", "<").collect::<String>())
    }

    #[track_caller]
    pub fn shows(&self, words: &[&str]) -> &Self {
        let text = self.text();
        assert!(
            words.iter().all(|words| text.contains(words)),
            "{words:?} are not all in ({}) {text}",
            self.status
        );
        self
    }

    #[track_caller]
    pub fn lacks(&self, words: &[&str]) -> &Self {
        let text = self.text();
        assert!(
            !words.iter().any(|words| text.contains(words)),
            "one of {words:?} is in {text}"
        );
        self
    }

    /// Asserts that each of `words` first appears after the one before it.
    #[track_caller]
    pub fn shows_in_order(&self, words: &[&str]) -> &Self {
        let text = self.shows(words).text();
        assert!(
            words.iter().map(|words| text.find(words)).is_sorted(),
            "{words:?} are out of order in {text}"
        );
        self
    }

    /// The value of the box with `label`.
    #[track_caller]
    pub fn tick(&self, label: &str) -> String {
        let mut boxes = between(&self.body, "<input class=\"tick\"", ">");
        let found = boxes.find(|tag| attribute(tag, "aria-label").as_deref() == Some(label));
        attribute(
            found.unwrap_or_else(|| panic!("no box {label}: {}", self.text())),
            "value",
        )
        .unwrap()
    }

    /// Where each image of the page's content comes from.
    pub fn images(&self) -> Vec<String> {
        let sources = between(&self.body, "<img src=\"", "\"").map(unescape);
        sources
            .filter(|source| !source.starts_with("/assets/"))
            .collect()
    }

    /// Asserts that the page shows [`super::HOSTILE`], and only as text.
    #[track_caller]
    pub fn is_inert(&self) -> &Self {
        assert!(
            !self.body.contains("<img src=x") && !self.text().contains('\u{202e}'),
            "{}",
            self.body
        );
        self.shows(&["<img src=x onerror=alert(1)>"])
    }

    /// Where the first link that starts with `label` leads.
    #[track_caller]
    pub fn link(&self, label: &str) -> String {
        let is_it = |link: &&str| {
            between(&format!("{link}<"), ">", "<")
                .collect::<String>()
                .starts_with(label)
        };
        let link = between(&self.body, "<a ", "</a>")
            .find(is_it)
            .unwrap_or_else(|| panic!("no link {label}: {}", self.body));
        attribute(&format!(" {link}"), "href").unwrap()
    }

    /// What the first button with `label` sends.
    #[track_caller]
    pub fn form(&self, label: &str) -> Form {
        let ending = format!(">{label}");
        let with_button = |form| {
            Some((
                form,
                between(form, "<button", "</button>").find(|button| button.ends_with(&ending))?,
            ))
        };
        let found = between(&self.body, "<form", "</form>").find_map(with_button);
        let (form, button) = found.unwrap_or_else(|| panic!("no button {label}: {}", self.text()));
        let tags = between(form, "<input type=\"hidden\"", ">").chain([button]);
        let fields = tags
            .filter_map(|tag| attribute(tag, "name").zip(attribute(tag, "value")))
            .collect();
        Form {
            action: attribute(form, "action").unwrap(),
            fields,
        }
    }
}

/// A console on a terminal, and a browser that has followed its link.
pub struct Console {
    pub terminal: Terminal,
    pub address: String,
    /// The console's link, without the origin.
    pub entrance: String,
    /// The path of the pages, with its last slash.
    pub folder: String,
    pub cookie: String,
}

impl Console {
    pub fn start(world: &World) -> Self {
        Self::enter(Terminal::start(world.command(&["console", "--no-open"])))
    }

    pub fn enter(terminal: Terminal) -> Self {
        let shown = terminal.see("Ctrl-C");
        let link = shown
            .lines()
            .next()
            .unwrap()
            .strip_prefix("http://")
            .expect("the link comes first");
        let (address, entrance) = link.split_at(link.find('/').unwrap());
        let reply = send(address, "GET", entrance, &[("Sec-Fetch-Site", "none")], "");
        let folder = reply.headers("location")[0]
            .strip_suffix("approvals")
            .unwrap()
            .to_owned();
        let cookie = reply.headers("set-cookie")[0]
            .split(';')
            .next()
            .unwrap()
            .to_owned();
        Self {
            terminal,
            address: address.into(),
            entrance: entrance.into(),
            folder,
            cookie,
        }
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn exchange(&self, method: &str, page: &str, body: &str) -> Reply {
        let target = format!("{}{}", self.folder, page.split('#').next().unwrap());
        send(
            &self.address,
            method,
            &target,
            &[("Cookie", &self.cookie), ("Origin", &self.origin())],
            body,
        )
    }

    /// Gives the address that the form leads to, without going there.
    pub fn post(&self, form: &Form) -> String {
        self.exchange("POST", &form.action, &form.body())
            .headers("location")[0]
            .to_owned()
    }

    fn request(&self, method: &str, page: &str, body: &str) -> Reply {
        let reply = self.exchange(method, page, body);
        match reply.headers("location")[..] {
            [job] if job.starts_with("job?") => eventually("the operation", || {
                Some(self.get(job)).filter(|page| !page.body.contains("<progress"))
            }),
            [decided] if decided.starts_with("decided?") => self.continue_from(decided),
            [next] => self.get(next),
            _ => reply,
        }
    }

    /// The page that tells how a decided operation ended, and below it the page that it continues to.
    fn continue_from(&self, decided: &str) -> Reply {
        let told = self.get(decided);
        assert!(!told.body.contains("<form"), "{}", told.body);
        let mut next = self.follow(&told, "Continue");
        next.body.insert_str(0, &told.body);
        next
    }

    /// No page may send the person to a flag of the command line.
    pub fn get(&self, page: &str) -> Reply {
        let reply = self.request("GET", page, "");
        let messages = between(&reply.body, "class=\"notice", "</div>").chain(between(
            &reply.body,
            "class=\"empty",
            "</div>",
        ));
        for message in messages {
            assert!(!message.contains(" --"), "{message}");
        }
        reply
    }

    /// The page, once it shows `words`.
    #[track_caller]
    pub fn get_showing(&self, page: &str, words: &str) -> Reply {
        eventually(words, || {
            Some(self.get(page)).filter(|page| page.text().contains(words))
        })
    }

    /// Gives the page that it leads to, once any work has ended or has a question.
    pub fn submit(&self, form: &Form) -> Reply {
        self.request("POST", &form.action, &form.body())
    }

    #[track_caller]
    pub fn press(&self, page: &Reply, label: &str) -> Reply {
        self.submit(&page.form(label))
    }

    #[track_caller]
    pub fn follow(&self, page: &Reply, label: &str) -> Reply {
        self.get(&page.link(label))
    }
}
