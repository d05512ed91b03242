//! The loop: take in what changed, decide, perform.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
    sync::Arc,
    time::Duration,
};

use chrono::Utc;
use futures::{FutureExt, StreamExt, stream};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    backoff,
    health::Health,
    perform::{Failed, Writer},
    poll::Pollers,
    probers::Probers,
    watch::Watches,
};
use crate::{
    decide::{Decision, Event, PolicyDecision, decide},
    settings::Settings,
    snapshot::Snapshot,
};

/// Timers follow the monotonic clock and windows the wall clock, so no sleep is long.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// A flood of updates must not put off the next decision for ever.
const MOST_UPDATES_PER_PASS: usize = 2000;
const LONGEST_BATCH: Duration = Duration::from_millis(250);
/// The next node needs the answer of checks that were just restarted, which brings a pass of its
/// own. A pass before that would mostly be in its way.
const CHECKS_HEAD_START: Duration = Duration::from_millis(50);

pub(super) struct Controller {
    settings: Settings,
    plans_at_once: NonZeroUsize,
    writer: Writer,
    pollers: Pollers,
    probers: Probers,
    health: Arc<Health>,
    watches: Watches,
    snapshot: Snapshot,
    /// By Plan.
    setbacks: BTreeMap<String, Setback>,
    /// The advice already sent, with its Plan's UID.
    advised: BTreeSet<(String, Event)>,
    /// When a policy's status may be written again, after that failed.
    report_at: Instant,
    /// Changes are gathered until then, whatever they are.
    batch_until: Instant,
}

/// A Plan's failed writes in a row.
struct Setback {
    failures: u32,
    retry_at: Instant,
    reported: String,
}

impl Controller {
    pub fn new(
        settings: Settings,
        plans_at_once: NonZeroUsize,
        cluster_id: String,
        writer: Writer,
        pollers: Pollers,
        probers: Probers,
    ) -> Self {
        let watches = Watches::start(&writer.cluster, &settings);
        let snapshot = Snapshot { cluster_id, ..Snapshot::default() };
        let (setbacks, advised) = Default::default();
        Self {
            settings,
            plans_at_once,
            health: writer.health.clone(),
            writer,
            pollers,
            probers,
            watches,
            report_at: Instant::now(),
            batch_until: Instant::now(),
            snapshot,
            setbacks,
            advised,
        }
    }

    /// Never returns.
    pub async fn run(mut self) {
        let mut wake = Instant::now();
        loop {
            self.take_in_changes(wake).await;
            self.health.set_ready(self.watches.is_complete());
            wake = if self.watches.is_complete() {
                self.pass().await
            } else {
                Instant::now() + LONGEST_SLEEP
            };
        }
    }

    /// Waits until something has changed or `wake` has come, then takes all that is already there.
    async fn take_in_changes(&mut self, wake: Instant) {
        let mut alarm = std::pin::pin!(sleep_until(wake));
        while Instant::now() < wake {
            tokio::select! {
                changed = self.take_in_one() => if changed { break },
                () = &mut alarm => break,
            }
        }
        while Instant::now() < self.batch_until
            && timeout_at(self.batch_until, self.take_in_one()).await.is_ok()
        {}
        // The connections are served by tasks on this same thread.
        tokio::task::yield_now().await;
        for _ in 0..MOST_UPDATES_PER_PASS {
            if self.take_in_one().now_or_never().is_none() {
                break;
            }
        }
    }

    async fn take_in_one(&mut self) -> bool {
        tokio::select! {
            Some(update) = self.watches.next() => self.watches.apply(update, &mut self.snapshot),
            Some((plan, answer)) = self.pollers.next() => {
                self.health.metrics.channel_answered(&plan, &answer.reply);
                self.snapshot.answers.insert(plan, answer.clone()) != Some(answer)
            }
            (check, finding) = self.probers.next() => {
                if let Some(problem) = &finding.problem {
                    tracing::debug!(problem, "a health check fails");
                }
                self.snapshot.put_finding(check, finding);
                true
            }
        }
    }

    /// Returns when the next pass is due if nothing changes before.
    async fn pass(&mut self) -> Instant {
        let began = Instant::now();
        self.snapshot.forget_settled();
        let mut decision = decide(&self.snapshot, &self.settings, Utc::now());
        self.pollers.follow(&decision, &mut self.snapshot);
        self.advise(&decision);
        self.health.metrics.observe(&decision, &self.snapshot, Utc::now());

        let now = Instant::now();
        // A decision looks at every node, and each node in progress asks for several. Waiting in
        // proportion to both keeps the cost for each node flat, and a lone node is hardly delayed.
        let in_progress =
            decision.plans.iter().map(|plan| plan.status.applying.len()).sum::<usize>();
        let batch = (now - began)
            .saturating_mul(in_progress.saturating_sub(1).try_into().unwrap_or(u32::MAX));
        self.batch_until = now + batch.min(LONGEST_BATCH);
        decision.plans.retain(|plan| !plan.stages.is_empty());
        self.setbacks.retain(|name, _| decision.plans.iter().any(|plan| plan.name == *name));
        decision.plans.retain(|plan| {
            self.setbacks.get(&plan.name).is_none_or(|setback| setback.retry_at <= now)
        });

        let (snapshot, writer) = (RefCell::new(std::mem::take(&mut self.snapshot)), &self.writer);
        let performing = stream::iter(&decision.plans)
            .map(|plan| writer.perform(plan, &snapshot).map(move |outcome| (&plan.name, outcome)));
        let outcomes: Vec<_> =
            performing.buffer_unordered(self.plans_at_once.get()).collect().await;
        self.snapshot = snapshot.into_inner();
        let spent: BTreeSet<_> =
            decision.plans.iter().flat_map(|plan| plan.spent_checks.clone()).collect();
        // A soak must know afterwards whether a check failed while its policy was out of sight.
        if self.snapshot.policies_unreadable.is_none() {
            self.probers.follow(&decision.checks, &spent, &mut self.snapshot);
        }
        self.report(&decision.policies).await;

        let progressed = outcomes.iter().any(|(_, outcome)| outcome.is_ok());
        for (name, outcome) in outcomes {
            match outcome {
                Ok(()) => drop(self.setbacks.remove(name)),
                Err(failed) => self.note_setback(name, &failed),
            }
        }
        let until_wake = decision
            .wake
            .map_or(LONGEST_SLEEP, |at| (at - Utc::now()).to_std().unwrap_or_default());
        let longest = match progressed {
            true if spent.is_empty() => Duration::ZERO,
            true => CHECKS_HEAD_START,
            false => LONGEST_SLEEP,
        };
        self.setbacks
            .values()
            .map(|setback| setback.retry_at)
            .fold(Instant::now() + until_wake.min(longest), Instant::min)
    }

    /// A policy's status only informs, so a failure here holds up nothing.
    async fn report(&mut self, policies: &[PolicyDecision]) {
        if Instant::now() < self.report_at {
            return;
        }
        for decided in policies {
            if let Err(error) = self.writer.write_policy_status(decided, &mut self.snapshot).await
                && !error.was_stale()
            {
                tracing::warn!(policy = decided.name, %error, "cannot write the status");
                self.report_at = Instant::now() + LONGEST_SLEEP;
                break;
            }
        }
    }

    fn note_setback(&mut self, plan: &str, Failed { what, error }: &Failed) {
        let fresh = Setback { failures: 0, retry_at: Instant::now(), reported: String::new() };
        let setback = self.setbacks.entry(plan.to_owned()).or_insert(fresh);
        setback.failures = setback.failures.saturating_add(1);
        let was_stale = error.was_stale();
        let first = Duration::from_millis(if was_stale { 5 } else { 250 });
        let pause =
            backoff(first, setback.failures, Duration::from_secs(if was_stale { 2 } else { 15 }));
        setback.retry_at = Instant::now() + pause.max(error.retry_after());

        self.health.metrics.write_failed(was_stale);
        let message = format!("Cannot {what}: {:.500}", error.to_string());
        if was_stale {
            tracing::debug!(plan, detail = message);
        } else if setback.reported != message {
            let event = Event::warning("WriteFailed", message);
            self.writer.events.record(plan, self.snapshot.plans.get(plan).map(Arc::as_ref), &event);
            setback.reported = event.message;
        }
    }

    fn advise(&mut self, decision: &Decision) {
        let sent = std::mem::take(&mut self.advised);
        for decided in &decision.plans {
            let Some(plan) = self.snapshot.plans.get(&decided.name) else { continue };
            for event in &decided.advice {
                let advice = (plan.uid.clone(), event.clone());
                if !sent.contains(&advice) {
                    self.writer.events.record(&plan.name, Some(plan), event);
                }
                self.advised.insert(advice);
            }
        }
    }
}
