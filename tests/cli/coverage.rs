//! `--coverage`.

use crate::sandbox::Sandbox;

const PAGE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: {{ include "name" . }}}
data:
  {{- if eq .Values.tier "gold" }}
  tier: gold
  {{- else if eq .Values.tier "silver" }}
  tier: silver
  {{- end }}
  {{- if .Capabilities.APIVersions.Has "apps/v1" }}
  apps: "yes"
  {{- else }}
  apps: "no"
  {{- end }}
  {{- range .Values.extras }}
  {{ . }}: {{ with . }}x{{ end }}
  {{- end }}
"#;

const HELPERS: &str = "{{ define \"name\" }}page{{ end }}\n{{ define \"unused\" }}\nx\n{{ end }}\n";

const OPTIONS: &str = r#"helm:
  values:
    tier: none
    zone: '${ if hasKey .ClusterLabels "zone" }known${ else }unknown${ end }'
  templateValues:
    size: |
      ${- $env := .ClusterLabels.env }
      ${- if eq $env "prod" }3${ else }1${ end }
targetCustomizations:
  - name: live
    clusterSelector: {matchLabels: {env: prod}}
    helm: {values: {tier: gold}}
  - name: shadowed
    clusterSelector: {matchLabels: {env: prod}}
  - name: lab
    clusterSelector: {matchLabels: {env: lab}}
    doNotDeploy: true
"#;

const FLEET: &str = "\
{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {name: dev, labels: {env: dev}}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {name: prod, labels: {env: prod}}}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepo
metadata: {name: shop}
spec: {repo: 'https://example.test/shop', paths: [apps/*], targets: [{clusterSelector: {}}]}
";

/// Two bundles that differ only in their names, of which only `web` is deployed.
fn project(steps: &str) -> Sandbox {
    let sandbox = Sandbox::with_feature(format!(
        "Feature: f\nScenario: s\n{steps}\nThen on cluster \"prod\", ConfigMap \"page\" exists\n"
    ))
    .file("fleetlab.yaml", "management: [clusters.yaml]\n")
    .file("clusters.yaml", FLEET);
    ["web", "twin"].into_iter().fold(sandbox, |sandbox, name| {
        let chart = format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}");
        sandbox
            .file(&format!("apps/{name}/Chart.yaml"), chart)
            .file(&format!("apps/{name}/fleet.yaml"), OPTIONS)
            .file(&format!("apps/{name}/templates/page.yaml"), PAGE)
            .file(&format!("apps/{name}/templates/_helpers.tpl"), HELPERS)
    })
}

/// For each record of one sort in a file: its line, and `+` if it has run.
fn marks(lcov: &str, file: &str, sort: &str) -> String {
    let record = lcov.split(&format!("SF:{file}\n")).nth(1).expect(lcov);
    let lines = record.lines().take_while(|line| *line != "end_of_record");
    let marks = lines
        .filter_map(|line| line.strip_prefix(sort))
        .map(|line| {
            let has_run = !matches!(line.rsplit(',').next(), Some("0" | "-"));
            format!(
                "{}{}",
                line.split(',').next().unwrap(),
                if has_run { '+' } else { '-' }
            )
        });
    marks.collect::<Vec<_>>().join(" ")
}

#[test]
fn only_what_a_scenario_has_deployed_is_covered() {
    let sandbox = project("Given the fleet of this project, with only \"apps/web\"");
    sandbox.run(&["test", "--coverage", "lcov.info"]).expect(
        0,
        &[
            "covered: 8 of 28 template branches, 1 of 6 customizations",
            "apps/twin/fleet.yaml:4  never reached",
        ],
    );
    let lcov = sandbox.read("lcov.info");
    let web = |file, sort| marks(&lcov, &format!("apps/web/{file}"), sort);
    assert_eq!(
        web("templates/page.yaml", "BRDA:"),
        "5+ 5+ 7- 7+ 10+ 10- 15- 15+ 16- 16-"
    );
    assert_eq!(
        web("templates/page.yaml", "DA:"),
        "1+ 2+ 3+ 4+ 5+ 6+ 7+ 8- 10+ 11+ 13- 15+ 16-"
    );
    assert_eq!(web("templates/_helpers.tpl", "DA:"), "1+ 3-");
    assert_eq!(web("fleet.yaml", "BRDA:"), "4- 4+ 8+ 8+");
    assert_eq!(web("fleet.yaml", "DA:"), "4+ 8+ 10+ 13- 15-");
    for file in [
        "fleet.yaml",
        "templates/page.yaml",
        "templates/_helpers.tpl",
    ] {
        assert!(
            !marks(&lcov, &format!("apps/twin/{file}"), "DA:").contains('+'),
            "{lcov}"
        );
    }
}

#[test]
fn a_copy_counts_for_its_fixture_at_any_time_in_a_scenario() {
    let sandbox = project(
        r#"Given the clusters:
           | name | labels  |
           | prod | env=lab |
           And repository "a" has the files of "apps/web" in "else/web"
           When I deploy repository "a" to every cluster
           And I label Cluster "prod" with "env=prod""#,
    );
    sandbox
        .run(&["test", "--coverage", "lcov.info"])
        .expect(0, &["2 of 6 customizations"]);
    assert_eq!(
        marks(&sandbox.read("lcov.info"), "apps/web/fleet.yaml", "DA:"),
        "4+ 8+ 10+ 13- 15+"
    );
}
