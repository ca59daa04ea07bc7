//! The Prometheus servers that the platform team has named.

use std::collections::HashMap;
use std::time::Duration;

use globset::GlobSet;
use http::Request;
use http::header::CONTENT_TYPE;

use super::query_reply::read_reply;
use super::shares::Shares;
use crate::controller::endpoint::Endpoint;
use crate::controller::settings::Source;
use crate::model::{Answer, GateKey};

/// Queries in flight to one source: for a gate, for a namespace, and in all.
const AT_ONCE: [usize; 3] = [2, 8, 16];
const LARGEST_REPLY_MIB: usize = 1;
const LONGEST_QUERY: Duration = Duration::from_secs(10);

pub struct Sources {
    by_name: HashMap<String, (Endpoint, GlobSet)>,
    shares: Shares,
}

impl Sources {
    pub fn new(sources: &[Source]) -> Result<Self, String> {
        let open = |source: &Source| match Endpoint::new(&source.link, LARGEST_REPLY_MIB) {
            Ok(endpoint) => Ok((source.name.clone(), (endpoint, source.namespaces.clone()))),
            Err(error) => Err(format!("the source {:?} cannot be used: {error}", source.name)),
        };
        Ok(Self { by_name: sources.iter().map(open).collect::<Result<_, _>>()?, shares: Shares::default() })
    }

    pub async fn ask(&self, gate: &GateKey, name: &str, query: Option<&str>) -> Answer {
        // One answer for both, so that a gate learns nothing of a source that is closed to it.
        let Some((endpoint, _)) = self.by_name.get(name).filter(|(_, open_to)| open_to.is_match(&*gate.namespace))
        else {
            let fix = "correct its name, or have the platform team add it to the chart value prometheus";
            return Answer::Invalid(
                format!("no source {name:?} is open to namespace {:?}; {fix}", gate.namespace).into(),
            );
        };
        let Some(query) = query else { return Answer::Yes };
        let [for_gate, for_namespace, in_all] = AT_ONCE;
        let limits = [
            (format!("{name}/{gate}"), for_gate),
            (format!("{name}/{}", gate.namespace), for_namespace),
            (name.to_owned(), in_all),
        ];
        let _places = self.shares.take(limits).await;
        let fields = [("query", query), ("timeout", &format!("{LONGEST_QUERY:?}"))];
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = Request::post("/api/v1/query").header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let why = match tokio::time::timeout(LONGEST_QUERY, endpoint.call(request.body(body.into_bytes()))).await {
            Ok(Ok((status, body))) => return read_reply(name, status, &body),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("it did not answer within {LONGEST_QUERY:?}"),
        };
        Answer::Unknown(format!("source {name:?}: {why}").into())
    }
}
