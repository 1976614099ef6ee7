//! `loop-client` against the floor and rig.

use harness_core::BoxError;

use crate::programs::{Mock, Used};
use crate::table::Target::{AtMost, Under};
use crate::table::{Samples, Table};

const ROUNDS: usize = 9;

#[derive(Default)]
struct Runs {
    ours: Vec<Used>,
    floor: Vec<Used>,
    rig: Vec<Used>,
}

/// Rig takes so long that it runs only in every third round, and only where it has a target.
fn take_turns(mock: &Mock, turns: u64, sessions: u64, with_rig: bool) -> Result<Runs, BoxError> {
    let mut runs = Runs::default();
    for round in 0..ROUNDS {
        runs.floor.push(mock.play("floor", turns, sessions)?);
        runs.ours.push(mock.play("loop-client", turns, sessions)?);
        if with_rig && round % 3 == 1 {
            runs.rig.push(mock.play("rig-client", turns, sessions)?);
        }
    }
    Ok(runs)
}

fn cpu(runs: &[Used]) -> Samples {
    runs.iter().map(|used| used.cpu_ms).collect()
}

fn peak(runs: &[Used]) -> Samples {
    runs.iter().map(|used| used.peak_mib).collect()
}

pub(crate) fn compare(table: &mut Table) -> Result<(), BoxError> {
    let mock = Mock::start(0)?;
    let Runs { ours, floor, rig } = take_turns(&mock, 500, 1, true)?;
    let work = "1 session, 500 turns, CPU";
    table.row(work, "ms", &cpu(&ours), ("the floor", &cpu(&floor)), AtMost(1.4));
    table.row(work, "ms", &cpu(&ours), ("rig", &cpu(&rig)), Under(15.0));

    let Runs { mut ours, mut floor, .. } = Runs::default();
    for _ in 0..ROUNDS {
        floor.push(mock.play("floor", 500, 1)?);
        ours.push(mock.play_on_files(500, 1)?);
    }
    let work = "1 session, 500 turns on a FileStore, CPU";
    table.row(work, "ms", &cpu(&ours), ("the floor", &cpu(&floor)), AtMost(2.2));

    let Runs { ours, floor, rig } = take_turns(&mock, 20, 200, true)?;
    let work = "200 sessions, 20 turns, CPU";
    table.row(work, "ms", &cpu(&ours), ("the floor", &cpu(&floor)), AtMost(1.5));
    table.row(work, "ms", &cpu(&ours), ("rig", &cpu(&rig)), Under(6.0));
    let work = "200 sessions, 20 turns, peak memory";
    table.row(work, "MiB", &peak(&ours), ("rig", &peak(&rig)), Under(4.0));

    let Runs { ours, floor, .. } = take_turns(&Mock::start(2)?, 50, 1, false)?;
    table.row("50 turns, paced, CPU", "ms", &cpu(&ours), ("the floor", &cpu(&floor)), AtMost(1.5));
    Ok(())
}
