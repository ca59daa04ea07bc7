//! What ships beside the binary, checked with the real tools and no cluster.

use wavegate_lab as lab;

mod alerts;
mod health_check;
mod manifests;
mod promtool;
mod receivers;
mod release;
mod render;
mod values;
