//! Operations that outlast the request that began them, because they download or ask.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use skillhost_engine::approvals::{Answer, Question, Route};
use skillhost_engine::call::{Call, Frontend};
use skillhost_model::codes::Code;
use skillhost_model::ids::{ApprovalId, CallId};
use skillhost_shared::{Error, Result};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::link::PageLink;
use super::notices::ActionReport;
use super::{Console, locked};

const MAX_JOBS: usize = 64;
/// Work that gets anywhere within this time needs no page of its own.
const MOMENT: Duration = Duration::from_millis(700);

/// How far a job has come.
#[derive(Clone, Default)]
pub enum JobStage {
    #[default]
    Working,
    Downloading {
        received: u64,
        total: Option<u64>,
    },
    Asking(ApprovalId),
    /// The work can no longer be cancelled.
    Finishing,
    Done(PageLink),
}

impl JobStage {
    pub fn can_be_cancelled(&self) -> bool {
        !matches!(self, Self::Finishing | Self::Done(_))
    }
}

#[derive(Default)]
struct JobProgress {
    stage: Mutex<JobStage>,
    changed: Condvar,
    has_asked: AtomicBool,
}

impl JobProgress {
    fn set(&self, stage: JobStage) {
        *locked(&self.stage) = stage;
        self.changed.notify_all();
    }

    /// The way to `page`. After a card, it leads through a page without buttons, so that a second click does nothing.
    fn way_to(&self, page: PageLink) -> PageLink {
        match self.has_asked.load(Ordering::Relaxed) {
            true => PageLink::to("decided").with("then", page),
            false => page,
        }
    }
}

impl Frontend for JobProgress {
    fn present(&self, question: &Question) -> Result<Option<(Answer, Route)>> {
        self.has_asked.store(true, Ordering::Relaxed);
        self.set(JobStage::Asking(question.id.clone()));
        Ok(None)
    }

    fn settled(&self) {
        self.set(JobStage::Finishing);
    }

    fn progress(&self, received: u64, total: Option<u64>) {
        self.set(JobStage::Downloading { received, total });
    }

    fn progress_done(&self) {
        self.set(JobStage::Working);
    }
}

#[derive(Clone)]
pub struct ConsoleJob {
    pub id: CallId,
    pub title: String,
    pub cancel: CancellationToken,
    progress: Arc<JobProgress>,
}

impl ConsoleJob {
    pub fn stage(&self) -> JobStage {
        locked(&self.progress.stage).clone()
    }

    /// Waits a moment for its result or for a question other than `answered`, and gives the page that shows how it is.
    /// A second card waits to be asked for, so that it does not come under the pointer that `answered` the first.
    pub fn follow(&self, answered: Option<&ApprovalId>) -> PageLink {
        let turn = |stage: &JobStage| match stage {
            JobStage::Asking(id) if Some(id) != answered => {
                Some(PageLink::to("approvals").with("id", answered.unwrap_or(id)))
            }
            JobStage::Done(link) => Some(link.clone()),
            _ => None,
        };
        let JobProgress { stage, changed, .. } = &*self.progress;
        drop(changed.wait_timeout_while(locked(stage), MOMENT, |stage| turn(stage).is_none()));
        let working = PageLink::to("job").with("id", &self.id);
        turn(&self.stage()).unwrap_or_else(|| working.with_any("answered", answered))
    }
}

#[derive(Default)]
pub struct Jobs {
    /// Oldest first.
    known: Mutex<VecDeque<ConsoleJob>>,
    tracker: TaskTracker,
}

impl Jobs {
    pub fn find(&self, id: &CallId) -> Option<ConsoleJob> {
        locked(&self.known)
            .iter()
            .find(|job| job.id == *id)
            .cloned()
    }

    /// The job that waits for the answer to `id`.
    pub fn asking(&self, id: &ApprovalId) -> Option<ConsoleJob> {
        locked(&self.known)
            .iter()
            .find(|job| matches!(job.stage(), JobStage::Asking(asked) if asked == *id))
            .cloned()
    }

    pub async fn finished(&self) {
        self.tracker.close();
        self.tracker.wait().await;
    }

    fn admit(&self, job: ConsoleJob) -> Result<()> {
        let mut known = locked(&self.known);
        if known.len() >= MAX_JOBS {
            let ended = known
                .iter()
                .position(|job| matches!(job.stage(), JobStage::Done(_)))
                .ok_or_else(|| {
                    let message = format!("{MAX_JOBS} operations are in progress");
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
        back: PageLink,
        work: impl FnOnce(&Self, &Call) -> Result<ActionReport> + Send + 'static,
    ) -> Result<PageLink> {
        self.start_at(JobStage::Working, title, back, work)
    }

    /// Like [`Self::start`], for work whose first stage is `stage`.
    pub fn start_at(
        self: &Arc<Self>,
        stage: JobStage,
        title: impl ToString,
        back: PageLink,
        work: impl FnOnce(&Self, &Call) -> Result<ActionReport> + Send + 'static,
    ) -> Result<PageLink> {
        let console = self.clone();
        let progress = Arc::<JobProgress>::default();
        progress.set(stage);
        let call = self.call(progress.clone());
        let job = ConsoleJob {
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
            call.conclude(ended.as_ref().err());
            let ended = ended.map(|report| ActionReport {
                then: progress.way_to(report.then),
                ..report
            });
            let told = console.notices.post(progress.way_to(back), ended);
            progress.set(JobStage::Done(told));
        };
        self.jobs
            .tracker
            .spawn_blocking_on(run, self.core.runtime());
        Ok(job.follow(None))
    }
}
