//! Serves bare repositories through the real `git http-backend`.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::Context;
use bytes::Bytes;
use http::{Request, Response};
use tokio::io::AsyncWriteExt;

/// The request headers that `git http-backend` reads, and their variables.
const CGI_HEADERS: [(&str, &str); 3] = [
    ("content-type", "CONTENT_TYPE"),
    ("content-encoding", "HTTP_CONTENT_ENCODING"),
    ("git-protocol", "GIT_PROTOCOL"),
];

/// A git program, and the repositories that it serves to anyone who asks.
#[derive(Clone, clap::Args)]
pub struct GitBackend {
    /// The git program
    #[arg(long)]
    pub git: PathBuf,
    /// The folder of the bare repositories
    #[arg(long)]
    pub repositories: PathBuf,
}

impl GitBackend {
    /// Answers a request whose path starts with a repository's folder.
    pub async fn answer(&self, request: Request<Bytes>) -> anyhow::Result<Response<Bytes>> {
        let (head, body) = request.into_parts();
        let mut command = tokio::process::Command::new(&self.git);
        command
            .arg("http-backend")
            .env_clear()
            .current_dir(&self.repositories)
            .kill_on_drop(true);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REQUEST_METHOD", head.method.as_str()),
            ("PATH_INFO", head.uri.path()),
            ("QUERY_STRING", head.uri.query().unwrap_or_default()),
        ]);
        command.env("GIT_PROJECT_ROOT", &self.repositories);
        command.envs(CGI_HEADERS.iter().filter_map(|(header, variable)| {
            Some((variable, head.headers.get(*header)?.to_str().ok()?))
        }));
        let mut child = command.spawn()?;
        let mut input = child.stdin.take().context("git has no input")?;
        // Git may answer before it has read everything, so an unfinished write is no error.
        let (_, output) = tokio::join!(
            async move { input.write_all(&body).await },
            child.wait_with_output()
        );
        from_cgi(output?.stdout.into())
    }
}

fn from_cgi(mut output: Bytes) -> anyhow::Result<Response<Bytes>> {
    let end = output
        .windows(4)
        .position(|window| window == b"\r\n\r\n")
        .context("git gave no answer")?;
    let head = output.split_to(end + 4);
    let mut response = Response::builder();
    for (name, value) in str::from_utf8(&head)?
        .lines()
        .filter_map(|line| line.split_once(": "))
    {
        response = match name {
            "Status" => response.status(value.split(' ').next().unwrap_or_default()),
            _ => response.header(name, value),
        };
    }
    Ok(response.body(output)?)
}
