//! Operations that outlast the request that began them, because they download or ask.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use skillhost_engine::approvals::{Answer, Question, Route};
use skillhost_engine::call::{Call, Front};
use skillhost_model::codes::Code;
use skillhost_model::ids::{ApprovalId, CallId};
use skillhost_shared::{Error, Result};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::link::Link;
use super::notices::Report;
use super::{Console, locked};

const MOST_JOBS: usize = 64;
/// Work that gets anywhere within this time needs no page of its own.
const MOMENT: Duration = Duration::from_millis(700);

/// How far a job has come.
#[derive(Clone, Default)]
pub enum Stage {
    #[default]
    Working,
    Downloading {
        received: u64,
        total: Option<u64>,
    },
    Asking(ApprovalId),
    Done(Link),
}

#[derive(Default)]
struct Progress {
    stage: Mutex<Stage>,
    changed: Condvar,
}

impl Progress {
    fn set(&self, stage: Stage) {
        *locked(&self.stage) = stage;
        self.changed.notify_all();
    }
}

impl Front for Progress {
    fn present(&self, question: &Question) -> Result<Option<(Answer, Route)>> {
        self.set(Stage::Asking(question.id.clone()));
        Ok(None)
    }

    fn settled(&self) {
        self.set(Stage::Working);
    }

    fn progress(&self, received: u64, total: Option<u64>) {
        self.set(Stage::Downloading { received, total });
    }

    fn progress_done(&self) {
        self.set(Stage::Working);
    }
}

#[derive(Clone)]
pub struct Job {
    pub id: CallId,
    pub title: String,
    pub cancel: CancellationToken,
    progress: Arc<Progress>,
}

impl Job {
    pub fn stage(&self) -> Stage {
        locked(&self.progress.stage).clone()
    }

    /// Waits a moment for its result or for a question other than `answered`, and gives the page that shows how it is.
    pub fn follow(&self, answered: Option<&ApprovalId>) -> Link {
        let turn = |stage: &Stage| match stage {
            Stage::Asking(id) if Some(id) != answered => Some(Link::to("approvals").with("id", id)),
            Stage::Done(link) => Some(link.clone()),
            _ => None,
        };
        let Progress { stage, changed } = &*self.progress;
        drop(changed.wait_timeout_while(locked(stage), MOMENT, |stage| turn(stage).is_none()));
        turn(&self.stage()).unwrap_or_else(|| Link::to("job").with("id", &self.id))
    }
}

#[derive(Default)]
pub struct Jobs {
    /// Oldest first.
    known: Mutex<VecDeque<Job>>,
    tracker: TaskTracker,
}

impl Jobs {
    pub fn find(&self, id: &CallId) -> Option<Job> {
        locked(&self.known)
            .iter()
            .find(|job| job.id == *id)
            .cloned()
    }

    /// The job that waits for the answer to `id`.
    pub fn asking(&self, id: &ApprovalId) -> Option<Job> {
        locked(&self.known)
            .iter()
            .find(|job| matches!(job.stage(), Stage::Asking(asked) if asked == *id))
            .cloned()
    }

    pub async fn finished(&self) {
        self.tracker.close();
        self.tracker.wait().await;
    }

    fn admit(&self, job: Job) -> Result<()> {
        let mut known = locked(&self.known);
        if known.len() >= MOST_JOBS {
            let ended = known
                .iter()
                .position(|job| matches!(job.stage(), Stage::Done(_)))
                .ok_or_else(|| {
                    let message = format!("{MOST_JOBS} operations are in progress");
                    Error::new(
                        Code::Busy,
                        message,
                        "Decide the requests that wait under Approvals.",
                    )
                })?;
            known.remove(ended);
        }
        known.push_back(job);
        Ok(())
    }
}

impl Console {
    /// Does `work` on a thread of its own, and gives the page to go to. If it fails, that is told on `back`.
    pub fn start(
        self: &Arc<Self>,
        title: impl ToString,
        back: Link,
        work: impl FnOnce(&Self, &Call) -> Result<Report> + Send + 'static,
    ) -> Result<Link> {
        let (console, progress) = (self.clone(), Arc::<Progress>::default());
        let call = self.call(progress.clone());
        let job = Job {
            id: call.id.clone(),
            title: title.to_string(),
            cancel: call.cancel.clone(),
            progress: progress.clone(),
        };
        self.jobs.admit(job.clone())?;
        let run = move || {
            let _call = call.span("console").entered();
            let ended = catch_unwind(AssertUnwindSafe(|| work(&console, &call)));
            let ended = ended.unwrap_or_else(|_| Err(Error::internal("the operation panicked")));
            progress.set(Stage::Done(console.notices.post(back, ended)));
        };
        self.jobs
            .tracker
            .spawn_blocking_on(run, self.core.runtime());
        Ok(job.follow(None))
    }
}
