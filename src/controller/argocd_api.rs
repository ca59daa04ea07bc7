//! The optional link to Argo CD's API. A manifest becomes a digest as it arrives, and no error quotes a reply.

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::header::{AUTHORIZATION, HeaderValue};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use kube::{Client, Config};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use tokio::sync::Semaphore;

use super::settings::ArgoCdLink;
use crate::argocd::{manifests_path, read_manifests};
use crate::model::{Digest, RenderAnswer, RenderQuestion, clip};

/// Together they bound the memory that replies take.
const AT_ONCE: usize = 4;
const LARGEST_REPLY_MIB: usize = 16;
const LONGEST_CALL: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its token cannot be read from {0}: {1}")]
    Token(PathBuf, String),
    #[error("its CA cannot be read from {0}: {1}")]
    Ca(PathBuf, String),
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("it did not answer within {LONGEST_CALL:?}")]
    Slow,
    #[error("it refuses the token, with {0}; see that the token is valid and may get the Application")]
    Refused(StatusCode),
    #[error("it answers {0}; the log of argocd-server has the cause")]
    Status(StatusCode),
    #[error("its reply is larger than {LARGEST_REPLY_MIB} MiB")]
    Huge,
    #[error("its reply is no list of manifests")]
    Unreadable,
}

pub struct ArgoCdApi {
    client: Client,
    token_file: PathBuf,
    permits: Semaphore,
}

impl ArgoCdApi {
    pub fn new(link: &ArgoCdLink) -> Result<Self, Error> {
        let mut config = Config::new(link.server.clone());
        config.root_cert = link.ca_file.as_deref().map(read_certificates).transpose()?;
        config.default_retry = false;
        let client = Client::try_from(config).map_err(|error| unreachable(&error))?;
        Ok(Self { client, token_file: link.token_file.clone(), permits: Semaphore::new(AT_ONCE) })
    }

    pub async fn compare(&self, question: &RenderQuestion) -> Result<RenderAnswer, Error> {
        let _permit = self.permits.acquire().await;
        let earlier = self.render(question, &question.earlier).await?;
        let present = self.render(question, &question.target.revision_list()).await?;
        Ok(if earlier == present { RenderAnswer::Same } else { RenderAnswer::Different })
    }

    async fn render(&self, question: &RenderQuestion, revisions: &str) -> Result<Digest, Error> {
        let request = Request::get(manifests_path(&question.app, &question.target, revisions));
        let request = request.header(AUTHORIZATION, self.bearer()?).body(Body::empty());
        let call = self.call(request.map_err(|error| unreachable(&error))?);
        tokio::time::timeout(LONGEST_CALL, call).await.map_err(|_| Error::Slow)?
    }

    async fn call(&self, request: Request<Body>) -> Result<Digest, Error> {
        let response = self.client.send(request).await.map_err(|error| unreachable(&error))?;
        match response.status() {
            StatusCode::OK => {}
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => return Err(Error::Refused(status)),
            status => return Err(Error::Status(status)),
        }
        let body = Limited::new(response.into_body(), LARGEST_REPLY_MIB << 20).collect().await;
        let body =
            body.map_err(|error| if error.is::<LengthLimitError>() { Error::Huge } else { unreachable(&*error) })?;
        read_manifests(&body.to_bytes()).ok_or(Error::Unreadable)
    }

    /// Read for each call, so that a rotated token needs no restart.
    fn bearer(&self) -> Result<HeaderValue, Error> {
        let fail = |why: String| Error::Token(self.token_file.clone(), why);
        let token = std::fs::read_to_string(&self.token_file).map_err(|error| fail(error.to_string()))?;
        let token = token.trim_start_matches('\u{feff}').trim();
        let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(|error| fail(error.to_string()))?;
        value.set_sensitive(true);
        Ok(value)
    }
}

fn read_certificates(file: &Path) -> Result<Vec<Vec<u8>>, Error> {
    let fail = |why: String| Error::Ca(file.to_owned(), why);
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
