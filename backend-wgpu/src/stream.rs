//! The one ordered stream of commands that all queues of a device share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use lockstep_backend_api::{Error, Meter, Operation, Result};
use wgpu::wgt::PollType;
use wgpu::{Buffer, BufferUsages, MapMode};

use crate::adapter::Limits;
use crate::kernels::Pipeline;
use crate::lock;
use crate::timeline::Timeline;

/// The most bytes in the arguments of a kernel.
pub(crate) const ARGS_BYTES: usize = 2048;
/// The arguments of one submission's dispatches.
const ARGS_BUFFER_BYTES: usize = 32 << 10;
/// No adapter asks for a coarser offset.
const ARGS_ALIGNMENT: usize = 256;
/// A wait polls for this long before it sleeps, since waking takes longer than a small kernel.
const SPIN: Duration = Duration::from_millis(2);

/// A batch of so many is submitted, however little they cost.
pub(crate) const MAX_COMMANDS: usize = 32;
/// The host waits after so many submissions, lest it hold the memory of ever more.
const MAX_SUBMISSIONS: usize = 256;

/// Where a dispatch's arguments are.
pub(crate) enum Place {
    Immediate(Vec<u8>),
    Buffer { offset: u32 },
}

pub(crate) enum Command {
    Dispatch {
        pipeline: wgpu::ComputePipeline,
        bindings: wgpu::BindGroup,
        args: Place,
        groups: u32,
        /// What it serves, if it gets timestamps.
        timed: Option<Operation>,
    },
    /// Takes timestamps around no work, by which the device's clock is set.
    Tick,
    Copy {
        from: (Buffer, u64),
        to: (Buffer, u64),
        bytes: u64,
    },
    /// Zeroes that many leading bytes, or all.
    Clear(Buffer, Option<u64>),
    /// Maps a buffer once the commands before are done, and then tells whether that worked.
    Map(Buffer, MapMode, Box<dyn FnOnce(bool) + Send>),
}

/// What has not been submitted yet.
#[derive(Default)]
struct Batch {
    commands: Vec<Command>,
    args: Vec<u8>,
    cost: usize,
}

pub(crate) struct Stream {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    limits: Limits,
    pub args: Buffer,
    /// What a kernel gets for a matrix that it does not use.
    pub placeholder: Buffer,
    batch: Mutex<Batch>,
    /// Since the last wait.
    submissions: AtomicUsize,
    timeline: Timeline,
    failure: Failure,
}

/// The first fault of a device. No result after it can be trusted.
#[derive(Clone)]
struct Failure {
    device: Arc<str>,
    cause: Arc<OnceLock<String>>,
}

impl Failure {
    fn record(&self, cause: impl std::fmt::Display) -> Error {
        let cause = self.cause.get_or_init(|| cause.to_string());
        let remedy = "open the device again, and if this recurs update its driver or set \
                      LOCKSTEP_MEMORY_LIMIT lower";
        Error::DeviceLost(format!("{}: {}; {remedy}", self.device, cause.trim_end()))
    }
}

impl Stream {
    pub fn new(
        device: wgpu::Device,
        queue: wgpu::Queue,
        limits: Limits,
        id: &str,
        meter: &Meter,
    ) -> Result<Self> {
        let failure = Failure { device: id.into(), cause: Arc::default() };
        let (uncaptured, lost) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error| drop(uncaptured.record(error))));
        device.set_device_lost_callback(move |reason, message| {
            lost.record(format!("the driver gave it up ({reason:?}) {message}"));
        });
        let buffer = |size: usize, usage| {
            let (label, size) = (None, size as u64);
            device.create_buffer(&wgpu::BufferDescriptor {
                label,
                size,
                usage,
                mapped_at_creation: false,
            })
        };
        let args = buffer(ARGS_BUFFER_BYTES, BufferUsages::UNIFORM | BufferUsages::COPY_DST);
        let placeholder = buffer(1024, BufferUsages::STORAGE);
        let (batch, submissions) = Default::default();
        let timeline = Timeline::new(&queue, meter.clone());
        let stream = Stream {
            device,
            queue,
            limits,
            args,
            placeholder,
            batch,
            submissions,
            timeline,
            failure,
        };
        stream.check().map(|()| stream)
    }

    /// Fails once the device has.
    pub fn check(&self) -> Result<()> {
        self.failure.cause.get().map_or(Ok(()), |cause| Err(self.fail(cause)))
    }

    /// Gives the device up.
    pub fn fail(&self, cause: impl std::fmt::Display) -> Error {
        self.failure.record(cause)
    }

    /// A new buffer, or `None` if the driver has no memory for it. One that the host writes is
    /// mapped.
    pub fn buffer(&self, bytes: usize, usage: BufferUsages) -> Result<Option<Buffer>> {
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes as u64,
            usage,
            mapped_at_creation: usage.contains(BufferUsages::MAP_WRITE),
        });
        let exhausted = pollster::block_on(scope.pop()).is_some();
        self.check().map(|()| (!exhausted).then_some(buffer))
    }

    pub fn record(&self, command: Command) {
        lock(&self.batch).commands.push(command);
    }

    /// Records a dispatch that costs about that many operations on words.
    pub fn dispatch(
        &self,
        (pipeline, bindings): (&Pipeline, &wgpu::BindGroup),
        args: &[u8],
        groups: usize,
        cost: usize,
        timed: Option<Operation>,
    ) -> Result<()> {
        let mut batch = lock(&self.batch);
        let start = batch.args.len();
        let args = if pipeline.immediate {
            Place::Immediate(args.to_vec())
        } else {
            batch.args.extend_from_slice(args);
            batch.args.resize(start + args.len().next_multiple_of(ARGS_ALIGNMENT), 0);
            Place::Buffer { offset: start as u32 }
        };
        let (pipeline, bindings, groups) = (pipeline.raw.clone(), bindings.clone(), groups as u32);
        batch.commands.push(Command::Dispatch { pipeline, bindings, args, groups, timed });
        batch.cost = batch.cost.saturating_add(cost);
        // Submitting early also lets the device start while the host records.
        let worthwhile =
            batch.cost >= self.limits.submission_cost / 16 || batch.commands.len() >= MAX_COMMANDS;
        if worthwhile || batch.args.len() + ARGS_BYTES > ARGS_BUFFER_BYTES {
            self.submit(&mut batch);
        }
        drop(batch);
        if self.submissions.load(Ordering::Relaxed) >= MAX_SUBMISSIONS {
            self.wait()
        } else {
            self.check()
        }
    }

    fn submit(&self, batch: &mut Batch) {
        let Batch { commands, args, .. } = std::mem::take(batch);
        if commands.is_empty() {
            return;
        }
        if !args.is_empty() {
            self.queue.write_buffer(&self.args, 0, &args);
        }
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let (mut pass, mut maps, mut sheet) = (None, Vec::new(), None);
        let mut timed_pass = |encoder: &mut wgpu::CommandEncoder, operation| {
            sheet.get_or_insert_with(|| self.timeline.sheet(&self.device)).pass(encoder, operation)
        };
        for command in commands {
            match command {
                Command::Dispatch { pipeline, bindings, args, groups, timed } => {
                    let mut own;
                    let pass = if timed.is_some() {
                        pass = None;
                        own = timed_pass(&mut encoder, timed);
                        &mut own
                    } else {
                        pass.get_or_insert_with(|| {
                            encoder.begin_compute_pass(&Default::default()).forget_lifetime()
                        })
                    };
                    pass.set_pipeline(&pipeline);
                    match args {
                        Place::Buffer { offset } => pass.set_bind_group(0, &bindings, &[offset]),
                        Place::Immediate(bytes) => {
                            pass.set_bind_group(0, &bindings, &[]);
                            pass.set_immediates(0, &bytes);
                        }
                    }
                    pass.dispatch_workgroups(groups, 1, 1);
                }
                Command::Tick => {
                    pass = None;
                    timed_pass(&mut encoder, None);
                }
                Command::Copy { from, to, bytes } => {
                    pass = None;
                    encoder.copy_buffer_to_buffer(&from.0, from.1, &to.0, to.1, bytes);
                }
                Command::Clear(buffer, bytes) => {
                    pass = None;
                    encoder.clear_buffer(&buffer, 0, bytes);
                }
                Command::Map(buffer, mode, tell) => maps.push((buffer, mode, tell)),
            }
        }
        drop(pass);
        sheet.iter().for_each(|sheet| sheet.resolve(&mut encoder));
        let (commands, sheet) = (encoder.finish(), sheet.map(|sheet| (sheet, Instant::now())));
        self.queue.submit([commands]);
        if let Some((sheet, submitted)) = sheet {
            self.timeline.expect(sheet, submitted);
        }
        self.submissions.fetch_add(1, Ordering::Relaxed);
        for (buffer, mode, tell) in maps {
            buffer.map_async(mode, .., |outcome| tell(outcome.is_ok()));
        }
    }

    /// Submits all that is recorded.
    pub fn flush(&self) -> Result<()> {
        self.submit(&mut lock(&self.batch));
        self.check()
    }

    /// Waits for the submitted work for at most that long, and tells whether it is done.
    pub fn poll(&self, timeout: Option<Duration>) -> Result<bool> {
        // `wgpu::Device::poll` panics on a lost device.
        let core = self.device.as_core().ok_or_else(|| self.fail("it is no native device"))?;
        let how = match timeout {
            Some(Duration::ZERO) => PollType::Poll,
            timeout => PollType::Wait { submission_index: None, timeout },
        };
        let done = match core.poll(how) {
            Ok(status) => status.wait_finished(),
            Err(error) if matches!(error.to_poll_error(), Some(wgpu::PollError::Timeout)) => false,
            Err(error) => return Err(self.fail(error)),
        };
        self.check().map(|()| done)
    }

    /// Waits for all that is recorded, and delivers its spans.
    pub fn wait(&self) -> Result<()> {
        self.flush()?;
        let Some(mut sheets) = self.timeline.backlog() else { return self.drain() };
        self.drain()?;
        if self.timeline.needs_setting() {
            let mut batch = lock(&self.batch);
            batch.commands.push(Command::Tick);
            self.submit(&mut batch);
            sheets = self.timeline.backlog().unwrap_or(sheets);
            drop(batch);
            self.drain()?;
        }
        self.timeline.deliver(self, sheets)
    }

    /// Waits for all that is submitted.
    fn drain(&self) -> Result<()> {
        self.submissions.store(0, Ordering::Relaxed);
        // A software adapter needs the core for itself.
        let end = Instant::now() + if self.limits.software { Duration::ZERO } else { SPIN };
        while !self.poll((Instant::now() < end).then_some(Duration::ZERO))? {}
        Ok(())
    }
}
