//! Sending messages to an actor, across its restarts.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ractor::{Actor, ActorProcessingErr, ActorRef};
use skillhost_model::actor_name::ActorName;
use skillhost_shared::{Error, Result};
use tokio::sync::oneshot;
use tracing::Span;

use super::ActorState;

const TIDY_EVERY: Duration = Duration::from_secs(5);

/// What wakes an actor.
pub(super) enum Wakeup {
    /// There is one more message in its [`Mailbox`].
    NewMessage,
    Tidy,
}

/// The ractor actor around an `S`.
pub(super) struct StateActor<S: ActorState>(pub Handle<S>);

impl<S: ActorState> Actor for StateActor<S> {
    type Msg = Wakeup;
    type State = S;
    type Arguments = S;

    async fn pre_start(
        &self,
        myself: ActorRef<Self::Msg>,
        state: S,
    ) -> Result<S, ActorProcessingErr> {
        let mut mailbox = self.0.mailbox();
        for _ in &mailbox.messages {
            myself.cast(Wakeup::NewMessage)?;
        }
        myself.send_after(TIDY_EVERY, || Wakeup::Tidy);
        mailbox.actor = Some(myself);
        Ok(state)
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        wakeup: Wakeup,
        state: &mut S,
    ) -> Result<(), ActorProcessingErr> {
        match wakeup {
            Wakeup::NewMessage => {
                let next = self.0.mailbox().messages.pop_front();
                if let Some((message, span)) = next {
                    let _sender = span.entered();
                    tracing::trace!("the {} actor handles {}", S::NAME, message.as_ref());
                    state.handle(message);
                }
            }
            Wakeup::Tidy => {
                state.clean_up();
                myself.send_after(TIDY_EVERY, || Wakeup::Tidy);
            }
        }
        Ok(())
    }
}

/// An actor's unread messages. Ractor's own queue is dropped when an actor fails, so a panic would fail every
/// message behind the one that caused it.
pub(super) struct Mailbox<S: ActorState> {
    /// Each message with the span of its sender, oldest first.
    pub messages: VecDeque<(S::Message, Span)>,
    pub actor: Option<ActorRef<Wakeup>>,
    /// Asks the supervisor to start the actor. The first message takes it.
    pub first_start: Option<Box<dyn FnOnce() + Send>>,
}

/// The address of the actor that owns an `S`.
pub struct Handle<S: ActorState>(pub(super) Arc<Mutex<Mailbox<S>>>);

impl<S: ActorState> Clone for Handle<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: ActorState> Handle<S> {
    /// Sends a message without waiting. The actor gets its messages in the order in which they were sent.
    pub fn send(&self, message: S::Message) {
        let mut mailbox = self.mailbox();
        mailbox.messages.push_back((message, Span::current()));
        let actor = mailbox.actor.clone();
        let first_start = mailbox.first_start.take();
        drop(mailbox);
        if let Some(start) = first_start {
            start();
        }
        // An actor that is starting or restarting finds the message by itself.
        let _ = actor.map(|actor| actor.cast(Wakeup::NewMessage));
    }

    /// Sends a message and blocks until the reply. If the actor fails on this message, so does the call, and
    /// the message is not repeated.
    pub fn call<T>(&self, message: impl FnOnce(Reply<T>) -> S::Message) -> Result<T> {
        let (reply, pending) = self.reply_channel();
        self.send(message(reply));
        pending.wait()
    }

    /// Both ends of a reply, for a sender that is async or has other work to do meanwhile.
    pub fn reply_channel<T>(&self) -> (Reply<T>, PendingReply<T>) {
        let (sender, receiver) = oneshot::channel();
        (Reply(sender), PendingReply(receiver, S::NAME))
    }

    pub(super) fn mailbox(&self) -> MutexGuard<'_, Mailbox<S>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The actor's end of a reply.
pub struct Reply<T>(oneshot::Sender<Result<T>>);

impl<T> Reply<T> {
    /// Gives `result` to the caller, if the caller still waits.
    pub(crate) fn send(self, result: Result<T>) {
        let _ = self.0.send(result);
    }
}

/// The caller's end of a reply.
#[must_use]
pub struct PendingReply<T>(oneshot::Receiver<Result<T>>, ActorName);

impl<T> PendingReply<T> {
    /// Blocks until the actor has replied.
    pub fn wait(self) -> Result<T> {
        self.0.blocking_recv().map_err(|_| stopped(self.1))?
    }

    /// The async form of [`Self::wait`].
    pub async fn recv(self) -> Result<T> {
        self.0.await.map_err(|_| stopped(self.1))?
    }
}

fn stopped(actor: ActorName) -> Error {
    Error::internal(format_args!("the {actor} actor stopped"))
}
