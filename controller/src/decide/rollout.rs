//! One Plan as it stands in the snapshot: what it applies, and to which nodes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Context,
    governance::Governance,
    resolve::{Resolution, resolve},
    revisions,
};
use crate::{
    api::{keys, progress::Claim},
    snapshot::{Job, JobState, Node, Plan},
    spec::{Invalid, Spec, hash::latest_hash},
};

pub(super) struct Rollout<'a> {
    pub context: Context<'a>,
    pub name: &'a str,
    /// Its key among a node's claims.
    pub key: String,
    /// Its label on nodes.
    pub label: String,
    /// `None` once it is deleted.
    pub plan: Option<&'a Plan>,
    pub invalid: Option<Invalid>,
    pub governance: Governance<'a>,
    pub resolution: Resolution,
    /// `None` unless the Plan is valid and has a version.
    pub target: Option<Target<'a>>,
    /// By name.
    pub selected: Vec<(&'a Arc<Node>, Standing)>,
    /// How many of those are not disabled.
    pub desired: usize,
    /// Nodes with a claim of this Plan, or with a progress that cannot be read.
    pub marked: Vec<&'a Arc<Node>>,
    /// Its Jobs that have not completed. Of a deleted Plan, all.
    pub open_jobs: Vec<&'a Job>,
}

pub(super) struct Target<'a> {
    pub plan: &'a Plan,
    pub spec: &'a Spec,
    pub version: String,
    pub hash: String,
    pub revision: u64,
}

impl Target<'_> {
    /// Whether the claim's Job was made for another hash or spec.
    pub fn outdates(&self, claim: &Claim) -> bool {
        self.hash != claim.hash || self.plan.fingerprint != claim.spec
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Due,
    Done,
    Disabled,
    NotSelected,
    /// The Plan is invalid or has no version.
    Unknown,
    PlanDeleted,
}

impl<'a> Rollout<'a> {
    pub fn survey_all(context: Context<'a>) -> Vec<Self> {
        let Context { snapshot, settings, .. } = context;
        let marked = Vec::from_iter(snapshot.nodes.values().filter(|node| node.is_marked()));
        let mut open_jobs: BTreeMap<&str, Vec<&Job>> = BTreeMap::new();
        for job in snapshot.jobs.values().filter(|job| !job.plan.is_empty()) {
            if !matches!(job.state, JobState::Complete { .. })
                || !snapshot.plans.contains_key(&job.plan)
            {
                open_jobs.entry(&job.plan).or_default().push(job);
            }
        }
        let prefix = format!("{}/", settings.namespace);
        let claiming = marked
            .iter()
            .flat_map(|node| node.claims())
            .filter_map(|(key, _)| key.strip_prefix(&prefix));
        let names: BTreeSet<&str> = snapshot
            .plans
            .keys()
            .map(String::as_str)
            .chain(open_jobs.keys().copied())
            .chain(claiming)
            .chain(snapshot.in_doubt.values().map(String::as_str))
            .collect();
        let mut all: Vec<Self> = names
            .into_iter()
            .map(|name| {
                Self::survey(context, name, &marked, open_jobs.remove(name).unwrap_or_default())
            })
            .collect();
        // One walk for all Plans, because fetching a node's labels costs more than matching them.
        for node in snapshot.nodes.values() {
            all.iter_mut().for_each(|rollout| rollout.select(node));
        }
        all
    }

    fn survey(
        context: Context<'a>,
        name: &'a str,
        marked: &[&'a Arc<Node>],
        open_jobs: Vec<&'a Job>,
    ) -> Self {
        let plan = context.snapshot.live_plan(name);
        let key = format!("{}/{name}", context.settings.namespace);
        let (invalid, (resolution, target)) = match plan.map(|plan| aim(context, plan)).transpose()
        {
            Ok(aimed) => (None, aimed.unwrap_or_default()),
            Err(invalid) => (Some(invalid), Default::default()),
        };
        Self {
            marked: marked
                .iter()
                .copied()
                .filter(|node| node.progress.is_err() || node.claim(&key).is_some())
                .collect(),
            label: keys::hash_label(name),
            selected: Vec::new(),
            desired: 0,
            governance: Governance::of(context, name),
            context,
            name,
            key,
            plan,
            invalid,
            resolution,
            target,
            open_jobs,
        }
    }

    fn select(&mut self, node: &'a Arc<Node>) {
        if let Some(standing) = self.if_selected(node) {
            self.selected.push((node, standing));
            self.desired += usize::from(standing != Standing::Disabled);
        }
    }

    pub fn standing(&self, node: &Node) -> Standing {
        match (self.plan, &self.target) {
            _ if node.labels.get(&self.label) == Some(keys::DISABLED) => Standing::Disabled,
            (None, _) => Standing::PlanDeleted,
            (_, None) => Standing::Unknown,
            _ => self.if_selected(node).unwrap_or(Standing::NotSelected),
        }
    }

    fn if_selected(&self, node: &Node) -> Option<Standing> {
        let target = self.target.as_ref()?;
        let selected =
            target.spec.node_selector.as_ref()?.matches(&node.labels) && node.labels.has_hostname();
        selected.then(|| match node.labels.get(&self.label) {
            Some(keys::DISABLED) => Standing::Disabled,
            Some(hash) if hash == target.hash => Standing::Done,
            _ => Standing::Due,
        })
    }

    /// Whether the stored `status.applying` lists the node.
    pub fn lists(&self, node: &Node) -> bool {
        self.plan.is_some_and(|plan| {
            plan.status.applying.iter().any(|hostname| hostname == node.hostname())
        })
    }

    /// Every Job of this Plan for a node of that name. It reads all Jobs, so use it sparingly.
    pub fn jobs_for(&self, node: &Node) -> impl Iterator<Item = &'a Job> {
        let jobs = self.context.snapshot.jobs.values().map(Arc::as_ref);
        jobs.filter(move |job| job.node == node.name && job.plan == self.name)
    }

    /// The claim's Job among `jobs`. The name alone does not tell: shortened names can collide.
    pub fn job_of(
        &self,
        claim: &Claim,
        node: &Node,
        jobs: &'a BTreeMap<String, Arc<Job>>,
    ) -> Option<&'a Job> {
        let job = jobs.get(&claim.job)?;
        (job.plan == self.name && job.hash == claim.hash && job.is_on(node)).then_some(job)
    }
}

fn aim<'a>(
    context: Context<'a>,
    plan: &'a Plan,
) -> Result<(Resolution, Option<Target<'a>>), Invalid> {
    let spec = plan.spec.as_ref().map_err(Clone::clone)?;
    let resolution = resolve(plan, spec, context.snapshot.answers.get(&plan.name));
    // Without a version too, so that a missing Secret or a bad label is reported at once.
    let version = resolution.version.as_deref().unwrap_or("0");
    let hash = latest_hash(plan, spec, version, context.snapshot)?;
    spec.completion.labels(version, &hash)?;
    let target = resolution.version.clone().map(|version| Target {
        plan,
        spec,
        version,
        revision: revisions::number(plan, &hash),
        hash,
    });
    Ok((resolution, target))
}
