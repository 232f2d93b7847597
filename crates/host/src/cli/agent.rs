//! The setup agent on the terminal.

use std::process::ExitCode;
use std::sync::Arc;

use console::{Style, Term};
use skillhost_engine::call::Call;
use skillhost_engine::caller::Caller;
use skillhost_engine::card::CardStyle;
use skillhost_engine::tasks::Task;
use skillhost_shared::text::one_line;
use skillhost_shared::{Error, Result};

use super::output::{Output, look_of, note, remark};
use super::terminal::{Terminal, is_attended, read_line};
use super::{Consent, Session};
use crate::agent::{Action, Conversation, Person, Turn};

#[derive(clap::Args)]
pub struct AgentFlags {
    /// What you want; without it, a conversation that an empty line ends
    request: Vec<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(AgentFlags { request, consent }: AgentFlags, output: &Output) -> Result<ExitCode> {
    let request = request.join(" ");
    if request.trim().is_empty() && (output.json || !is_attended()) {
        let message = "the agent needs a request, except in a conversation on a terminal";
        return Err(Error::invalid(
            message,
            "Give one: skillhost agent \"find me something for PDFs\"",
        ));
    }
    let core = Session::core(true)?;
    let terminal = Arc::new(Terminal::new(consent, &core));
    let call = Call::new(
        core.clone(),
        Task::for_new_client(core.launch()),
        Caller::Model,
        terminal.clone(),
    );
    let mut conversation = Conversation::begin(&call, &*terminal)?;
    let show = |turn: &Turn| output.show_partial(turn, turn.error.as_ref(), turn_text);
    if !request.trim().is_empty() {
        return show(&conversation.turn(&request));
    }
    note("What skill are you looking for? An empty line ends the conversation.\n");
    while let Some(request) = typed_line(&terminal)? {
        let turn = conversation.turn(&request);
        let status = show(&turn)?;
        if turn.error.is_some() {
            return Ok(status);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn typed_line(terminal: &Terminal) -> Result<Option<String>> {
    note("you: ");
    let line = terminal.typed(read_line)?.filter(|line| !line.is_empty());
    note(if is_attended() { "" } else { "\n" });
    Ok(line)
}

/// Every line is marked, so that the model cannot pass its words off as a card or as skillhost's own.
fn quoted(text: &str, look: CardStyle) -> String {
    let look = CardStyle {
        columns: look.columns.map(|columns| columns.saturating_sub(2)),
        ..look
    };
    let folded = text
        .lines()
        .map(|line| look.hang("", &line.replace('\t', "  "), &Style::new()));
    folded
        .map(|lines| {
            lines
                .trim_end()
                .split('\n')
                .map(|line| format!("| {line}\n"))
                .collect::<String>()
        })
        .collect()
}

fn turn_text(turn: &Turn, look: CardStyle) -> String {
    let mut text = quoted(&turn.reply, look);
    for (done, skills) in [("Installed", &turn.installed), ("Removed", &turn.removed)] {
        for skill in skills {
            let [name, scope] =
                ["name", "scope"].map(|key| one_line(skill[key].as_str().unwrap_or_default()));
            text += &format!("{done} {name} ({scope} scope)\n");
            if skill["enabled"] == false {
                text += &format!("To let agents use it: skillhost enable {name}\n");
            }
        }
    }
    text
}

impl Person for Terminal {
    fn hear(&self, text: &str) {
        note(&quoted(text, look_of(&Term::stderr())));
    }

    fn see(&self, Action { tool, failure }: &Action) {
        let failure = failure
            .as_ref()
            .map(|error| format!(": {error} [{}]", error.code()))
            .unwrap_or_default();
        remark("tool", Style::new().dim(), &format!("{tool}{failure}"));
    }

    fn answer(&self, question: &str, options: &[String]) -> Result<Option<String>> {
        self.hear(question);
        (1..)
            .zip(options)
            .for_each(|(number, option)| self.hear(&format!("{number}. {option}")));
        typed_line(self)
    }
}
