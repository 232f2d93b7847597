//! Sending messages to an actor, across its restarts.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ractor::{Actor, ActorProcessingErr, ActorRef, MessagingErr};
use skillhost_model::actor_name::ActorName;
use skillhost_shared::{Error, Result};
use tokio::sync::oneshot;
use tracing::Span;

use super::ActorState;

const TIDY_EVERY: Duration = Duration::from_secs(5);

pub(super) enum Envelope<S: ActorState> {
    /// A message, with the span of its sender.
    Message(S::Message, Span),
    Tidy,
}

/// The ractor actor around an `S`.
pub(super) struct StateActor<S>(pub PhantomData<fn(S)>);

impl<S: ActorState> Actor for StateActor<S> {
    type Msg = Envelope<S>;
    type State = S;
    type Arguments = S;

    async fn pre_start(
        &self,
        myself: ActorRef<Self::Msg>,
        state: S,
    ) -> Result<S, ActorProcessingErr> {
        myself.send_after(TIDY_EVERY, || Envelope::Tidy);
        Ok(state)
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        envelope: Self::Msg,
        state: &mut S,
    ) -> Result<(), ActorProcessingErr> {
        match envelope {
            Envelope::Message(message, span) => span.in_scope(|| {
                tracing::trace!("the {} actor handles {}", S::NAME, message.as_ref());
                state.handle(message);
            }),
            Envelope::Tidy => {
                state.tidy();
                myself.send_after(TIDY_EVERY, || Envelope::Tidy);
            }
        }
        Ok(())
    }
}

pub(super) struct Mailbox<S: ActorState> {
    pub actor: Option<ActorRef<Envelope<S>>>,
    /// The messages that came while the actor was starting or restarting, in order.
    pub held: Vec<Envelope<S>>,
    /// Asks the supervisor to start the actor. The first message takes it.
    pub first_start: Option<Box<dyn FnOnce() + Send>>,
}

impl<S: ActorState> Mailbox<S> {
    fn deliver(&mut self, envelope: Envelope<S>) {
        let Some(actor) = &self.actor else {
            return self.held.push(envelope);
        };
        if let Err(MessagingErr::SendErr(undelivered)) = actor.send_message(envelope) {
            self.held.push(undelivered);
        }
    }

    /// Delivers the held messages, and all later ones, to `actor`.
    pub fn connect(&mut self, actor: ActorRef<Envelope<S>>) {
        self.actor = Some(actor);
        for envelope in std::mem::take(&mut self.held) {
            self.deliver(envelope);
        }
    }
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
        mailbox.deliver(Envelope::Message(message, Span::current()));
        if let Some(start) = mailbox.first_start.take() {
            start();
        }
    }

    /// Sends a message and blocks until the reply. If the actor fails meanwhile, so does the call, and the
    /// message is not repeated.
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
