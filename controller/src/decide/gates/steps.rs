//! A rollout in steps: so many nodes, then a soak, then perhaps a person's approval.
//!
//! Nodes are admitted by the step that is stored, so a step opens only after it has been written.

use std::{collections::BTreeSet, sync::Arc};

use super::health::{self, Health};
use crate::{
    api::{
        keys,
        progress::Phase,
        step::{StepPhase, StepProgress},
    },
    decide::{
        Event, Wait, requests,
        rollout::{Rollout, Standing, Target},
        settle::Settled,
    },
    policy::Step,
    snapshot::Node,
};

pub(crate) const AWAITING_APPROVAL: &str = "AwaitingApproval";
/// So that the Plan stays small. Later nodes that leave the selector count as gone.
const MOST_REMEMBERED: usize = 32;

#[derive(Default)]
pub(in crate::decide) struct Steps {
    /// What to store. `None` leaves it as it is.
    pub progress: Option<StepProgress>,
    pub events: Vec<Event>,
    pub needs_health: bool,
    /// How many more nodes may be in progress, and what the others wait for.
    limit: Option<(usize, Arc<Wait>)>,
    halted: Option<Arc<Wait>>,
}

impl Steps {
    pub fn of(rollout: &Rollout, target: &Target, settled: &Settled, health: &Health) -> Self {
        let all = rollout.governance.steps;
        let mut steps = Self::default();
        if rollout.governance.blocked.is_some() {
            // The checks of an invalid policy do not run. Those that were running outlast an unreadable one.
            let stored = target
                .plan
                .step
                .clone()
                .unwrap_or_default()
                .filter(|_| rollout.context.snapshot.policies_unreadable.is_none());
            let soaking = stored.filter(|it| matches!(it.phase, StepPhase::Soaking { .. }));
            return Self {
                progress: soaking.map(|it| StepProgress { phase: StepPhase::Upgrading, ..it }),
                ..steps
            };
        }
        if all.is_empty() {
            return steps;
        }
        let mut progress = match &target.plan.step {
            Ok(stored) => resume(stored.clone().unwrap_or_default(), target, all),
            Err(problem) => {
                let message =
                    format!("The annotation {} on the Plan cannot be read: {problem}", keys::STEP);
                return Self {
                    limit: Some((0, Arc::new(Wait::new("ProgressUnreadable", message)))),
                    ..steps
                };
            }
        };
        let mut holders = settled.holders.values();
        let failed = holders.find(|holder| {
            holder.claim.as_ref().is_some_and(|claim| matches!(claim.phase, Phase::Failed(_)))
        });
        steps.halted = failed.map(|it| {
            Arc::new(Wait::new(
                "StepHalted",
                format!("The step is halted, because Node {} has failed", it.node.name),
            ))
        });
        let (promoted, event) = requests::answer_promote(target, &mut progress).unzip();
        steps.events.extend(event);

        if let Some((step, so_far)) = all.get(progress.index).zip(all.get(..=progress.index)) {
            let space = MOST_REMEMBERED.saturating_sub(progress.first.len());
            progress.first.extend(
                settled
                    .holders
                    .keys()
                    .chain(&settled.upgraded)
                    .take(space)
                    .map(|name| (*name).to_owned()),
            );
            let (upgraded, total) = census(rollout, target, settled, &progress.first);
            // A node that is gone has used up its place, or a fatal upgrade would get one after another.
            progress.gone =
                progress.gone.saturating_add(progress.upgraded.saturating_sub(upgraded.len()));
            progress.upgraded = upgraded.len();
            let quota = so_far.iter().map(|step| step.nodes.of(total)).max().unwrap_or(0);
            let room = quota.saturating_sub(upgraded.len()).saturating_sub(progress.gone);
            let is_through = total > 0 && upgraded.len() == total;
            let is_at_rest =
                settled.strays.is_empty() && settled.holders.values().all(|it| it.needs_job());
            let title = format!("Step {} of {}", progress.index + 1, all.len());
            let (mut phase, wait) = if (room == 0 || is_through) && is_at_rest {
                steps.needs_health = !step.soak.is_zero()
                    && !upgraded.is_empty()
                    && progress.phase != StepPhase::AwaitingApproval;
                let soaking = steps
                    .needs_health
                    .then(|| soak(rollout, &title, step, progress.phase, &upgraded, health))
                    .flatten();
                soaking.unwrap_or_else(|| {
                    approval(rollout, &title, step, progress.phase, upgraded.is_empty())
                })
            } else {
                (
                    Some(StepPhase::Upgrading),
                    Wait::new(
                        "WaitingForStep",
                        format!("{title} ends after {quota} of {total} nodes"),
                    ),
                )
            };
            // A rollout that was through before it got this step does not stop for a node that joins.
            phase.take_if(|_| promoted == Some(true) || (is_through && total > quota));
            steps.limit = Some((room, Arc::new(wait)));
            progress.index += usize::from(phase.is_none());
            progress.phase = phase.unwrap_or_default();
        }
        Self { progress: Some(progress), ..steps }
    }

    /// `busy` is how many other nodes count as in progress.
    pub fn check(&self, busy: usize, holds_slot: bool) -> Option<Arc<Wait>> {
        let full = self.limit.as_ref().filter(|(limit, _)| busy >= *limit).map(|(_, wait)| wait);
        self.halted.as_ref().filter(|_| !holds_slot).or(full).cloned()
    }

    /// Said even while a window is closed, because it can be given meanwhile.
    pub fn approval(&self) -> Option<Arc<Wait>> {
        self.limit
            .as_ref()
            .map(|(_, wait)| wait)
            .filter(|wait| wait.reason == AWAITING_APPROVAL)
            .cloned()
    }
}

/// With another hash or other steps, it begins at the first step.
fn resume(stored: StepProgress, target: &Target, all: &[Step]) -> StepProgress {
    let steps = all.iter().map(Step::to_string).collect::<Vec<_>>().join(",");
    match (stored.hash == target.hash, stored.steps == steps) {
        (true, true) => stored,
        (true, false) => StepProgress { steps, index: 0, phase: StepPhase::Upgrading, ..stored },
        (false, _) => StepProgress {
            hash: target.hash.clone(),
            steps,
            promote_seen: stored.promote_seen,
            ..StepProgress::default()
        },
    }
}

/// The nodes that have the hash, and how many the rollout covers. Some Plans select only the nodes
/// that lack the version, so it looks beyond the selector.
fn census<'a>(
    rollout: &Rollout<'a>,
    target: &Target,
    settled: &Settled,
    first: &BTreeSet<String>,
) -> (Vec<&'a Node>, usize) {
    let is_upgraded = |node: &Node, has_hash: bool| {
        let name = node.name.as_str();
        settled.upgraded.contains(name) || (has_hash && !settled.holders.contains_key(name))
    };
    let selected = rollout
        .selected
        .iter()
        .filter(|(_, standing)| *standing != Standing::Disabled)
        .filter(|(node, standing)| is_upgraded(node, *standing == Standing::Done))
        .map(|&(node, _)| node.as_ref());
    let names: BTreeSet<&str> =
        first.iter().map(String::as_str).chain(settled.upgraded.iter().copied()).collect();
    let known = names
        .into_iter()
        .filter_map(|name| rollout.context.snapshot.nodes.get(name))
        .map(Arc::as_ref);
    let mut upgraded: Vec<&Node> = known
        .filter(|node| rollout.standing(node) == Standing::NotSelected)
        .filter(|node| is_upgraded(node, node.labels.get(&rollout.label) == Some(&target.hash)))
        .collect();
    let total = rollout.desired + upgraded.len();
    upgraded.extend(selected);
    (upgraded, total)
}

/// The step's next phase, or `None` if it is over, and what the remaining nodes wait for.
type Next = (Option<StepPhase>, Wait);

/// `None` once the soak has passed.
fn soak(
    rollout: &Rollout,
    title: &str,
    step: &Step,
    phase: StepPhase,
    upgraded: &[&Node],
    health: &Health,
) -> Option<Next> {
    let now = rollout.context.now;
    let unwell = |wait| Some((Some(StepPhase::Upgrading), wait));
    if let Some(node) = upgraded.iter().find(|node| !node.ready) {
        return unwell(Wait::new(
            "NodeNotReady",
            format!("{title} cannot soak: the upgraded Node {} is not Ready", node.name),
        ));
    }
    let began = match (health, phase) {
        (Health::Passing | Health::Unknown(_), StepPhase::Soaking { since }) => since,
        (Health::Passing, _) => now,
        (Health::Failing(wait) | Health::Unknown(wait), _) => {
            return unwell(Wait::new(
                wait.reason,
                format!("{title} cannot soak. {}", wait.message),
            ));
        }
    };
    // Trouble may have come and gone while nothing could be decided or written.
    let failures = health::checks(rollout)
        .filter_map(|check| rollout.context.snapshot.findings.get(&check)?.last_failure);
    let since =
        upgraded.iter().filter_map(|node| node.ready_since).chain(failures).fold(began, Ord::max);
    let until = since.checked_add_signed(step.soak);
    let goes_on = until.is_none_or(|until| now < until) || !matches!(health, Health::Passing);
    goes_on.then(|| {
        (
            Some(StepPhase::Soaking { since }),
            Wait::new("Soaking", format!("{title} is soaking")).until(until),
        )
    })
}

fn approval(rollout: &Rollout, title: &str, step: &Step, phase: StepPhase, all_gone: bool) -> Next {
    let nothing_to_soak = all_gone && !step.soak.is_zero();
    let next = (step.approval || nothing_to_soak).then_some(StepPhase::AwaitingApproval);
    // Nobody is asked to approve until that is on record, or the answer could come too early.
    if next != Some(phase) {
        return (next, Wait::new("WaitingForStep", format!("{title} is through")));
    }
    let why = if nothing_to_soak { ", because its upgraded nodes are gone" } else { "" };
    let message = format!(
        "{title} needs approval{why}; to go on, run: kubectl upgrade promote {}",
        rollout.name
    );
    (next, Wait::new(AWAITING_APPROVAL, message))
}
