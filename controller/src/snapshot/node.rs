//! The little that decisions need of a Node.

use std::fmt;

use chrono::{DateTime, Utc};
use k8s_openapi::{api::core::v1, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::Deserialize;

use super::{Labels, metadata};
use crate::api::{
    keys,
    progress::{Claim, Progress},
    stored::{self, Unreadable},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub name: String,
    pub uid: String,
    pub resource_version: u64,
    pub created: DateTime<Utc>,
    pub labels: Labels,
    pub cordoned: bool,
    pub ready: bool,
    /// When it last became Ready, or ceased to be.
    pub ready_since: Option<DateTime<Utc>>,
    pub boot_id: Box<str>,
    pub kubelet_version: Box<str>,
    pub taints: Box<[Taint]>,
    pub progress: Result<Progress, Unreadable>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Node {
    pub fn hostname(&self) -> &str {
        self.labels.get(keys::HOSTNAME).unwrap_or(&self.name)
    }

    pub fn is_windows(&self) -> bool {
        self.labels.is_windows()
    }

    /// Whether it has a claim, or a progress that cannot be read.
    pub fn is_marked(&self) -> bool {
        !self.progress.as_ref().is_ok_and(|progress| progress.plans.is_empty())
    }

    /// Every Plan's claim, by `<namespace>/<plan>`.
    pub fn claims(&self) -> impl Iterator<Item = (&String, &Claim)> {
        self.progress.iter().flat_map(|progress| &progress.plans)
    }

    pub fn claim(&self, key: &str) -> Option<&Claim> {
        self.progress.as_ref().ok()?.plans.get(key)
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(out, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

/// A Node as the API server sends it. The rest, above all `status.images`, is skipped unread.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = v1::Node)]
pub(crate) struct WireNode {
    #[serde(deserialize_with = "metadata::slim")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: WireSpec,
    #[serde(default)]
    status: WireStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct WireSpec {
    unschedulable: bool,
    taints: Box<[Taint]>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireStatus {
    conditions: Vec<WireCondition>,
    node_info: WireInfo,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireInfo {
    #[serde(rename = "bootID")]
    boot_id: Box<str>,
    kubelet_version: Box<str>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireCondition {
    r#type: String,
    status: String,
    last_transition_time: Option<DateTime<Utc>>,
}

impl From<WireNode> for Node {
    fn from(WireNode { metadata: meta, spec, status }: WireNode) -> Self {
        let readiness = status.conditions.iter().find(|it| it.r#type == "Ready");
        Self {
            resource_version: metadata::resource_version(&meta),
            created: metadata::created(&meta),
            progress: metadata::annotation(&meta, keys::PROGRESS)
                .map_or(Ok(Progress::default()), stored::read),
            labels: meta.labels.as_ref().map(Labels::from).unwrap_or_default(),
            cordoned: spec.unschedulable,
            ready: readiness.is_some_and(|it| it.status == "True"),
            ready_since: readiness.and_then(|it| it.last_transition_time),
            boot_id: status.node_info.boot_id,
            kubelet_version: status.node_info.kubelet_version,
            taints: spec.taints,
            name: meta.name.unwrap_or_default(),
            uid: meta.uid.unwrap_or_default(),
        }
    }
}
