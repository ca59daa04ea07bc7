//! The arguments that the commands share, as kubectl spells them.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::argocd::DEFAULT_TRACKING_LABEL;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The namespace of the gate or the Application object [default: the context's]
    #[arg(short, long, value_parser = name)]
    pub namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long)]
    pub context: Option<String>,
    /// The kubeconfig to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A user to impersonate
    #[arg(long = "as", value_name = "USER")]
    pub user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long = "as-group", value_name = "GROUP", requires = "user")]
    pub groups: Vec<String>,
    /// How long one request may take; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub request_timeout: Duration,
    /// Argo CD's namespace
    #[arg(long, value_name = "NAMESPACE", env = "WAVEGATE_ARGOCD_NAMESPACE", default_value = "argocd", value_parser = name)]
    pub argocd_namespace: String,
    /// Argo CD's application.instanceLabelKey
    #[arg(long, value_name = "KEY", env = "WAVEGATE_TRACKING_LABEL", default_value = DEFAULT_TRACKING_LABEL)]
    pub tracking_label: String,
}

/// `NAME`, `NAMESPACE/NAME` as status writes it, or `KIND.GROUP/NAME` as `kubectl get -o name` does.
#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    pub namespace: Option<String>,
    pub name: String,
}

impl std::str::FromStr for Named {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (prefix, last) = text.split_once('/').map_or((None, text), |(prefix, last)| (Some(prefix), last));
        let namespace = prefix.filter(|prefix| !prefix.contains('.')).map(name).transpose()?;
        Ok(Self { namespace, name: name(last)? })
    }
}

impl std::fmt::Display for Named {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(out, "{namespace}/"))?;
        out.write_str(&self.name)
    }
}

/// Names go into the paths of requests, so nothing else may pass for one.
pub fn name(text: &str) -> Result<String, String> {
    let is_plain = |sign: char| sign.is_ascii_lowercase() || sign.is_ascii_digit();
    let is_name = text.starts_with(is_plain) && text.chars().all(|sign| is_plain(sign) || matches!(sign, '-' | '.'));
    is_name.then(|| text.to_owned()).ok_or_else(|| "a name has only lower-case letters, digits, - and .".to_owned())
}

/// Zero means no limit, as for kubectl's requests.
pub fn duration(text: &str) -> Result<Duration, String> {
    const NO_LIMIT: Duration = Duration::from_secs(10 * 365 * 86_400);
    let text = if text == "0" { "0s" } else { text };
    let duration = crate::api::Duration(text.to_owned()).parse()?.unsigned_abs();
    Ok(if duration.is_zero() { NO_LIMIT } else { duration.min(NO_LIMIT) })
}

pub fn text(text: &str) -> Result<String, String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or_else(|| "it may not be empty".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_bring_its_namespace_or_its_kind() {
        let read = |text: &str| text.parse::<Named>().map(|named| (named.namespace, named.name));
        assert_eq!(read("shop"), Ok((None, "shop".into())));
        assert_eq!(read("team/shop.eu"), Ok((Some("team".into()), "shop.eu".into())));
        assert_eq!(read("wavegate.wavegate.io/shop"), Ok((None, "shop".into())));
        for wrong in ["", "a/b/c", "/a", "a/", "..", "a?watch=1", "Shop"] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_duration_needs_its_unit_unless_it_is_zero() {
        assert_eq!(duration("1m30s"), Ok(Duration::from_secs(90)));
        assert_eq!(duration("0"), duration("99999999h"));
        assert!(duration("10").is_err() && duration("-1s").is_err());
    }
}
