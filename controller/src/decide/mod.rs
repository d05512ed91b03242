//! What to do next, as a plain function of a snapshot, the settings and the time.
//!
//! What every decision keeps true, however stale the snapshot and wherever its effects stop:
//!
//! - A node starts in this order: the Plan's status lists it, the Node records the claim, the Job is
//!   created. The first two writes carry a resource version, so stale input costs a conflict.
//! - A node leaves in the opposite order: it is uncordoned and labelled, then the status drops it.
//! - A Job starts only for a due node, through every gate, into a free slot. What is not known to
//!   be over takes a slot.
//! - When nothing has changed, nothing is written.

mod admit;
mod adopt;
mod advance;
mod cordon;
mod effect;
mod gates;
mod governance;
mod launch;
mod policy_status;
mod requests;
mod resolve;
mod review;
mod revisions;
mod rollout;
mod settle;
mod state;
mod status;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    sync::Arc,
};

use chrono::{DateTime, Utc};
use url::Url;

use self::{
    admit::{Admitted, Ledger},
    gates::{
        health::{self, Health},
        pool::Pool,
    },
    review::Review,
    rollout::Rollout,
};
pub(crate) use self::{
    effect::{Effect, Event, JobEnd, NodePatch, Step},
    gates::{pre_pull::PULL_REFUSED, steps::AWAITING_APPROVAL},
    policy_status::PolicyDecision,
    requests::is_retried,
    review::review_all,
    revisions::counts,
    state::{NodeReport, NodeState, Wait, timestamp},
};
use crate::{
    api::{keys, plan::PlanStatus},
    policy::check::Check,
    settings::Settings,
    snapshot::Snapshot,
    spec::Source,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Decision {
    /// One for each Plan, and for each deleted Plan that has left something behind.
    pub plans: Vec<PlanDecision>,
    pub policies: Vec<PolicyDecision>,
    /// The health checks to keep running.
    pub checks: BTreeSet<Arc<Check>>,
    /// When time alone will change the decision.
    pub wake: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PlanDecision {
    pub name: String,
    /// A stage begins only when every step of the one before has succeeded. The steps of one stage
    /// are independent of each other.
    pub stages: Vec<Vec<Step>>,
    pub status: PlanStatus,
    /// Each node that the Plan selects or holds, by name.
    pub nodes: Vec<NodeReport>,
    /// The places in `nodes` of those that need a Job, in the order of their turns.
    pub queue: Vec<usize>,
    /// Warnings about the spec. They stay the same from pass to pass, and are sent once.
    pub advice: Vec<Event>,
    /// The channel to keep polling.
    pub channel: Option<Url>,
    /// The annotations of the revision, which its Jobs carry too.
    pub stamp: BTreeMap<String, String>,
    /// The health checks that must run anew once the stages have been performed.
    pub spent_checks: Vec<Arc<Check>>,
}

impl PlanDecision {
    pub fn revision(&self) -> Option<u64> {
        self.stamp.get(keys::REVISION)?.parse().ok()
    }

    /// How many nodes are in each state.
    pub fn counts(&self) -> impl Iterator<Item = (&'static str, u32)> + use<> {
        let mut counts = [0; NodeState::NAMES.len()];
        for report in &self.nodes {
            counts[report.state.index()] += 1;
        }
        NodeState::NAMES.into_iter().zip(counts)
    }
}

#[derive(Clone, Copy)]
struct Context<'a> {
    snapshot: &'a Snapshot,
    settings: &'a Settings,
    reviews: &'a [Review<'a>],
    now: DateTime<Utc>,
}

/// All Plans are decided together, so that limits across Plans see each other's starts.
pub(crate) fn decide(snapshot: &Snapshot, settings: &Settings, now: DateTime<Utc>) -> Decision {
    let reviews = &review_all(snapshot);
    let context = Context { snapshot, settings, reviews, now };
    let rollouts = Rollout::survey_all(context);
    let pools = Pool::all(context, &rollouts);
    let mut ledger = Ledger::default();
    let mut decision = Decision::default();
    for rollout in &rollouts {
        decide_plan(rollout, &rollouts, &pools, &mut ledger, &mut decision);
    }
    decision.policies = reviews
        .iter()
        .map(|review| policy_status::next(context, review, &rollouts, &decision.checks))
        .collect();
    decision
}

fn decide_plan<'a>(
    rollout: &Rollout<'a>,
    all: &[Rollout<'a>],
    pools: &[Pool<'a, '_>],
    ledger: &mut Ledger<'a>,
    decision: &mut Decision,
) {
    let gates = gates::Gates::of(rollout, all);
    let settled = settle::settle(rollout, &gates);
    let spent_checks = health::checks(rollout).filter(|_| !settled.released.is_empty()).collect();
    let mut admitted = admit::admit(rollout, pools, &gates, settled, ledger);
    let (status, events) = status::next(rollout, &admitted);
    let stages = stages(rollout, &mut admitted, &status, events);
    decision.checks.extend(health::checks(rollout).filter(|_| admitted.health.is_some()));

    let waits = admitted.nodes.iter().filter_map(|report| report.state.until());
    decision.wake = waits
        .chain(admitted.wake)
        .chain(decision.wake)
        .filter(|at| *at > rollout.context.now)
        .min();
    let spec = rollout.plan.and_then(|plan| plan.spec.as_ref().ok());
    let advice = spec.iter().flat_map(|spec| spec.advice());
    decision.plans.push(PlanDecision {
        name: rollout.name.to_owned(),
        stages,
        status,
        nodes: admitted.nodes,
        queue: admitted.queue,
        stamp: rollout
            .target
            .as_ref()
            .map(|target| revisions::stamp(rollout, target))
            .unwrap_or_default(),
        advice: advice.map(|(reason, advice)| Event::warning(reason, advice.to_string())).collect(),
        channel: spec.and_then(|spec| match &spec.source {
            Source::Channel(url) => Some(url.clone()),
            _ => None,
        }),
        spent_checks,
    });
}

fn stages(
    rollout: &Rollout,
    admitted: &mut Admitted,
    status: &PlanStatus,
    events: Vec<Event>,
) -> Vec<Vec<Step>> {
    // The channel's first answer is seconds away, and may overturn anything decided without it.
    if rollout.resolution.awaiting_channel {
        return Vec::new();
    }
    let mut stages = vec![take(&mut admitted.clean_up)];
    // So is the checks' answer. Nothing can start without it, and the status would flicker.
    if !matches!(admitted.health, Some(Health::Unknown(_))) {
        // A policy that was applied just before the Plan may not have come through its own watch yet.
        let Context { settings, snapshot, .. } = rollout.context;
        let is_edited =
            rollout.invalid.is_none() && rollout.plan.is_some_and(|plan| !plan.has_been_acted_on());
        if is_edited && settings.policies && snapshot.policies_unreadable.is_none() {
            stages.push(vec![Step::from_iter([Effect::ConfirmPolicies])]);
        }
        // Before any start the status is written even if it is the same: a stale Plan then conflicts.
        if let Some(plan) =
            rollout.plan.filter(|plan| plan.status != *status || !admitted.starts.is_empty())
        {
            let write = Effect::WriteStatus {
                resource_version: plan.resource_version,
                status: status.clone(),
            };
            stages.push(vec![Step { effects: vec![write], events, job_end: None }]);
        }
        // Beside the starts, so that bookkeeping which cannot be written holds up no node.
        let mut last = take(&mut admitted.starts);
        last.extend(revisions::annotate(rollout, admitted));
        last.extend(take(&mut admitted.pulls).into_steps(rollout));
        stages.push(last);
    }
    stages.retain(|stage| !stage.is_empty());
    stages
}
