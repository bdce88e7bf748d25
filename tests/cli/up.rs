//! `fleetlab up`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use crate::previews;
use crate::sandbox::{Running, SHOP, Sandbox};

/// Returns once it serves, with what it has said until then.
fn serve(sandbox: &Sandbox, args: &[&str]) -> (Running, String) {
    let mut up = Running::start(sandbox.command(args).stderr(Stdio::piped()));
    let lines = BufReader::new(up.0.stderr.as_mut().unwrap())
        .lines()
        .map(Result::unwrap);
    let said = lines
        .take_while(|line| !line.contains("kubectl --kubeconfig"))
        .collect();
    (up, said)
}

#[tokio::test]
async fn a_failed_scenario_is_served_as_it_was_left() {
    let sandbox = Sandbox::with_feature(format!(
        r#"{SHOP}  Scenario: Wrong
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", ConfigMap "shop/page" does not exist
"#
    ));
    let (_up, said) = serve(&sandbox, &["up", "features/a.feature:18"]);
    assert!(said.contains("features/a.feature:20"), "{said}");

    #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    for (context, is_deployed) in [("dev", true), ("prod", false)] {
        let file = Kubeconfig::read_from(sandbox.path().join("fleetlab.kubeconfig")).unwrap();
        let options = KubeConfigOptions {
            context: Some(context.into()),
            ..Default::default()
        };
        let mut config = Config::from_custom_kubeconfig(file, &options)
            .await
            .unwrap();
        config.proxy_url = None;
        let maps = kube::Api::<ConfigMap>::namespaced(config.try_into().unwrap(), "shop");
        assert_eq!(maps.get_opt("page").await.unwrap().is_some(), is_deployed);
    }
}

#[test]
fn the_scenario_that_its_page_names_is_served() {
    let mut page = include_str!("../../docs/up.md").lines();
    let place = page.find_map(|line| line.strip_prefix("fleetlab up "));
    let place = format!("{}/{}", env!("CARGO_MANIFEST_DIR"), place.unwrap());
    let sandbox = Sandbox::new();
    let (_up, said) = serve(&sandbox, &["up", &place]);
    assert!(said.contains('✓'), "{said}");
    assert!(sandbox.read("fleetlab.kubeconfig").contains("prod"));
}

#[test]
fn with_no_scenario_the_projects_fleet_is_served() {
    let project = previews::shop();
    let (_up, said) = serve(&project, &["up"]);
    assert!(said.contains("✓ The fleet of this project"), "{said}");
    assert!(project.read("fleetlab.kubeconfig").contains("c-x7k2q"));
}

#[test]
fn it_replaces_its_own_kubeconfig_and_no_other() {
    let theirs = "clusters: []\ncontexts: []\nusers: [{name: me}]\n";
    let sandbox = Sandbox::new().file("theirs", theirs);
    sandbox
        .run(&["up", "--no-controller", "--kubeconfig", "theirs"])
        .expect(2, &["did not write it"]);
    assert_eq!(sandbox.read("theirs"), theirs);

    let [first, second] = [(); 2].map(|()| {
        let _up = serve(&sandbox, &["up", "--no-controller"]);
        sandbox.read("fleetlab.kubeconfig")
    });
    assert_ne!(first, second);
}
