//! The gate as nodes and edges. What a change demands flows down the edges, and permission to go on flows up them.
//!
//! Each Application is a node, and so is each wave. An Application needs the wave below it and a wave needs its
//! Applications, so two waves of 1,000 take 3,000 edges and not a million.

use typed_index_collections::TiVec;

use super::layout::{Entry, Layout, Role, WaveLayout};

macro_rules! index {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl From<usize> for $name {
            fn from(index: usize) -> Self {
                Self(index as u32)
            }
        }

        impl From<$name> for usize {
            fn from(index: $name) -> Self {
                index.0 as Self
            }
        }
    };
}

index!(
    /// An Application or ApplicationSet that the gate knows of.
    AppId
);
index!(WaveId);
index!(NodeId);

pub type PerApp<T> = TiVec<AppId, T>;
pub type PerWave<T> = TiVec<WaveId, T>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    /// For a parent with descendants in higher waves, only its delivery of their specs: its health may wait for theirs.
    App(AppId),
    /// Such a parent's health, which the wave of its last descendant needs.
    Parent(AppId),
    Wave(WaveId),
}

/// A value that travels along edges. Where several meet at a node, they are joined.
pub trait Flow: Copy + Default {
    fn join(self, other: Self) -> Self;
}

impl Flow for bool {
    fn join(self, other: Self) -> Self {
        self || other
    }
}

/// The first one found, to name as the cause.
impl<T: Copy> Flow for Option<T> {
    fn join(self, other: Self) -> Self {
        self.or(other)
    }
}

#[derive(Default)]
pub struct Graph {
    pub layout: Layout,
    /// Each comes after all that it needs, with the end of its range in `edges`.
    nodes: TiVec<NodeId, (Node, u32)>,
    edges: Vec<NodeId>,
    wave_nodes: PerWave<NodeId>,
}

impl Graph {
    pub fn of(layout: Layout) -> Self {
        let mut graph = Self::default();
        let mut app_nodes: Vec<Option<NodeId>> = vec![None; layout.entries.len()];
        for (index, wave) in layout.waves.iter().enumerate() {
            let below = graph.wave_nodes.last().copied();
            let mut needs: Vec<NodeId> = below.into_iter().collect();
            for app in wave.entries.iter().copied() {
                needs.push(*app_nodes[app].insert(graph.add(Node::App(app.into()), below)));
            }
            for parent in wave.parents.iter().copied() {
                needs.push(graph.add(Node::Parent(parent.into()), app_nodes[parent]));
            }
            let node = graph.add(Node::Wave(index.into()), needs);
            graph.wave_nodes.push(node);
        }
        graph.nodes.shrink_to_fit();
        graph.edges.shrink_to_fit();
        Self { layout, ..graph }
    }

    fn add(&mut self, node: Node, needs: impl IntoIterator<Item = NodeId>) -> NodeId {
        self.edges.extend(needs);
        self.nodes.push_and_get_key((node, self.edges.len() as u32))
    }

    fn needs(&self, node: NodeId) -> &[NodeId] {
        let start = usize::from(node).checked_sub(1).map_or(0, |before| self.nodes[NodeId::from(before)].1);
        &self.edges[start as usize..self.nodes[node].1 as usize]
    }

    /// Visits each node after all that it needs, with the join of what their visits returned.
    pub fn flow_up<T: Flow>(&self, mut visit: impl FnMut(Node, T) -> T) {
        let mut given: TiVec<NodeId, T> = TiVec::with_capacity(self.nodes.len());
        for (id, (node, _)) in self.nodes.iter_enumerated() {
            let from_below = self.needs(id).iter().fold(T::default(), |all, need| all.join(given[*need]));
            given.push(visit(*node, from_below));
        }
    }

    /// Visits each node after all that need it, with the join of `top` and of what their visits returned.
    pub fn flow_down<T: Flow>(&self, top: T, mut visit: impl FnMut(Node, T) -> T) {
        let mut received: TiVec<NodeId, T> = vec![top; self.nodes.len()].into();
        for (id, (node, _)) in self.nodes.iter_enumerated().rev() {
            let given = visit(*node, received[id]);
            self.needs(id).iter().for_each(|need| received[*need] = received[*need].join(given));
        }
    }

    /// The Applications and parents that have to pass for the wave to pass.
    pub fn parts_of(&self, wave: WaveId) -> impl Iterator<Item = Node> + Clone {
        let needed = self.needs(self.wave_nodes[wave]).iter().map(|need| self.nodes[*need].0);
        needed.filter(|node| !matches!(node, Node::Wave(_)))
    }

    pub fn has_wave_below(&self, wave: WaveId) -> bool {
        self.needs(self.wave_nodes[wave]).iter().any(|need| matches!(self.nodes[*need].0, Node::Wave(_)))
    }

    pub fn apps(&self) -> impl Iterator<Item = AppId> + Clone + use<> {
        (0..self.layout.entries.len()).map(AppId::from)
    }

    pub fn members(&self) -> impl Iterator<Item = AppId> + Clone {
        self.apps().filter(|app| self.is_member(*app))
    }

    pub fn waves(&self) -> impl DoubleEndedIterator<Item = WaveId> + Clone + use<> {
        (0..self.layout.waves.len()).map(WaveId::from)
    }

    pub fn per_app<T>(&self, value: impl FnMut(AppId) -> T) -> PerApp<T> {
        self.apps().map(value).collect()
    }

    pub fn place(&self, app: AppId) -> &Entry {
        &self.layout.entries[usize::from(app)]
    }

    pub fn wave(&self, wave: WaveId) -> &WaveLayout {
        &self.layout.waves[usize::from(wave)]
    }

    /// Sorted by name.
    pub fn apps_in(&self, wave: WaveId) -> impl Iterator<Item = AppId> + Clone {
        self.wave(wave).entries.iter().copied().map(AppId::from)
    }

    pub fn wave_of(&self, app: AppId) -> Option<WaveId> {
        self.place(app).wave.map(WaveId::from)
    }

    pub fn is_member(&self, app: AppId) -> bool {
        self.place(app).role == Role::Member
    }

    /// It is in a wave, or owns something that is.
    pub fn matters(&self, app: AppId) -> bool {
        self.place(app).wave.or(self.place(app).serves).is_some()
    }

    /// Each `(child, owner)` from this one up to its root.
    pub fn ancestry(&self, app: AppId) -> impl Iterator<Item = (AppId, AppId)> + Clone {
        let link = |child: AppId| Some((child, AppId::from(self.place(child).owner.proven()?)));
        std::iter::successors(link(app), move |(_, owner)| link(*owner))
    }

    pub fn has_member_ancestor(&self, app: AppId) -> bool {
        self.ancestry(app).any(|(_, owner)| self.is_member(owner))
    }
}

impl Node {
    pub fn app(self) -> Option<AppId> {
        match self {
            Self::App(app) | Self::Parent(app) => Some(app),
            Self::Wave(_) => None,
        }
    }
}
