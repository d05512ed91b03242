//! `explain`: one node, from the point of view of each Plan.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{
    Error, Exit, Outcome,
    cluster::Session,
    diagnose,
    output::{self, Format, coloured, plain},
    status::{NodeView, PlanView},
};
use crate::{api::keys, decide::PlanDecision, snapshot::Node};

#[derive(Serialize)]
struct Explanation {
    node: String,
    ready: bool,
    /// `none`, `ours` or `other`.
    cordon: &'static str,
    plans: Vec<Standing>,
}

#[derive(Serialize)]
struct Standing {
    plan: String,
    state: &'static str,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<DateTime<Utc>>,
    /// What the Job's pods, and whatever is in their way, add to the reason.
    details: Vec<String>,
}

pub(super) async fn show(session: &Session, name: &str, format: Option<Format>) -> Outcome {
    let nodes = &session.snapshot.nodes;
    let node = nodes.get(name).or_else(|| nodes.values().find(|node| node.hostname() == name));
    let node = node.ok_or_else(|| Error::Cannot(format!("there is no Node {name}")))?;
    let mut plans = Vec::new();
    for decided in session.decide().plans {
        plans.push(standing(session, &decided, node).await);
    }
    let cordon = match (node.cordoned, node.progress.as_ref().is_ok_and(|progress| progress.cordon))
    {
        (false, _) => "none",
        (true, true) => "ours",
        (true, false) => "other",
    };
    let explanation = Explanation { node: node.name.clone(), ready: node.ready, cordon, plans };
    output::emit(format, &explanation, |it| text(session, it))?;
    Ok(Exit::Fine)
}

async fn standing(session: &Session, decided: &PlanDecision, node: &Node) -> Standing {
    let plan = decided.name.clone();
    let Some(report) = decided.nodes.iter().find(|report| report.node.name == node.name) else {
        let (state, reason) = why_not_listed(session, decided, node);
        return Standing { plan, state, reason, until: None, details: Vec::new() };
    };
    let NodeView { state, reason, until, .. } = NodeView::of(session, decided, report);
    let details = match node.claim(&format!("{}/{plan}", session.settings.namespace)) {
        Some(claim) if state == "running" || report.state.has_failed() => {
            diagnose::job(session, &plan, &claim.job, node).await
        }
        _ if state == "queued" && !decided.status.applying.is_empty() => {
            vec![format!("The slots are taken by {}", decided.status.applying.join(", "))]
        }
        _ => Vec::new(),
    };
    Standing { plan, state, reason, until, details }
}

fn why_not_listed(
    session: &Session,
    decided: &PlanDecision,
    node: &Node,
) -> (&'static str, String) {
    let spec = session.snapshot.plans.get(&decided.name).and_then(|plan| plan.spec.as_ref().ok());
    let reason = match spec.map(|spec| {
        spec.node_selector.as_ref().map(|selector| selector.first_mismatch(&node.labels))
    }) {
        Some(None) => "The Plan has no nodeSelector, and so selects no node".to_owned(),
        Some(Some(Some(term))) => match node.labels.get(term.key()) {
            Some(value) => {
                format!("The selector wants {term}, and the node has {}={value}", term.key())
            }
            None => format!("The selector wants {term}, and the node has no such label"),
        },
        Some(Some(None)) if !node.labels.has_hostname() => {
            format!("The node lacks the label {}", keys::HOSTNAME)
        }
        _ => {
            let view = PlanView::of(session, decided);
            return ("waiting", view.notes.into_iter().next().unwrap_or(view.message));
        }
    };
    ("not selected", reason)
}

fn text(session: &Session, explanation: &Explanation) -> String {
    let cordon = match explanation.cordon {
        "ours" => ", and cordoned for an upgrade",
        "other" => ", and has a cordon that is not ours to undo",
        _ => "",
    };
    let mut text = format!(
        "Node {} is {}{cordon}.\n",
        explanation.node,
        if explanation.ready { "Ready" } else { "not Ready" }
    );
    for Standing { plan, state, reason, details, .. } in &explanation.plans {
        text += &format!("\nPlan {plan}: {}\n", coloured(state));
        for line in [reason].into_iter().chain(details).flat_map(|detail| detail.lines()) {
            text += &format!("  {}\n", plain(line));
        }
    }
    if explanation.plans.is_empty() {
        text += &session.no_plans();
    }
    text.trim_end().to_owned()
}
