//! Gives out a Plan's free slots. This is the only place where a Job is started.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    Effect, NodeReport, NodeState, Step, Wait,
    gates::{Gates, budget::Tally, health::Health, pool::Pool, pre_pull::Pulls, steps::Steps},
    launch::launch,
    rollout::{Rollout, Standing, Target},
    settle::{Holder, Settled},
};
use crate::{
    api::progress::Phase,
    job,
    snapshot::{Job, JobState, Node},
};

/// How long to leave the API server alone with a Job that it refused.
const REFUSAL_PAUSE: TimeDelta = TimeDelta::seconds(15);

/// What the Plans decided earlier in this pass are about to do, which no snapshot shows yet.
#[derive(Default)]
pub(super) struct Ledger<'a> {
    /// Nodes whose resource version is spent.
    written: BTreeSet<&'a str>,
    /// For each node, the exclusive Plan that it was just given to.
    pub exclusive: BTreeMap<&'a str, &'a str>,
    /// Each node that was just given to a Plan, with that Plan.
    pub started: Vec<(&'a str, &'a str)>,
}

#[derive(Default)]
pub(super) struct Admitted<'a> {
    /// Before the status is written.
    pub clean_up: Vec<Step>,
    /// After it.
    pub starts: Vec<Step>,
    pub pulls: Pulls,
    pub nodes: Vec<NodeReport>,
    pub queue: Vec<usize>,
    pub strays: Vec<&'a Job>,
    pub steps: Steps,
    /// Set if a node or a soak depends on the health checks.
    pub health: Option<Health>,
    pub wake: Option<DateTime<Utc>>,
}

pub(super) fn admit<'a>(
    rollout: &Rollout<'a>,
    pools: &[Pool<'a, '_>],
    gates: &Gates,
    settled: Settled<'a>,
    ledger: &mut Ledger<'a>,
) -> Admitted<'a> {
    ledger.written.extend(&settled.written);

    let mut nodes = reports(rollout, &settled);
    let mut admitted = Admitted {
        clean_up: settled.steps.clone(),
        strays: settled.strays.clone(),
        ..Admitted::default()
    };
    let Some(target) = &rollout.target else { return Admitted { nodes, ..admitted } };

    let health = Health::of(rollout, !settled.released.is_empty());
    let steps = Steps::of(rollout, target, &settled, &health);
    let mut needs_health = steps.needs_health;
    let mut budgets = Tally::all(rollout, pools, &settled, ledger);
    // Nodes that keep a slot share the concurrency too, which may since have been lowered.
    let mut taken = settled.holders.len() + settled.strays.len();
    let mut at_work = taken - settled.holders.values().filter(|holder| holder.needs_job()).count();
    for (index, node) in queue(rollout, &nodes, &settled.promised, &budgets) {
        admitted.queue.push(index);
        let NodeReport { state, holds_slot, .. } = &mut nodes[index];
        let busy = if *holds_slot { at_work } else { taken };
        let closed = no_longer_due(rollout, node, *holds_slot)
            .or_else(|| gates.check(node, *holds_slot, ledger))
            .map(|wait| wait.until.and_then(|_| steps.approval()).unwrap_or(wait))
            .or_else(|| steps.check(busy, *holds_slot));
        if let Some(wait) = closed {
            *state = NodeState::Waiting(wait);
        } else if busy >= target.spec.concurrency {
            admitted.pulls.look_ahead(rollout, target, node);
        } else if let Some(wait) = budgets.iter().find_map(|budget| budget.check(node, *holds_slot))
        {
            admitted.pulls.look_ahead(rollout, target, node);
            *state = NodeState::Waiting(wait);
        } else if let Some(pulling) = admitted.pulls.check(rollout, target, node) {
            *state = pulling;
        } else if let Some(wait) = health.wait() {
            needs_health = true;
            *state = NodeState::Waiting(wait);
        } else {
            let takes_slot;
            Start { state: *state, takes_slot } =
                admitted.start(rollout, target, gates, node, ledger);
            if takes_slot {
                needs_health = true;
                at_work += 1;
                taken += usize::from(!std::mem::replace(holds_slot, true));
                ledger.started.push((&node.name, rollout.name));
                budgets.iter_mut().for_each(|budget| budget.take(node, rollout.name));
            }
        }
    }
    Admitted { nodes, steps, health: needs_health.then_some(health), ..admitted }
}

fn no_longer_due(rollout: &Rollout, node: &Node, holds_slot: bool) -> Option<Arc<Wait>> {
    (holds_slot && rollout.standing(node) != Standing::Due).then(|| {
        let message =
            format!("Node {} is no longer due, and keeps its slot until it is Ready", node.name);
        Arc::new(Wait::new("NodeNotReady", message))
    })
}

/// Every selected or held node, before this pass starts any.
fn reports(rollout: &Rollout, settled: &Settled) -> Vec<NodeReport> {
    let state_of = |standing| match standing {
        Standing::Due => NodeState::Queued,
        Standing::Disabled => NodeState::Disabled,
        _ => NodeState::Done,
    };
    let selected = rollout.selected.iter().map(|&(node, standing)| NodeReport {
        node: node.clone(),
        state: state_of(standing),
        holds_slot: false,
    });
    let mut reports = Vec::from_iter(selected);
    let place = |reports: &[NodeReport], name: &str| {
        reports.binary_search_by(|report| report.node.name.as_str().cmp(name))
    };
    for (name, afterwards) in &settled.released {
        if let Ok(index) = place(&reports, name) {
            reports[index].state = state_of(*afterwards);
        }
    }
    for (name, Holder { node, state, .. }) in &settled.holders {
        let held = NodeReport { node: Arc::clone(node), state: state.clone(), holds_slot: true };
        match place(&reports, name) {
            Ok(index) => reports[index] = held,
            Err(index) => reports.insert(index, held),
        }
    }
    reports
}

/// The nodes that need a Job, in the order in which they get one: those that keep a slot, those
/// that were promised one, and then the rest by zone and name. Each has its place in `nodes`.
fn queue<'a>(
    rollout: &Rollout<'a>,
    nodes: &[NodeReport],
    listed: &BTreeSet<&str>,
    budgets: &[Tally<'a, '_>],
) -> Vec<(usize, &'a Node)> {
    let paused = rollout.open_jobs.iter().filter(|job| job.state == JobState::Paused);
    let paused: BTreeSet<&str> = paused.map(|job| job.node.as_str()).collect();
    let zoned = budgets.iter().find(|budget| budget.has_zones());
    let mut tiers: BTreeMap<_, Vec<(usize, &Node)>> = BTreeMap::new();
    // In the same order, so one walk finds each.
    let mut originals = rollout.context.snapshot.nodes.values();
    for (index, report) in
        nodes.iter().enumerate().filter(|(_, report)| report.state == NodeState::Queued)
    {
        let name = report.node.name.as_str();
        let Some(node) = originals.find(|node| Arc::ptr_eq(node, &report.node)) else { break };
        let tier = match report.holds_slot {
            true => (0, None),
            false if listed.contains(name) => (1, None),
            false if paused.contains(name) => (2, None),
            false => (3, zoned.and_then(|budget| budget.zone(node))),
        };
        tiers.entry(tier).or_default().push((index, node));
    }
    tiers.into_values().flatten().collect()
}

struct Start {
    state: NodeState,
    takes_slot: bool,
}

impl<'a> Admitted<'a> {
    fn start(
        &mut self,
        rollout: &Rollout<'a>,
        target: &Target,
        gates: &Gates,
        node: &'a Node,
        ledger: &mut Ledger<'a>,
    ) -> Start {
        let context = rollout.context;
        let name = job::name::of_job(rollout.name, &node.name, &target.hash);
        let unedited =
            node.claim(&rollout.key).is_none_or(|claim| claim.spec == target.plan.fingerprint);
        let mut leftovers: Vec<&Job> = rollout.jobs_for(node).collect();
        let namesake = context
            .snapshot
            .jobs
            .get(&name)
            .filter(|job| job.node != node.name || job.plan != rollout.name);
        let paused = leftovers
            .iter()
            .position(|job| {
                job.state == JobState::Paused
                    && !job.deleting
                    && job.hash == target.hash
                    && job.is_on(node)
                    && unedited
            })
            .map(|index| leftovers.swap_remove(index));

        let busy = leftovers.iter().copied().find(|job| job.is_busy(node.ready));
        if let Some(job) = busy.or(namesake.map(Arc::as_ref).filter(|job| !is_spent(rollout, job)))
        {
            let wait = Wait::new(
                "Waiting",
                format!("Node {} waits for the earlier Job {} to end", node.name, job.name),
            );
            return Start { state: NodeState::Waiting(Arc::new(wait)), takes_slot: false };
        }
        if target.spec.raw.exclusive {
            ledger.exclusive.insert(&node.name, rollout.name);
        }
        // A node has one Job of a Plan at most, so that no old outcome is taken for the new one.
        leftovers.extend(namesake.map(Arc::as_ref));
        // A Job is the only proof of its outcome until the write to its node has succeeded.
        let recorded = leftovers.iter().filter(|job| !ledger.written.contains(job.node.as_str()));
        for delete in recorded.filter_map(|job| Effect::delete(job)) {
            if !self.clean_up.iter().any(|step| step.effects.contains(&delete)) {
                self.clean_up.push(Step::from_iter([delete]));
            }
        }
        let refusal = context.snapshot.refusals.get(&name);
        let retry_at =
            refusal.map(|refusal| refusal.at + REFUSAL_PAUSE).filter(|at| *at > context.now);
        self.wake = self.wake.into_iter().chain(retry_at).min();
        if leftovers.is_empty() && retry_at.is_none() && ledger.written.insert(&node.name) {
            self.starts.extend(launch(rollout, target, node, paused, gates.open_until));
        }
        let state = refusal.map_or(NodeState::Starting, |refusal| {
            let message = format!(
                "The API server refused the Job for Node {}: {}",
                node.name, refusal.message
            );
            NodeState::Waiting(Arc::new(Wait::new("JobRefused", message)))
        });
        Start { state, takes_slot: true }
    }
}

/// Whether another node's Job is over and has been acted on, so that its name can be used again.
fn is_spent(rollout: &Rollout, job: &Job) -> bool {
    let mut claims =
        rollout.context.snapshot.nodes.get(&job.node).into_iter().flat_map(|node| node.claims());
    job.is_finished()
        && !job.is_busy(true)
        && claims.all(|(_, claim)| claim.job != job.name || claim.phase != Phase::Running)
}
