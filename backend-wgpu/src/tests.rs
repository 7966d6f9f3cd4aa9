//! Tests on a software adapter. They are ignored because a machine may have none.

use std::sync::Arc;
use std::time::Instant;

use lockstep_backend_api::raw::BackendProvider;
use lockstep_backend_api::{Device, DeviceKind, Element, Encoding, Error, Field, Operation, Span};
use lockstep_conformance::{Level, Suite, assert_support};

use crate::WgpuProvider;
use crate::backend::{Context, WgpuBackend};

const TINY_LIMITS: &str = "no-int64,no-subgroups,no-immediates,no-timestamps,\
     binding=128KiB,buffer=200KiB,shared=2KiB,workgroups=50";

fn open(options: &str) -> (Device, Arc<Context>) {
    let provider = WgpuProvider::with_options(options.parse().unwrap());
    let mut devices = provider.devices().into_iter().map(Result::unwrap);
    let software = devices.find(|info| info.kind == DeviceKind::Software).expect("Mesa's Vulkan");
    let WgpuBackend(context) = provider.backend(software.id.strip_prefix("wgpu:")).unwrap();
    (Device::new(WgpuBackend(context.clone())), context)
}

fn conforms(level: Level, options: &str) {
    let (device, _) = open(options);
    let report = Suite::new(level).run(&device, &mut |case| println!("{case} {:.1?}", case.time));
    assert!(report.all_passed(), "{report}");
    assert_support("../conformance/support/wgpu.txt", &report);
}

#[test]
#[ignore = "needs software Vulkan"]
fn quick_suite_passes_on_software_vulkan() {
    conforms(Level::Quick, "");
}

#[test]
#[ignore = "needs software Vulkan"]
fn tiny_suite_passes_without_features_in_tiny_limits_on_software_vulkan() {
    conforms(Level::Tiny, TINY_LIMITS);
}

#[test]
#[ignore = "takes many minutes, and needs software Vulkan"]
fn quick_suite_passes_without_features_in_tiny_limits_slow_vulkan() {
    conforms(Level::Quick, TINY_LIMITS);
}

#[test]
#[ignore = "needs software Vulkan"]
fn a_lost_device_is_an_error_everywhere_on_software_vulkan() {
    let (device, context) = open("");
    let queue = device.queue().unwrap();
    let buffer = queue.alloc(Field::BabyBear, 1000, 1, "data").unwrap();
    queue.upload(buffer.view(), &[0; 4000], Encoding::Stored).unwrap();
    queue.clear(buffer.view()).unwrap();
    context.stream.device.destroy();
    let errors = [
        queue.download(buffer.view(), Encoding::Stored).unwrap_err(),
        queue.upload(buffer.view(), &[0; 4000], Encoding::Stored).unwrap_err(),
        queue.inverse(buffer.view(), buffer.view()).unwrap_err(),
        queue.alloc(Field::BabyBear, 1, 1, "more").unwrap_err(),
        queue.finish().unwrap_err(),
        device.queue().unwrap_err(),
        device.plan(&[]).unwrap_err(),
        device.trim().unwrap_err(),
    ];
    for error in errors {
        assert!(matches!(error, Error::DeviceLost(_)), "{error}");
        assert!(error.to_string().contains("open the device again"), "{error}");
    }
    drop((buffer, queue, device, context));
    open("").0.queue().unwrap().finish().unwrap();
}

#[test]
#[ignore = "needs software Vulkan"]
fn exhausted_memory_leaves_the_device_usable_on_software_vulkan() {
    let (device, _) = open("");
    let queue = device.queue().unwrap();
    let words = device.info().memory_bytes as usize / 4;
    let error = queue.alloc(Element::U32, words, 1, "all memory").unwrap_err();
    assert!(matches!(&error, Error::OutOfMemory { label, .. } if label == "all memory"), "{error}");
    let buffer = queue.alloc(Element::U32, 1, 1, "a word").unwrap();
    queue.upload(buffer.view(), &[1, 2, 3, 4], Encoding::Stored).unwrap();
    assert_eq!(queue.download(buffer.view(), Encoding::Stored).unwrap(), [1, 2, 3, 4]);
}

#[test]
#[ignore = "needs software Vulkan"]
fn every_kernel_of_racing_queues_has_its_span_by_their_wait_on_software_vulkan() {
    assert!(!open("no-timestamps").0.info().timestamps);
    let (device, _) = open("");
    assert!(device.info().timestamps);
    let jobs = [Operation::Clear, Operation::Copy, Operation::Transpose].map(|operation| {
        let device = device.clone();
        std::thread::spawn(move || {
            let queue = device.queue().unwrap();
            let [a, b] = [(); 2].map(|()| queue.alloc(Field::BabyBear, 64, 64, "data").unwrap());
            for kernels in [1, 100, 33] {
                let (recording, start) = (device.meter().record(), Instant::now());
                let enqueue = |_| match operation {
                    Operation::Clear => queue.clear(b.view()),
                    Operation::Copy => queue.copy(a.view(), b.view()),
                    _ => queue.transpose(a.view(), b.view()),
                };
                (0..kernels).try_for_each(enqueue).and_then(|()| queue.finish()).unwrap();
                let (end, mut spans) = (Instant::now(), recording.take());
                spans.retain(|span| span.operation == operation);
                assert_eq!(spans.len(), kernels);
                assert!(spans.iter().all(|span| start <= span.start && span.end <= end));
                assert!(!Span::busy(&spans, start, end).is_zero());
            }
        })
    });
    jobs.into_iter().for_each(|job| job.join().unwrap());
}

#[test]
#[ignore = "needs software Vulkan"]
fn an_adapter_that_is_not_there_is_named_on_software_vulkan() {
    let provider = WgpuProvider::with_options(Default::default());
    let count = provider.devices().len();
    let error = provider.open(Some(&count.to_string())).unwrap_err().to_string();
    assert!(error.contains(&format!("the last adapter is wgpu:{}", count - 1)), "{error}");
}

#[test]
fn an_adapter_is_chosen_by_number() {
    let error = WgpuProvider::new().open(Some("metal")).unwrap_err();
    assert!(error.to_string().contains("as in wgpu:0"), "{error}");
}
