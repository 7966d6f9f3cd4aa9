//! Using less of an adapter than it offers.

use std::str::FromStr;

use lockstep_backend_api::{ByteSize, Error, Result};

const VARIABLE: &str = "LOCKSTEP_WGPU";
/// The narrowest windows of an MSM in the largest group need this for their buckets.
const MIN_BINDING: u64 = 128 << 10;
const MIN_SHARED: u64 = 2 << 10;

/// Features to leave unused and limits to lower, to work around a driver or to test. Results stay
/// the same. The default uses all that the adapter offers.
///
/// It is parsed from a list with commas:
///
/// | Item | Meaning |
/// |---|---|
/// | `no-int64`, `no-subgroups`, `no-immediates`, `no-timestamps` | do without that optional feature |
/// | `binding=SIZE`, `buffer=SIZE` | the largest storage binding and buffer, from 128KiB on |
/// | `shared=SIZE` | the most workgroup memory, from 2KiB on |
/// | `workgroups=N` | the most workgroups in a dispatch |
/// | `memory=SIZE` | the adapter's memory, which only Vulkan tells |
///
/// ```
/// let options: lockstep_backend_wgpu::WgpuOptions = "no-int64,binding=64MiB".parse()?;
/// # Ok::<(), lockstep_backend_api::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WgpuOptions {
    pub(crate) int64: bool,
    pub(crate) subgroups: bool,
    pub(crate) immediates: bool,
    pub(crate) timestamps: bool,
    pub(crate) memory_bytes: Option<u64>,
    pub(crate) binding_bytes: u64,
    pub(crate) buffer_bytes: u64,
    pub(crate) shared_bytes: u64,
    pub(crate) workgroups: u32,
}

impl Default for WgpuOptions {
    fn default() -> Self {
        WgpuOptions {
            int64: true,
            subgroups: true,
            immediates: true,
            timestamps: true,
            memory_bytes: None,
            binding_bytes: u64::MAX,
            buffer_bytes: u64::MAX,
            shared_bytes: u64::MAX,
            workgroups: u32::MAX,
        }
    }
}

impl WgpuOptions {
    pub(crate) fn from_environment() -> Result<Self> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        Self::parse(&text.to_string_lossy(), VARIABLE)
    }

    fn parse(text: &str, origin: &str) -> Result<Self> {
        let mut options = Self::default();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let bad = |why: &str| Error::InvalidArgument(format!("{item:?} in {origin} {why}"));
            let size = |value: &str, least: u64| {
                let bytes = parse_size::parse_size(value).ok().filter(|&bytes| bytes >= least);
                bytes.ok_or_else(|| bad(&format!("needs a size of {} or more", ByteSize(least))))
            };
            match item.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
                None if item == "no-int64" => options.int64 = false,
                None if item == "no-subgroups" => options.subgroups = false,
                None if item == "no-immediates" => options.immediates = false,
                None if item == "no-timestamps" => options.timestamps = false,
                Some(("memory", value)) => options.memory_bytes = Some(size(value, MIN_BINDING)?),
                Some(("binding", value)) => options.binding_bytes = size(value, MIN_BINDING)?,
                Some(("buffer", value)) => options.buffer_bytes = size(value, MIN_BINDING)?,
                Some(("shared", value)) => options.shared_bytes = size(value, MIN_SHARED)?,
                Some(("workgroups", value)) => {
                    let count = value.parse().ok().filter(|&count| count > 0);
                    options.workgroups = count.ok_or_else(|| bad("needs a number from 1 on"))?;
                }
                _ => {
                    return Err(bad("is none of no-int64, no-subgroups, no-immediates, \
                                    no-timestamps, binding=SIZE, buffer=SIZE, shared=SIZE, \
                                    workgroups=N and memory=SIZE"));
                }
            }
        }
        Ok(options)
    }
}

impl FromStr for WgpuOptions {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, "wgpu's options")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_read() {
        let text = " no-int64, no-subgroups,no-immediates,binding = 1MiB,buffer=2MB,shared=4KiB,\
                    workgroups=7,memory=8GiB,no-timestamps,";
        let expected = WgpuOptions {
            int64: false,
            subgroups: false,
            immediates: false,
            timestamps: false,
            memory_bytes: Some(8 << 30),
            binding_bytes: 1 << 20,
            buffer_bytes: 2_000_000,
            shared_bytes: 4096,
            workgroups: 7,
        };
        assert_eq!(text.parse::<WgpuOptions>().unwrap(), expected);
        assert_eq!("".parse::<WgpuOptions>().unwrap(), WgpuOptions::default());
    }

    #[test]
    fn a_bad_item_is_named() {
        for item in ["int64", "binding", "binding=1KiB", "buffer=much", "shared=1", "workgroups=0"]
        {
            let error = format!("no-int64,{item}").parse::<WgpuOptions>().unwrap_err();
            assert!(error.to_string().contains(&format!("{item:?}")), "{error}");
        }
    }
}
