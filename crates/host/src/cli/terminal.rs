//! The person at the terminal: cards, questions and the progress bar.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use console::Term;
use indicatif::{ProgressBar, ProgressStyle};
use nix::sys::termios::{FlushArg, tcflush};
use skillhost_engine::approvals::{Answer, Question, Route};
use skillhost_engine::call::Frontend;
use skillhost_engine::card::{Card, Extent};
use skillhost_engine::core::Core;
use skillhost_model::codes::Code;
use skillhost_shared::{Error, Result};
use tokio_util::sync::CancellationToken;

use super::Consent;
use super::output::{look_of, note};

/// Whether this command has already read from the terminal.
static HAS_TYPED: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    consent: Consent,
    runtime: tokio::runtime::Handle,
    launch: CancellationToken,
    bar: Mutex<Option<ProgressBar>>,
}

/// Whether a person can both see a card and answer it.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Refuses `command` unless a person is there, so that a model with a shell cannot approve itself.
pub fn require_person(command: &str) -> Result<()> {
    if is_attended() {
        return Ok(());
    }
    Err(Error::new(
        Code::TerminalRequired,
        format!("`skillhost {command}` is for a person at a terminal"),
        "An agent must leave this to the person.",
    ))
}

/// The head's third line where nothing is folded.
pub const ALL_BELOW: &str = "All of it is below.";

/// Shows a card that nobody is asked about, so nothing is folded.
fn show_whole(card: &Card) {
    let text = card.text(look_of(&Term::stderr()), Extent::Whole, ALL_BELOW);
    note(&format!("\n{text}\n"));
}

/// Shows a card and asks, with its danger next to the question. Anything but a yes is a no.
pub fn ask(card: &Card) -> Answer {
    // A key pressed twice for an earlier question must not answer this one.
    if HAS_TYPED.load(Ordering::Relaxed) {
        let _ = tcflush(io::stdin(), FlushArg::TCIFLUSH);
    }
    let look = look_of(&Term::stderr());
    let body = card.body(look, Extent::Folded);
    let (rest, more) = match body.is_folded {
        true => ("To read all of it, answer m.", "m = show all, "),
        false => (ALL_BELOW, ""),
    };
    let text = format!("\n{}\n{}\n", card.head(look, rest), body.text);
    note(&text);
    let (rows, _) = Term::stderr().size();
    if text.lines().count() >= rows.into() {
        // The head has scrolled away.
        note(&card.action_line(look));
    }
    let choices = match (card.offers_enable, card.offers_always) {
        (true, _) => format!("y = yes, e = yes and enable, {more}N = no"),
        (_, true) => format!(
            "y = yes, a = always allow {}, {more}N = no",
            card.kind.always_covers()
        ),
        _ if body.is_folded => format!("y = yes, {more}N = no"),
        _ => "y/N".into(),
    };
    loop {
        note(&format!("{}Approve? [{choices}] ", card.danger_line(look)));
        match read_line().unwrap_or_default().to_lowercase().as_str() {
            "m" | "more" => show_whole(card),
            "y" | "yes" => return Answer::YES,
            "e" | "enable" if card.offers_enable => {
                return Answer {
                    enable: true,
                    ..Answer::YES
                };
            }
            "a" | "always" if card.offers_always => {
                return Answer {
                    always: true,
                    ..Answer::YES
                };
            }
            "" | "n" | "no" => return Answer::NO,
            _ => {}
        }
    }
}

/// One line that the person typed, or `None` at the end of input.
pub fn read_line() -> Option<String> {
    HAS_TYPED.store(true, Ordering::Relaxed);
    let mut line = String::new();
    io::stdin()
        .read_line(&mut line)
        .ok()
        .filter(|length| *length > 0)
        .map(|_| line.trim().to_owned())
}

impl Terminal {
    pub fn new(consent: Consent, core: &Core) -> Self {
        Self {
            consent,
            runtime: core.runtime().clone(),
            launch: core.launch().clone(),
            bar: Mutex::default(),
        }
    }

    /// Waits for typing, which cannot itself be interrupted, or for a signal to stop.
    pub fn typed<T: Send + 'static>(&self, read: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let typed = self.runtime.block_on(
            self.launch
                .run_until_cancelled(self.runtime.spawn_blocking(read)),
        );
        typed
            .ok_or_else(Error::cancelled)
            .inspect_err(|_| note("\n"))?
            .map_err(Error::internal)
    }
}

impl Frontend for Terminal {
    fn present(&self, question: &Question) -> Result<Option<(Answer, Route)>> {
        if self.consent.yes || !is_attended() {
            show_whole(&question.card);
        }
        if self.consent.yes {
            return Ok(Some((Answer::YES, Route::YesFlag)));
        }
        if !is_attended() {
            return Err(Error::new(
                Code::ApprovalRequired,
                "this needs a person's approval, and there is no terminal to ask on",
                "A person can run it in a terminal, or add --yes after reading the card.",
            ));
        }
        let card = question.card.clone();
        self.typed(move || Some((ask(&card), Route::Terminal)))
    }

    fn progress(&self, received: u64, total: Option<u64>) {
        let mut bar = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        let template = match total {
            Some(_) => "Downloading [{bar:30}] {bytes} of {total_bytes}, {eta} left",
            None => "Downloading {spinner} {bytes}, {bytes_per_sec}",
        };
        let style = || {
            ProgressStyle::with_template(template)
                .expect("the template is valid")
                .progress_chars("=> ")
        };
        let bar = bar.get_or_insert_with(|| ProgressBar::no_length().with_style(style()));
        total.inspect(|total| bar.set_length(*total));
        bar.set_position(received);
    }

    fn step(&self, step: &str) {
        let mut bar = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        let spinner = bar.get_or_insert_with(|| {
            let spinner = ProgressBar::new_spinner();
            spinner.enable_steady_tick(std::time::Duration::from_millis(100));
            spinner
        });
        spinner.set_message(step.to_owned());
    }

    fn progress_done(&self) {
        self.bar
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .inspect(ProgressBar::finish_and_clear);
    }

    fn pick(&self, options: &[(String, String)]) -> Result<Option<Vec<usize>>> {
        if self.consent.yes || !is_attended() {
            return Ok(None);
        }
        HAS_TYPED.store(true, Ordering::Relaxed);
        super::picker::pick(options).map(Some)
    }
}
