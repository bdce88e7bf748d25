//! Puts one bundle together from its options, its GitRepo's and its files.

use std::collections::BTreeSet;

use fleetlab_manifest::Files;

use super::files::Collector;
use super::{ChartRef, Reader, lint, lint_options, options};
use crate::bundle::{complete_targets, default_target};
use crate::origin::Layer;
use crate::spec::{BundleSpec, FleetYaml, GitTarget, ImageScanSpec, label};
use crate::{Bundle, Diagnostic, Place, content, names, path};

/// From this many bytes of JSON on, a bundle's files are compressed.
const COMPRESS_FROM: usize = 1_000_000;

/// The largest object that etcd stores by default.
const MAX_STORED: usize = 3 << 19;

impl Reader<'_> {
    /// Nothing if it has no files, or waits for a chart.
    pub(super) fn bundle(&mut self) -> Result<Option<Bundle>, Diagnostic> {
        let (options, mut origins) = self.options()?;
        let FleetYaml {
            name,
            labels,
            annotations,
            bundle: mut spec,
            target_customizations,
            image_scans,
            override_targets,
        } = options;
        self.image_scans(image_scans)
            .map_err(|error| error.at(origins.near(Layer::Root, &["imageScans"])))?;
        if !name.is_empty() {
            self.name = name;
        }
        self.check_dependencies(&mut spec, &origins)?;
        spec.targets.extend(target_customizations);
        complete_targets(&mut spec);
        self.merge_values_files(&mut spec, &mut origins)?;
        self.apply_git_repo(&mut spec, override_targets);

        let mut all_labels = self.repo.labels.clone();
        all_labels.insert(label::REPO_NAME.into(), self.repo.name.into());
        if !self.repo.commit.is_empty() {
            all_labels.insert(label::COMMIT.into(), self.repo.commit.into());
        }
        all_labels.extend(labels);
        let namespace = self.repo.namespace.to_owned();
        let mut bundle = Bundle {
            namespace,
            name: self.name.clone(),
            labels: all_labels,
            annotations,
            spec,
            origins,
        };
        self.warnings.extend(lint_options(&bundle, self.profile));
        options::check_storable(&bundle)?;

        let files = self.files(&bundle)?;
        if !self.requests.is_empty() {
            return Ok(None);
        }
        if files.is_empty() {
            let place = bundle
                .origins
                .options
                .as_ref()
                .map_or(&self.site.folder, |options| &options.file);
            let warning = Diagnostic::warning(
                "empty-bundle",
                "this folder has no files to deploy, so it makes no bundle",
            );
            self.warnings.push(
                warning
                    .at(Place::file(place))
                    .hint("add manifests or a chart, or remove the folder"),
            );
            return Ok(None);
        }
        lint::lint_files(&bundle, &files, self.repository, &mut self.warnings)?;
        self.store(&mut bundle, &files);
        Ok(Some(bundle))
    }

    fn image_scans(&mut self, scans: Vec<ImageScanSpec>) -> Result<(), Diagnostic> {
        for (index, scan) in scans
            .into_iter()
            .enumerate()
            .filter(|(_, scan)| !scan.image.is_empty())
        {
            if scan.tag_name.is_empty() {
                return Err(Diagnostic::error(
                    "invalid-value",
                    format!("imageScans[{index}] needs a `tagName`"),
                ));
            }
            let name = names::concatenate(&["imagescan", &self.name, &index.to_string()]);
            self.image_scans.push((
                name,
                ImageScanSpec {
                    gitrepo_name: self.repo.name.into(),
                    ..scan
                },
            ));
        }
        Ok(())
    }

    fn apply_git_repo(&self, spec: &mut BundleSpec, override_targets: Option<Vec<GitTarget>>) {
        let repo = self.repo.spec;
        let targets = override_targets.unwrap_or_else(|| match repo.targets.is_empty() {
            true => vec![default_target()],
            false => repo.targets.clone(),
        });
        spec.targets.extend(targets.iter().cloned().map(Into::into));
        spec.target_restrictions.extend(targets);
        if spec.targets.is_empty() {
            spec.targets.push(default_target().into());
        }
        if !repo.target_namespace.is_empty() {
            let targets = spec.targets.iter_mut().map(|target| &mut target.options);
            for options in targets.chain([&mut spec.options]) {
                options.namespace.clone_from(&repo.target_namespace);
            }
        }
        let options = &mut spec.options;
        if !repo.service_account.is_empty() {
            options.service_account.clone_from(&repo.service_account);
        }
        if repo
            .correct_drift
            .as_ref()
            .is_some_and(|drift| drift.enabled)
        {
            options.correct_drift.clone_from(&repo.correct_drift);
        }
        options.force_sync_generation = repo.force_sync_generation;
        options.keep_resources |= repo.keep_resources;
        options.delete_namespace |= repo.delete_namespace;
        spec.paused |= repo.paused;
    }

    fn files(&mut self, bundle: &Bundle) -> Result<Files, Diagnostic> {
        let mut left_out = vec!["fleet.yaml".to_owned(), self.site.options.clone()];
        for file in bundle
            .spec
            .layers()
            .flat_map(|(_, options)| &options.helm().values_files)
        {
            left_out.extend([file.clone(), path::split(file).1.to_owned()]);
        }
        let folder = &self.site.folder;
        let mut files = match path::split(&self.site.path).1.starts_with('.') {
            true => Files::new(),
            false => Collector::collect(
                self.repository,
                folder,
                &left_out,
                self.profile,
                &mut self.warnings,
            )?,
        };
        self.updates_dependencies = !bundle.spec.options.helm().disable_dependency_update;
        self.add_dependencies(&mut files, Some(folder))?;
        let mut added = BTreeSet::from([ChartRef::default()]);
        for (layer, options) in bundle.spec.layers() {
            let chart = ChartRef::of(options.helm());
            if added.insert(chart.clone()) {
                let place = || bundle.origins.near(layer, &["helm", "chart"]);
                self.add_chart(&chart, &left_out, &mut files)
                    .map_err(|error| error.or_at(place()))?;
            }
        }
        Ok(files)
    }

    fn store(&mut self, bundle: &mut Bundle, files: &Files) {
        let resources = |compress| {
            files
                .iter()
                .map(|(name, content)| content::resource(name, content, compress))
                .collect()
        };
        let size = |spec: &BundleSpec| {
            spec.resources
                .iter()
                .map(|file| file.name.len() + json_size(&file.content) + 24)
                .sum::<usize>()
        };
        bundle.spec.resources = resources(false);
        if size(&bundle.spec) >= COMPRESS_FROM {
            bundle.spec.resources = resources(true);
            let size = size(&bundle.spec);
            if size > MAX_STORED && self.repo.spec.oci_registry_secret.is_empty() {
                self.warnings
                    .push(lint::too_large(bundle, size, MAX_STORED));
            }
        }
    }
}

/// The length of a string's content in Go's JSON.
fn json_size(text: &str) -> usize {
    let extra = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 1,
        b'<' | b'>' | b'&' => 5,
        _ => 0,
    };
    text.len() + text.bytes().map(extra).sum::<usize>()
}
