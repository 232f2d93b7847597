//! Stopping a second try at what was declined or failed, whatever the model makes of its instructions.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use skillhost_engine::approvals::{Answer, Question, Route};
use skillhost_engine::call::{Call, Frontend};
use skillhost_engine::catalog::source_key;
use skillhost_engine::ops::download;
use skillhost_model::codes::Code;
use skillhost_shared::{CommonCode, Error, Result};

use super::AgentCode;
use crate::tools::{Object, Tool};

#[derive(Clone, Copy, PartialEq)]
enum RetryBlock {
    /// The person has a choice to make, such as whether to replace a skill.
    UntilAsked,
    ForThisRequest,
}

#[derive(Default)]
struct Refusals {
    sources: HashMap<String, RetryBlock>,
    /// The titles of declined cards. These catch the same skill when it comes by another way.
    cards: HashSet<String>,
}

/// What has not gone through during one request. It stands between the tools and the person.
pub struct Attempts {
    frontend: Arc<dyn Frontend>,
    refusals: Mutex<Refusals>,
}

fn refused() -> Error {
    Error::new(
        AgentCode::RetryRefused,
        "that was declined or has failed, and is not tried again",
        "Tell the person what happened. If its hint was to ask them something, ask first.",
    )
}

/// Where an install would come from and which skill it names, however it is written.
fn install_source(call: &Call, tool: &Tool, arguments: &Object) -> Option<String> {
    let (text, source) = match tool.name {
        "skill_registry_install" => arguments
            .get("entry_id")?
            .as_str()
            .map(|id| (id, download::resolve_entry(call, id)))?,
        "skill_install_from_url" => arguments
            .get("url")?
            .as_str()
            .map(|url| (url, download::resolve(call, url)))?,
        _ => return None,
    };
    let skill = arguments
        .get("skill")
        .and_then(|skill| skill.as_str())
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    Some(format!(
        "{} {skill}",
        source.map_or_else(|_| text.trim().to_lowercase(), |source| source_key(&source))
    ))
}

impl Attempts {
    pub fn new(frontend: Arc<dyn Frontend>) -> Self {
        Self {
            frontend,
            refusals: Mutex::default(),
        }
    }

    /// Runs a tool, unless it would install from a source that is barred.
    pub fn run(&self, call: &Call, tool: &Tool, arguments: Object) -> Result<Value> {
        let Some(source) = install_source(call, tool, &arguments) else {
            return Ok(tool.run(call, arguments));
        };
        if self.refusals().sources.contains_key(&source) {
            return Err(refused());
        }
        let result = tool.run(call, arguments);
        let barred = match result["error"]["code"].as_str() {
            None => None,
            // A malformed call has tried nothing.
            Some(code) if code == <&str>::from(CommonCode::InvalidArgument) => None,
            Some(code)
                if [Code::NameTaken, Code::ChoiceRequired, Code::NoProject]
                    .map(<&str>::from)
                    .contains(&code) =>
            {
                Some(RetryBlock::UntilAsked)
            }
            Some(_) => Some(RetryBlock::ForThisRequest),
        };
        self.refusals()
            .sources
            .extend(barred.map(|barred| (source, barred)));
        Ok(result)
    }

    /// The person has answered a question, and may have chosen a namesake of what they declined.
    pub fn person_answered(&self) {
        let mut refusals = self.refusals();
        refusals
            .sources
            .retain(|_, barred| *barred == RetryBlock::ForThisRequest);
        refusals.cards.clear();
    }

    fn refusals(&self) -> MutexGuard<'_, Refusals> {
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Frontend for Attempts {
    fn present(&self, question: &Question) -> Result<Option<(Answer, Route)>> {
        if self.refusals().cards.contains(&question.card.title) {
            return Err(refused());
        }
        let answer = self.frontend.present(question);
        if !matches!(answer, Ok(Some((Answer { approve: true, .. }, _)))) {
            self.refusals().cards.insert(question.card.title.clone());
        }
        answer
    }

    fn settled(&self) {
        self.frontend.settled();
    }

    fn progress(&self, received: u64, total: Option<u64>) {
        self.frontend.progress(received, total);
    }

    fn step(&self, step: &str) {
        self.frontend.step(step);
    }

    fn progress_done(&self) {
        self.frontend.progress_done();
    }

    fn pick(&self, options: &[(String, String)]) -> Result<Option<Vec<usize>>> {
        self.frontend.pick(options)
    }
}
