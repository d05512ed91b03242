//! `cargo scale`: what the controller costs in a large cluster. `docs/performance.md` has the method.

mod fleet;
mod gauges;

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use clap::Parser;
use serde_json::{Value, json};
use tidegate_tests::{
    api::condition, audit::Request, install, kubelets::Stage, repository, testbed::Testbed,
};

const HAND_OVERS: usize = 30;
const REST: Duration = Duration::from_secs(20);

/// Measures the controller against a real control plane with many Nodes.
#[derive(Parser)]
#[command(name = "cargo scale", bin_name = "cargo scale")]
struct Flags {
    /// The cluster sizes
    #[arg(default_values_t = [500, 5000])]
    nodes: Vec<usize>,
    /// Under an UpgradePolicy
    #[arg(long)]
    policy: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    ensure!(!cfg!(debug_assertions), "figures from a debug build mean nothing; run `cargo scale`");
    let Flags { nodes, policy } = Flags::parse();
    for size in nodes {
        println!("{size} Nodes");
        measure(size, policy).await?;
    }
    Ok(())
}

async fn measure(size: usize, with_policy: bool) -> Result<()> {
    let mut bed = Testbed::alone(&[], Stage::Succeeded).await;
    fleet::create(&bed, size, HAND_OVERS + 1).await?;
    if with_policy {
        install::crd(&bed.plane, &repository("deploy/policy-crd.yaml")).await?;
        bed.add_policy("limits", policy(&bed.node_name(&fleet::short_name(0)))).await;
    }
    let policies = with_policy.to_string();
    let settings = [
        ("CONTROLLER_LEADER_ELECT", "true"),
        ("CONTROLLER_DEBUG", "false"),
        ("CONTROLLER_POLICIES", &policies),
    ];
    bed.start_controller(&settings).await;
    until_ready(&mut bed).await?;
    let controller = bed.controller().process.id();

    // Both Plans stay in place, so each measure includes the cost of looking at every Node.
    bed.add_plan("whole", json!({"concurrency": 0, "version": "v1.34.4"})).await;
    let since = Utc::now();
    let canaries = json!({"matchLabels": {"canary": "true"}});
    bed.add_plan("serial", json!({"nodeSelector": canaries, "version": "v1.34.4"})).await;
    until_complete(&bed, "serial").await?;
    let (hand_over, writing) = gauges::hand_overs(&bed.plane.audited_requests()?)?;
    println!(
        "  completion to next Job, median:  {hand_over:.1} ms, of which the API server's writes: {writing:.1} ms"
    );
    println!(
        "  requests per node, concurrency 1:  {:.2}",
        work(&bed, since) as f64 / (HAND_OVERS + 1) as f64
    );

    let since = Utc::now();
    let heartbeats = fleet::beat(&bed, size, REST).await?;
    println!(
        "  requests at rest:  {}, in {REST:?} with {heartbeats} heartbeats",
        work(&bed, since)
    );

    let (since, cpu) = (Utc::now(), gauges::cpu_time(controller)?);
    bed.edit_plan("whole", json!({"concurrency": 50, "version": "v1.34.5"})).await;
    while bed.kubelets.history().upgrades.len() < size + HAND_OVERS {
        bed.controller().process.ensure_running()?;
        ensure!((Utc::now() - since).num_minutes() < 60, "the rollout is stuck");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    until_complete(&bed, "whole").await?;
    let (history, cpu) = (bed.kubelets.history(), gauges::cpu_time(controller)? - cpu);
    ensure!(
        history.upgrades.len() == size + HAND_OVERS + 1 && history.peak <= 50,
        "the rollout was wrong"
    );
    println!("  requests per node, concurrency 50:  {:.2}", work(&bed, since) as f64 / size as f64);
    println!(
        "  CPU time per node, concurrency 50:  {:.2} ms, in a rollout of {} s",
        cpu.as_secs_f64() * 1e3 / size as f64,
        (Utc::now() - since).num_seconds()
    );
    println!("  peak memory:  {:.1} MiB", gauges::peak_memory_mib(controller)?);

    bed.start_controller(&settings[1..]).await;
    until_ready(&mut bed).await?;
    println!(
        "  peak memory of a restart among the finished Jobs:  {:.1} MiB",
        gauges::peak_memory_mib(bed.controller().process.id())?
    );
    Ok(())
}

/// Gates that are all asked for each node, and never close for long.
fn policy(node: &str) -> Value {
    let resource = json!({"apiVersion": "v1", "kind": "Node", "name": node});
    json!({
        "budget": {"maxUnavailable": "10%", "topologyKey": "topology.kubernetes.io/zone"},
        "steps": [{"nodes": 1}, {"nodes": "25%"}],
        "health": [{"name": "first", "resource": resource, "expr": "has(object.status)"}],
        "windows": [{"start": "0:00", "duration": "48h"}],
        "freezes": [{"from": "2020-01-01", "to": "2020-01-02"}],
        "kubernetesSkew": {"plans": ["serial", "whole"]},
        "retry": {"attempts": 1},
    })
}

/// The first listing of the Nodes is then over, and does not count as a rollout's requests.
async fn until_ready(bed: &mut Testbed) -> Result<()> {
    let is_ready =
        async || Ok(bed.controller().get("/readyz").await?.status().is_success().then_some(()));
    tidegate_tests::eventually("the controller", is_ready).await
}

async fn until_complete(bed: &Testbed, plan: &str) -> Result<()> {
    let path = bed.path("plans", plan);
    let is_complete = async || {
        Ok((condition(&bed.api.get(&path).await?, "Complete")["status"] == "True").then_some(()))
    };
    tidegate_tests::eventually("the rollout", is_complete).await
}

/// Requests since a time, events and the Lease aside.
fn work(bed: &Testbed, since: DateTime<Utc>) -> usize {
    let counts = |request: &&Request| !matches!(&*request.resource, "events" | "leases");
    bed.requests().iter().filter(counts).filter(|request| request.received >= since).count()
}
