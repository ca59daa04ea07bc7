//! The optional link to Argo CD's API. A manifest becomes a digest as it arrives, and no error quotes a reply.

use std::time::Duration;

use http::{Request, StatusCode};
use tokio::sync::Semaphore;

use super::endpoint::{self, Endpoint};
use super::settings::Link;
use crate::argocd::{manifests_path, read_manifests};
use crate::model::{Digest, RenderAnswer, RenderQuestion};

/// Together they bound the memory that replies take.
const AT_ONCE: usize = 4;
const LARGEST_REPLY_MIB: usize = 16;
const LONGEST_CALL: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Endpoint(#[from] endpoint::Error),
    #[error("it did not answer within {LONGEST_CALL:?}")]
    Slow,
    #[error("it refuses the token, with {0}; see that the token is valid and may get the Application")]
    Refused(StatusCode),
    #[error("it answers {0}; the log of argocd-server has the cause")]
    Status(StatusCode),
    #[error("its reply is no list of manifests")]
    Unreadable,
}

pub struct ArgoCdApi {
    endpoint: Endpoint,
    permits: Semaphore,
}

impl ArgoCdApi {
    pub fn new(link: &Link) -> Result<Self, Error> {
        Ok(Self { endpoint: Endpoint::new(link, LARGEST_REPLY_MIB)?, permits: Semaphore::new(AT_ONCE) })
    }

    pub async fn compare(&self, question: &RenderQuestion) -> Result<RenderAnswer, Error> {
        let _permit = self.permits.acquire().await;
        let earlier = self.render(question, &question.earlier).await?;
        let present = self.render(question, &question.target.revision_list()).await?;
        Ok(if earlier == present { RenderAnswer::Same } else { RenderAnswer::Different })
    }

    async fn render(&self, question: &RenderQuestion, revisions: &str) -> Result<Digest, Error> {
        let request = Request::get(manifests_path(&question.app, &question.target, revisions));
        let call = tokio::time::timeout(LONGEST_CALL, self.endpoint.call(request.body(Vec::new())));
        match call.await.map_err(|_| Error::Slow)?? {
            (StatusCode::OK, body) => read_manifests(&body).ok_or(Error::Unreadable),
            (status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN), _) => Err(Error::Refused(status)),
            (status, _) => Err(Error::Status(status)),
        }
    }
}
