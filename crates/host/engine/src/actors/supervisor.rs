//! Starts the actors, and restarts one that fails.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use serde_json::json;
use skillhost_model::actor_name::ActorName;
use skillhost_shared::{Error, Result};
use skillhost_store::audit::{Audit, AuditEntry};
use tokio::sync::oneshot;

use super::handle::{Mailbox, StateActor};
use super::{ActorState, AuditMessage, Handle};
use crate::backoff::Backoff;

type Starting = Pin<Box<dyn Future<Output = Result<ActorId, ActorProcessingErr>> + Send>>;

/// What is needed to start one actor, again and again.
struct Child {
    name: ActorName,
    start: Box<dyn Fn(ActorCell) -> Starting + Send>,
    backoff: Backoff,
}

enum SupervisorMessage {
    Start(Child),
    /// Names the actor that records each restart.
    ReportTo(Handle<Audit>),
}

#[derive(Default)]
struct Children {
    running: HashMap<ActorId, Child>,
    audit: Option<Handle<Audit>>,
}

struct SupervisorActor;

impl Actor for SupervisorActor {
    type Msg = SupervisorMessage;
    type State = Children;
    type Arguments = ();

    async fn pre_start(
        &self,
        _: ActorRef<SupervisorMessage>,
        (): (),
    ) -> Result<Children, ActorProcessingErr> {
        Ok(Children::default())
    }

    async fn handle(
        &self,
        myself: ActorRef<SupervisorMessage>,
        message: SupervisorMessage,
        state: &mut Children,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            SupervisorMessage::Start(mut child) => match (child.start)(myself.get_cell()).await {
                Ok(id) => drop(state.running.insert(id, child)),
                Err(cause) => {
                    tracing::warn!("the {} actor could not be started: {cause}", child.name);
                    myself.send_after(child.backoff.fail(Instant::now()), || {
                        SupervisorMessage::Start(child)
                    });
                }
            },
            SupervisorMessage::ReportTo(audit) => state.audit = Some(audit),
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<SupervisorMessage>,
        event: SupervisionEvent,
        state: &mut Children,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(actor, cause) = event
            && let Some(mut child) = state.running.remove(&actor.get_id())
        {
            tracing::warn!(
                "the {} actor failed and is being restarted: {cause}",
                child.name
            );
            if let Some(audit) = &state.audit {
                let entry = AuditEntry {
                    actor: ActorName::Supervisor,
                    event: "restart".into(),
                    task: None,
                    call: None,
                    approval: None,
                    detail: json!({ "actor": child.name, "cause": cause.to_string() }),
                };
                let (reply, _) = audit.reply_channel();
                audit.send(AuditMessage::Append(entry.actor, vec![entry], reply));
            }
            let pause = child.backoff.fail(Instant::now());
            myself.send_after(pause, || SupervisorMessage::Start(child));
        }
        Ok(())
    }
}

/// The parent of every actor.
pub struct Supervisor {
    actor: ActorRef<SupervisorMessage>,
}

impl Supervisor {
    /// Starts the supervisor, with no actor yet.
    pub fn start(runtime: &tokio::runtime::Handle) -> Result<Self> {
        let (actor, _) = runtime
            .block_on(Actor::spawn(None, SupervisorActor, ()))
            .map_err(Error::internal)?;
        Ok(Self { actor })
    }

    /// An actor that starts with its first message. `make` gives its state, afresh after each failure.
    pub(crate) fn supervise<S: ActorState>(
        &self,
        make: impl Fn() -> S + Send + 'static,
    ) -> Handle<S> {
        let handle = Handle(Arc::new(Mutex::new(Mailbox {
            actor: None,
            messages: Default::default(),
            first_start: None,
        })));
        let restarted = handle.clone();
        let start = move |parent| -> Starting {
            let state = make();
            let handle = restarted.clone();
            let (started, id) = oneshot::channel();
            let life = async move {
                if let Ok((actor, running)) =
                    Actor::spawn_linked(None, StateActor(handle), state, parent).await
                {
                    let _ = started.send(actor.get_id());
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
        let child = Child {
            name: S::NAME,
            start: Box::new(start),
            backoff: Backoff::default(),
        };
        let supervisor = self.actor.clone();
        let first_start = move || drop(supervisor.send_message(SupervisorMessage::Start(child)));
        handle.mailbox().first_start = Some(Box::new(first_start));
        handle
    }

    /// Has each restart recorded by `audit`.
    pub(crate) fn report_to(&self, audit: Handle<Audit>) {
        let _ = self.actor.send_message(SupervisorMessage::ReportTo(audit));
    }
}
