//! The log on standard error: always the warnings, and more with `-v` or `SKILLHOST_LOG`.

use std::io::{self, Write};
use std::sync::OnceLock;

use skillhost_model::redact::Redactor;
use skillhost_shared::text::one_line;
use skillhost_shared::{Error, Result};
use skillhost_store::audit::without_queries;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::fmt::writer::MakeWriterExt;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::output::{note, warn_each};

const VARIABLE: &str = "SKILLHOST_LOG";
/// The start of the names of this program's modules. A library's events are never logged: they may quote a request.
const OWN_TARGETS: &str = "skillhost";
const MAX_LINE_CHARS: usize = 2000;

static SECRETS: OnceLock<Redactor> = OnceLock::new();

/// Starts the log. `verbosity` counts the `-v` flags, which win over the variable.
pub fn start(verbosity: u8) -> Result<()> {
    let wanted = match verbosity {
        0 => parse(
            &std::env::var_os(VARIABLE)
                .unwrap_or_default()
                .to_string_lossy(),
        )?,
        1 => Targets::new().with_default(Level::DEBUG),
        _ => Targets::new().with_default(Level::TRACE),
    };
    let levels = wanted
        .iter()
        .map(|(_, level)| level)
        .chain(wanted.default_level());
    let max_level = levels.fold(LevelFilter::WARN, Ord::max);
    let is_logged = move |item: &Metadata<'_>| {
        item.target().starts_with(OWN_TARGETS)
            && (*item.level() <= Level::WARN
                || item.is_span()
                || wanted.would_enable(item.target(), item.level()))
    };
    let steps = tracing_subscriber::fmt::layer()
        .with_timer(uptime())
        .with_target(max_level == LevelFilter::TRACE)
        .with_writer((|| LineWriter).with_min_level(Level::INFO));
    // With the hint, a step that is not logged costs one comparison.
    let subscriber = tracing_subscriber::registry()
        .with(filter_fn(is_logged).with_max_level_hint(max_level))
        .with(Warnings)
        .with((max_level > LevelFilter::WARN).then_some(steps));
    tracing::subscriber::set_global_default(subscriber).map_err(Error::internal)
}

/// Keeps the secrets that `redactor` knows out of the log.
pub fn hide(redactor: &Redactor) {
    SECRETS.get_or_init(|| redactor.clone());
}

fn parse(directives: &str) -> Result<Targets> {
    let is_own = |targets: &Targets| {
        targets
            .iter()
            .all(|(name, _)| name.starts_with(OWN_TARGETS))
    };
    directives.parse().ok().filter(is_own).ok_or_else(|| {
        Error::invalid(
            format!("{VARIABLE} is `{directives}`, which names no level or module of skillhost"),
            "Set it to debug or trace, or to a list such as skillhost_sources=debug,skillhost_engine=trace.",
        )
    })
}

/// `text` without secrets and URL queries, and only then cut to length.
fn scrub(text: &str) -> String {
    let redactor = SECRETS.get();
    let mut text = without_queries(&redactor.map_or(text.into(), |known| known.text(text)));
    if let Some((end, _)) = text.char_indices().nth(MAX_LINE_CHARS) {
        text.replace_range(end.., "…");
    }
    text
}

/// Prints warnings in the form of the command's other messages.
struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() <= Level::WARN {
            event.record(
                &mut |_: &tracing::field::Field, message: &dyn std::fmt::Debug| {
                    warn_each([&scrub(&format!("{message:?}"))]);
                },
            );
        }
    }
}

/// Prints each event, which the formatter writes in one piece, as one line with no control character.
struct LineWriter;

impl Write for LineWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = scrub(String::from_utf8_lossy(event).trim_end());
        note(&format!("{}\n", one_line(&line)));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
