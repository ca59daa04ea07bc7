//! What has to outlive the controller. Each case stands beside its feature's other tests, and they share one restart.

use std::thread;

use crate::{approval, lab, make_before_break, pacing, rollback};

#[test]
fn a_prune_a_soak_an_approval_and_a_rollback_outlive_the_controller() {
    type Rest<'a> = Box<dyn FnOnce() + Send + 'a>;
    let lab = &lab::exclusive();
    thread::scope(|scope| {
        let beginnings = [
            scope.spawn(|| -> Rest { Box::new(make_before_break::a_prune_resumes(lab)) }),
            scope.spawn(|| -> Rest { Box::new(pacing::a_soak_is_not_shortened(lab)) }),
            scope.spawn(|| -> Rest { Box::new(approval::an_approval_holds_once(lab)) }),
            scope.spawn(|| -> Rest { Box::new(rollback::a_rollback_stays_held(lab)) }),
            scope.spawn(|| -> Rest { Box::new(rollback::a_spec_that_was_put_back_stays_unsynced(lab)) }),
        ];
        let rests = beginnings.map(|beginning| beginning.join().expect("the case reaches the restart"));
        lab.controller().kill();
        lab.start_controller("main");
        for rest in rests {
            scope.spawn(rest);
        }
    });
}
