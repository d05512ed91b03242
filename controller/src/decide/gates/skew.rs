//! Kubernetes cannot go back, or skip a minor version.

use std::{cell::RefCell, collections::BTreeMap};

use tidegate_shared::version::Version;

use crate::{
    decide::{Wait, rollout::Rollout},
    snapshot::Node,
};

pub(super) struct Skew<'a> {
    version: &'a str,
    /// By the kubelet's version, of which thousands of nodes have only a few.
    problems: RefCell<BTreeMap<Box<str>, Option<&'static str>>>,
}

impl<'a> Skew<'a> {
    /// `None` if no policy asks for it.
    pub fn of(rollout: &'a Rollout) -> Option<Self> {
        let version = &rollout.target.as_ref()?.version;
        let mut scopes = rollout.governance.policies.iter().flat_map(|(_, rules)| &rules.skew);
        let applies = scopes.any(|scope| scope.includes(rollout.name));
        applies.then(|| Self { version, problems: RefCell::default() })
    }

    pub fn check(&self, node: &Node) -> Option<Wait> {
        let (name, kubelet, version) = (&node.name, &node.kubelet_version, self.version);
        let mut problems = self.problems.borrow_mut();
        let problem = problems.get(kubelet).copied().unwrap_or_else(|| {
            *problems.entry(kubelet.clone()).or_insert(problem(kubelet, version))
        })?;
        Some(Wait::new(
            "VersionSkew",
            format!("Node {name} runs the kubelet {kubelet:.63}, and {version} {problem}"),
        ))
    }
}

fn problem(from: &str, to: &str) -> Option<&'static str> {
    let release =
        |text| Version::parse(text).and_then(|version| Some((version.major_minor()?, version)));
    let Some((((major, minor), from), (line, to))) = release(from).zip(release(to)) else {
        return Some("cannot be compared with that");
    };
    if to < from {
        return Some("is older");
    }
    (line > (major, minor.saturating_add(1))).then_some("is more than one minor version ahead")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_may_stay_or_go_forward_by_one_minor_version() {
        for fine in ["v1.33.5-k3s2", "v1.33.5-k3s10", "v1.33.6-k3s1", "v1.34.0-rc1-k3s1", "1.34.9"]
        {
            assert_eq!(problem("v1.33.5+k3s2", fine), None, "{fine}");
        }
        for (to, why) in [
            ("v1.33.5-k3s1", "older"),
            ("v1.32.9-k3s1", "older"),
            ("v1.35.0-k3s1", "ahead"),
            ("v2.0.0", "ahead"),
            ("20261221", "compared"),
            ("latest", "compared"),
        ] {
            assert!(problem("v1.33.5+k3s2", to).unwrap().contains(why), "{to}");
        }
        assert!(problem("", "v1.34.0").is_some());
    }
}
