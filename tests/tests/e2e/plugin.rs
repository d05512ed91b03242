//! What `kubectl upgrade` says about a cluster.

use tidegate_tests::{channel_stub::ChannelStub, process::output, programs::built, tools};

use crate::prelude::*;

#[tokio::test]
async fn status_and_explain_give_each_nodes_reason() {
    let bed = Testbed::running(&["a", "b"], Upgrading).await;
    bed.add_node("c", json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}})).await;
    bed.add_plan("os", json!({})).await;
    bed.add_plan("later", crate::windows::window(3600, 7200)).await;
    bed.add_plan("other", json!({"nodeSelector": {"matchLabels": {"pool": "db"}}})).await;
    bed.until(|view| view.is_upgrading("os", "a") && view.reason("later") == "Waiting").await;

    let status = bed.plugin_json("status os").await;
    let states: Vec<_> =
        items(&status["plans"][0]["nodes"]).iter().map(|it| text(&it["state"])).collect();
    assert_eq!(states, ["running", "queued", "waiting"]);
    let listed = bed.try_plugin("status").await;
    assert!(listed.out.lines().count() == 4 && !listed.out.contains('\u{1b}'), "{listed:?}");
    assert!(listed.err.contains("default settings"), "{listed:?}");

    let explain = format!("explain {}", bed.node_name("c"));
    let said = bed.plugin(&explain).await;
    for part in [
        "the taint gpu:NoSchedule",
        "The window is closed, until 20",
        "wants pool=db, and the node has no such label",
    ] {
        assert!(said.contains(part), "{said}");
    }
    assert!(bed.plugin_json(&explain).await["plans"][0]["until"].is_string());
    for wrong in ["status nope", "explain nope", "pause nope", "status --context nope"] {
        let printed = bed.try_plugin(wrong).await;
        assert!(printed.code == Some(2) && printed.err.contains("nope"), "{printed:?}");
    }
}

#[tokio::test]
async fn the_named_context_decides_cluster_and_namespace_and_only_a_terminal_gets_colour() {
    let bed = Testbed::running(&["a"], Succeeded).await;
    bed.add_plan("os", json!({})).await;
    bed.until(|view| view.is_complete("os", "v1")).await;
    let admin = std::fs::read(bed.plane.admin_kubeconfig()).unwrap();
    let mut config: Value = serde_json::from_slice(&admin).unwrap();
    let mut ours = config["contexts"][0].clone();
    (ours["name"], ours["context"]["namespace"]) = (json!("ours"), json!(bed.namespace));
    let current = json!({"name": "current", "context": {"cluster": "absent", "user": "absent"}});
    (config["contexts"], config["current-context"]) = (json!([current, ours]), json!("current"));
    let sandbox = &bed.plane.sandbox;
    let path = sandbox.write(&format!("{}.contexts", bed.namespace), config.to_string()).unwrap();

    let on_a_terminal = |line: &str| {
        let mut script = sandbox.command("script");
        script.args(["--quiet", "--return", "--command", line, "/dev/null"]);
        script.env("PLUGIN", built("kubectl-upgrade").unwrap());
        output(script.env("KUBECONFIG", &path).env("TERM", "xterm"), "")
    };
    assert!(on_a_terminal(r#""$PLUGIN" status os"#).is_err());
    let coloured = on_a_terminal(r#""$PLUGIN" status os --context ours"#).unwrap();
    assert!(coloured.contains("\u{1b}[32mdone"), "{coloured:?}");
    let plain = on_a_terminal(r#"NO_COLOR=1 "$PLUGIN" status os --context ours"#).unwrap();
    assert!(plain.contains("done") && !plain.contains('\u{1b}'), "{plain:?}");
}

#[tokio::test]
async fn watching_ends_with_a_code_for_time_out_failure_and_completion() {
    let bed = Testbed::running(&["a", "b"], Upgrading).await;
    bed.add_plan("os", json!({})).await;
    assert_eq!(bed.try_plugin("status os --watch --timeout 300ms").await.code, Some(3));

    let mut watching = bed.spawn_plugin("status os --watch");
    watching.logs("is upgrading it to").await.unwrap();
    bed.allow("a", Succeeded);
    watching.logs("; about ").await.unwrap();
    bed.allow("b", Failed);
    assert_eq!(watching.exit().await.unwrap().code(), Some(1), "{}", watching.log());

    // The old failure must not end a watch that follows the retry at once.
    bed.allow("b", Succeeded);
    bed.plugin("retry os").await;
    assert!(bed.plugin("status os --watch").await.contains("Complete, 2 of 2 nodes done"));
    bed.edit_plan("os", json!({"version": "v2"})).await;
    bed.plugin("status --watch").await;
    assert!(bed.view().await.is_complete("os", "v2"));
}

#[tokio::test]
async fn preview_writes_nothing_and_shows_the_job_that_the_controller_then_makes() {
    let mut bed = Testbed::new(&["b", "a"], Preparing).await;
    let settings = json!({"SYSTEM_UPGRADE_JOB_BACKOFF_LIMIT": "7"});
    bed.create("configmaps", json!({"metadata": {"name": "settings"}, "data": settings})).await;
    let container = json!({"name": "system-upgrade-controller", "image": "none", "envFrom": [{"configMapRef": {"name": "settings"}}]});
    let pod = json!({"metadata": {"labels": {"app": "c"}}, "spec": {"containers": [container]}});
    let deployment = json!({"metadata": {"name": "c"}, "spec": {"replicas": 0, "selector": {"matchLabels": {"app": "c"}}, "template": pod}});
    bed.api
        .create(&format!("/apis/apps/v1/namespaces/{}/deployments", bed.namespace), &deployment)
        .await
        .unwrap();

    let channel = ChannelStub::start(None).await.unwrap();
    let plan = bed.plan("os", &json!({"channel": channel.offer("/stable", "v5")}));
    let file =
        bed.plane.sandbox.write(&format!("{}.json", bed.namespace), plan.to_string()).unwrap();
    let preview =
        bed.plugin_json(&format!("preview -f {}", file.display())).await["plans"][0].take();
    assert_eq!([&preview["version"], &preview["nodes"][0]["name"]], ["v5", &bed.node_name("a")]);
    assert!(bed.view().await.plans.is_empty());

    bed.create("plans", plan).await;
    bed.start_controller(&[("JOB_BACKOFF_LIMIT", "7")]).await;
    let view = bed.until(|view| !view.job("os", "a").is_null()).await;
    let job = view.job("os", "a");
    assert_eq!(
        &tidegate_tests::api::merged(job.clone(), &json!({"metadata": preview["job"]["metadata"]})),
        job
    );
    assert_eq!([&preview["job"]["spec"]["backoffLimit"], &job["spec"]["backoffLimit"]], [7, 7]);
}

#[tokio::test]
async fn preview_warns_of_a_stored_hash_that_is_not_ours() {
    let bed = Testbed::new(&["a"], Preparing).await;
    bed.add_plan("os", json!({})).await;
    let ours = bed.plugin_json("preview").await["plans"][0]["hash"].take();
    for (hash, code) in [(ours, 0), (json!("0123"), 1)] {
        let status = json!({"status": {"latestVersion": "v1", "latestHash": hash}});
        bed.api.patch(&bed.path("plans", "os/status"), &status).await.unwrap();
        let printed = bed.try_plugin("preview").await;
        assert_eq!(
            (printed.code, printed.out.contains("stored hash 0123")),
            (Some(code), code == 1)
        );
    }
    bed.edit_plan("os", json!({"secrets": [{"name": "missing", "path": "/m"}]})).await;
    assert_eq!(bed.try_plugin("preview").await.code, Some(1));
}

#[tokio::test]
async fn kubectl_finds_the_plugin_and_completes_its_commands() {
    let bed = Testbed::new(&[], Preparing).await;
    let folder = bed.plane.sandbox.path(&bed.namespace);
    std::fs::create_dir(&folder).unwrap();
    for name in ["kubectl-upgrade", "kubectl_complete-upgrade"] {
        std::os::unix::fs::symlink(built("kubectl-upgrade").unwrap(), folder.join(name)).unwrap();
    }
    let kubectl = |args: &[&str]| {
        let mut kubectl = bed.plane.sandbox.command(bed.plane.tools.join("kubectl"));
        kubectl.env("PATH", &folder).env("KUBECONFIG", bed.plane.admin_kubeconfig());
        output(kubectl.args(args), "").unwrap()
    };
    assert!(kubectl(&["upgrade", "status", "-n", &bed.namespace]).contains("There is no Plan"));
    assert!(kubectl(&["__complete", "upgrade", "re"]).starts_with("resume\nretry\n"));
    assert!(kubectl(&["upgrade", "completion", "bash"]).contains("--to-revision"));
}

#[test]
fn lint_reads_every_plan_that_other_people_wrote() {
    let Some(conformance) = tools::conformance() else { return };
    let mut lint = std::process::Command::new(built("kubectl-upgrade").unwrap());
    let printed =
        lint.args(["lint", "-o", "json", "-f"]).arg(conformance.join("plans")).output().unwrap();
    let report: Value = serde_json::from_slice(&printed.stdout).unwrap();
    assert!(
        printed.status.code() == Some(1) && report["checked"].as_u64() >= Some(43),
        "{report:#}"
    );
    // A finding without an object is a file that could not be read.
    assert!(items(&report["findings"]).iter().all(|it| it["object"] != ""), "{report:#}");
}
