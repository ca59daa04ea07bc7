//! An HTTP server that the platform team has named. No redirect is followed, and a reply has a largest size.

use std::path::{Path, PathBuf};

use http::header::{AUTHORIZATION, HeaderName, HeaderValue};
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use kube::{Client, Config};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use super::settings::Link;
use crate::model::clip;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its {0} cannot be read from {1}: {2}")]
    File(&'static str, PathBuf, String),
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("its reply is larger than {0} MiB")]
    Huge(usize),
}

pub struct Endpoint {
    client: Client,
    link: Link,
    largest_reply_mib: usize,
}

impl Endpoint {
    pub fn new(link: &Link, largest_reply_mib: usize) -> Result<Self, Error> {
        let mut config = Config::new(link.server.clone());
        config.root_cert = link.ca_file.as_deref().map(read_certificates).transpose()?;
        config.default_retry = false;
        let client = Client::try_from(config).map_err(|error| unreachable(&error))?;
        Ok(Self { client, link: link.clone(), largest_reply_mib })
    }

    /// Returns as soon as the head of the reply has come.
    pub async fn send(&self, request: http::Result<Request<Vec<u8>>>) -> Result<Response<Body>, Error> {
        let mut request = request.map_err(|error| unreachable(&error))?.map(Body::from);
        request.headers_mut().extend(self.credentials()?);
        self.client.send(request).await.map_err(|error| unreachable(&error))
    }

    pub async fn call(&self, request: http::Result<Request<Vec<u8>>>) -> Result<(StatusCode, Vec<u8>), Error> {
        let (head, body) = self.send(request).await?.into_parts();
        match Limited::new(body, self.largest_reply_mib << 20).collect().await {
            Ok(body) => Ok((head.status, body.to_bytes().into())),
            Err(error) if error.is::<LengthLimitError>() => Err(Error::Huge(self.largest_reply_mib)),
            Err(error) => Err(unreachable(&*error)),
        }
    }

    /// Read for each call, so that a rotated secret needs no restart. No error quotes them.
    fn credentials(&self) -> Result<HeaderMap, Error> {
        let mut headers = HeaderMap::new();
        if let Some(file) = &self.link.headers_file {
            for (line, number) in read("headers", file)?.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
                let header = line.split_once(':').and_then(|(name, value)| {
                    Some((HeaderName::try_from(name.trim()).ok()?, sensitive(value.trim())?))
                });
                let malformed = || Error::File("headers", file.clone(), format!("line {number} is not NAME: VALUE"));
                let (name, value) = header.ok_or_else(malformed)?;
                headers.append(name, value);
            }
        }
        if let Some(file) = &self.link.token_file {
            let malformed = || Error::File("token", file.clone(), "it is not one line of text".to_owned());
            let bearer = sensitive(&format!("Bearer {}", read("token", file)?.trim()));
            headers.insert(AUTHORIZATION, bearer.ok_or_else(malformed)?);
        }
        Ok(headers)
    }
}

pub fn read(what: &'static str, file: &Path) -> Result<String, Error> {
    let text = std::fs::read_to_string(file).map_err(|error| Error::File(what, file.to_owned(), error.to_string()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn read_certificates(file: &Path) -> Result<Vec<Vec<u8>>, Error> {
    let fail = |why: String| Error::File("CA", file.to_owned(), why);
    let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let all = all.map_err(|error| fail(error.to_string()))?;
    match all.is_empty() {
        true => Err(fail("it holds no PEM certificate".to_owned())),
        false => Ok(all.iter().map(|certificate| certificate.to_vec()).collect()),
    }
}

/// Only the innermost cause says what happened.
fn unreachable(error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Error::Unreachable(clip(&cause.to_string(), 200))
}
