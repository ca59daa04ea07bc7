//! The flags of `wavegate run` that name receivers.

use std::path::PathBuf;

use clap::Args;
use globset::Glob;

use super::named::{misnamed, named, named_file, namespaces_of, of};
use crate::controller::{Format, Receiver};

#[derive(Args)]
pub struct Receivers {
    /// A receiver that gates may notify under this name, in the format slack or cloudevents; may be repeated, as may the next four
    #[arg(long, value_name = "NAME=FORMAT", value_parser = |text: &str| named(text, parse_format))]
    receiver: Vec<(String, Format)>,
    /// A file with that receiver's URL; it is read for each message
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    receiver_url_file: Vec<(String, PathBuf)>,
    /// A glob on the namespaces whose gates may use that receiver [default: Argo CD's namespace]
    #[arg(long, value_name = "NAME=GLOB", value_parser = |text: &str| named(text, Glob::new))]
    receiver_namespace: Vec<(String, Glob)>,
    /// A file with a "Name: value" line for each header to send to that receiver; it is read for each message
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    receiver_headers_file: Vec<(String, PathBuf)>,
    /// A file with the PEM certificates that vouch for that receiver [default: the system's]
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    receiver_ca_file: Vec<(String, PathBuf)>,
}

fn parse_format(text: &str) -> Result<Format, &'static str> {
    match text {
        "slack" => Ok(Format::Slack),
        "cloudevents" => Ok(Format::Cloudevents),
        _ => Err("the formats are slack and cloudevents, and the URL goes into --receiver-url-file"),
    }
}

impl Receivers {
    pub fn is_empty(&self) -> bool {
        self.receiver.is_empty()
    }

    pub fn gather(&self, argocd_namespace: &str) -> Result<Vec<Receiver>, String> {
        let files = [&self.receiver_url_file, &self.receiver_headers_file, &self.receiver_ca_file];
        let used = files.into_iter().flatten().map(|it| &it.0).chain(self.receiver_namespace.iter().map(|it| &it.0));
        if let Some(name) = misnamed(&self.receiver, used) {
            return Err(format!("give --receiver {name}=FORMAT exactly once"));
        }
        let receiver = |(name, format): &(String, Format)| {
            let [url_file, headers_file, ca_file] = files.map(|all| of(all, name).last().cloned());
            let url_file = url_file.ok_or_else(|| format!("give --receiver-url-file {name}=FILE"))?;
            // Such a file would not be found, and the error that names it would go into gates' status.
            if url_file.to_string_lossy().contains("://") {
                return Err(format!("--receiver-url-file {name}= takes a file that holds the URL, not the URL itself"));
            }
            let namespaces = namespaces_of(&self.receiver_namespace, name, argocd_namespace)?;
            Ok(Receiver { name: name.clone(), format: *format, url_file, headers_file, ca_file, namespaces })
        };
        self.receiver.iter().map(receiver).collect()
    }
}
