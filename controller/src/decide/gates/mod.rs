//! Gates. Each answers: may this node start now, and if not, why and until when?
//!
//! A gate never stops a Job that is running. [`Gates`] holds those whose answer does not depend on
//! who else starts in this pass; `admit` asks the others.

pub(super) mod budget;
mod dependency;
mod exclusive;
pub(super) mod health;
mod pause;
mod placement;
pub(super) mod pool;
pub(super) mod pre_pull;
mod schedule;
mod skew;
pub(super) mod steps;
mod window;

use std::sync::Arc;

use chrono::{DateTime, Utc};

use self::skew::Skew;
use super::{
    Wait,
    admit::Ledger,
    resolve::HELD,
    rollout::{Rollout, Target},
};
use crate::snapshot::Node;

pub(super) struct Gates<'a, 'b> {
    rollout: &'b Rollout<'a>,
    exclusive: exclusive::Rivals<'a>,
    skew: Option<Skew<'b>>,
    /// The first closed gate among those that are the same for all nodes.
    closed: Option<Arc<Wait>>,
    /// When time alone will close one.
    pub open_until: Option<DateTime<Utc>>,
}

impl<'a, 'b> Gates<'a, 'b> {
    pub fn of(rollout: &'b Rollout<'a>, all: &[Rollout<'a>]) -> Self {
        let passed =
            rollout.target.as_ref().map_or(Ok(None), |target| for_all_nodes(rollout, target, all));
        Self {
            rollout,
            exclusive: exclusive::Rivals::of(rollout, all),
            skew: Skew::of(rollout),
            open_until: passed.clone().unwrap_or_default(),
            closed: passed.err().map(Arc::new),
        }
    }

    /// `holds_slot` if the node has a claim and needs a Job again.
    pub fn check(&self, node: &Node, holds_slot: bool, ledger: &Ledger) -> Option<Arc<Wait>> {
        let target = self.rollout.target.as_ref()?;
        self.closed.clone().or_else(|| {
            placement::check(target, node, self.rollout.context.settings)
                .or_else(|| self.skew.as_ref()?.check(node))
                .or_else(|| self.exclusive.check(self.rollout, node, holds_slot, ledger))
                .map(Arc::new)
        })
    }

    /// An outdated Job is better left to finish than deleted with nothing to follow it.
    pub fn may_replace(&self, node: &Node) -> bool {
        let has_slots =
            self.rollout.target.as_ref().is_some_and(|target| target.spec.concurrency > 0);
        has_slots && self.check(node, true, &Ledger::default()).is_none()
    }
}

/// If all are open, the time until which they stay so.
fn for_all_nodes(
    rollout: &Rollout,
    target: &Target,
    all: &[Rollout],
) -> Result<Option<DateTime<Utc>>, Wait> {
    pause::check(target.plan)?;
    rollout.governance.blocked.clone().map_or(Ok(()), Err)?;
    if rollout.resolution.awaiting_channel {
        return Err(Wait::new("NotReady", "Waiting for the channel's answer"));
    }
    if rollout.resolution.reason == HELD {
        return Err(Wait::new(HELD, &rollout.resolution.message));
    }
    let closings = [window::check(target, rollout.context.now)?, schedule::check(rollout)?];
    let server_plan = target.spec.waits_for().filter(|name| *name != rollout.name);
    let orders = rollout.governance.policies.iter().filter_map(|(_, rules)| {
        rules.order.get(..rules.order.iter().position(|name| name == rollout.name)?)
    });
    for name in orders.flatten().map(String::as_str).chain(server_plan) {
        all.iter()
            .filter(|other| other.name == name && other.plan.is_some())
            .try_for_each(|earlier| dependency::check(target, earlier))?;
    }
    Ok(closings.into_iter().flatten().min())
}
