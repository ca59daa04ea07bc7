use super::*;
use crate::api::STALLED;
use crate::model::Health;

fn rolling_back(members: &[usize]) -> World {
    with(members, json!({"onFailure": "Rollback", "defaults": {"timeout": "30s"}}), &[])
}

#[test]
fn a_pause_does_not_count_toward_the_timeout() {
    let mut world = rolling_back(&[0, 1]);
    world.workloads[0].pauses = true;
    world.push_with(&[0, 1], |files, _| files[0].ready_after = Some(300 * SECOND));
    world.run_for(200 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("HealthSuspended", vec![1, 0]));
    world.restart();
    world.run_for(110 * SECOND);
    assert!(world.is_at_head(), "{}", world.story());
}

#[test]
fn a_pause_does_not_excuse_a_broken_wave_mate() {
    let mut world = rolling_back(&[0, 0]);
    world.workloads[0].pauses = true;
    world.push_with(&[0, 1], |files, _| files.iter_mut().for_each(|file| file.ready_after = None));
    world.run_for(60 * SECOND);
    assert_eq!((world.ready().0, world.versions()), ("RolledBack", vec![0, 0]));
}
