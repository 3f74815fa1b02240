//! What a thread's row holds of its checkpoints and rewinds.

use ongoing_types::{SeqRange, Timestamp, TurnId};
use serde::{Deserialize, Serialize};

use super::{restoring::Pending, step::Step};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeline {
    /// The parts of the log that rewinds have taken back, in order and apart.
    pub undone: Vec<SeqRange>,
    /// The turn that runs.
    pub(super) turn: Option<Step>,
    /// Why the latest turn had no checkpoint. The log says each reason once, until one succeeds.
    pub(super) problem: Option<String>,
    /// The rewinds since the chat's last turn, oldest first.
    pub(super) undoable: Vec<Undoable>,
    pub(super) pending: Option<Pending>,
}

/// All of a thread that a rewind exchanges, other than files.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Place {
    pub conversation: Option<String>,
    pub branch_point: Option<String>,
    pub undone: Vec<SeqRange>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Undoable {
    pub step: Step,
    pub turn_ids: Vec<TurnId>,
    pub left: Place,
}

impl Timeline {
    pub fn is_undone(&self, seq: u64) -> bool {
        self.undone.iter().any(|range| range.contains(seq))
    }

    /// The parts of the log up to `last` that still count, in order.
    pub fn kept(&self, last: u64) -> Vec<SeqRange> {
        let starts = [1].into_iter().chain(self.undone.iter().map(|range| range.to + 1));
        let ends = self.undone.iter().map(|range| last.min(range.from - 1)).chain([last]);
        starts
            .zip(ends)
            .filter(|(from, to)| from <= to)
            .map(|(from, to)| SeqRange { from, to })
            .collect()
    }

    /// The `seq` of the rewind that can be undone.
    pub fn undoable_rewind(&self) -> Option<u64> {
        self.undoable.last().map(|rewind| rewind.step.seq)
    }

    /// Messages and runs wait while it is.
    pub fn is_rewinding(&self) -> bool {
        self.pending.is_some()
    }

    pub fn due_at(&self) -> Option<Timestamp> {
        self.pending.as_ref().map(|pending| pending.retry_at)
    }
}

/// In order, with those that touch or overlap joined.
pub(super) fn merged(mut ranges: Vec<SeqRange>) -> Vec<SeqRange> {
    ranges.sort_by_key(|range| range.from);
    ranges.dedup_by(|next, last| {
        let joins = next.from <= last.to + 1;
        last.to = if joins { last.to.max(next.to) } else { last.to };
        joins
    });
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_is_either_undone_or_kept() {
        let ranges = [(9, 12), (1, 1), (5, 5), (10, 11), (6, 7), (20, 30)];
        let undone = merged(ranges.map(|(from, to)| SeqRange { from, to }).to_vec());
        let timeline = Timeline { undone, ..Timeline::default() };
        assert_eq!(timeline.undone.len(), 4);
        for last in 0..35 {
            let kept = timeline.kept(last).into_iter().flat_map(|range| range.from..=range.to);
            assert!(kept.eq((1..=last).filter(|seq| !timeline.is_undone(*seq))), "up to {last}");
        }
    }
}
