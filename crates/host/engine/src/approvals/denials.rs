//! Recent noes, so that a model cannot wear a person down by asking again. No I/O.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use skillhost_model::codes::Code;
use skillhost_shared::{Digest, Error, Result};

const MAX_NOES: usize = 3;
const WINDOW: Duration = Duration::from_secs(60);

/// The plans that were declined within the window, oldest first, in whichever task.
#[derive(Default)]
pub(crate) struct Denials(VecDeque<(Digest, Instant)>);

impl Denials {
    pub(crate) fn note(&mut self, plan: Digest, now: Instant) {
        self.forget_old(now);
        self.0.push_back((plan, now));
    }

    /// Refuses a plan that has been declined too often to be shown again.
    pub(crate) fn check(&mut self, plan: Digest, now: Instant) -> Result<()> {
        self.forget_old(now);
        if self.0.iter().filter(|(denied, _)| *denied == plan).count() < MAX_NOES {
            return Ok(());
        }
        Err(Error::new(
            Code::ApprovalDenied,
            format!(
                "the person declined this {MAX_NOES} times within a minute, and was not asked again"
            ),
            "Do not retry. Ask the person what they would like instead.",
        ))
    }

    fn forget_old(&mut self, now: Instant) {
        let old = self.0.partition_point(|(_, at)| now - *at >= WINDOW);
        self.0.drain(..old);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_no_counts_for_a_minute() {
        let mut denials = Denials::default();
        let plan = Digest::of("plan");
        let start = Instant::now();
        for _ in 0..MAX_NOES {
            denials.check(plan, start).unwrap();
            denials.note(plan, start);
        }
        assert!(denials.check(plan, start + WINDOW / 2).is_err());
        denials.check(plan, start + WINDOW).unwrap();
    }
}
