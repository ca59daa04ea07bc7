//! A contender with a fleet of its own beside the stand-in, and its column of figures.

use crate::Settings;
use crate::contender::{Contender, Running};
use crate::fleet::Fleet;
use crate::lab::Lab;
use crate::report::Column;
use crate::shape::Shape;
use crate::stand_in::StandIn;

pub struct Entrant<'a> {
    pub stand_in: StandIn<'a>,
    pub running: Running<'a>,
    pub column: Column,
}

impl<'a> Entrant<'a> {
    pub fn enter(lab: &'a Lab, fleet: Fleet, settings: &Settings) -> Self {
        let stand_in = StandIn::create(lab, fleet);
        let running = Running::start(lab, fleet.contender, settings.limit);
        let mut column = Column::new(fleet.contender);
        running.warm_up(&stand_in, &mut column);
        Self { stand_in, running, column }
    }

    /// WaveGate comes first, with this shape. RollingSync has no edges, and keeps its five waves.
    pub fn enter_all(lab: &'a Lab, shape: Shape, size: usize, settings: &Settings) -> Vec<Self> {
        let enter = |&contender: &Contender| {
            let shape = if contender == Contender::WaveGate { shape } else { Shape::Waves };
            Self::enter(lab, Fleet { shape, ..Fleet::single("shop", contender, size) }, settings)
        };
        settings.contenders().iter().map(enter).collect()
    }

    pub fn change_all(&mut self) {
        self.running.roll_out(&mut self.stand_in, |_| true, |_| true, &mut self.column);
    }

    /// Changes the member at this place, and tells no other.
    pub fn change_one(&mut self, place: usize) {
        self.running.roll_out(&mut self.stand_in, |it| it.place == place, |it| it.place == place, &mut self.column);
    }
}
