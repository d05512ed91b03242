//! What becomes of each write, with the referee looking on.

use serde_json::{Value, json};

use super::{
    cluster::{Cluster, Stage, TrueJob},
    invariants::{Referee, Violation},
};
use crate::{
    api::{
        keys,
        progress::{Claim, Phase},
    },
    decide::Effect,
    snapshot::{Job, Node, Plan, Reply, Snapshot},
    testing::NAMESPACE,
};

/// What the API server replies to a write that succeeds.
pub(super) enum Written {
    Plan(Box<Plan>),
    Node(Node),
    Job(Job),
    Deleted(String),
    Missing(String),
}

/// `None` is a refusal.
pub(super) fn write(
    cluster: &mut Cluster,
    referee: &mut Referee,
    snapshot: &Snapshot,
    plan: &str,
    effect: &Effect,
) -> Result<Option<Written>, Violation> {
    // As in Kubernetes, a write without a resource version is unconditional.
    let is_fresh =
        |sent: u64, stored: Option<u64>| stored.is_some_and(|stored| sent == 0 || sent == stored);
    Ok(match effect {
        Effect::WriteStatus { resource_version, status }
            if is_fresh(*resource_version, cluster.plans.get(plan).map(|it| it.version)) =>
        {
            referee.status_written(plan, &cluster.plans[plan], status)?;
            cluster
                .update_plan(plan, |plan| plan.status = status.clone())
                .map(|plan| Written::Plan(plan.into()))
        }
        Effect::Annotate(annotations)
            if snapshot.plans.get(plan).is_some_and(|seen| {
                is_fresh(seen.resource_version, cluster.plans.get(plan).map(|it| it.version))
            }) =>
        {
            let written = cluster.update_plan(plan, |plan| {
                for (key, value) in annotations {
                    match value {
                        Some(value) => plan.annotations.insert(key.clone(), value.clone()),
                        None => plan.annotations.remove(key),
                    };
                }
            });
            written.map(|plan| Written::Plan(plan.into()))
        }
        Effect::PatchNode(patch)
            if is_fresh(
                patch.resource_version,
                cluster.nodes.get(&patch.name).map(|it| it.version),
            ) =>
        {
            referee.node_patched(cluster, patch)?;
            let (key, uid) = (format!("{NAMESPACE}/{plan}"), cluster.nodes[&patch.name].uid);
            let before = cluster.nodes[&patch.name].progress().plans.remove(&key);
            let stored = &cluster.nodes[&patch.name];
            match before.is_some()
                && (stored.cordon.is_some() || !stored.ready || stored.progress().plans.len() > 1)
            {
                true => cluster.was_out.insert(patch.name.clone()),
                false => cluster.was_out.remove(&patch.name),
            };
            let node = cluster.update_node(&patch.name, |node| {
                node.progress.clone_from(&patch.progress);
                node.labels.extend(patch.labels.clone());
                node.cordon.take_if(|_| patch.uncordon);
            });
            let after = node.as_ref().and_then(|node| node.claim(&key));
            if before.is_none() && after.is_some_and(|claim| !cluster.jobs.contains_key(&claim.job))
            {
                referee.node_claimed(plan, uid);
            }
            if before.is_some_and(|before| is_lost(cluster, snapshot, plan, &before, after))
                && patch.labels.is_empty()
            {
                referee.excuse(plan, uid);
            }
            node.map(Written::Node)
        }
        Effect::CreateJob { name, manifest, before, .. }
            if before.is_none_or(|closes| cluster.now < closes)
                && !cluster.jobs.contains_key(name) =>
        {
            let job = true_job(cluster, manifest);
            referee.job_created(cluster, &job)?;
            cluster.jobs.insert(name.clone(), job);
            cluster.update_job(name, Stage::Preparing).map(Written::Job)
        }
        Effect::DeleteJob { name, resource_version, .. }
            if is_fresh(*resource_version, cluster.jobs.get(name).map(|it| it.version)) =>
        {
            referee.job_deleted(name, &cluster.jobs[name])?;
            cluster.delete_job(name);
            Some(Written::Deleted(name.clone()))
        }
        Effect::ConfirmMissing { name, before }
            if before.is_none_or(|at| cluster.now < at) && !cluster.jobs.contains_key(name) =>
        {
            Some(Written::Missing(name.clone()))
        }
        _ => None,
    })
}

/// Whether a Job expired unseen and is treated as failed, so that it runs again only on request or
/// because the Plan has changed.
fn is_lost(
    cluster: &Cluster,
    snapshot: &Snapshot,
    plan: &str,
    before: &Claim,
    after: Option<&Claim>,
) -> bool {
    let expired = !cluster.jobs.contains_key(&before.job)
        && (cluster.now - before.since).num_seconds() >= before.ttl_seconds.into();
    let edited = snapshot.plans.get(plan).is_none_or(|plan| plan.fingerprint != before.spec);
    let channel_moved = snapshot.answers.get(plan).is_some_and(|answer| matches!(&answer.reply, Reply::Version { version, .. } if *version > before.version));
    let released_since =
        snapshot.plans.get(plan).is_some_and(|plan| plan.status.latest_hash != before.hash);
    before.phase == Phase::Running
        && expired
        && match after.map(|claim| &claim.phase) {
            Some(Phase::Pending) => edited || channel_moved || released_since,
            Some(Phase::Running | Phase::Succeeded { .. }) => false,
            Some(Phase::Failed(_)) | None => true,
        }
}

fn true_job(cluster: &mut Cluster, manifest: &Value) -> TrueJob {
    let (metadata, spec) = (&manifest["metadata"], &manifest["spec"]);
    let label = |key: &str| metadata["labels"][key].as_str().unwrap().to_owned();
    let mut first = spec["template"]["spec"]["initContainers"].as_array().into_iter().flatten();
    let cordons = first.any(|container| container["name"] == "cordon");
    let pod = json!({"initContainers": Vec::from_iter(cordons.then(|| json!({"name": "cordon"})))});
    TrueJob {
        version: 0,
        uid: cluster.next_number(),
        created: cluster.now,
        manifest: json!({"metadata": metadata, "spec": {"ttlSecondsAfterFinished": spec["ttlSecondsAfterFinished"], "template": {"spec": pod}}}),
        plan: label(keys::PLAN),
        node: label(keys::NODE),
        node_uid: metadata["annotations"][keys::NODE_UID].as_str().unwrap().parse().unwrap(),
        hash: label(&keys::hash_label(&label(keys::PLAN))),
        exclusive: label(keys::EXCLUSIVE) == "true",
        stage: Stage::Preparing,
        cordons,
    }
}
