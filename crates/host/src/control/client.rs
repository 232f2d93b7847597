//! Reaching the hosts that are serving.

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skillhost_shared::frame::Channel;
use skillhost_shared::{EntryPath, Error, Result};

use super::{FOLDER, HostStatus, Reply, Request, SocketFolder};
use crate::approvals::{self, Answer, Question, Route};
use crate::codes::Code;
use crate::files::names_in;
use crate::ids::{ApprovalId, HostId};
use crate::ops::read::TextPage;
use crate::settings::Places;
use crate::switch::ExecMode;

const PATIENCE: Duration = Duration::from_secs(5);

/// A serving host, and what it was waiting for when it was asked.
pub struct Peer {
    pub status: HostStatus,
    pub pending: Vec<Question>,
    folder: PathBuf,
}

/// Every host that answers, oldest first.
pub fn serving_hosts(places: &Places) -> Result<Vec<Peer>> {
    let folder = places.state.join(FOLDER);
    let mut peers = Vec::new();
    for id in host_ids(&folder)? {
        match exchange(&folder, &id, &Request::Status) {
            Ok(Reply::Status(status, pending)) => peers.push(Peer { status, pending, folder: folder.clone() }),
            Err(error) if !error.is(Code::NoHost) => tracing::warn!("{error}"),
            _ => {}
        }
    }
    peers.sort_by_key(|peer| peer.status.started_at);
    Ok(peers)
}

/// The pending question `id`, and the host that asks it.
pub fn find_question(places: &Places, id: &ApprovalId) -> Result<(Peer, Question)> {
    let asking =
        |peer: Peer| peer.pending.iter().find(|question| question.id == *id).cloned().map(|question| (peer, question));
    let found = serving_hosts(places)?.into_iter().find_map(asking);
    found.ok_or_else(|| approvals::unknown(id).with_hint("`skillhost approvals` lists what is pending."))
}

/// Removes the sockets that killed hosts left.
pub(super) fn forget_dead_hosts(places: &Places) {
    let folder = places.state.join(FOLDER);
    if let (Ok(sockets), Ok(ids)) = (SocketFolder::open(&folder), host_ids(&folder)) {
        ids.iter().for_each(|id| drop(connect(&sockets, id)));
    }
}

impl Peer {
    /// Answers the question, provided that it still shows the same plan.
    pub fn decide(&self, question: &Question, answer: Answer, route: Route) -> Result<()> {
        self.ask(&Request::Decide { id: question.id.clone(), plan: question.plan, answer, route }).map(drop)
    }

    pub fn switch(&self, mode: ExecMode) -> Result<()> {
        self.ask(&Request::Switch(mode)).map(drop)
    }

    /// A page of a file of a skill that is on a pending card.
    pub fn read_exhibit(&self, id: ApprovalId, exhibit: usize, path: EntryPath, offset: u64) -> Result<TextPage> {
        match self.ask(&Request::ReadExhibit { id, exhibit, path, offset })? {
            Reply::Text(page) => Ok(page),
            _ => Err(Error::internal("a host answered out of turn")),
        }
    }

    fn ask(&self, request: &Request) -> Result<Reply> {
        exchange(&self.folder, &self.status.id, request)
    }
}

fn host_ids(folder: &Path) -> Result<Vec<HostId>> {
    Ok(names_in(folder)?.iter().filter_map(|name| name.parse().ok()).collect())
}

fn connect(sockets: &SocketFolder, id: &HostId) -> io::Result<UnixStream> {
    UnixStream::connect(sockets.address(id.as_str())).inspect_err(|cause| {
        if cause.kind() == ErrorKind::ConnectionRefused {
            let _ = std::fs::remove_file(sockets.path.join(id.as_str()));
        }
    })
}

fn exchange(folder: &Path, id: &HostId, request: &Request) -> Result<Reply> {
    let sockets = SocketFolder::open(folder)?;
    let converse = || {
        let socket = connect(&sockets, id)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let channel = Channel::<Request, Result<Reply>>::new(socket);
        channel.send(request, &[])?;
        channel.recv()?.ok_or(io::Error::from(ErrorKind::UnexpectedEof))
    };
    match converse() {
        Ok((reply, _)) => reply,
        Err(cause) if matches!(cause.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound) => Err(Error::new(
            Code::NoHost,
            format!("{id} has stopped"),
            "Its requests ended with it; the agent has to ask again.",
        )),
        Err(cause) => {
            Err(Error::io(format_args!("reach {id}"), &cause).with_hint("Restart the client that started that host."))
        }
    }
}
