//! Claims for work that has none: what Rancher's controller left in the middle of a rollout.

use super::{
    advance::{JOB_FAILED, failure, lost},
    rollout::{Rollout, Standing},
};
use crate::{
    api::{
        plan::COMPLETE,
        progress::{Claim, Phase},
    },
    job,
    snapshot::{Job, JobState, Node},
};

pub(super) struct Adopted {
    /// The claim that the node should have had. Its Job's outcome is left to the usual path.
    pub claim: Claim,
    /// Our own finished work lacks a claim only because its node was released.
    was_released: bool,
}

impl Adopted {
    /// A release undid our cordon, so one that is there now is somebody else's.
    pub fn owns_cordon(&self) -> bool {
        self.claim.cordons && !self.was_released
    }
}

pub(super) fn adopt(rollout: &Rollout, node: &Node) -> Option<Adopted> {
    if let Some(claim) = node.claim(&rollout.key) {
        if rollout.job_of(claim, node, &rollout.context.snapshot.jobs).is_some() {
            return None;
        }
        // The claim is from before the other controller had the cluster for a while.
        let mut jobs = rollout.open_jobs.iter();
        let active =
            jobs.find(|job| job.state == JobState::Active && !job.deleting && job.is_on(node))?;
        return Some(Adopted { claim: claim_for(rollout, active, node), was_released: false });
    }
    let stored_hash = rollout.plan.map(|plan| &plan.status.latest_hash);
    let newest = rollout.jobs_for(node).filter(|job| job.is_on(node)).max_by_key(|job| {
        (job.state == JobState::Active, job.created, Some(&job.hash) == stored_hash)
    });
    let Some(job) = newest else { return expired_failure(rollout, node) };

    let applied = node.labels.get(&rollout.label) == Some(&job.hash);
    let is_current = Some(&job.hash) == stored_hash;
    let unfinished_business = match job.state {
        JobState::Active => true,
        // Any other completion has been acted on, and must not write its hash back.
        JobState::Complete { .. } => !applied && is_current && rollout.lists(node),
        JobState::Failed { .. } => {
            rollout.lists(node) || (is_current && rollout.standing(node) == Standing::Due)
        }
        JobState::Paused | JobState::Abandoned => false,
    };
    let was_released = job.is_finished() && job.node_uid.is_some();
    (unfinished_business && !job.deleting)
        .then(|| Adopted { claim: claim_for(rollout, job, node), was_released })
}

pub(super) fn claim_for(rollout: &Rollout, job: &Job, node: &Node) -> Claim {
    Claim {
        phase: Phase::Running,
        job: job.name.clone(),
        version: job.version.clone(),
        hash: job.hash.clone(),
        spec: rollout.plan.map(|plan| plan.fingerprint.clone()).unwrap_or_default(),
        since: job.created,
        ttl_seconds: job.ttl_seconds,
        cordons: job.cordons,
        exclusive: job.exclusive,
        retries: 0,
        // A Job that is adopted may have had its reboot already.
        reboot: rollout
            .governance
            .reboot_of(node)
            .filter(|_| job.state == JobState::Paused || node.ready_since <= Some(job.created)),
    }
}

/// A failure whose Job has expired lives on only in the Plan's status.
fn expired_failure(rollout: &Rollout, node: &Node) -> Option<Adopted> {
    let target = rollout.target.as_ref()?;
    let status = &target.plan.status;
    let failed = status.condition(COMPLETE).filter(|condition| condition.reason == JOB_FAILED)?;
    let at = failed.last_update_time.parse().unwrap_or(rollout.context.now);
    // Either way, the failure was that of an earlier node of this name.
    let is_another = node.created > at || rollout.jobs_for(node).next().is_some();
    if is_another || !rollout.lists(node) || rollout.standing(node) != Standing::Due {
        return None;
    }
    let job = job::name::of_job(rollout.name, &node.name, &status.latest_hash);
    let phase = if failed.message.contains(&format!(" failed on Node {}: ", node.name)) {
        Phase::Failed(failure(rollout, at, JOB_FAILED, failed.message.clone()))
    } else if rollout.marked.is_empty() {
        // The condition names one node only, and others may have failed before it.
        lost(rollout, &job, node)
    } else {
        return None;
    };
    // The status is our own, and lags behind a release, if we have recorded its revision.
    let mut recorded = target.plan.history.iter().filter_map(|history| history.revisions.last());
    let was_released = recorded.any(|revision| revision.hash == status.latest_hash);
    let claim = Claim {
        phase,
        job,
        version: status.latest_version.clone(),
        hash: status.latest_hash.clone(),
        spec: target.plan.fingerprint.clone(),
        since: at,
        ttl_seconds: 0,
        cordons: target.spec.cordons(),
        exclusive: target.spec.raw.exclusive,
        retries: 0,
        reboot: None,
    };
    Some(Adopted { claim, was_released })
}
