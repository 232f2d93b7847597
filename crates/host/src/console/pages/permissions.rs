//! What lasts beyond one request: each host's execution switch, standing approvals and external folders.

use std::path::PathBuf;

use maud::{Markup, html};
use serde::Deserialize;
use skillhost_shared::text::one_line;
use skillhost_shared::{Error, Result};

use crate::codes::Code;
use crate::console::link::Link;
use crate::console::notices::Report;
use crate::console::routes::{Nothing, Visit};
use crate::console::view::{Area, Page, Tone, badge, button, field, heading, moment, notice, sentence};
use crate::control::{HostStatus, call_hosts};
use crate::ids::{HostId, StandingId};
use crate::ops::{external, standing};
use crate::registry::Standing;
use crate::switch::ExecMode;

pub fn page(Visit { call, .. }: &Visit, _: Nothing) -> Result<Page> {
    let (hosts, silent) = call_hosts(&call.core.settings.places)?;
    let (allowed, folders) = (standing::list(call)?.standing, external::folders(call)?.folders);
    let none = |text| html! { li.none { p { (sentence(text)) } } };
    let body = html! {
        (heading("Permissions", "What holds beyond a single request.", html! {}))
        section {
            header.subheading { h2 { "Running scripts" } span { "Each connected agent has a switch, which lasts until it exits." } }
            @for error in silent.values() { (notice(&error.into())) }
            ul.rows {
                @for peer in &hosts { (host(&peer.status)) }
                @if hosts.is_empty() { (none("No agent is connected. `skillhost connect --help` shows how to add skillhost to one.")) }
            }
        }
        section {
            header.subheading { h2 { "Always allowed" } span { "These run in the sandbox without a card, until the skill changes." } }
            ul.rows {
                @for each in &allowed { (allowance(each)) }
                @if allowed.is_empty() { (none("Nothing. Every run asks first.")) }
            }
        }
        section {
            header.subheading { h2 { "External folders" } span { "Their skills are listed, disabled at first, and never changed or run." } }
            ul.rows {
                @for folder in folders.iter().map(|folder| folder.to_string_lossy()) {
                    li { span.path { (one_line(&folder)) } (button("folder", "", "Forget", &[("path", &folder), ("forget", &true)])) }
                }
                @if folders.is_empty() { (none("None but `.agents/skills` and `.claude/skills`, in your home and in this project.")) }
            }
            form.filters method="post" action="folder" {
                input name="path" required placeholder="/path/to/skills" aria-label="Folder" autocomplete="off" spellcheck="false";
                button { "Add the folder" }
            }
        }
    };
    Ok(Page::new(Area::Permissions, "Permissions", body))
}

fn host(host: &HostStatus) -> Markup {
    let set =
        |mode: ExecMode, label| html! { button name="mode" value=(mode) aria-pressed=(host.exec == mode) { (label) } };
    html! {
        li {
            div {
                h3 {
                    (one_line(host.client.as_deref().unwrap_or("An agent that has not called a tool yet")))
                    @if host.exec == ExecMode::Unsandboxed { (badge(Tone::Bad, "no sandbox")) }
                }
                small {
                    "Process " (host.pid) ", since " (moment(host.started_at))
                    @if let Some(project) = &host.project { ", in " span.path { (one_line(&project.to_string_lossy())) } }
                }
                @if host.exec != ExecMode::Unsandboxed {
                    details.caution {
                        summary { "Run without the sandbox…" }
                        p { "Each script that you then approve has all of your rights. It can read and change your files and use the network." }
                        (button("switch", "danger", "Turn the sandbox off", &[("host", &host.id), ("mode", &ExecMode::Unsandboxed)]))
                    }
                }
            }
            form.segments method="post" action="switch" aria-label="Scripts" {
                (field("host", &host.id)) (set(ExecMode::Off, "Off")) (set(ExecMode::Sandboxed, "Sandboxed"))
            }
        }
    }
}

fn allowance(standing: &Standing) -> Markup {
    html! {
        li {
            div {
                h3 {
                    a href=(Link::to("skill").with("id", &standing.skill_id).with("file", &standing.script).at("files")) {
                        (one_line(standing.script.as_str())) " of " (one_line(standing.skill.as_str()))
                    }
                }
                small {
                    "Since " (moment(standing.granted_at))
                    @for input in &standing.inputs { ", may read " span.path { (one_line(&input.to_string_lossy())) } }
                }
            }
            (button("revoke", "", "Revoke", &[("id", &standing.id)]))
        }
    }
}

fn tell(visit: &Visit, ended: Result<String>) -> Result<Link> {
    let here = || Link::to("permissions");
    Ok(visit.console.notices.post(here(), ended.map(|text| Report::done(here(), text))))
}

#[derive(Deserialize)]
pub struct Switching {
    host: HostId,
    mode: ExecMode,
}

pub fn switch(visit: &Visit, Switching { host, mode }: Switching) -> Result<Link> {
    let (peers, mut silent) = call_hosts(&visit.call.core.settings.places)?;
    let found = peers.into_iter().find(|peer| peer.status.id == host);
    let stopped = || Error::new(Code::NoHost, format!("{host} has stopped"), "Its switch ended with it.");
    let switched = found.ok_or_else(|| silent.remove(&host).unwrap_or_else(stopped)).and_then(|peer| peer.switch(mode));
    tell(visit, switched.map(|()| format!("Scripts are now {mode} for that agent.")))
}

#[derive(Deserialize)]
pub struct Revoking {
    id: StandingId,
}

pub fn revoke(visit: &Visit, Revoking { id }: Revoking) -> Result<Link> {
    tell(visit, standing::revoke(&visit.call, id.as_str()).map(|_| "That script asks first again.".into()))
}

#[derive(Deserialize)]
pub struct Folder {
    path: String,
    #[serde(default)]
    forget: bool,
}

pub fn folder(visit: &Visit, Folder { path, forget }: Folder) -> Result<Link> {
    let call = &visit.call;
    let ended = match forget {
        true => external::forget(call, &PathBuf::from(path)).map(|_| "The folder is forgotten. Its files stay."),
        false => {
            external::add(call, super::typed_path(call, &path).as_ref()).map(|_| "Its skills are now under Skills.")
        }
    };
    tell(visit, ended.map(String::from))
}
