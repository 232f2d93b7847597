//! The conversation with the host.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use nix::sys::socket::{self, MsgFlags};
use skillhost_shared::protocol::fetch::{Fetch, FetchReply, FetchRequest};
use skillhost_shared::worker::HostChannel;
use skillhost_shared::{Error, IoContext, Result};
use tokio::io::Interest;
use tokio::net::{TcpListener, UnixStream};
use tokio_util::task::AbortOnDropHandle;

use crate::client::Client;
use crate::endpoint::Endpoint;
use crate::get::{self, Parts};
use crate::proxy::{self, grant::Grant};
use crate::{dns::SystemDns, tls::SystemRoots};

/// What was read from the system before the worker confined itself.
pub struct System {
    pub roots: SystemRoots,
    pub dns: SystemDns,
}

/// What the worker is being used for, which decides the requests that it takes.
enum WorkerRole {
    Unconfigured(Box<System>),
    Fetching(Arc<Client>),
    Proxying(Arc<Grant>, AbortOnDropHandle<()>),
    Tied(Arc<Client>, Endpoint),
    Finished,
}

/// Serves requests until the host closes its socket, which also ends a request in progress.
pub async fn serve(channel: HostChannel<Fetch>, system: System) -> io::Result<()> {
    let host = watch(&channel)?;
    let mut role = WorkerRole::Unconfigured(Box::new(system));
    loop {
        spoken(&host).await?;
        let Some((request, attached)) = channel.recv()? else {
            return Ok(());
        };
        let outcome = tokio::select! {
            biased;
            outcome = role.handle(request, attached.into_iter().next(), &channel) => outcome,
            // The host says nothing while it waits, so this is the end of its input.
            _ = spoken(&host) => return Ok(()),
        };
        if let Some(reply) = outcome.unwrap_or_else(|error| Some(FetchReply::Failed(error))) {
            channel.send(&reply, &[])?;
        }
    }
}

/// A copy of the channel's socket for the runtime to watch. It is only ever peeked at.
fn watch(channel: &HostChannel<Fetch>) -> io::Result<UnixStream> {
    // tokio takes only a non-blocking socket, but the channel, which shares that flag, must block.
    channel.socket().set_nonblocking(true)?;
    let watched = UnixStream::from_std(channel.socket().try_clone()?)?;
    channel.socket().set_nonblocking(false).map(|()| watched)
}

/// Waits until the host has sent something or closed its socket.
async fn spoken(host: &UnixStream) -> io::Result<()> {
    let peek = || {
        Ok(socket::recv(
            host.as_raw_fd(),
            &mut [0],
            MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT,
        )?)
    };
    host.async_io(Interest::READABLE, peek).await.map(drop)
}

fn listener(attached: OwnedFd) -> Result<TcpListener> {
    let listener = std::net::TcpListener::from(attached);
    listener
        .set_nonblocking(true)
        .and_then(|()| TcpListener::from_std(listener))
        .doing("take over a listener")
}

impl WorkerRole {
    async fn handle(
        &mut self,
        request: FetchRequest,
        attached: Option<OwnedFd>,
        channel: &HostChannel<Fetch>,
    ) -> Result<Option<FetchReply>> {
        match (request, &*self, attached) {
            (FetchRequest::Probe(probe), ..) => Ok(Some(FetchReply::Probed(probe.attempt()))),
            (FetchRequest::Get(get), Self::Fetching(client), Some(socket)) => {
                get::run(
                    client.clone(),
                    get,
                    Parts {
                        channel,
                        socket: socket.into(),
                    },
                )
                .await
            }
            (FetchRequest::Post { json, time }, Self::Tied(client, endpoint), None) => {
                endpoint.post(client, json, time).await.map(Some)
            }
            (FetchRequest::RenewProxy(hosts), Self::Proxying(grant, _), None) => {
                grant.set_hosts(hosts);
                Ok(Some(FetchReply::Traffic(grant.take_report())))
            }
            (FetchRequest::BindKeys(keys), Self::Proxying(grant, _), None) => {
                Ok(Some(FetchReply::Authority(grant.bind_keys(keys)?)))
            }
            (FetchRequest::AllowIndex(index), Self::Proxying(grant, _), None) => {
                grant.allow_index(index);
                Ok(Some(FetchReply::Ready))
            }
            (request, _, attached) => self.change(request, attached).await.map(Some),
        }
    }

    /// Takes the next role. After a failure, or a request that does not fit, the worker has none.
    async fn change(
        &mut self,
        request: FetchRequest,
        attached: Option<OwnedFd>,
    ) -> Result<FetchReply> {
        *self = match (
            request,
            std::mem::replace(self, Self::Finished),
            attached.map(listener).transpose()?,
        ) {
            (FetchRequest::Configure(settings), Self::Unconfigured(system), listener) => {
                Self::Fetching(Arc::new(Client::new(settings, listener, *system)?))
            }
            (FetchRequest::BindModelEndpoint { url, key }, Self::Fetching(client), None) => {
                Self::Tied(client, Endpoint { url, key })
            }
            (FetchRequest::Proxy { hosts, password }, Self::Fetching(client), Some(listener)) => {
                let grant = Arc::new(Grant::new(client, hosts));
                let serving = tokio::spawn(proxy::serve(listener, password, grant.clone()));
                Self::Proxying(grant, AbortOnDropHandle::new(serving))
            }
            (FetchRequest::StopProxy, Self::Proxying(grant, serving), None) => {
                serving.abort();
                let _ = serving.await;
                return Ok(FetchReply::Traffic(grant.take_report()));
            }
            _ => {
                return Err(Error::internal(
                    "the fetch worker was asked for something outside its role",
                ));
            }
        };
        Ok(FetchReply::Ready)
    }
}
