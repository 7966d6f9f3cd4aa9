//! A queue with priorities, in which no one starves.

use std::collections::VecDeque;

use crate::Priority;

const LANES: usize = Priority::High as usize + 1;

/// A lane, and a position in it.
#[derive(Clone, Copy)]
pub(super) struct Place(usize, usize);

/// One lane for each priority, each in the order of its items' job numbers. The highest lane goes
/// first, except that a lane which has been passed over `patience` times gets one turn.
pub(super) struct Lanes<T> {
    lanes: [VecDeque<(u64, T)>; LANES],
    passed: [usize; LANES],
    patience: usize,
}

impl<T> Lanes<T> {
    pub fn new(patience: usize) -> Self {
        Lanes { lanes: Default::default(), passed: [0; LANES], patience }
    }

    pub fn len(&self) -> usize {
        self.lanes.iter().map(VecDeque::len).sum()
    }

    pub fn push(&mut self, priority: Priority, job: u64, item: T) {
        let lane = &mut self.lanes[priority as usize];
        if lane.is_empty() {
            self.passed[priority as usize] = 0;
        }
        lane.insert(lane.partition_point(|other| other.0 <= job), (job, item));
    }

    /// The items, in the order in which they are due.
    pub fn iter(&self) -> impl Iterator<Item = (Place, &T)> {
        let overdue = |lane: &usize| self.passed[*lane] >= self.patience;
        let rest = (0..LANES).rev().filter(move |lane| !overdue(lane));
        (0..LANES).filter(overdue).chain(rest).flat_map(|lane| {
            self.lanes[lane].iter().enumerate().map(move |(at, item)| (Place(lane, at), &item.1))
        })
    }

    /// Gives an item a turn, and leaves it in its place.
    pub fn serve(&mut self, Place(lane, at): Place) -> &mut T {
        self.passed[..lane].iter_mut().for_each(|passed| *passed = passed.saturating_add(1));
        self.passed[lane] = 0;
        &mut self.lanes[lane][at].1
    }

    pub fn remove(&mut self, Place(lane, at): Place) -> T {
        self.lanes[lane].remove(at).expect("a place is used before the lanes change").1
    }

    /// Gives an item its last turn.
    pub fn take(&mut self, place: Place) -> T {
        self.serve(place);
        self.remove(place)
    }

    /// Removes the items for which `goes` holds.
    pub fn extract(&mut self, goes: impl Fn(&T) -> bool) -> Vec<T> {
        let found = self.iter().filter(|(_, item)| goes(item));
        let places: Vec<_> = found.map(|(place, _)| place).collect();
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
