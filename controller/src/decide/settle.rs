//! Brings a Plan's nodes in progress up to date, and clears away Jobs that belong to none.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Effect, Event, JobEnd, NodeState, Step, Wait,
    adopt::{Adopted, adopt},
    advance::{JOB_FAILED, Next, advance},
    cordon::{Change, record},
    gates::Gates,
    rollout::{Rollout, Standing},
};
use crate::{
    api::{
        keys,
        progress::{Claim, Phase},
    },
    snapshot::{Job, JobState, Node},
};

#[derive(Default)]
pub(super) struct Settled<'a> {
    pub steps: Vec<Step>,
    /// The nodes that keep a slot, by name.
    pub holders: BTreeMap<&'a str, Holder<'a>>,
    /// Nodes that give up their slot in this pass, and where they stand afterwards.
    pub released: BTreeMap<&'a str, Standing>,
    /// Those of them that get the current hash.
    pub upgraded: BTreeSet<&'a str>,
    /// Nodes that the status lists although they hold no claim. If due, they start first.
    pub promised: BTreeSet<&'a str>,
    /// Nodes that `steps` write to. Their resource version is spent, so they start a pass later.
    pub written: BTreeSet<&'a str>,
    /// Jobs that no claim accounts for, but that may be upgrading a machine. Each takes a slot.
    pub strays: Vec<&'a Job>,
}

pub(super) struct Holder<'a> {
    pub node: &'a Arc<Node>,
    /// `None` if the node's progress cannot be read.
    pub claim: Option<Claim>,
    pub state: NodeState,
}

impl Holder<'_> {
    pub fn needs_job(&self) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.phase == Phase::Pending)
    }
}

pub(super) fn settle<'a>(rollout: &Rollout<'a>, gates: &Gates) -> Settled<'a> {
    let mut settled = Settled::default();
    // Such a Job may be running although neither it nor, once its node is gone, its claim is seen.
    let in_doubt =
        rollout.context.snapshot.in_doubt.iter().filter(|(_, plan)| *plan == rollout.name);
    settled.steps.extend(in_doubt.map(|(name, _)| {
        Step::from_iter([Effect::ConfirmMissing { name: name.clone(), before: None }])
    }));
    let mut claimed_jobs = BTreeSet::new();
    for node in involved(rollout).into_values() {
        if let Err(problem) = &node.progress {
            settled.hold_unreadable(rollout, node, problem);
            continue;
        }
        let adopted = adopt(rollout, node);
        let adopts_cordon = adopted.as_ref().is_some_and(Adopted::owns_cordon);
        let claim = adopted.map(|it| it.claim).or_else(|| node.claim(&rollout.key).cloned());
        if let Some(claim) = claim {
            claimed_jobs.extend(
                rollout.job_of(&claim, node, &rollout.context.snapshot.jobs).map(|job| &job.name),
            );
            settled.advance(rollout, gates, node, claim, adopts_cordon);
        }
        if !settled.holders.contains_key(node.name.as_str()) && rollout.lists(node) {
            settled.promised.insert(&node.name);
        }
    }
    for job in rollout.open_jobs.iter().filter(|job| !claimed_jobs.contains(&job.name)) {
        settled.sweep(rollout, job);
    }
    settled
}

/// The nodes that have a claim or an open Job, or that the status lists.
fn involved<'a>(rollout: &Rollout<'a>) -> BTreeMap<&'a str, &'a Arc<Node>> {
    let nodes = &rollout.context.snapshot.nodes;
    let with_job = rollout.open_jobs.iter().filter_map(|job| nodes.get(&job.node));
    let by_name = |node: &'a Arc<Node>| (node.name.as_str(), node);
    let mut involved: BTreeMap<_, _> =
        rollout.marked.iter().copied().chain(with_job).map(by_name).collect();

    let mut unexplained: BTreeSet<&str> =
        rollout.plan.iter().flat_map(|plan| &plan.status.applying).map(String::as_str).collect();
    for node in involved.values() {
        unexplained.remove(node.hostname());
    }
    if !unexplained.is_empty() {
        involved.extend(
            nodes.values().filter(|node| unexplained.contains(node.hostname())).map(by_name),
        );
    }
    involved
}

impl<'a> Settled<'a> {
    fn advance(
        &mut self,
        rollout: &Rollout<'a>,
        gates: &Gates,
        node: &'a Arc<Node>,
        claim: Claim,
        adopts_cordon: bool,
    ) {
        let (next, mut effects) = advance(rollout, gates, node, claim);
        let events = Vec::from_iter(announce(node, node.claim(&rollout.key), &next));
        let job_end = job_end(node.claim(&rollout.key), &next);
        let mut change = Change { adopts_cordon, ..Change::default() };
        let standing = rollout.standing(node);
        match next {
            Next::Keep(claim, state) => {
                change.claim = Some(claim.clone());
                self.holders.insert(&node.name, Holder { node, claim: Some(claim), state });
            }
            Next::Done(claim, labels) => {
                change.labels = labels;
                let is_current =
                    rollout.target.as_ref().is_some_and(|target| target.hash == claim.hash);
                self.upgraded.extend(is_current.then_some(node.name.as_str()));
                let afterwards = match standing {
                    Standing::Due | Standing::Done if is_current => Standing::Done,
                    Standing::Done => Standing::Due,
                    other => other,
                };
                self.released.insert(&node.name, afterwards);
            }
            Next::Release => drop(self.released.insert(&node.name, standing)),
        }
        effects.extend(record(node, &rollout.key, change));
        if !effects.is_empty() {
            self.written.insert(&node.name);
            self.steps.push(Step { effects, events, job_end });
        }
    }

    fn hold_unreadable(
        &mut self,
        rollout: &Rollout<'a>,
        node: &'a Arc<Node>,
        problem: &dyn std::error::Error,
    ) {
        let may_be_ours =
            matches!(rollout.standing(node), Standing::Due | Standing::Done) || rollout.lists(node);
        if may_be_ours && rollout.standing(node) != Standing::Disabled {
            let message = format!(
                "The annotation {} on Node {} cannot be read: {problem}. Check the node, then remove it",
                keys::PROGRESS,
                node.name
            );
            let state = NodeState::Waiting(Arc::new(Wait::new("ProgressUnreadable", message)));
            self.holders.insert(&node.name, Holder { node, claim: None, state });
        }
    }

    fn sweep(&mut self, rollout: &Rollout<'a>, job: &'a Job) {
        let node = rollout.context.snapshot.nodes.get(&job.node);
        let own_node = node.filter(|node| job.is_on(node));
        if job.is_busy(node.is_some_and(|node| node.ready)) {
            if !self.holders.contains_key(job.node.as_str()) {
                self.strays.push(job);
            }
            return;
        }
        let keep = own_node.is_some_and(|node| match (rollout.standing(node), &job.state) {
            _ if node.progress.is_err() => true,
            (Standing::Disabled | Standing::PlanDeleted, _) | (_, JobState::Active) => false,
            // It is raised when its node's turn comes.
            (standing, JobState::Paused) => matches!(standing, Standing::Due | Standing::Unknown),
            // Its logs are of use until it expires.
            _ => true,
        });
        if !keep {
            self.steps.extend(Effect::delete(job).map(|delete| Step::from_iter([delete])));
        }
    }
}

fn job_end(before: Option<&Claim>, next: &Next) -> Option<JobEnd> {
    let (Next::Keep(claim, _) | Next::Done(claim, _)) = next else { return None };
    match &claim.phase {
        phase if before.is_some_and(|before| before.phase == *phase) => None,
        Phase::Succeeded { at } => {
            Some(JobEnd { failed: false, duration: Some(*at - claim.since) })
        }
        Phase::Failed(it) => Some(JobEnd {
            failed: true,
            duration: (it.reason == JOB_FAILED).then(|| it.at - claim.since),
        }),
        Phase::Pending | Phase::Running => None,
    }
}

/// The event for a claim's change of phase.
fn announce(node: &Node, before: Option<&Claim>, next: &Next) -> Option<Event> {
    let unchanged = |claim: &Claim| before.is_some_and(|before| before.phase == claim.phase);
    match next {
        Next::Done(claim, _) => Some(Event::normal(
            "JobComplete",
            format!("Node {} is at {}", node.name, claim.version),
        )),
        Next::Keep(claim, _) if unchanged(claim) => None,
        Next::Keep(_, NodeState::Finishing(wait)) => {
            Some(Event::normal("JobCompleteWaiting", wait.to_string()))
        }
        Next::Keep(Claim { phase: Phase::Failed(failure), .. }, _) => {
            Some(Event::warning("JobFailed", failure.message.clone()))
        }
        Next::Keep(..) | Next::Release => None,
    }
}
