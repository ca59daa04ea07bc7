//! A POST to a URL that is a secret. Nothing that leaves this file has any part of it.

use std::path::PathBuf;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{Request, Uri};
use http_body_util::{BodyExt, Limited};
use tokio::time::{Instant, timeout_at};

use super::answer::receipt_of;
use crate::controller::clock::now;
use crate::controller::endpoint::{self, Endpoint};
use crate::controller::settings::{Link, Receiver};
use crate::model::Receipt;

const DEADLINE: Duration = Duration::from_secs(10);
/// Only a one-word error is of any use.
const LARGEST_REPLY: usize = 1024;

pub struct Webhook {
    url_file: PathBuf,
    headers_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    /// For the server that the URL named last, until a call to it fails.
    endpoint: Option<(Uri, Endpoint)>,
}

/// The server, and the path with the query.
fn parse_url(text: &str) -> Result<(Uri, Uri), &'static str> {
    let malformed = "its URL is not one line with http:// or https:// and a host";
    let url: Uri = text.trim().parse().map_err(|_| malformed)?;
    let (scheme, authority) = url.scheme_str().zip(url.authority()).ok_or(malformed)?;
    if !matches!(scheme, "http" | "https") || authority.host().is_empty() {
        return Err(malformed);
    } else if authority.as_str().contains('@') {
        return Err("its URL has a user name; give an Authorization header in its place");
    }
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let parse = |text: String| text.parse().map_err(|_| malformed);
    Ok((parse(format!("{scheme}://{authority}"))?, parse(format!("{}{query}", url.path()))?))
}

/// An error about a certificate names the host, and the names that the certificate has instead.
fn describe(error: &endpoint::Error, server: &Uri) -> String {
    let (text, host) = (error.to_string(), server.host().unwrap_or_default().trim_matches(['[', ']']));
    match error {
        endpoint::Error::Unreachable(cause) if cause.to_lowercase().contains(&host.to_lowercase()) => {
            let why = if cause.contains("certificate") { ": its certificate is for another host" } else { "" };
            format!("it cannot be reached{why}")
        }
        _ => text,
    }
}

impl Webhook {
    pub fn new(receiver: &Receiver) -> Self {
        let Receiver { url_file, headers_file, ca_file, .. } = receiver.clone();
        Self { url_file, headers_file, ca_file, endpoint: None }
    }

    pub async fn post(&mut self, content_type: &str, body: String) -> Receipt {
        self.try_post(content_type, body).await.unwrap_or_else(|why| Receipt::Failed(why.into(), None))
    }

    /// The URL is read for each call, so that a rotated Secret needs no restart.
    async fn try_post(&mut self, content_type: &str, body: String) -> Result<Receipt, String> {
        let url = endpoint::read("URL", &self.url_file).map_err(|error| error.to_string())?;
        let (server, path) = parse_url(&url)?;
        let endpoint = match self.endpoint.take().filter(|(known, _)| *known == server) {
            Some((_, endpoint)) => endpoint,
            None => self.connect(&server).map_err(|error| describe(&error, &server))?,
        };
        let deadline = Instant::now() + DEADLINE;
        let request = Request::post(path).header(CONTENT_TYPE, content_type).body(body.into_bytes());
        let sent = timeout_at(deadline, endpoint.send(request)).await;
        let sent = sent.map_err(|_| format!("it did not answer within {DEADLINE:?}"))?;
        let (head, body) = sent.map_err(|error| describe(&error, &server))?.into_parts();
        // The status decides, whatever becomes of the body.
        let body = timeout_at(deadline, Limited::new(body, LARGEST_REPLY).collect()).await;
        let body = body.ok().and_then(Result::ok).map(|body| body.to_bytes()).unwrap_or_default();
        self.endpoint = Some((server, endpoint));
        Ok(receipt_of(head.status, &head.headers, &body, now()))
    }

    fn connect(&self, server: &Uri) -> Result<Endpoint, endpoint::Error> {
        let (headers_file, ca_file) = (self.headers_file.clone(), self.ca_file.clone());
        Endpoint::new(&Link { server: server.clone(), token_file: None, headers_file, ca_file }, 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_its_query_and_no_error_quotes_it() {
        let parts = |text| parse_url(text).map(|(server, path)| format!("{server} {path}"));
        assert_eq!(
            parts("https://chat.example.com/a/B?sig=c%2F\r\n").unwrap(),
            "https://chat.example.com/ /a/B?sig=c%2F"
        );
        assert_eq!(parts("http://[::1]:8080?key=k").unwrap(), "http://[::1]:8080/ /?key=k");
        for text in ["", "chat.example.com/secret", "ftp://secret", "https://a b/secret", "https://u:secret@host/"] {
            assert!(parts(text).is_err_and(|why| why.starts_with("its URL") && !why.contains("secret")), "{text}");
        }
    }

    #[test]
    fn an_error_that_names_the_host_loses_it() {
        let server = Uri::from_static("https://Team.example.com");
        let said = |cause: &str| describe(&endpoint::Error::Unreachable(cause.to_owned()), &server);
        assert_eq!(said("Connection refused"), "it cannot be reached: Connection refused");
        assert_eq!(
            said(r#"invalid peer certificate: certificate not valid for name "team.example.com""#),
            "it cannot be reached: its certificate is for another host"
        );
    }
}
