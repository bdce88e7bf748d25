//! Archives, indexes, locks and release records.

use std::io::Read;

use flate2::{Compression, write::GzEncoder};
use fleetlab_render::helm::{self, Chart, Index};
use serde_json::{Value, json};

use crate::{files, render};

/// An archive of files of zeros, with their paths as given.
fn archive_of(entries: &[(&str, u64)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for &(path, size) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(size);
        header.set_cksum();
        archive
            .append(&header, std::io::repeat(0).take(size))
            .unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_packaged_subchart_renders() {
    let sub = files(
        "-- Chart.yaml\n{name: sub, version: 1.0.0}\n-- templates/a.yaml\nkind: {{ .Chart.Name }}",
    );
    let archive = helm::package(&sub).unwrap();
    assert_eq!(helm::unpack(&archive).unwrap(), sub);
    let mut parent = files("");
    parent.insert("charts/sub-1.0.0.tgz".into(), archive.into());
    let chart = Chart::from_archive(&helm::package(&parent).unwrap()).unwrap();
    let manifest = &render(&chart, &Value::Null).unwrap().manifests[0];
    assert_eq!(
        (&*manifest.source, manifest.kind()),
        ("top/charts/sub/templates/a.yaml", "sub")
    );
}

#[test]
fn an_archive_stays_inside_its_folder() {
    for path in [
        "top/../../escape",
        "top//etc/passwd",
        "Chart.yaml",
        r"top\..\escape",
        "top/c:/escape",
    ] {
        let error = helm::unpack(&archive_of(&[(path, 1)]))
            .unwrap_err()
            .to_string();
        assert!(
            error.ends_with("is outside the chart's folder"),
            "{path}: {error}"
        );
    }
    assert!(
        helm::unpack(b"kind: Pod")
            .unwrap_err()
            .to_string()
            .contains("gzipped archive")
    );
}

#[test]
fn an_archive_bomb_is_refused() {
    let error = helm::unpack(&archive_of(&[("top/big", helm::MAX_FILE_BYTES + 1)])).unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("is larger than the limit of 5 MiB"),
        "{error}"
    );

    // Each subchart is within the limit, but not all of them together.
    let mut sub = files("");
    sub.insert(
        "zeros".into(),
        vec![0; helm::MAX_FILE_BYTES as usize].into(),
    );
    let archive = bytes::Bytes::from(helm::package(&sub).unwrap());
    let mut parent = files("");
    parent.extend((0..21).map(|n| (format!("charts/{n}.tgz"), archive.clone())));
    let error = Chart::load(&parent).map(drop).unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("is larger than the limit of 100 MiB"),
        "{error}"
    );
}

#[test]
fn missing_dependencies_come_at_their_locked_versions() {
    let listing = "-- Chart.yaml
{apiVersion: v2, name: top, version: 1.0.0, dependencies: [{name: here}, {name: db, version: 1.x}, {name: stale, version: 3.x}]}
-- Chart.lock
dependencies: [{name: db, version: 1.4.2}, {name: stale, version: 2.0.0}]
-- charts/here/Chart.yaml
{name: here, version: 1.0.0}";
    let missing = Chart::load(&files(listing)).unwrap().missing_dependencies();
    let missing: Vec<_> = missing.iter().map(|it| (&*it.name, &*it.version)).collect();
    assert_eq!(missing, [("db", "1.4.2"), ("stale", "3.x")]);
}

#[test]
fn an_index_offers_the_highest_version_that_fits() {
    let text = "apiVersion: v1
entries:
  shop:
    - {version: 1.2.0, urls: [shop-1.2.0.tgz]}
    - {version: 1.10.0}
    - {version: 2.0.0-rc.1}
    - {version: 1.2.0+other}
    - {version: nonsense}
    -";
    let index = Index::parse(text).unwrap();
    assert_eq!(Index::parse(&index.to_yaml()).unwrap(), index);
    let chosen = ["", "~1", ">=1.0.0-0", "1.2.0"]
        .map(|wanted| &*index.choose("shop", wanted).unwrap().version);
    assert_eq!(chosen, ["1.10.0", "1.10.0", "2.0.0-rc.1", "1.2.0"]);
    assert_eq!(
        index.choose("shop", "3.x").unwrap_err().to_string(),
        "no chart version found for shop-3.x"
    );
    assert!(index.choose("other", "").is_err() && Index::parse("<html>").is_err());
}

#[test]
fn the_record_holds_files_in_base_64() {
    let chart = Chart::load(&files("-- values.yaml\na: 1\n-- templates/a.yaml\nhi")).unwrap();
    let record: Value = serde_json::from_str(chart.record().get()).unwrap();
    assert_eq!(
        record["metadata"],
        json!({"apiVersion": "v2", "name": "top", "version": "1.0.0"})
    );
    assert_eq!(record["values"], json!({"a": 1}));
    assert_eq!(
        [
            &record["templates"][0]["name"],
            &record["templates"][0]["data"]
        ],
        ["templates/a.yaml", "aGkK"]
    );
}
