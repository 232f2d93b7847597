//! Starts the actors, and restarts one that fails.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use skillhost_model::actor_name::ActorName;
use skillhost_shared::{Error, Result};
use tokio::sync::{oneshot, watch};

use super::handle::ServiceActor;
use super::{Handle, Service};
use crate::backoff::Backoff;

type Starting = Pin<Box<dyn Future<Output = Result<ActorId, ActorProcessingErr>> + Send>>;

/// What is needed to start one actor, again and again.
struct Child {
    name: ActorName,
    start: Box<dyn Fn(ActorCell) -> Starting + Send>,
    backoff: Backoff,
}

/// Told the name of each actor that failed, and why.
type OnFailure = Box<dyn Fn(ActorName, String) + Send + Sync>;

enum Message {
    Start(Child),
    ReportTo(OnFailure),
}

#[derive(Default)]
struct Family {
    children: HashMap<ActorId, Child>,
    on_failure: Option<OnFailure>,
}

struct SupervisorActor;

impl Actor for SupervisorActor {
    type Msg = Message;
    type State = Family;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Message>, (): ()) -> Result<Family, ActorProcessingErr> {
        Ok(Family::default())
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        family: &mut Family,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Start(mut child) => match (child.start)(myself.get_cell()).await {
                Ok(id) => drop(family.children.insert(id, child)),
                Err(cause) => {
                    tracing::warn!("the {} actor could not be started: {cause}", child.name);
                    myself.send_after(child.backoff.fail(Instant::now()), || Message::Start(child));
                }
            },
            Message::ReportTo(on_failure) => family.on_failure = Some(on_failure),
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        family: &mut Family,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(actor, cause) = event
            && let Some(mut child) = family.children.remove(&actor.get_id())
        {
            if let Some(on_failure) = &family.on_failure {
                on_failure(child.name, cause.to_string());
            }
            let pause = child.backoff.fail(Instant::now());
            myself.send_after(pause, || Message::Start(child));
        }
        Ok(())
    }
}

/// The parent of every actor.
pub struct Supervisor {
    actor: ActorRef<Message>,
    runtime: tokio::runtime::Handle,
}

impl Supervisor {
    /// Starts the supervisor, with no actor yet.
    pub fn start(runtime: &tokio::runtime::Handle) -> Result<Self> {
        let (actor, _) = runtime
            .block_on(Actor::spawn(None, SupervisorActor, ()))
            .map_err(Error::internal)?;
        Ok(Self {
            actor,
            runtime: runtime.clone(),
        })
    }

    /// An actor that starts with its first message. `make` gives its state, afresh after each failure.
    pub(crate) fn supervise<S: Service>(&self, make: impl Fn() -> S + Send + 'static) -> Handle<S> {
        let (publish, current) = watch::channel(None);
        let publish = Arc::new(publish);
        let start = move |parent| -> Starting {
            let (service, publish, (started, id)) = (make(), publish.clone(), oneshot::channel());
            let life = async move {
                if let Ok((actor, running)) =
                    Actor::spawn_linked(None, ServiceActor(PhantomData), service, parent).await
                {
                    let _ = started.send(actor.get_id());
                    publish.send_replace(Some(actor));
                    let _ = running.await;
                }
            };
            Box::pin(async move {
                if S::BLOCKS {
                    let own = tokio::runtime::Builder::new_current_thread()
                        .enable_time()
                        .build()?;
                    std::thread::Builder::new()
                        .name(S::NAME.to_string())
                        .spawn(move || own.block_on(life))?;
                } else {
                    tokio::spawn(life);
                }
                Ok(id.await?)
            })
        };
        let (supervisor, child) = (
            self.actor.clone(),
            Child {
                name: S::NAME,
                start: Box::new(start),
                backoff: Backoff::default(),
            },
        );
        // If the supervisor is gone, the handle sees that nothing will ever be published.
        let first_start = Arc::new(LazyLock::new(Box::new(move || {
            drop(supervisor.send_message(Message::Start(child)))
        }) as _));
        Handle {
            current,
            first_start,
            runtime: self.runtime.clone(),
        }
    }

    /// Has `on_failure` called, without blocking, whenever an actor fails.
    pub(crate) fn report_to(&self, on_failure: impl Fn(ActorName, String) + Send + Sync + 'static) {
        let _ = self
            .actor
            .send_message(Message::ReportTo(Box::new(on_failure)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Counter(u32);

    impl Service for Counter {
        const NAME: ActorName = ActorName::Tasks;
        const BLOCKS: bool = true;
    }

    fn count(counter: &mut Counter) -> Result<u32> {
        counter.0 += 1;
        Ok(counter.0)
    }

    #[test]
    fn a_panic_fails_one_call_and_restarts_one_actor() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let supervisor = Supervisor::start(runtime.handle()).unwrap();
        let (report, reports) = std::sync::mpsc::channel();
        supervisor.report_to(move |name, _| report.send(name).unwrap());
        let (failing, sibling) = (
            supervisor.supervise(|| Counter(0)),
            supervisor.supervise(|| Counter(0)),
        );
        assert_eq!((failing.call(count), sibling.call(count)), (Ok(1), Ok(1)));

        assert_eq!(
            failing
                .call::<()>(|_| panic!("on purpose"))
                .unwrap_err()
                .code(),
            "internal"
        );
        assert_eq!(reports.recv(), Ok(ActorName::Tasks));
        assert_eq!((failing.call(count), sibling.call(count)), (Ok(1), Ok(2)));
    }
}
