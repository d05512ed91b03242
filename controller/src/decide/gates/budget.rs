//! One limit on unavailable nodes across a policy's Plans.
//!
//! It counts from what is stored, plus the starts of this pass. Another Plan's release counts only
//! once it is written, because that write may yet fail.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::pool::Pool;
use crate::{
    api::progress::Phase,
    decide::{Wait, admit::Ledger, rollout::Rollout, settle::Settled, status::some_of},
    snapshot::Node,
};

pub(in crate::decide) struct Tally<'a, 'b> {
    pool: &'b Pool<'a, 'b>,
    /// By the node's name, or by the Job's if that is all that is known.
    out: BTreeMap<&'a str, Absence<'a>>,
    /// The same for each of thousands of waiting nodes, so they are worked out once.
    zones: OnceCell<BTreeSet<Option<&'a str>>>,
    wait: OnceCell<Arc<Wait>>,
}

struct Absence<'a> {
    /// `None` if the node is unknown.
    zone: Option<&'a str>,
    cause: Cause<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause<'a> {
    AtWork {
        plan: &'a str,
    },
    NotReady,
    /// It is Ready, and has failed or waits for another Job.
    Held {
        plan: &'a str,
    },
    Cordoned,
    Unreadable,
}

impl<'a, 'b> Tally<'a, 'b> {
    pub fn all(
        rollout: &Rollout<'a>,
        pools: &'b [Pool<'a, 'b>],
        settled: &Settled<'a>,
        ledger: &Ledger<'a>,
    ) -> Vec<Self> {
        let tally = |pool| {
            let (out, zones, wait) = Default::default();
            let mut tally = Self { pool, out, zones, wait };
            tally.count(rollout, settled, ledger);
            tally
        };
        pools.iter().filter(|pool| pool.policy.scope.includes(rollout.name)).map(tally).collect()
    }

    fn count(&mut self, rollout: &Rollout<'a>, settled: &Settled<'a>, ledger: &Ledger<'a>) {
        let pool = self.pool;
        for node in &pool.troubled {
            // This Plan's starts come after its releases, and only if those succeed.
            let released =
                settled.released.contains_key(node.name.as_str()).then_some(rollout.key.as_str());
            if let Some(cause) = cause(node, released) {
                self.add(node, cause);
            }
        }
        for &(name, plan) in pool.at_work.iter().chain(&ledger.started) {
            match rollout.context.snapshot.nodes.get(name) {
                Some(node) => self.take(node, plan),
                None if pool.policy.scope.includes(plan) => {
                    self.out.insert(name, Absence { zone: None, cause: Cause::AtWork { plan } });
                }
                None => {}
            }
        }
    }

    pub fn has_zones(&self) -> bool {
        self.pool.budget.topology_key.is_some()
    }

    /// `None` without a topology key. Nodes that lack the label are one zone.
    pub fn zone(&self, node: &'a Node) -> Option<&'a str> {
        Some(node.labels.get(self.pool.budget.topology_key.as_ref()?).unwrap_or_default())
    }

    pub fn take(&mut self, node: &'a Node, plan: &'a str) {
        // A Job can outlast both its node's claim and its node's place in the selector.
        if self.pool.covers(node)
            || (self.pool.budget.nodes.is_none() && self.pool.policy.scope.includes(plan))
        {
            self.add(node, Cause::AtWork { plan });
        }
    }

    fn add(&mut self, node: &'a Node, cause: Cause<'a>) {
        self.out.insert(&node.name, Absence { zone: self.zone(node), cause });
        (self.zones, self.wait) = Default::default();
    }

    pub fn check(&self, node: &'a Node, holds_slot: bool) -> Option<Arc<Wait>> {
        let (own, zone) = (self.out.get(node.name.as_str()), self.zone(node));
        let fits = if holds_slot && own.is_some() {
            // Nodes that have both failed must not keep each other from running again.
            let others = self.out.iter().filter(|(name, it)| {
                **name != node.name && !matches!(it.cause, Cause::Held { .. })
            });
            others.clone().count() < self.pool.limit
                && others.clone().all(|(_, it)| it.zone == zone)
        } else {
            let zones = self.zones.get_or_init(|| self.out.values().map(|it| it.zone).collect());
            self.out.len() + usize::from(own.is_none()) <= self.pool.limit
                && zones.iter().all(|other| *other == zone)
        };
        (!fits && self.pool.covers(node))
            .then(|| self.wait.get_or_init(|| Arc::new(self.explain())).clone())
    }

    fn explain(&self) -> Wait {
        // Without the nodes at work, which would change the message at each hand-over.
        let describe = |(name, absence): (&&str, &Absence)| match absence.cause {
            Cause::AtWork { plan } => format!("Plan {plan} is at work"),
            Cause::NotReady => format!("Node {name} is not Ready"),
            Cause::Held { plan } => format!("Node {name} is held by Plan {plan}"),
            Cause::Cordoned => format!("Node {name} is cordoned"),
            Cause::Unreadable => format!("the progress of Node {name} cannot be read"),
        };
        let causes = Vec::from_iter(self.out.iter().map(describe).collect::<BTreeSet<_>>());
        let causes = if causes.is_empty() {
            String::new()
        } else {
            format!(", and {}", some_of(&causes, ", "))
        };
        let zones = self
            .pool
            .budget
            .topology_key
            .as_ref()
            .map(|key| format!(" within one {key}"))
            .unwrap_or_default();
        let message = format!(
            "The budget of UpgradePolicy {} allows {} unavailable{zones}{causes}",
            self.pool.policy.name, self.pool.limit
        );
        Wait::new("WaitingForBudget", message)
    }
}

/// Why the node is unavailable, once the claim `released` is gone.
fn cause<'a>(node: &'a Node, released: Option<&str>) -> Option<Cause<'a>> {
    let Ok(progress) = &node.progress else { return Some(Cause::Unreadable) };
    let claims = progress.plans.iter().filter(|(key, _)| Some(key.as_str()) != released);
    let plan = |key: &'a String| key.rsplit('/').next().unwrap_or_default();
    let at_work = claims
        .clone()
        .find(|(_, claim)| matches!(claim.phase, Phase::Running | Phase::Succeeded { .. }));
    let held = claims.clone().find(|(_, claim)| node.cordoned || claim.phase != Phase::Pending);
    let stays_cordoned = node.cordoned && !(released.is_some() && progress.cordon);
    match (at_work, held) {
        (Some((key, _)), _) => Some(Cause::AtWork { plan: plan(key) }),
        _ if !node.ready => Some(Cause::NotReady),
        (_, Some((key, _))) => Some(Cause::Held { plan: plan(key) }),
        _ => stays_cordoned.then_some(Cause::Cordoned),
    }
}
