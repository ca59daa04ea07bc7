//! Lays boxes and arrows out from left to right, with dagre.

use std::collections::VecDeque;
use std::sync::Arc;

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, GraphLabel, LayoutOptions, NodeLabel, RankDir};
use parking_lot::Mutex;

/// A page is rendered each second, and its shape seldom changes.
static RECENT: Mutex<VecDeque<(Shape, Arc<Places>)>> = Mutex::new(VecDeque::new());
const MOST_RECENT: usize = 8;

pub type Point = (f64, f64);

#[derive(PartialEq)]
pub struct Shape {
    /// The width and the height of each box.
    pub sizes: Vec<Point>,
    pub arrows: Vec<(usize, usize)>,
}

pub struct Places {
    pub size: Point,
    pub centres: Vec<Point>,
    /// By arrow: where it starts, passes and ends.
    pub routes: Vec<Vec<Point>>,
}

pub fn place(shape: Shape) -> Arc<Places> {
    if let Some((_, places)) = RECENT.lock().iter().find(|(known, _)| *known == shape) {
        return Arc::clone(places);
    }
    let places = Arc::new(lay_out(&shape));
    let mut recent = RECENT.lock();
    recent.push_front((shape, Arc::clone(&places)));
    recent.truncate(MOST_RECENT);
    places
}

fn lay_out(shape: &Shape) -> Places {
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: false });
    for (index, &(width, height)) in shape.sizes.iter().enumerate() {
        graph.set_node(index.to_string(), Some(NodeLabel { width, height, ..NodeLabel::default() }));
    }
    for (from, to) in &shape.arrows {
        graph.set_edge(from.to_string(), to.to_string(), Some(EdgeLabel::default()), None);
    }
    let (nodesep, edgesep, ranksep, marginx, marginy) = (22.0, 10.0, 56.0, 30.0, 24.0);
    let options =
        LayoutOptions { rankdir: RankDir::LR, nodesep, edgesep, ranksep, marginx, marginy, ..Default::default() };
    dagre::layout(&mut graph, Some(options));

    let centre = |index: usize| graph.node(&index.to_string()).and_then(|node| node.x.zip(node.y)).unwrap_or_default();
    let route = |(from, to): &(usize, usize)| {
        let edge = graph.edge(&from.to_string(), &to.to_string(), None);
        edge.iter().flat_map(|edge| &edge.points).map(|point| (point.x, point.y)).collect()
    };
    Places {
        size: graph.graph_label::<GraphLabel>().map(|whole| (whole.width, whole.height)).unwrap_or_default(),
        centres: (0..shape.sizes.len()).map(centre).collect(),
        routes: shape.arrows.iter().map(route).collect(),
    }
}
