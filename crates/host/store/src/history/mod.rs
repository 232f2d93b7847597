//! The record of past runs. Reading it never runs anything.

mod live;

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};
use skillhost_model::codes::Code;
use skillhost_model::files::remove_tree;
use skillhost_model::ids::{RunId, TaskId, WorkspaceId};
use skillhost_model::settings::{Places, Settings};
use skillhost_sandbox::{RunOutcome, STDERR_LOG, STDOUT_LOG, Status};
use skillhost_shared::{CommonCode, Digest, EntryPath, Error, Result, SkillName};

use self::live::LiveRuns;
use crate::database::{Columns, Database, Durability, execute, rows, to_json};

const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];
/// A run or a file takes at least this much of a disk, so that empty ones do not pile up without end.
const BLOCK_BYTES: u64 = 4096;

/// A run, without what it printed and left.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunSummary {
    /// The run's id.
    pub run_id: RunId,
    /// The skill's name.
    pub skill: SkillName,
    /// The skill's digest at the time.
    pub digest: Digest,
    /// The script's path in the skill. For a workspace it is `bash`, `save` or `undo`.
    pub script: EntryPath,
    /// Without known secrets and URL queries.
    pub args: Vec<String>,
    /// The run's workspace, if any. The skill is then the workspace's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace_id: Option<WorkspaceId>,
    /// The task that asked for it.
    pub task: TaskId,
    /// The name that the client which asked gave itself. A person's own run has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// The real paths of the inputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub input_paths: Vec<String>,
    /// When the run began.
    pub started_at: Timestamp,
    /// How the run ended. `None` while it runs.
    pub status: Option<Status>,
    /// The script's exit code, if it exited.
    pub exit_code: Option<i32>,
    /// Why a run that failed has no outcome.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Error>,
}

impl RunSummary {
    /// How the run ended, in a word or two.
    pub fn ending(&self) -> String {
        match (self.status, self.exit_code) {
            _ if self.was_interrupted() => "interrupted".into(),
            (Some(Status::Exited), _) if self.is_save_or_undo() => "done".into(),
            (Some(Status::Exited), Some(code)) => format!("exit code {code}"),
            (Some(status), _) => status.to_string().replace('_', " "),
            (None, _) => "running".into(),
        }
    }

    /// Whether the entry is a workspace's save or undo, for which no program ran.
    pub fn is_save_or_undo(&self) -> bool {
        self.workspace_id.is_some() && self.script.as_str() != "bash"
    }

    /// Whether the run's host stopped before the run had ended.
    pub fn was_interrupted(&self) -> bool {
        let failure = self.failure.as_ref();
        failure.is_some_and(|failure| failure.is(Code::NoHost))
    }
}

/// Where a run's logs and kept files are.
pub fn run_folder(places: &Places, id: &RunId) -> PathBuf {
    places.state.join("runs").join(id.as_str())
}

/// The database of past runs, and their folders.
pub struct RunHistory {
    settings: Arc<Settings>,
    database: Database,
    live: LiveRuns,
}

impl RunHistory {
    /// Opens no file yet.
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            database: Database::new(
                settings.places.state.join("runs.db"),
                MIGRATIONS,
                Durability::Crash,
            ),
            live: LiveRuns::default(),
            settings,
        }
    }

    /// Notes a run before it can leave a file, so that even a killed host's files are eventually
    /// deleted.
    pub fn begin(&mut self, run: &RunSummary) -> Result<()> {
        self.live.begin(&self.settings.places, &run.run_id)?;
        self.database.write(|db| {
            execute(
                db,
                "INSERT INTO runs VALUES (NULL, ?, 0, ?, NULL)",
                [run.run_id.as_str(), &to_json(run)?],
            )
            .map(drop)
        })
    }

    /// Deletes the entry of a run that was refused for want of its audit record.
    pub fn forget(&mut self, id: &RunId) -> Result<()> {
        self.live.end(id);
        self.database
            .write(|db| execute(db, "DELETE FROM runs WHERE id = ?", [id.as_str()]).map(drop))
    }

    /// Records how a run ended. Then the oldest runs go, down to the limit.
    pub fn end(&mut self, run: RunSummary, outcome: Option<&RunOutcome>) -> Result<()> {
        let folder = run_folder(&self.settings.places, &run.run_id);
        let most = self.settings.limits.history_bytes;
        let logs = [STDOUT_LOG, STDERR_LOG]
            .into_iter()
            .flat_map(|log| folder.join(log).metadata())
            .map(|log| log.len());
        let files = outcome
            .into_iter()
            .flat_map(|outcome| &outcome.outputs)
            .map(|file| file.size);
        let on_disk: u64 = logs
            .chain(files)
            .map(|size| size.max(1).next_multiple_of(BLOCK_BYTES))
            .sum();

        let written = self.database.write(|db| {
            let outcome = outcome.map(to_json).transpose()?;
            let bytes =
                on_disk + BLOCK_BYTES + outcome.as_ref().map_or(0, |json| json.len() as u64);
            let recorded = execute(
                db,
                "UPDATE runs SET bytes = ?, summary = ?, outcome = ? WHERE id = ?",
                params![bytes, to_json(&run)?, outcome, run.run_id.as_str()],
            )?;
            // `RETURNING` would make a temporary table, which takes longer than all the rest.
            execute(
                db,
                "UPDATE total SET bytes = bytes + ?",
                [bytes * recorded as u64],
            )?;
            db.prepare_cached("SELECT bytes FROM total")?
                .query_row([], |row| row.get(0))
        });
        self.live.end(&run.run_id);
        let mut total: u64 = written?;
        while total > most {
            // A run without a size may still be going, unless it began a day ago.
            let sql = "SELECT id FROM runs
                       WHERE id != ? AND (bytes > 0 OR unixepoch(summary ->> 'started_at') < unixepoch() - 86400)
                       ORDER BY number LIMIT 1";
            let Some(oldest) = self
                .database
                .read(|db| rows(db, sql, [run.run_id.as_str()], |row| row.parsed::<RunId>(0)))?
                .pop()
            else {
                break;
            };
            remove_tree(&run_folder(&self.settings.places, &oldest))?;
            total = self.database.write(|db| {
                let freed: u64 = rows(
                    db,
                    "DELETE FROM runs WHERE id = ? RETURNING bytes",
                    [oldest.as_str()],
                    |row| row.get::<_, u64>(0),
                )?
                .iter()
                .sum();
                db.query_row(
                    "UPDATE total SET bytes = bytes - ? RETURNING bytes",
                    [freed],
                    |row| row.get(0),
                )
            })?;
        }
        Ok(())
    }

    /// At most `limit` runs, newest first, after skipping `offset`.
    pub fn latest(&mut self, offset: usize, limit: usize) -> Result<Vec<RunSummary>> {
        let sql = "SELECT summary FROM runs ORDER BY number DESC LIMIT ? OFFSET ?";
        self.summaries(sql, [limit, offset])
    }

    /// Like [`Self::latest`], for the entries of one workspace.
    pub fn of_workspace(
        &mut self,
        id: &WorkspaceId,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<RunSummary>> {
        // Searching the text spares parsing the other rows.
        let sql =
            "SELECT summary FROM runs WHERE instr(summary, ?1) AND summary ->> 'workspace_id' = ?1
                   ORDER BY number DESC LIMIT ?2 OFFSET ?3";
        self.summaries(sql, (id.as_str(), limit, offset))
    }

    fn summaries(&mut self, sql: &str, values: impl Params + Copy) -> Result<Vec<RunSummary>> {
        let runs: Vec<RunSummary> = self
            .database
            .read(|db| rows(db, sql, values, |row| row.json(0)))?;
        let current = |run: RunSummary| match run.status {
            None => self.find(&run.run_id).map_or(run, |(run, _)| run),
            Some(_) => run,
        };
        Ok(runs.into_iter().map(current).collect())
    }

    /// At most `limit` of the ids that begin with `start`.
    pub fn ids_starting_with(&mut self, start: &str, limit: usize) -> Result<Vec<RunId>> {
        // `~` sorts after every digit, so this range is read from the index.
        let sql = "SELECT id FROM runs WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT ?2";
        self.database
            .read(|db| rows(db, sql, params![start, limit], |row| row.parsed(0)))
    }

    /// Finds a run, and its outcome if there is one.
    pub fn find(&mut self, id: &RunId) -> Result<(RunSummary, Option<RunOutcome>)> {
        let stored = self.stored(id)?;
        if stored.0.status.is_some() || !self.live.is_over(&self.settings.places, id) {
            return Ok(stored);
        }
        // The run may have ended in order since it was read.
        let (mut run, outcome) = self.stored(id)?;
        if run.status.is_none() {
            run.status = Some(Status::Failed);
            run.failure = Some(Error::new(
                Code::NoHost,
                "its host stopped before it had ended, so nothing but its logs was kept",
                "Run it again if it is still wanted.",
            ));
        }
        Ok((run, outcome))
    }

    fn stored(&mut self, id: &RunId) -> Result<(RunSummary, Option<RunOutcome>)> {
        let sql = "SELECT summary, coalesce(outcome, 'null') FROM runs WHERE id = ?";
        self.database
            .read(|db| {
                rows(db, sql, [id.as_str()], |row| {
                    Ok((row.json(0)?, row.json(1)?))
                })
            })?
            .pop()
            .ok_or_else(|| {
                Error::new(
                    CommonCode::NotFound,
                    format!("there is no run {id}"),
                    "Check the id. The oldest runs are deleted when the history is full.",
                )
            })
    }
}
