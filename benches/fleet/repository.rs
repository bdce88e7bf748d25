//! The repository that is deployed: a chart of ten objects in each folder, with values that differ
//! from cluster to cluster.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use fleetlab::world::{Tree, read_folder};
use fleetlab_controller::sources::{Blob, Changes};

/// How many objects each bundle has.
pub const OBJECTS: usize = 10;

/// Every tenth bundle is one of these, which get ConfigMaps to make up the number of objects.
const PUBLIC: [(&str, usize); 5] = [
    ("podinfo/podinfo", 2),
    ("bitnami/external-dns", 7),
    ("prometheus/kube-state-metrics", 5),
    ("grafana/promtail", 5),
    ("prometheus/prometheus-blackbox-exporter", 4),
];

/// The first commit.
pub fn first(bundles: usize) -> anyhow::Result<Changes> {
    let own = read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/fleet/service"))?;
    let public = public_charts()?;
    let mut changes = release(0..bundles, "first");
    for bundle in 0..bundles {
        let chart = match bundle % 10 {
            4 => public.get(bundle / 10).unwrap_or(&own),
            _ => &own,
        };
        for (path, blob) in chart {
            changes.insert(format!("app-{bundle}/{path}"), Some(blob.clone()));
        }
    }
    Ok(changes)
}

/// A commit that gives these bundles' pods a new setting.
pub fn release(bundles: std::ops::Range<usize>, name: &str) -> Changes {
    let options = |bundle| {
        let text = format!(
            "defaultNamespace: app-{bundle}
helm:
  releaseName: app-{bundle}
  values:
    cluster: ${{ .ClusterName }}
    region: ${{ .ClusterLabels.region }}
    release: {name}
    podAnnotations:
      example.com/release: {name}-${{ .ClusterName }}
"
        );
        (
            format!("app-{bundle}/fleet.yaml"),
            Some(Blob::File(text.into())),
        )
    };
    bundles.map(options).collect()
}

fn public_charts() -> anyhow::Result<Vec<Tree>> {
    let Some(mut corpus) = std::env::var_os("CORPUS").map(PathBuf::from) else {
        return Ok(Vec::new());
    };
    let (archive, unpacked) = (corpus.join("helm.tar.xz"), tempfile::tempdir()?);
    if archive.exists() {
        corpus = unpacked.path().to_owned();
        let mut tar = Command::new("tar");
        tar.arg("-xf").arg(&archive).arg("-C").arg(&corpus);
        let status = tar.args(PUBLIC.map(|(folder, _)| folder)).status()?;
        ensure!(status.success(), "cannot unpack {}", archive.display());
    }
    let read = |(folder, objects): &(&str, usize)| {
        let mut chart =
            read_folder(&corpus.join(folder)).with_context(|| format!("CORPUS has no {folder}"))?;
        let padding = (*objects..OBJECTS).map(|index| {
            format!(
                "---
apiVersion: v1
kind: ConfigMap
metadata: {{name: extra-{index}}}
data: {{region: {{{{ .Values.region }}}}}}
"
            )
        });
        let padding = Blob::File(String::from_iter(padding).into());
        chart.insert("templates/bench-extras.yaml".to_owned(), padding);
        Ok(chart)
    };
    PUBLIC.iter().map(read).collect()
}
