//! The way to a service, whichever life of its actor is current.

use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ractor::{Actor, ActorProcessingErr, ActorRef, MessagingErr};
use skillhost_model::actor_name::ActorName;
use skillhost_shared::{Error, Result};
use tokio::sync::{oneshot, watch};

use super::Service;

const TIDY_EVERY: Duration = Duration::from_secs(5);

/// A message: work to do on the actor's state.
pub(super) type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

pub(super) struct ServiceActor<S>(pub PhantomData<fn(S)>);

impl<S: Service> Actor for ServiceActor<S> {
    type Msg = Job<S>;
    type State = S;
    type Arguments = S;

    async fn pre_start(
        &self,
        myself: ActorRef<Job<S>>,
        service: S,
    ) -> Result<S, ActorProcessingErr> {
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(TIDY_EVERY).await;
                // Waiting for each round keeps these from piling up behind slow work.
                let (done, finished) = oneshot::channel::<()>();
                let tidy = move |service: &mut S| {
                    service.tidy();
                    drop(done);
                };
                if myself.send_message(Box::new(tidy)).is_err() {
                    break;
                }
                let _ = finished.await;
            }
        });
        Ok(service)
    }

    async fn handle(
        &self,
        _: ActorRef<Job<S>>,
        job: Job<S>,
        service: &mut S,
    ) -> Result<(), ActorProcessingErr> {
        job(service);
        Ok(())
    }
}

/// Sends work to the actor that owns an `S`.
pub struct Handle<S> {
    pub(super) current: watch::Receiver<Option<ActorRef<Job<S>>>>,
    /// Asks the supervisor to start the actor, when it is first needed.
    pub(super) first_start: Arc<LazyLock<(), Box<dyn FnOnce() + Send>>>,
    pub(super) runtime: tokio::runtime::Handle,
}

impl<S> Clone for Handle<S> {
    fn clone(&self) -> Self {
        Self {
            current: self.current.clone(),
            first_start: self.first_start.clone(),
            runtime: self.runtime.clone(),
        }
    }
}

impl<S: Service> Handle<S> {
    /// Runs `work` in the actor. If the actor fails meanwhile, so does this; the work is not repeated.
    pub async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.deliver(work)
            .await?
            .await
            .map_err(|_| stopped(S::NAME))?
    }

    async fn deliver<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
    ) -> Result<oneshot::Receiver<Result<T>>> {
        let (reply, answer) = oneshot::channel();
        let mut job: Job<S> = Box::new(move |service| drop(reply.send(work(service))));
        LazyLock::force(&self.first_start);
        let mut current = self.current.clone();
        loop {
            let actor = current.borrow_and_update().clone();
            job = match actor {
                None => job,
                Some(actor) => match actor.send_message(job) {
                    Ok(()) => return Ok(answer),
                    Err(MessagingErr::SendErr(undelivered)) => undelivered,
                    Err(_) => return Err(stopped(S::NAME)),
                },
            };
            current.changed().await.map_err(|_| stopped(S::NAME))?;
        }
    }

    /// [`Self::ask`] for a thread that may block, as an operation's does.
    pub fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.begin(work).wait()
    }

    /// The first half of [`Self::call`], so that the caller can do something else meanwhile.
    pub fn begin<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
    ) -> Begun<T> {
        Begun {
            actor: S::NAME,
            answer: self.runtime.block_on(self.deliver(work)),
        }
    }

    /// Sends `work` without waiting for it.
    pub(crate) fn cast(&self, work: impl FnOnce(&mut S) + Send + 'static) {
        if let Some(actor) = &*self.current.borrow() {
            return drop(actor.send_message(Box::new(work)));
        }
        let handle = self.clone();
        self.runtime
            .spawn(async move { handle.ask(Self::unanswered(work)).await });
    }

    fn unanswered(work: impl FnOnce(&mut S) + Send) -> impl FnOnce(&mut S) -> Result<()> + Send {
        move |service| {
            work(service);
            Ok(())
        }
    }
}

/// Work that an actor has been given.
#[must_use]
pub struct Begun<T> {
    actor: ActorName,
    answer: Result<oneshot::Receiver<Result<T>>>,
}

impl<T> Begun<T> {
    /// Blocks until the actor has done it.
    pub fn wait(self) -> Result<T> {
        self.answer?
            .blocking_recv()
            .map_err(|_| stopped(self.actor))?
    }
}

fn stopped(actor: ActorName) -> Error {
    Error::internal(format_args!("the {actor} actor stopped"))
}
