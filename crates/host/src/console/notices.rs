//! What an action has to tell, kept for the page that it leads to.

use std::collections::VecDeque;
use std::sync::Mutex;

use skillhost_model::codes::Code;
use skillhost_model::ids::random_hex;
use skillhost_shared::{Error, Result};

use super::link::PageLink;
use super::locked;
use super::view::Tone;

const REPORTS_KEPT: usize = 32;

/// One message. Its texts may quote outside text.
#[derive(Clone)]
pub struct FlashMessage {
    pub tone: Tone,
    pub text: String,
    pub hint: String,
}

impl FlashMessage {
    pub fn new(tone: Tone, text: impl ToString) -> Self {
        Self {
            tone,
            text: text.to_string(),
            hint: String::new(),
        }
    }
}

impl From<&Error> for FlashMessage {
    fn from(error: &Error) -> Self {
        // The hints of these are written for a model or for the command line.
        let hint = match error {
            _ if error.is(Code::ApprovalDenied) || *error == Error::cancelled() => {
                return Self::new(Tone::Plain, "Called off. Nothing was changed.");
            }
            _ if error.is(Code::ApprovalExpired) => "Nothing was changed.",
            _ if error.is(Code::NameTaken) => {
                "Preview the package, and tick “Replace” there to take over the name."
            }
            _ => error.hint(),
        };
        Self {
            tone: Tone::Bad,
            text: format!("{error} [{}]", error.code()),
            hint: hint.to_owned(),
        }
    }
}

/// How an action ended, and where the person goes next.
pub struct ActionReport {
    pub then: PageLink,
    pub notices: Vec<FlashMessage>,
}

impl ActionReport {
    pub fn silent(then: PageLink) -> Self {
        Self {
            then,
            notices: Vec::new(),
        }
    }

    pub fn done(then: PageLink, text: impl ToString) -> Self {
        Self {
            then,
            notices: vec![FlashMessage::new(Tone::Good, text)],
        }
    }

    pub fn warning(mut self, warnings: &[String]) -> Self {
        self.notices.extend(
            warnings
                .iter()
                .map(|warning| FlashMessage::new(Tone::Warn, warning)),
        );
        self
    }
}

/// The latest reports. A link carries only a report's id, so no link can put words on a page.
#[derive(Default)]
pub struct Notices(Mutex<VecDeque<(String, Vec<FlashMessage>)>>);

impl Notices {
    /// The link to the page that tells how an action ended. A failure is told on `back`.
    pub fn post(&self, back: PageLink, ended: Result<ActionReport>) -> PageLink {
        let report = ended.unwrap_or_else(|error| ActionReport {
            then: back,
            notices: vec![FlashMessage::from(&error)],
        });
        let id = random_hex(4);
        let mut reports = locked(&self.0);
        reports.truncate(REPORTS_KEPT - 1);
        reports.push_front((id.clone(), report.notices));
        report.then.with("told", id)
    }

    pub fn find(&self, id: &str) -> Vec<FlashMessage> {
        locked(&self.0)
            .iter()
            .find(|(other, _)| other == id)
            .map(|(_, notices)| notices.clone())
            .unwrap_or_default()
    }
}
