//! How long to wait before starting something that keeps failing.

use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A failure after this much quiet counts as a first one.
const QUIET: Duration = Duration::from_secs(10);

/// No pause after one failure; then pauses that double.
#[derive(Default)]
pub struct Backoff {
    pause: Duration,
    last_failure: Option<Instant>,
}

impl Backoff {
    /// Counts a failure and gives the pause before the next start.
    pub fn fail(&mut self, now: Instant) -> Duration {
        let repeated = self
            .last_failure
            .replace(now)
            .is_some_and(|last| now - last < QUIET);
        self.pause = if repeated {
            (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
        } else {
            Duration::ZERO
        };
        self.pause
    }

    /// What is left of the pause.
    pub fn remaining(&self, now: Instant) -> Duration {
        self.last_failure
            .map_or(Duration::ZERO, |last| self.pause.saturating_sub(now - last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_to_a_ceiling_and_quiet_resets_them() {
        let mut backoff = Backoff::default();
        let now = Instant::now();
        let pauses: Vec<_> = (0..9).map(|_| backoff.fail(now).as_millis()).collect();
        assert_eq!(pauses, [0, 50, 100, 200, 400, 800, 1600, 2000, 2000]);
        assert_eq!(
            backoff
                .remaining(now + Duration::from_millis(500))
                .as_millis(),
            1500
        );
        assert_eq!(backoff.fail(now + QUIET), Duration::ZERO);
    }
}
