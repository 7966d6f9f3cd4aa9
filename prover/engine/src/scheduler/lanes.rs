//! A queue with priorities, in which no one starves.

use std::collections::VecDeque;

use crate::Priority;

const LANES: usize = Priority::High as usize + 1;

/// A lane, and a position in it.
#[derive(Clone, Copy)]
pub(super) struct Place(usize, usize);

struct Entry<T> {
    job: u64,
    /// The turns that it has lost to higher lanes since its last.
    passed: usize,
    item: T,
}

/// One lane for each priority, each in the order of its items' job numbers. The highest lane goes
/// first, except that an item which has been passed over `patience` times gets one turn.
///
/// A turn passes over one item of each lower lane. The count is the item's and not the lane's,
/// since a lane's items may wait for different things.
pub(super) struct Lanes<T> {
    lanes: [VecDeque<Entry<T>>; LANES],
    patience: usize,
}

impl<T> Lanes<T> {
    pub fn new(patience: usize) -> Self {
        Lanes { lanes: Default::default(), patience }
    }

    pub fn len(&self) -> usize {
        self.lanes.iter().map(VecDeque::len).sum()
    }

    pub fn push(&mut self, priority: Priority, job: u64, item: T) {
        let lane = &mut self.lanes[priority as usize];
        lane.insert(lane.partition_point(|other| other.job <= job), Entry { job, passed: 0, item });
    }

    /// The items, in the order in which they are due.
    pub fn iter(&self) -> impl Iterator<Item = (Place, &T)> {
        let overdue = (0..LANES).map(|lane| (lane, true));
        overdue.chain((0..LANES).rev().map(|lane| (lane, false))).flat_map(|(lane, overdue)| {
            let patience = self.patience;
            let entries = self.lanes[lane].iter().enumerate();
            let entries = entries.filter(move |(_, entry)| (entry.passed >= patience) == overdue);
            entries.map(move |(at, entry)| (Place(lane, at), &entry.item))
        })
    }

    /// Gives an item a turn, and leaves it in its place. Only a `rival` could have had that turn.
    pub fn serve(&mut self, Place(lane, at): Place, rival: impl Fn(&T) -> bool) -> &mut T {
        let patience = self.patience;
        for lower in &mut self.lanes[..lane] {
            if let Some(entry) = lower.iter_mut().find(|it| it.passed < patience && rival(&it.item))
            {
                entry.passed += 1;
            }
        }
        let entry = &mut self.lanes[lane][at];
        entry.passed = 0;
        &mut entry.item
    }

    pub fn remove(&mut self, Place(lane, at): Place) -> T {
        self.lanes[lane].remove(at).expect("a place is used before the lanes change").item
    }

    /// Gives an item its last turn, which any other could have had.
    pub fn take(&mut self, place: Place) -> T {
        self.serve(place, |_| true);
        self.remove(place)
    }

    /// Removes the items for which `goes` holds.
    pub fn extract(&mut self, goes: impl Fn(&T) -> bool) -> Vec<T> {
        let found = self.iter().filter(|(_, item)| goes(item));
        let mut places: Vec<_> = found.map(|(place, _)| place).collect();
        places.sort_unstable_by_key(|place| place.1);
        places.into_iter().rev().map(|place| self.remove(place)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_that_is_passed_over_gets_one_turn() {
        let mut lanes = Lanes::new(3);
        let kinds = [(Priority::Low, 'l', 3), (Priority::Normal, 'n', 3), (Priority::High, 'h', 7)];
        for (priority, name, count) in kinds {
            (0..count).for_each(|job| lanes.push(priority, job, name));
        }
        let order = std::iter::from_fn(|| {
            let place = lanes.iter().next()?.0;
            Some(lanes.take(place))
        });
        assert_eq!(order.collect::<String>(), "hhhlnhhlhnhln");
    }

    #[test]
    fn a_lane_is_in_the_order_of_submission() {
        let mut lanes = Lanes::new(3);
        [5, 2, 9, 3].into_iter().for_each(|job| lanes.push(Priority::Normal, job, job));
        assert_eq!(lanes.extract(|job| job % 3 == 0), [9, 3]);
        assert_eq!(lanes.iter().map(|(_, &job)| job).collect::<Vec<_>>(), [2, 5]);
    }
}
