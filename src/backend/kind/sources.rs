//! A real git server and a real OCI registry, each in a container, for one scenario.

use std::cell::Cell;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;

use anyhow::{Context, ensure};
use bytes::Bytes;
use fleetlab_controller::sources::hosted::{Artifact, Hosts};
use http::header::{ACCEPT, CONTENT_TYPE, HOST, LOCATION};
use http::{Method, Request, Response};
use tempfile::TempDir;
use testcontainers::core::Mount;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, ContainerRequest, GenericImage, ImageExt};

use super::images::Images;
use super::site::RUN_LABEL;
use crate::backend::private_folder;
use crate::backend::real::{GitServer, Proxy, eventually, web};

const REGISTRY_CONFIG: &[u8] = include_bytes!("../../../kind-config/registry.yaml");
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// Both servers listen here, on Docker's network `kind` only.
const PORT: u16 = 8080;

pub(super) struct SourceServers {
    pub hosts: Hosts,
    proxy: String,
    /// Started when the first tag is pushed.
    registry: Rc<Cell<Option<SocketAddr>>>,
    containers: Vec<ContainerAsync<GenericImage>>,
    repositories: TempDir,
}

impl SourceServers {
    pub fn new() -> anyhow::Result<Self> {
        let repositories = private_folder("fleetlab-git-")?;
        let hosts = Hosts::new(repositories.path());
        Ok(Self {
            hosts,
            proxy: String::new(),
            registry: Rc::default(),
            containers: Vec::new(),
            repositories,
        })
    }

    /// The URL through which pods reach the three hosts.
    pub fn proxy(&self) -> &str {
        &self.proxy
    }

    /// Starts the git server, and the proxy on the host's address `gateway`.
    pub async fn start(&mut self, images: &Images, gateway: IpAddr) -> anyhow::Result<()> {
        let folder = self.repositories.path();
        let owner = folder.metadata()?;
        let git = request(images, "git")
            .with_user(format!("{}:{}", owner.uid(), owner.gid()))
            .with_mount(Mount::bind_mount(folder.to_string_lossy(), "/git"))
            .with_cmd([
                "--git=/bin/git",
                "--repositories=/git",
                &format!("--listen=0.0.0.0:{PORT}"),
            ]);
        let git = GitServer::At(self.run(git).await.context("cannot start the git server")?);
        self.proxy = Proxy {
            hosts: self.hosts.clone(),
            git,
            registry: self.registry.clone(),
        }
        .serve(gateway)
        .await?;
        Ok(())
    }

    /// Pushes a tag of `registry.test/NAME`, or deletes it if there is no artifact.
    pub async fn set_tag(
        &mut self,
        images: &Images,
        image: &str,
        tag: &str,
        artifact: Option<Artifact>,
    ) -> anyhow::Result<()> {
        let address = match self.registry.get() {
            Some(address) => address,
            None => {
                let registry = request(images, "registry")
                    .with_copy_to("/config.yaml", REGISTRY_CONFIG.to_vec())
                    .with_cmd(["serve", "/config.yaml"]);
                self.run(registry)
                    .await
                    .context("cannot start the registry")?
            }
        };
        self.registry.set(Some(address));
        let repository = format!(
            "/v2/{}",
            image.split_once('/').map_or(image, |(_, name)| name)
        );
        let Some(Artifact {
            manifest, blobs, ..
        }) = artifact
        else {
            let found = call(
                address,
                Method::HEAD,
                &format!("{repository}/manifests/{tag}"),
                Bytes::new(),
            )
            .await?;
            let digest = header(&found, "docker-content-digest")?;
            return call(
                address,
                Method::DELETE,
                &format!("{repository}/manifests/{digest}"),
                Bytes::new(),
            )
            .await
            .map(drop);
        };
        for (digest, blob) in blobs {
            let upload = call(
                address,
                Method::POST,
                &format!("{repository}/blobs/uploads/"),
                Bytes::new(),
            )
            .await?;
            call(
                address,
                Method::PUT,
                &format!("{}&digest={digest}", header(&upload, LOCATION.as_str())?),
                blob,
            )
            .await?;
        }
        call(
            address,
            Method::PUT,
            &format!("{repository}/manifests/{tag}"),
            manifest,
        )
        .await
        .map(drop)
    }

    /// Removes the containers. Any that resists goes at the end of the run, by its label.
    pub async fn stop(&mut self) {
        for container in self.containers.drain(..) {
            let _ = container.rm().await;
        }
    }

    async fn run(&mut self, request: ContainerRequest<GenericImage>) -> anyhow::Result<SocketAddr> {
        let container = request.start().await?;
        let address = container.get_bridge_ip_address().await;
        self.containers.push(container);
        let address = SocketAddr::new(address?, PORT);
        eventually("it to listen", async || {
            Ok(tokio::net::TcpStream::connect(address)
                .await
                .ok()
                .map(|_| address))
        })
        .await
    }
}

fn request(images: &Images, stage: &str) -> ContainerRequest<GenericImage> {
    let image = images.name(stage);
    let (name, tag) = image.split_once(':').unwrap_or((&image, "latest"));
    GenericImage::new(name, tag)
        .with_network("kind")
        .with_label(RUN_LABEL, &images.run_id)
}

async fn call(
    registry: SocketAddr,
    method: Method,
    path: &str,
    body: Bytes,
) -> anyhow::Result<Response<Bytes>> {
    let media_type = if path.contains("/manifests/") {
        MANIFEST
    } else {
        "application/octet-stream"
    };
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header(HOST, registry.to_string());
    let response = web::send(
        registry,
        request
            .header(ACCEPT, MANIFEST)
            .header(CONTENT_TYPE, media_type)
            .body(body)?,
    )
    .await?;
    ensure!(
        response.status().is_success(),
        "the registry refused {path}: {}",
        String::from_utf8_lossy(response.body())
    );
    Ok(response)
}

fn header<'a>(response: &'a Response<Bytes>, name: &str) -> anyhow::Result<&'a str> {
    Ok(response
        .headers()
        .get(name)
        .with_context(|| format!("the registry sent no {name}"))?
        .to_str()?)
}
