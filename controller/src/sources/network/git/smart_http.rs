//! gix's HTTP transport on our own sessions, so that git shares their connections and their rules
//! for TLS, proxies and credentials.

use std::cell::RefCell;
use std::io::{self, BufReader, Cursor, Read, Write};
use std::rc::Rc;

use gix_transport::Protocol;
use gix_transport::client::blocking_io::http::{GetResponse, Http, PostBodyDataKind, PostResponse};
use gix_transport::client::blocking_io::{Transport, http as smart};
use http::Method;
use http::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::blocking::Response;
use url::Url;

use super::super::http::{Session, succeeded};
use super::Remote;
use super::connection::Fault;
use crate::sources::{Error, Result};

pub(super) fn transport(
    remote: &Remote,
    protocol: Protocol,
    fault: Fault,
) -> Result<Box<dyn Transport>> {
    let (session, url) = Session::open(&remote.shared.clients, remote.url, remote.credentials)?;
    let url = gix::url::parse(url.as_str()).map_err(|error| Error::Invalid(error.to_string()))?;
    let backend = Backend {
        session,
        fault,
        moved_to: None,
    };
    Ok(Box::new(smart::Transport::new_http(
        backend, url, protocol, false,
    )))
}

struct Backend {
    session: Session,
    fault: Fault,
    moved_to: Option<String>,
}

/// A request, which is sent when its answer is first read.
struct Exchange {
    session: Session,
    fault: Fault,
    url: Url,
    headers: HeaderMap,
    body: Option<Vec<u8>>,
    answer: Option<(Cursor<Vec<u8>>, Response)>,
}

impl Exchange {
    fn answer(&mut self) -> io::Result<&mut (Cursor<Vec<u8>>, Response)> {
        let answer = match self.answer.take() {
            Some(answer) => answer,
            None => {
                let method = if self.body.is_some() {
                    Method::POST
                } else {
                    Method::GET
                };
                let sent =
                    self.session
                        .send(&method, self.url.clone(), &self.headers, self.body.clone());
                let response = sent.and_then(succeeded).map_err(|error| {
                    io::Error::other(self.fault.borrow_mut().insert(error).clone())
                })?;
                let content_type = response
                    .headers()
                    .get(CONTENT_TYPE)
                    .map_or(&[][..], HeaderValue::as_bytes);
                (
                    Cursor::new([b"content-type:", content_type].concat()),
                    response,
                )
            }
        };
        Ok(self.answer.insert(answer))
    }
}

struct Headers(Rc<RefCell<Exchange>>);

impl Read for Headers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.borrow_mut().answer()?.0.read(buffer)
    }
}

struct Body(Rc<RefCell<Exchange>>);

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.borrow_mut().answer()?.1.read(buffer)
    }
}

impl Write for Body {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .borrow_mut()
            .body
            .get_or_insert_default()
            .write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Backend {
    fn exchange(
        &self,
        url: &str,
        lines: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> gix::Result<Rc<RefCell<Exchange>>> {
        let header = |line: &str| {
            let (name, value) = line.split_once(':')?;
            Some((
                HeaderName::try_from(name).ok()?,
                HeaderValue::try_from(value.trim()).ok()?,
            ))
        };
        Ok(Rc::new(RefCell::new(Exchange {
            session: self.session.clone(),
            fault: self.fault.clone(),
            url: Url::parse(url).map_err(gix::Error::from_error)?,
            headers: lines
                .into_iter()
                .filter_map(|line| header(line.as_ref()))
                .collect(),
            body: None,
            answer: None,
        })))
    }
}

impl Http for Backend {
    type Headers = BufReader<Headers>;
    type ResponseBody = BufReader<Body>;
    type PostBody = Body;

    fn get(
        &mut self,
        url: &str,
        _: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> gix::Result<GetResponse<Self::Headers, Self::ResponseBody>> {
        let exchange = self.exchange(url, headers)?;
        let reached = exchange
            .borrow_mut()
            .answer()
            .map_err(gix::Error::from_error)?
            .1
            .url()
            .clone();
        self.moved_to = reached[..url::Position::AfterPath]
            .strip_suffix("/info/refs")
            .map(str::to_owned);
        Ok(GetResponse {
            headers: BufReader::new(Headers(exchange.clone())),
            body: BufReader::new(Body(exchange)),
        })
    }

    fn post(
        &mut self,
        url: &str,
        _: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
        _: PostBodyDataKind,
    ) -> gix::Result<PostResponse<Self::Headers, Self::ResponseBody, Self::PostBody>> {
        let exchange = self.exchange(url, headers)?;
        Ok(PostResponse {
            post_body: Body(exchange.clone()),
            headers: BufReader::new(Headers(exchange.clone())),
            body: BufReader::new(Body(exchange)),
        })
    }

    fn configure(&mut self, _: &dyn std::any::Any) -> gix::Result {
        Ok(())
    }

    fn redirected_base_url(&self) -> Option<String> {
        self.moved_to.clone()
    }
}
