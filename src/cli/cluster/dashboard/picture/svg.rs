//! Draws a figure. Every box and every line in one is a link.

use maud::{Markup, html};

use super::figure::{Edge, Figure, Kind, Label, Node};
use super::place::{Places, Point, Shape, place};
use crate::cli::cluster::output::count;
use crate::model::{clip, clip_middle};

/// Names are in a font of fixed width, so that the server knows their length. The style sheet has its size.
const LETTER: f64 = 7.9;
const FEWEST_LETTERS: usize = 18;
const MOST_LETTERS: usize = 30;
/// To the left of a name, with its sign.
const INDENT: f64 = 30.0;
const HEAD: f64 = 48.0;
const LINE: f64 = 22.0;
const JOIN: f64 = 8.0;

pub fn draw(figure: &Figure) -> Markup {
    if figure.nodes.is_empty() {
        return html! {};
    }
    let labels = figure.nodes.iter().flat_map(|node| node.contents.iter().chain([&node.label]));
    let letters = labels.map(|label| label.text.chars().count()).fold(FEWEST_LETTERS, usize::max).min(MOST_LETTERS);
    let size = |node: &Node| match (node.kind, node.contents.len()) {
        (Kind::Join, _) => (JOIN, JOIN),
        (_, lines) => (
            (INDENT + LETTER * letters as f64 + 8.0).round(),
            HEAD + LINE * lines as f64 + if lines > 0 { 10.0 } else { 0.0 },
        ),
    };
    let sizes: Vec<Point> = figure.nodes.iter().map(size).collect();
    let places =
        place(Shape { sizes: sizes.clone(), arrows: figure.edges.iter().map(|it| (it.from, it.to)).collect() });
    let edges = || figure.edges.iter().zip(&places.routes);
    html! {
        div.canvas {
            svg.picture width=(places.size.0) height=(places.size.1) role="group" aria-label="The order of the gate" {
                defs {
                    @for id in ["arrow", "path-arrow"] {
                        marker id=(id) viewBox="0 0 8 8" refX="7" refY="4" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto" {
                            path d="M0 0L8 4L0 8z" {}
                        }
                    }
                }
                g {
                    // The path's arrows lie on top.
                    @for (edge, route) in edges().filter(|it| !it.0.is_on_path).chain(edges().filter(|it| it.0.is_on_path)) {
                        @let is_folded = [edge.from, edge.to].iter().any(|end| figure.nodes[*end].kind == Kind::Fold);
                        path.edge.on-path[edge.is_on_path].folded[is_folded] d=(curve(edge, route, &places, &sizes)) {}
                    }
                }
                g {
                    @for ((node, centre), size) in figure.nodes.iter().zip(&places.centres).zip(&sizes) {
                        (draw_node(node, *centre, *size, letters))
                    }
                }
            }
        }
        p.faint hidden[figure.left_out == 0] {
            "There is no room for " (count(figure.left_out, "more arrow")) ". An Application's page lists all of its own."
        }
    }
}

/// From the middle of one box's side to the other's, level at each point of the route.
fn curve(edge: &Edge, route: &[Point], places: &Places, sizes: &[Point]) -> String {
    let (from, to) = (places.centres[edge.from], places.centres[edge.to]);
    let direction = (to.0 - from.0).signum();
    let start = (from.0 + direction * sizes[edge.from].0 / 2.0, from.1);
    let end = (to.0 - direction * (sizes[edge.to].0 / 2.0 + 5.0), to.1);
    // A route has a point in each gap and in each column. Within a column the arrow stays level, to pass its boxes.
    let half = sizes.iter().map(|size| size.0).fold(0.0, f64::max) / 2.0;
    let columns = route.iter().take(route.len().saturating_sub(1)).skip(2).step_by(2);
    let stretches = columns.map(|(x, y)| ((x - direction * half, *y), (x + direction * half, *y)));
    let (mut path, mut at) = (format!("M{:.0} {:.0}", start.0, start.1), start);
    for (entry, exit) in stretches.chain([((end.0 - direction * 8.0, end.1), end)]) {
        let middle = f64::midpoint(at.0, entry.0);
        path +=
            &format!("C{middle:.0} {:.0} {middle:.0} {y:.0} {:.0} {y:.0}H{:.0}", at.1, entry.0, exit.0, y = entry.1);
        at = exit;
    }
    path
}

fn draw_node(node: &Node, (x, y): Point, (width, height): Point, letters: usize) -> Markup {
    if node.kind == Kind::Join {
        return html! { circle.join.on-path[node.is_on_path] cx=(x) cy=(y) r=(JOIN / 2.0) {} };
    }
    let corner = format!("translate({:.0} {:.0})", x - width / 2.0, y - height / 2.0);
    let label = &node.label;
    html! {
        g.node.(label.tone.name()).wave[node.kind == Kind::Wave].folded[node.kind == Kind::Fold].on-path[node.is_on_path].root[node.is_root] transform=(corner) {
            @if node.leads_on { path.edge.folded d=(format!("M{width} {}h26", height / 2.0)) {} }
            rect.ring x="-4" y="-4" width=(width + 8.0) height=(height + 8.0) rx="10" {}
            rect.box width=(width) height=(height) rx="6" {}
            a.picked[label.is_picked] href=(label.address) {
                rect.head x="1" y="1" width=(width - 2.0) height=(HEAD - 2.0) rx="5" {}
                (words(label, 21.0, letters))
                text.detail x=(INDENT) y="38" { (clip(&node.detail, letters + 4)) }
            }
            @for (line, top) in node.contents.iter().zip((0..).map(|index| HEAD + 4.0 + LINE * f64::from(index))) {
                a.line.(line.tone.name()).picked[line.is_picked] href=(line.address) {
                    rect x="4" y=(top) width=(width - 8.0) height=(LINE) rx="3" {}
                    (words(line, top + 15.0, letters))
                }
            }
            @if node.is_root {
                g.tag {
                    rect x=(width - 88.0) y="-13" width="80" height="17" rx="8" {}
                    text x=(width - 48.0) y="-1" { "root cause" }
                }
            }
        }
    }
}

fn words(label: &Label, baseline: f64, letters: usize) -> Markup {
    html! {
        title { (label.description) }
        text.sign x="16" y=(baseline) { (label.tone.sign()) }
        text.name x=(INDENT) y=(baseline) { (clip_middle(&label.text, letters)) }
    }
}
