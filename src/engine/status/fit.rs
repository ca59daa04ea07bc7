//! Keeping status small, whatever the size of the gate.

use crate::api::{CheckPhase, WaveGateStatus, WavePhase, WaveStatus};

/// Leaves a margin under 64 KiB.
pub const LARGEST: usize = 60 * 1024;

fn is_too_large(status: &WaveGateStatus) -> bool {
    serde_json::to_vec(status).is_ok_and(|json| json.len() > LARGEST)
}

/// Cuts a list, and adds what it lost to the count of what it leaves out.
fn cut<T>(list: &mut Vec<T>, length: usize, more: &mut Option<i64>) {
    if list.len() > length {
        *more.get_or_insert(0) += (list.len() - length) as i64;
        list.truncate(length);
    }
}

fn cut_wave(wave: &mut WaveStatus, length: usize) {
    cut(&mut wave.namespaces, length, &mut wave.more_namespaces);
    wave.blockers.truncate(length.div_ceil(4));
    if let Some(approval) = &mut wave.approval {
        cut(&mut approval.targets, length, &mut approval.more_targets);
    }
    if length == 0 {
        wave.message = None;
        wave.checks.retain(|check| check.phase == CheckPhase::Failed);
        wave.checks.truncate(1);
    }
}

/// Shortens the lists until the status is under 64 KiB. The present wave keeps its detail longest.
pub fn fit(mut status: WaveGateStatus) -> WaveGateStatus {
    for (length, kept) in [(32, 32), (16, 16), (8, 8), (4, 8), (2, 8), (1, 8), (0, 8), (0, 1)] {
        if !is_too_large(&status) {
            return status;
        }
        for wave in &mut status.waves {
            cut_wave(wave, if Some(&wave.name) == status.wave.as_ref() { kept } else { length });
        }
        status.problems.truncate(length.max(1));
        status.warnings.truncate(length.max(1));
        status.tolerated.truncate(kept);
        status.deletions.truncate(kept);
        status.later_rollouts.truncate(kept);
        status.manual_syncs.truncate(kept);
        status.failed_syncs.truncate(kept);
    }
    // Only sync-wave annotations can make this many waves.
    while is_too_large(&status) && status.waves.len() > 1 {
        let is_dull = |wave: &WaveStatus| {
            matches!(wave.phase, WavePhase::Healthy | WavePhase::Waiting) && Some(&wave.name) != status.wave.as_ref()
        };
        let (mut kept, dull): (Vec<usize>, Vec<usize>) =
            (0..status.waves.len()).partition(|it| !is_dull(&status.waves[*it]));
        kept.extend(dull);
        kept.truncate(status.waves.len() * 3 / 4);
        kept.sort_unstable();
        status.waves = kept.into_iter().map(|index| std::mem::take(&mut status.waves[index])).collect();
    }
    status
}
