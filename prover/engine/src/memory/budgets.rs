//! Dividing the memory that the machine, or its container, allows.

use crate::Options;

/// What a device brings to the division.
pub(crate) struct Claim {
    pub free_bytes: u64,
    /// Whether that is the host's memory.
    pub on_host: bool,
    /// The pinned memory of two queues for each of its workers and its loader.
    pub pinned_bytes: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Budgets {
    pub host: u64,
    pub pinned: u64,
    pub devices: Vec<u64>,
}

impl Budgets {
    /// The budgets in host memory never add up to more than `limit`. The fifth that the defaults
    /// leave is for code, drivers, and the indices that a key needs while it loads.
    pub fn new(options: &Options, limit: u64, devices: &[Claim]) -> Self {
        let usable = limit / 5 * 4;
        let wanted = devices.iter().map(|device| device.pinned_bytes).sum::<u64>();
        let pinned = options.pinned_bytes.unwrap_or(wanted.min(limit / 5)).min(limit / 2);
        let sharers = devices.iter().filter(|device| device.on_host).count() as u64;
        let default = (usable - pinned.min(usable)) / if sharers == 0 { 1 } else { 3 };
        let host = options.host_bytes.unwrap_or(default).min(limit - pinned);
        let share = |whole: u64| whole.saturating_sub(pinned + host) / sharers;
        let device = |device: &Claim| {
            let most = match (options.device_bytes, device.on_host) {
                (Some(bytes), true) => bytes.min(share(limit)),
                (None, true) => share(usable),
                (bytes, false) => bytes.unwrap_or(u64::MAX),
            };
            device.free_bytes.min(most)
        };
        Budgets { host, pinned, devices: devices.iter().map(device).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_in_host_memory_stay_within_the_limit() {
        let gpu = [Claim { free_bytes: 9000, on_host: false, pinned_bytes: 50 }];
        let cpu = [Claim { free_bytes: 9000, on_host: true, pinned_bytes: 0 }];
        let divide = |options: Options, devices: &[Claim]| {
            let Budgets { host, pinned, devices } = Budgets::new(&options, 1500, devices);
            (host, pinned, devices[0])
        };
        assert_eq!(divide(Options::new(), &gpu), (1150, 50, 9000));
        assert_eq!(divide(Options::new(), &cpu), (400, 0, 800));
        assert_eq!(divide(Options::new().host_bytes(9999).device_bytes(70), &gpu), (1450, 50, 70));
        assert_eq!(divide(Options::new().host_bytes(100).device_bytes(9999), &cpu), (100, 0, 1400));
    }
}
