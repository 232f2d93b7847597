//! Opening a SQLite file that has a format version, and storing checked types in it.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{FromSqlError, Type};
use rusqlite::{Connection, ErrorCode, Row, TransactionBehavior};
use serde::{Serialize, de::DeserializeOwned};
use skillhost_shared::{CommonCode, Error, IoContext, Result};

use crate::codes::Code;
use crate::settings::create_private_folder;

const LOCK_PATIENCE: Duration = Duration::from_secs(30);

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
}

impl Database {
    pub fn new(path: PathBuf, migrations: &'static [&'static str], durability: Durability) -> Self {
        Self { path, migrations, durability, connection: None }
    }

    /// Runs a query. A database that does not exist yet is empty, and is not made for this.
    pub fn read<T: Default>(&mut self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        if self.connection.is_none() && !self.path.try_exists().at("look for", &self.path)? {
            return Ok(T::default());
        }
        query(self.connect()?).map_err(|cause| failure(&self.path, &cause))
    }

    /// Runs `change` as one transaction.
    pub fn write<T>(&mut self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let transaction = self.connect()?.transaction_with_behavior(TransactionBehavior::Immediate);
        let committed = transaction.and_then(|transaction| {
            let value = change(&transaction)?;
            transaction.commit().map(|()| value)
        });
        committed.map_err(|cause| failure(&self.path, &cause))
    }

    fn connect(&mut self) -> Result<&mut Connection> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.open()?,
        };
        Ok(self.connection.insert(connection))
    }

    fn open(&self) -> Result<Connection> {
        create_private_folder(self.path.parent().unwrap_or(&self.path))?;
        let opened = Connection::open(&self.path).and_then(|mut connection| {
            connection.busy_timeout(LOCK_PATIENCE)?;
            let found = self.upgrade(&mut connection)?;
            Ok((connection, found))
        });
        match opened.map_err(|cause| failure(&self.path, &cause))? {
            (_, found) if found > self.migrations.len() => {
                Err(too_new(&self.path, found as u64, self.migrations.len() as u64))
            }
            (connection, _) => Ok(connection),
        }
    }

    /// Gives the format version that the file had. A newer file is left untouched.
    fn upgrade(&self, connection: &mut Connection) -> rusqlite::Result<usize> {
        let version =
            |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get::<_, usize>(0));
        let found = version(connection)?;
        if found > self.migrations.len() {
            return Ok(found);
        }
        match self.durability {
            Durability::PowerCut => {
                connection.execute_batch("PRAGMA journal_mode = TRUNCATE; PRAGMA fullfsync = ON")?
            }
            Durability::Crash => use_write_ahead_log(connection)?,
        }
        if found == self.migrations.len() {
            return Ok(found);
        }
        // Another process may have got there first.
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let found = version(&transaction)?;
        for (done, script) in self.migrations.iter().enumerate().skip(found) {
            transaction.execute_batch(script)?;
            transaction.pragma_update(None, "user_version", done + 1)?;
        }
        transaction.commit().map(|()| found)
    }
}

fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    // A short log with no checkpoint at exit spares each command two flushes of the disk.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let started = std::time::Instant::now();
    loop {
        // SQLite does not wait for the lock that the switch to a log needs.
        match connection
            .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 128")
        {
            Err(cause)
                if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < LOCK_PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(2));
            }
            result => return result,
        }
    }
}

/// The refusal of a file that a later skillhost wrote.
pub fn too_new(path: &Path, found: u64, known: u64) -> Error {
    Error::new(
        Code::FormatTooNew,
        format!("{} has format version {found}, and this skillhost reads up to {known}", path.display()),
        "Upgrade skillhost. The file was not changed.",
    )
}

fn failure(path: &Path, cause: &rusqlite::Error) -> Error {
    let message = format!("cannot use {}: {cause}", path.display());
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Error::new(CommonCode::DiskFull, message, "Free some disk space and try again."),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => Error::new(
            CommonCode::PermissionDenied,
            message,
            "Make its folder writable, or set SKILLHOST_HOME to one that is.",
        ),
        Some(ErrorCode::DatabaseBusy) => Error::new(Code::Busy, message, "Another program has it locked. Try again."),
        Some(ErrorCode::SystemIoFailure) => {
            Error::new(CommonCode::Io, message, "Check that the disk has space and can be written.")
        }
        _ => Error::new(
            Code::Database,
            message,
            "The file may be damaged. Restore it from a backup, or move it away to start afresh.",
        ),
    }
}

/// Reads checked types out of a row.
pub trait Columns {
    /// A text column through `FromStr`.
    fn parsed<T: FromStr<Err: Display>>(&self, column: usize) -> rusqlite::Result<T>;
    /// Likewise, where the column may be NULL.
    fn parsed_if_set<T: FromStr<Err: Display>>(&self, column: usize) -> rusqlite::Result<Option<T>>;
    /// A text column that holds JSON.
    fn json<T: DeserializeOwned>(&self, column: usize) -> rusqlite::Result<T>;
}

impl Columns for Row<'_> {
    fn parsed<T: FromStr<Err: Display>>(&self, column: usize) -> rusqlite::Result<T> {
        self.get_ref(column)?.as_str()?.parse().map_err(|cause| unreadable(column, cause))
    }

    fn parsed_if_set<T: FromStr<Err: Display>>(&self, column: usize) -> rusqlite::Result<Option<T>> {
        self.get_ref(column)?.as_str_or_null()?.map(|_| self.parsed(column)).transpose()
    }

    fn json<T: DeserializeOwned>(&self, column: usize) -> rusqlite::Result<T> {
        serde_json::from_str(self.get_ref(column)?.as_str()?).map_err(|cause| unreadable(column, cause))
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
pub fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
}

/// All rows of a query, each through `read`.
pub fn rows<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    connection.prepare_cached(sql)?.query_map(parameters, read)?.collect()
}

/// Runs one statement and gives the number of rows that it changed.
pub fn execute(connection: &Connection, sql: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<usize> {
    connection.prepare_cached(sql)?.execute(parameters)
}
