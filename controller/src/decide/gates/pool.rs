//! The nodes that a policy's budget covers. They are the same for each of its Plans.

use std::sync::Arc;

use crate::{
    decide::{Context, rollout::Rollout},
    policy::Budget,
    snapshot::{JobState, Node, Policy},
};

pub(in crate::decide) struct Pool<'a, 'b> {
    pub policy: &'a Policy,
    pub budget: &'a Budget,
    governed: Vec<&'b Rollout<'a>>,
    pub limit: usize,
    /// Those of its nodes that may be unavailable.
    pub troubled: Vec<&'a Node>,
    /// Each Job of any Plan that may be at work: its node's name, or else its own, and its Plan.
    pub at_work: Vec<(&'a str, &'a str)>,
}

impl<'a, 'b> Pool<'a, 'b> {
    /// One for each valid policy with a budget, in the order of the policies.
    pub fn all(context: Context<'a>, all: &'b [Rollout<'a>]) -> Vec<Self> {
        let budgets = context.reviews.iter().filter_map(|review| {
            Some((review.policy, review.rules.as_ref().ok()?.budget.as_ref()?))
        });
        let pool = |(policy, budget): (&'a Policy, &'a Budget)| {
            let governed = all.iter().filter(|it| policy.scope.includes(it.name)).collect();
            let at_work = jobs_at_work(context, all);
            let mut pool =
                Self { policy, budget, governed, limit: 0, troubled: Vec::new(), at_work };
            pool.survey(context);
            pool
        };
        budgets.map(pool).collect()
    }

    fn survey(&mut self, context: Context<'a>) {
        // Unless the budget has a selector, what a Plan selects is covered, with no need to match it again.
        let plans = self.governed.iter().filter(|_| self.budget.nodes.is_none());
        let mut selections: Vec<_> = plans.map(|plan| plan.selected.iter().peekable()).collect();
        let mut size = 0;
        for node in context.snapshot.nodes.values() {
            let mut is_selected = false;
            for selection in &mut selections {
                is_selected |= selection.next_if(|(next, _)| Arc::ptr_eq(next, node)).is_some();
            }
            if is_selected || self.covers(node) {
                size += 1;
                self.troubled.extend((!is_well(node) || node.is_marked()).then_some(node.as_ref()));
            }
        }
        self.limit = self.budget.max_unavailable.of(size);
    }

    pub fn covers(&self, node: &Node) -> bool {
        let is_its = |rollout: &&Rollout| {
            let selector =
                rollout.plan.and_then(|plan| plan.spec.as_ref().ok()?.node_selector.as_ref());
            // An invalid Plan may select any node.
            let selects = selector.map_or(
                rollout.plan.is_some_and(|plan| plan.spec.is_err()) && !is_well(node),
                |it| it.matches(&node.labels),
            );
            selects || node.claim(&rollout.key).is_some()
        };
        self.budget.nodes.as_ref().map_or_else(
            || self.governed.iter().any(is_its),
            |selector| selector.matches(&node.labels),
        )
    }
}

fn is_well(node: &Node) -> bool {
    node.ready && !node.cordoned
}

fn jobs_at_work<'a>(context: Context<'a>, all: &[Rollout<'a>]) -> Vec<(&'a str, &'a str)> {
    let jobs = all
        .iter()
        .flat_map(|rollout| &rollout.open_jobs)
        .filter(|job| job.state == JobState::Active || job.is_busy(false))
        .map(|job| (job.node.as_str(), job.plan.as_str()));
    let is_claimed = |job: &str| {
        all.iter()
            .flat_map(|rollout| rollout.marked.iter().filter_map(|node| node.claim(&rollout.key)))
            .any(|claim| claim.job == job)
    };
    let in_doubt = context.snapshot.in_doubt.iter().filter(|(job, _)| !is_claimed(job));
    jobs.chain(in_doubt.map(|(job, plan)| (job.as_str(), plan.as_str()))).collect()
}
