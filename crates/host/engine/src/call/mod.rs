//! The context of one command or tool call, which every operation takes.

mod outcome;
mod parts;
mod workers;

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Wake, Waker};

use serde_json::{Value, json};
use skillhost_model::actor_name::ActorName;
use skillhost_model::codes::Code;
use skillhost_model::ids::{ApprovalId, CallId};
use skillhost_model::settings::RunLimits;
use skillhost_sandbox::Asker;
use skillhost_shared::worker::Interrupter;
use skillhost_shared::{Error, Result};
use skillhost_store::audit::AuditEntry;
use tokio_util::sync::CancellationToken;

pub(crate) use self::outcome::Decided;
use crate::actors::AuditMessage;
use crate::approvals::{Answer, Question, Route};
use crate::caller::Caller;
use crate::core::Core;
use crate::tasks::Task;
use crate::wording::Hint;

/// What an operation needs from the interface that called it.
pub trait Frontend: Send + Sync {
    /// Puts a question to the person. `None` means that the answer will go to the approvals actor later.
    fn present(&self, question: &Question) -> Result<Option<(Answer, Route)>>;

    /// The last question is no longer open.
    fn settled(&self) {}

    /// A download has got this far.
    fn progress(&self, _received: u64, _total: Option<u64>) {}

    /// Work that has no size to count has reached this step, which is one line of plain text.
    fn step(&self, _step: &str) {}

    /// The download, or the last step, has ended.
    fn progress_done(&self) {}

    /// Lets the person choose among `options`. `None` if this interface cannot.
    fn pick(&self, _options: &[(String, String)]) -> Result<Option<Vec<usize>>> {
        Ok(None)
    }
}

/// An operation runs on a thread of its own, and blocks on actors, workers and people.
pub struct Call {
    core: Arc<Core>,
    /// The id that the call's audit records carry.
    pub id: CallId,
    /// The task that the call belongs to.
    pub task: Task,
    pub(crate) caller: Caller,
    /// The name that the calling MCP client gave itself.
    pub client: Option<String>,
    /// The interface that shows the call's questions and progress.
    pub frontend: Arc<dyn Frontend>,
    /// Cancelled when the caller gives up or the task ends.
    pub cancel: CancellationToken,
    approval: Mutex<Option<ApprovalId>>,
    /// The last yes, until its outcome is recorded.
    unconcluded: Mutex<Option<Decided>>,
}

impl Call {
    /// A call in `task`, which is cancelled when that ends.
    pub fn new(core: Arc<Core>, task: Task, caller: Caller, frontend: Arc<dyn Frontend>) -> Self {
        let cancel = task.ended.child_token();
        Self {
            core,
            id: CallId::random(),
            task,
            caller,
            client: None,
            frontend,
            cancel,
            approval: Mutex::default(),
            unconcluded: Mutex::default(),
        }
    }

    /// A call of the host's own, in a task of its own.
    pub fn unattended(core: &Arc<Core>) -> Self {
        Self::new(
            core.clone(),
            Task::for_new_client(&core.launch),
            Caller::Model,
            Arc::new(Unattended),
        )
    }

    /// Another call in the same task, made by a model and answered through `frontend`.
    pub fn next_by_model(&self, frontend: Arc<dyn Frontend>) -> Self {
        Self::new(
            self.core.clone(),
            self.task.clone(),
            Caller::Model,
            frontend,
        )
    }

    /// A copy of this call for work that outlasts it. `cancel` ends the copy, which can ask nobody.
    pub(crate) fn detached(&self, cancel: CancellationToken) -> Self {
        Self {
            core: self.core.clone(),
            id: self.id.clone(),
            task: self.task.clone(),
            caller: self.caller,
            client: self.client.clone(),
            frontend: Arc::new(Unattended),
            approval: Mutex::new(
                self.approval
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone(),
            ),
            unconcluded: Mutex::default(),
            cancel,
        }
    }

    /// The span under which this call's steps are logged. It names the operation, and never its arguments.
    pub fn span(&self, operation: &str) -> tracing::Span {
        tracing::debug_span!("call", op = %operation, id = %self.id)
    }

    /// `hint` in the words of this call's interface.
    pub(crate) fn hint(&self, hint: Hint<'_>) -> String {
        self.core.wording.hint(hint, self.caller)
    }

    /// The limits of this caller's runs and commands. Their output leaves an eighth of a
    /// model's page for the rest of the result.
    pub(crate) fn run_limits(&self) -> RunLimits {
        let mut run = self.limits().run();
        if self.caller == Caller::Model {
            let page = self.limits().text_page_bytes;
            run.returned_output_bytes = run.returned_output_bytes.min(page - page / 8);
            run.counts_escapes = true;
        }
        run
    }

    /// Who names a path or a secret in this call.
    pub fn asker(&self) -> Asker<'_> {
        match self.caller {
            Caller::Person => Asker::Person,
            Caller::Model => Asker::Model {
                own: &self.core.settings.places.own,
            },
        }
    }

    /// Fails if the call has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            Err(Error::cancelled())
        } else {
            Ok(())
        }
    }

    /// Blocks on `future` unless the call is cancelled first.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        self.core
            .runtime
            .block_on(self.cancel.run_until_cancelled(future))
            .ok_or_else(Error::cancelled)
    }

    /// Runs `work`, interrupting a worker if the call is cancelled meanwhile. Also gives whether it was.
    pub fn interruptible<T>(
        &self,
        interrupter: Interrupter,
        work: impl FnOnce() -> T,
    ) -> (T, bool) {
        self.on_cancel(move || interrupter.interrupt(), work)
    }

    /// Runs `work`, and `stop` if the call is cancelled meanwhile. Also gives whether it was.
    pub(crate) fn on_cancel<T>(
        &self,
        stop: impl FnOnce() + Send + 'static,
        work: impl FnOnce() -> T,
    ) -> (T, bool) {
        let tripwire = Arc::new(CancelWaker(Mutex::new(Some(Box::new(stop)))));
        let waker = Waker::from(tripwire.clone());
        let mut cancelled = pin!(self.cancel.cancelled());
        if cancelled
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_ready()
        {
            waker.wake();
        }
        (work(), tripwire.disarm().is_none())
    }

    pub(crate) fn act_under(&self, approval: ApprovalId) {
        *self.approval.lock().unwrap_or_else(PoisonError::into_inner) = Some(approval);
    }

    /// Writes a record to `actor`'s log.
    pub fn audit(&self, actor: ActorName, event: &str, detail: Value) -> Result<()> {
        self.audit_each(actor, event, vec![detail])
    }

    /// Writes one record for each of `details`.
    pub(crate) fn audit_each(
        &self,
        actor: ActorName,
        event: &str,
        details: Vec<Value>,
    ) -> Result<()> {
        let approval = self
            .approval
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        self.audit_under(approval, actor, event, details)
    }

    /// Writes one record for each of `details`, with the id of `approval`.
    pub(crate) fn audit_under(
        &self,
        approval: Option<ApprovalId>,
        actor: ActorName,
        event: &str,
        details: Vec<Value>,
    ) -> Result<()> {
        for detail in &details {
            tracing::debug!("{actor} {event} {detail}");
        }
        let blank = AuditEntry {
            actor,
            event: event.to_owned(),
            task: Some(self.task.id.clone()),
            call: Some(self.id.clone()),
            approval,
            detail: Value::Null,
        };
        let entries = details.into_iter().map(move |detail| AuditEntry {
            detail,
            ..blank.clone()
        });
        let written = self
            .core
            .audit
            .call(|reply| AuditMessage::Append(actor, entries.collect(), reply));
        written.map_err(|cause| {
            if cause.is(Code::FormatTooNew) {
                return cause;
            }
            let message = format!("nothing is done without its audit record: {cause}");
            Error::new(Code::AuditUnavailable, message, cause.hint())
        })
    }

    /// Records each of `intents`, then does `effect`, then records how it ended.
    /// If the intent cannot be recorded, the effect does not happen.
    pub fn audited<T>(
        &self,
        actor: ActorName,
        event: &str,
        intents: Vec<Value>,
        effect: impl FnOnce() -> Result<T>,
        outcome: impl FnOnce(&T) -> Value,
    ) -> Result<T> {
        let subject = subject_of(&intents);
        self.audit_each(actor, event, intents)?;
        let result = effect();
        let (ending, mut detail) = match &result {
            Ok(value) => ("done", outcome(value)),
            Err(error) => (
                "failed",
                json!({ "code": error.code(), "message": error.message() }),
            ),
        };
        if let Some(fields) = detail.as_object_mut() {
            fields.extend(subject);
        }
        if let Err(cause) = self.audit(actor, &format!("{event}_{ending}"), detail) {
            tracing::warn!("the end of `{event}` was not recorded: {cause}");
        }
        result
    }
}

/// The fields that say what a single piece of work is about. Its end repeats them, to be found by them.
fn subject_of(intents: &[Value]) -> Vec<(String, Value)> {
    let [intent] = intents else {
        return Vec::new();
    };
    let field = |key: &str| Some((key.to_owned(), intent.get(key)?.clone()));
    ["skill", "run", "workspace"]
        .into_iter()
        .filter_map(field)
        .collect()
}

type Stop = Box<dyn FnOnce() + Send>;

/// Stops some work when it is woken, on the thread that cancels.
struct CancelWaker(Mutex<Option<Stop>>);

impl CancelWaker {
    /// Whoever comes first decides, so a worker that is reused was surely not interrupted.
    fn disarm(&self) -> Option<Stop> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Wake for CancelWaker {
    fn wake(self: Arc<Self>) {
        if let Some(stop) = self.disarm() {
            stop();
        }
    }
}

/// The frontend of work that nobody watches: with nobody to ask, the answer is no.
pub struct Unattended;

impl Frontend for Unattended {
    fn present(&self, _: &Question) -> Result<Option<(Answer, Route)>> {
        Err(Error::new(
            Code::ApprovalRequired,
            "this needs a person's approval, and there is nobody to ask",
            "Do it from a terminal.",
        ))
    }
}
