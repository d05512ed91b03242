//! A rollout while the controller, the API server or the path between them fails.

use std::time::Duration;

use chrono::Utc;
use tidegate_tests::fault_proxy::{FaultProxy, Weather};

use crate::prelude::*;

const PROGRESS: &str = "tidegate.dev/progress";
const NODES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

/// Each node was upgraded exactly once, two at a time at most, and nothing of ours is left on it.
async fn assert_flawless(bed: &Testbed, nodes: &[&str]) {
    let view = bed.until(|view| view.is_complete("os", "v1")).await;
    let mut upgrades = bed.upgrades();
    upgrades.sort();
    assert_eq!(upgrades, nodes.iter().map(|node| format!("{node}@v1")).collect::<Vec<_>>());
    assert!(bed.kubelets.history().peak <= 2);
    for node in nodes {
        assert!(
            view.is_done("os", node) && !view.is_cordoned(node) && !view.has_progress(node),
            "{view}"
        );
    }
}

async fn behind_proxy(bed: &mut Testbed) -> FaultProxy {
    let proxy = FaultProxy::start(&bed.plane).await.unwrap();
    bed.start_controller(&[("CONTROLLER_MASTER_URL", &proxy.url)]).await;
    proxy
}

#[tokio::test]
async fn kill_9_at_random_moments_upgrades_no_node_twice() {
    let mut bed = Testbed::new(&NODES, Succeeded).await;
    bed.add_plan("os", json!({"concurrency": 2})).await;
    let (mut dice, mut kills) = (fastrand::Rng::with_seed(9), 0);
    while !bed.view().await.is_complete("os", "v1") {
        bed.start_controller(&[]).await;
        // Each write is logged just before it is sent, so this aims at the gaps between them.
        let (writes, log_length) = (dice.usize(1..5), |bed: &mut Testbed| {
            bed.controller().process.log().matches("effect=").count()
        });
        let began = std::time::Instant::now();
        while log_length(&mut bed) < writes && began.elapsed() < Duration::from_millis(1500) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        tokio::time::sleep(Duration::from_millis(dice.u64(0..15))).await;
        bed.controller = None;
        kills += 1;
        assert!(kills < 200, "no progress");
    }
    assert!(kills >= 5, "only {kills} kills");
    assert_flawless(&bed, &NODES).await;
}

#[tokio::test]
async fn the_rollout_goes_on_after_the_api_server_was_away() {
    let mut bed = Testbed::alone(&NODES[..4], Upgrading).await;
    bed.start_controller(&[]).await;
    bed.until_plans_are_served().await;
    bed.add_plan("os", json!({"concurrency": 2})).await;
    bed.until(|view| view.is_upgrading("os", "a") && view.is_upgrading("os", "b")).await;

    bed.plane.kill_api_server().await;
    bed.kubelets.allow_all(Succeeded);
    let controller = bed.controller();
    eventually("unreadiness", async || {
        Ok((controller.get("/readyz").await?.status() == 503).then_some(()))
    })
    .await
    .unwrap();
    assert_eq!(controller.get("/healthz").await.unwrap().status(), 200);
    bed.plane.start_api_server().await.unwrap();
    bed.until_plans_are_served().await;
    assert_flawless(&bed, &NODES[..4]).await;

    // So does a controller that starts while it is away.
    bed.plane.kill_api_server().await;
    bed.start_controller(&[]).await;
    bed.controller().process.logs("cannot start yet").await.unwrap();
    bed.plane.start_api_server().await.unwrap();
    bed.until_plans_are_served().await;
    bed.add_node("e", json!({})).await;
    bed.until(|view| view.is_done("os", "e")).await;
}

#[tokio::test]
async fn what_happened_behind_an_expired_watch_is_caught_up_with() {
    let mut bed = Testbed::new(&NODES[..4], Upgrading).await;
    let proxy = behind_proxy(&mut bed).await;
    bed.add_plan("os", json!({"concurrency": 2})).await;
    bed.until(|view| view.is_upgrading("os", "a") && view.is_upgrading("os", "b")).await;

    proxy.set(Weather::NoWatches);
    bed.kubelets.allow_all(Succeeded);
    bed.api.delete(&bed.node_path("d")).await.unwrap();
    let view =
        bed.until(|view| view.jobs.iter().all(|job| condition(job, "Complete").is_object())).await;
    assert_eq!(view.applying("os"), ["a", "b"]);
    proxy.set(Weather::Clear);
    bed.controller().process.logs("too old resource version").await.unwrap();
    assert_flawless(&bed, &NODES[..3]).await;
}

#[tokio::test]
async fn throttling_conflicts_and_lost_replies_upgrade_no_node_twice() {
    let mut bed = Testbed::new(&NODES[..4], Succeeded).await;
    let proxy = behind_proxy(&mut bed).await;
    proxy.set(Weather::Flaky);
    bed.add_plan("os", json!({"concurrency": 2})).await;
    bed.until(|view| view.is_complete("os", "v1") || proxy.faults().len() >= 15).await;
    proxy.set(Weather::Clear);
    assert_flawless(&bed, &NODES[..4]).await;
    assert!(
        [409, 429, 504].iter().all(|code| proxy.faults().contains(code)),
        "{:?}",
        proxy.faults()
    );
}

#[tokio::test]
async fn a_job_found_missing_only_after_it_could_have_expired_does_not_run_again() {
    let mut bed = Testbed::running(&["a"], Draining).await;
    bed.add_plan("os", json!({})).await;
    let view = bed.until(|view| view.is_cordoned("a")).await;
    bed.controller = None;
    bed.delete("jobs", name(view.job("os", "a"))).await;

    // Its TTL ends after the controller has asked, and before the answer.
    let proxy = FaultProxy::start(&bed.plane).await.unwrap();
    proxy.set(Weather::SlowJobReads);
    let expiry = Utc::now() + Duration::from_secs(5);
    let node = bed.api.get(&bed.node_path("a")).await.unwrap();
    let mut progress: Value =
        serde_json::from_str(text(&node["metadata"]["annotations"][PROGRESS])).unwrap();
    let claim = &mut progress["plans"][format!("{}/os", bed.namespace)];
    (claim["since"], claim["ttlSeconds"]) = (json!(expiry - Duration::from_secs(60)), json!(60));
    let annotations = json!({PROGRESS: progress.to_string()});
    bed.patch_node("a", json!({"metadata": {"annotations": annotations}})).await;
    bed.start_controller(&[("CONTROLLER_MASTER_URL", &proxy.url)]).await;
    eventually("the expiry", async || Ok((Utc::now() > expiry).then_some(()))).await.unwrap();
    proxy.set(Weather::Clear);

    let view = bed.until(|view| view.reason("os") == "JobLost" || !view.jobs.is_empty()).await;
    assert!(view.applying("os") == ["a"] && view.jobs.is_empty(), "{view}");
}

#[tokio::test]
async fn jobs_deleted_by_hand_come_back_for_the_same_nodes() {
    let bed = Testbed::running(&NODES[..4], Draining).await;
    bed.add_plan("os", json!({"concurrency": 2})).await;
    for _ in 0..3 {
        let view = bed
            .until(|view| view.jobs.len() == 2 && view.is_cordoned("a") && view.is_cordoned("b"))
            .await;
        assert_eq!(view.applying("os"), ["a", "b"]);
        for job in &view.jobs {
            bed.delete("jobs", name(job)).await;
        }
    }
    let view = bed.until(|view| view.jobs.len() == 2).await;
    let only_new_pods = async || {
        let owners: Vec<_> = bed
            .api
            .list(&bed.path("pods", ""))
            .await?
            .iter()
            .map(|pod| pod["metadata"]["ownerReferences"][0]["uid"].clone())
            .collect();
        Ok(owners
            .iter()
            .all(|owner| view.jobs.iter().any(|job| job["metadata"]["uid"] == *owner))
            .then_some(()))
    };
    eventually("the old pods to go", only_new_pods).await.unwrap();
    bed.kubelets.allow_all(Succeeded);
    let view = bed.until(|view| view.is_complete("os", "v1")).await;
    assert!(
        bed.upgrades().len() == 4 && NODES[..4].iter().all(|node| !view.is_cordoned(node)),
        "{view}"
    );
}
