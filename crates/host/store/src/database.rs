//! Opening a SQLite file that has a format version, and storing checked types in it.

use std::fmt::Display;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{FromSqlError, Type};
use rusqlite::{Connection, ErrorCode, Row, TransactionBehavior};
use serde::{Serialize, de::DeserializeOwned};
use skillhost_model::codes::Code;
use skillhost_model::locks;
use skillhost_model::settings::create_private_folder;
use skillhost_shared::{CommonCode, Error, IoContext, Result};

const JOURNAL_RESERVE_BYTES: u64 = 64 << 10;
const LOCK_PAUSE: Duration = Duration::from_millis(2);

/// What a commit must survive.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// A power cut. Such a file also opens on a full or read-only disk.
    PowerCut,
    /// A killed process. A power cut may lose the last commits, but never damages the file.
    Crash,
}

/// A database that is opened, and if need be made, when it is first used.
pub struct Database {
    path: PathBuf,
    /// One script for each format version, each leading from the one before.
    migrations: &'static [&'static str],
    durability: Durability,
    connection: Option<Connection>,
    /// The format version that the file was last seen to have.
    version: usize,
}

impl Database {
    /// The database at `path`, which is opened when it is first used.
    pub fn new(path: PathBuf, migrations: &'static [&'static str], durability: Durability) -> Self {
        Self {
            path,
            migrations,
            durability,
            connection: None,
            version: 0,
        }
    }

    /// Runs a query. A database that does not exist yet is empty, and is not made for this.
    pub fn read<T: Default>(
        &mut self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        if self.connection.is_none() && !self.path.try_exists().at("look for", &self.path)? {
            return Ok(T::default());
        }
        self.connect()?;
        match self.version {
            0 => return Ok(T::default()),
            older if older < self.migrations.len() => self.write(|_| Ok(()))?,
            _ => {}
        }
        query(self.connect()?).map_err(|cause| failure(&self.path, &cause))
    }

    /// Runs `change` as one transaction, together with the migrations that the file still needs.
    pub fn write<T>(
        &mut self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let migrations = self.migrations;
        let begun = self
            .connect()?
            .transaction_with_behavior(TransactionBehavior::Immediate);
        let committed = begun.and_then(|transaction| {
            let db = &*transaction;
            // Another host may have migrated it since it was opened, even past what this one knows.
            let found = format_version(db)?;
            if found > migrations.len() {
                return Ok(Err(found));
            }
            for (done, script) in migrations.iter().enumerate().skip(found) {
                db.execute_batch(script)?;
                db.pragma_update(None, "user_version", done + 1)?;
            }
            let value = change(db)?;
            transaction.commit().map(|()| Ok(value))
        });
        let value = committed
            .map_err(|cause| failure(&self.path, &cause))?
            .map_err(|found| self.too_new(found))?;
        self.version = migrations.len();
        Ok(value)
    }

    /// Makes the journal, which is reused, long enough for a small change to need no new space on a full disk.
    /// The caller must keep every other writer away.
    pub(crate) fn reserve_journal(&self) -> std::io::Result<()> {
        let mut journal = std::fs::File::options()
            .append(true)
            .open(self.path.with_extension("db-journal"))?;
        let lacking = JOURNAL_RESERVE_BYTES.saturating_sub(journal.metadata()?.len());
        std::io::Write::write_all(&mut journal, &vec![0; lacking as usize])
    }

    /// Keeps the file's bytes in the folder `backup`, and empties it in place, so that other hosts see that too.
    pub(crate) fn reset(&mut self, backup: &Path) -> Result<()> {
        self.connection = None;
        self.version = 0;
        let copy = backup.join(self.path.file_name().unwrap_or_default());
        std::fs::copy(&self.path, &copy).at("keep a copy of", &self.path)?;
        skillhost_model::durable::flush(&copy)?;
        for path in [self.path.with_extension("db-journal"), self.path.clone()] {
            let emptied = std::fs::File::options()
                .write(true)
                .truncate(true)
                .open(&path);
            skillhost_model::files::if_found(emptied).at("empty", &path)?;
        }
        Ok(())
    }

    /// A file of a newer format is refused before anything is written to it.
    fn connect(&mut self) -> Result<&mut Connection> {
        let failed = |cause| failure(&self.path, &cause);
        let (connection, is_new) = match self.connection.take() {
            Some(connection) => (connection, false),
            None => {
                create_private_folder(self.path.parent().unwrap_or(&self.path))?;
                // SQLite would let others read it, and gives its logs the same mode. Any failure shows below.
                let _ = std::fs::File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(&self.path);
                (
                    Connection::open(&self.path)
                        .and_then(configure)
                        .map_err(failed)?,
                    true,
                )
            }
        };
        if self.version != self.migrations.len() {
            self.version = match format_version(&connection).map_err(failed)? {
                found if found > self.migrations.len() => return Err(self.too_new(found)),
                found => found,
            };
        }
        match self.durability {
            _ if !is_new => Ok(()),
            Durability::PowerCut => connection.execute_batch(
                "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 1048576; PRAGMA fullfsync = ON;
                 PRAGMA cache_size = -256; PRAGMA cache_spill = OFF",
            ),
            Durability::Crash => use_write_ahead_log(&connection),
        }
        .map_err(failed)?;
        Ok(self.connection.insert(connection))
    }

    fn too_new(&self, found: usize) -> Error {
        too_new(&self.path, found as u64, self.migrations.len() as u64)
    }
}

fn configure(mut connection: Connection) -> rusqlite::Result<Connection> {
    connection.busy_handler(Some(wait_for_lock))?;
    // A short log with no checkpoint at exit spares each command two flushes of the disk.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

/// Whether SQLite should try again for a lock that it has failed to get `attempts` times.
fn wait_for_lock(attempts: i32) -> bool {
    let waited = LOCK_PAUSE * attempts.unsigned_abs();
    if waited == locks::SILENT_WAIT {
        tracing::warn!(
            "waiting up to {} s for a database that another process has locked",
            locks::TIMEOUT.as_secs()
        );
    }
    std::thread::sleep(LOCK_PAUSE);
    waited < locks::TIMEOUT
}

fn format_version(connection: &Connection) -> rusqlite::Result<usize> {
    connection
        .prepare_cached("PRAGMA user_version")?
        .query_row([], |row| row.get(0))
}

fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    // The switch writes only the header of an empty file, which is not worth three flushes.
    // Old rows are seldom read again, so a larger cache would only make a long-lived server grow.
    let pragmas =
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
        PRAGMA wal_autocheckpoint = 128; PRAGMA cache_size = -256";
    let started = std::time::Instant::now();
    loop {
        // SQLite does not wait for the lock that the switch to a log needs.
        match connection.execute_batch(pragmas) {
            Err(cause)
                if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < locks::TIMEOUT =>
            {
                std::thread::sleep(LOCK_PAUSE);
            }
            result => return result,
        }
    }
}

/// Reads every page of the database at `path`, which need not exist, and fails if one is damaged.
pub fn check_integrity(path: &Path) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let verdict = Connection::open(path).and_then(configure).and_then(|db| {
        db.query_row("PRAGMA integrity_check(1)", [], |row| {
            row.get::<_, String>(0)
        })
    });
    match verdict.map_err(|cause| failure(path, &cause))?.as_str() {
        "ok" => Ok(()),
        fault => Err(damaged(format!("{} is damaged: {fault}", path.display()))),
    }
}

/// The failure of a database that is damaged, or has lost rows.
pub fn damaged(message: String) -> Error {
    Error::new(
        Code::Database,
        message,
        "Restore it from a backup, or run `skillhost repair`.",
    )
}

/// The refusal of a file that a later skillhost wrote.
pub(crate) fn too_new(path: &Path, found: u64, known: u64) -> Error {
    Error::new(
        Code::FormatTooNew,
        format!(
            "{} has format version {found}, and this skillhost reads up to {known}",
            path.display()
        ),
        "Upgrade skillhost. The file was not changed.",
    )
}

fn failure(path: &Path, cause: &rusqlite::Error) -> Error {
    let message = format!("cannot use {}: {cause}", path.display());
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Error::new(
            CommonCode::DiskFull,
            message,
            "Free some disk space and try again.",
        ),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            Error::new(
                CommonCode::PermissionDenied,
                message,
                "Make its folder writable, or set SKILLHOST_HOME to one that is.",
            )
        }
        Some(ErrorCode::DatabaseBusy) => Error::new(
            Code::Busy,
            message,
            "Another program has it locked. Try again.",
        ),
        Some(ErrorCode::SystemIoFailure) => Error::new(
            CommonCode::Io,
            message,
            "Check that the disk has space and can be written.",
        ),
        _ => damaged(message),
    }
}

/// Reads checked types out of a row.
pub trait Columns {
    /// A text column through `FromStr`.
    fn parsed<T: FromStr<Err: Display>>(&self, column: usize) -> rusqlite::Result<T>;
    /// Parses a column that may be NULL.
    fn parsed_if_set<T: FromStr<Err: Display>>(&self, column: usize)
    -> rusqlite::Result<Option<T>>;
    /// A text column that holds JSON.
    fn json<T: DeserializeOwned>(&self, column: usize) -> rusqlite::Result<T>;
}

impl Columns for Row<'_> {
    fn parsed<T: FromStr<Err: Display>>(&self, column: usize) -> rusqlite::Result<T> {
        self.get_ref(column)?
            .as_str()?
            .parse()
            .map_err(|cause| unreadable(column, cause))
    }

    fn parsed_if_set<T: FromStr<Err: Display>>(
        &self,
        column: usize,
    ) -> rusqlite::Result<Option<T>> {
        self.get_ref(column)?
            .as_str_or_null()?
            .map(|_| self.parsed(column))
            .transpose()
    }

    fn json<T: DeserializeOwned>(&self, column: usize) -> rusqlite::Result<T> {
        serde_json::from_str(self.get_ref(column)?.as_str()?)
            .map_err(|cause| unreadable(column, cause))
    }
}

fn unreadable(column: usize, cause: impl Display) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(
        column,
        Type::Text,
        Box::new(FromSqlError::Other(cause.to_string().into())),
    )
}

/// A value as JSON text, for a column.
pub(crate) fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value)
        .map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
}

/// All rows of a query, each through `read`.
pub fn rows<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    connection
        .prepare_cached(sql)?
        .query_map(parameters, read)?
        .collect()
}

/// Runs one statement and gives the number of rows that it changed.
pub fn execute(
    connection: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
) -> rusqlite::Result<usize> {
    connection.prepare_cached(sql)?.execute(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEPS: &[&str] = &[
        "CREATE TABLE notes (text TEXT)",
        "ALTER TABLE notes ADD COLUMN stars INTEGER DEFAULT 5",
    ];

    #[test]
    fn an_older_file_is_migrated_whole_and_then_refuses_an_older_host() {
        let folder = tempfile::tempdir().unwrap();
        let open =
            |steps| Database::new(folder.path().join("test.db"), steps, Durability::PowerCut);
        let mut older = open(&STEPS[..1]);
        let add = |db: &Connection| execute(db, "INSERT INTO notes (text) VALUES ('kept')", []);
        older.write(add).unwrap();
        let notes = open(STEPS).read(|db| {
            rows(db, "SELECT * FROM notes", [], |row| {
                <(String, u8)>::try_from(row)
            })
        });
        assert_eq!(notes.unwrap(), [("kept".to_owned(), 5)]);
        assert_eq!(older.write(add).unwrap_err().code(), "format_too_new");
    }
}
