//! A device that can be lost, and jobs that do what a test tells them to.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use lockstep_backend_api::raw::{BackendQueue, Handle as Storage, Op, Resident, View};
use lockstep_backend_api::{
    self as api, Buffer, ComputeBackend, Device, DeviceInfo, DeviceKind, Element, Encoding, Meter,
    Queue, SharedBuffer, Source, Work,
};
use lockstep_backend_cpu::CpuBackend;
use lockstep_engine::{
    Context, Engine, Error, Footprint, Handle, Job, Key, KeyPlan, Options, Priority, Registered,
    Result, Snapshot,
};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
/// The pinned memory of a [`card`]'s queue.
pub const STAGING: u64 = 10 * KIB;
/// Only a failing test waits for so long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Whether a card is lost.
#[derive(Clone, Default)]
pub struct Plug(Arc<AtomicBool>);

impl Plug {
    pub fn pull(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    fn check(&self) -> api::Result<()> {
        match self.0.load(Ordering::SeqCst) {
            true => Err(api::Error::DeviceLost("it fell off the bus".into())),
            false => Ok(()),
        }
    }
}

struct Card(CpuBackend, DeviceInfo, Plug);

/// The CPU in the guise of a GPU.
pub fn card(id: &str) -> (Device, Plug) {
    let (cpu, plug) = (CpuBackend::new().unwrap(), Plug::default());
    let info = DeviceInfo::new(id, "a test card", DeviceKind::Gpu, 1 << 30, 1);
    let info = info.with_staging(STAGING).with_timestamps(true);
    (Device::new(Card(cpu, info, plug.clone())), plug)
}

impl ComputeBackend for Card {
    fn info(&self) -> &DeviceInfo {
        &self.1
    }

    fn meter(&self) -> &Meter {
        self.0.meter()
    }

    fn queue(&self) -> api::Result<Box<dyn BackendQueue>> {
        Ok(Box::new(CardQueue(self.0.queue()?, self.2.clone())))
    }

    fn plan(&self, work: &[Work]) -> api::Result<u64> {
        self.0.plan(work)
    }
}

struct CardQueue(Box<dyn BackendQueue>, Plug);

impl BackendQueue for CardQueue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> api::Result<Box<Storage>> {
        self.1.check().and_then(|()| self.0.alloc(element, len, label))
    }

    unsafe fn upload(&self, to: View<'_>, from: &dyn Source, form: Encoding) -> api::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.upload(to, from, form) }
    }

    unsafe fn upload_rows(
        &self,
        to: View<'_>,
        from: &dyn Source,
        form: Encoding,
    ) -> api::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.upload_rows(to, from, form) }
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], form: Encoding) -> api::Result<()> {
        // SAFETY: the caller's promise.
        self.1.check().and_then(|()| unsafe { self.0.download(from, into, form) })
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> api::Result<Box<Storage>> {
        // SAFETY: the caller's promise.
        unsafe { self.0.prepare(resident) }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> api::Result<()> {
        // SAFETY: the caller's promise.
        self.1.check().and_then(|()| unsafe { self.0.submit(op) })
    }

    fn finish(&self) -> api::Result<()> {
        self.1.check().and_then(|()| self.0.finish())
    }
}

/// An engine on one card.
pub fn engine(options: Options) -> Engine {
    Engine::new([card("card").0], &options).unwrap()
}

/// One thread at every stage.
pub fn narrow() -> Options {
    Options::new().workers_per_device(1).synthesis_threads(1).feed_threads(1)
}

#[track_caller]
pub fn until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to pass");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
pub fn until_engine(engine: &Engine, holds: impl Fn(&Snapshot) -> bool) {
    until(|| holds(&engine.snapshot()));
}

/// Drains the engine, and checks that only keys still hold memory.
#[track_caller]
pub fn settle(engine: &Engine) -> Snapshot {
    engine.drain().unwrap();
    let snapshot = engine.snapshot();
    assert_eq!((snapshot.host.reserved, snapshot.pinned.reserved), (0, 0));
    for device in &snapshot.devices {
        let keys: u64 = device.keys.iter().map(|key| key.bytes).sum();
        assert_eq!((device.memory.reserved, device.active), (keys, 0));
        assert!(device.allocated_bytes <= keys && device.memory.peak <= device.memory.budget);
    }
    snapshot
}

/// Holds up those who pass it until it is opened. Clones share it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<(bool, usize)>, Condvar)>);

impl Gate {
    pub fn pass(&self) {
        let mut state = self.0.0.lock().unwrap();
        state.1 += 1;
        drop(self.0.1.wait_timeout_while(state, PATIENCE, |state| !state.0));
    }

    pub fn open(&self) {
        self.0.0.lock().unwrap().0 = true;
        self.0.1.notify_all();
    }

    pub fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().1
    }

    #[track_caller]
    pub fn expect(&self, arrivals: usize) {
        until(|| self.arrivals() >= arrivals);
    }
}

/// What happened, in order. Clones share it.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn add(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    pub fn text(&self) -> String {
        self.0.lock().unwrap().join(" ")
    }
}

fn allocate(queue: &Queue, bytes: u64) -> Result<Buffer> {
    let buffer = queue.alloc(Element::U32, bytes as usize / 4, 1, "a test")?;
    queue.clear(buffer.view())?;
    Ok(buffer)
}

type OnLoad = dyn Fn(&Device) -> Result<()> + Send + Sync;

/// A key that takes the memory which it is allowed.
pub struct Ballast {
    name: &'static str,
    plan: KeyPlan,
    on_load: Box<OnLoad>,
}

impl Ballast {
    pub fn new(name: &'static str, plan: KeyPlan) -> Self {
        Ballast { name, plan, on_load: Box::new(|_| Ok(())) }
    }

    pub fn on_load(self, hook: impl Fn(&Device) -> Result<()> + Send + Sync + 'static) -> Self {
        Ballast { on_load: Box::new(hook), ..self }
    }
}

impl Key for Ballast {
    type Resident = SharedBuffer;

    fn name(&self) -> &str {
        self.name
    }

    fn plan(&self, _: &Device) -> Result<KeyPlan> {
        Ok(self.plan)
    }

    fn load(&self, device: &Device, optional_bytes: u64) -> Result<SharedBuffer> {
        (self.on_load)(device)?;
        let queue = device.queue()?;
        Ok(queue.share(allocate(&queue, self.plan.resident_bytes + optional_bytes)?)?)
    }
}

/// A key of `kib` KiB, whose partitions need nothing.
pub fn key(engine: &Engine, name: &'static str, kib: u64) -> Registered<Ballast> {
    engine.register(Ballast::new(name, KeyPlan::new(kib * KIB, 0))).unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Synthesis,
    Upload,
    Compute,
    Finish,
}

impl Stage {
    pub const ALL: [Stage; 4] = [Stage::Synthesis, Stage::Upload, Stage::Compute, Stage::Finish];
}

/// Where a hook is called.
pub struct At<'a> {
    pub partition: usize,
    pub context: Option<&'a Context>,
    pub queue: Option<&'a Queue>,
}

type Hook = dyn Fn(At<'_>) -> Result<()> + Send + Sync;

/// A job that takes the device memory of its footprint, and outputs its partitions' numbers.
pub struct Script {
    key: Registered<Ballast>,
    footprint: Footprint,
    partitions: usize,
    has_witness: bool,
    hooks: Vec<(Stage, Box<Hook>)>,
}

impl Script {
    pub fn new(key: &Registered<Ballast>) -> Self {
        let (key, footprint) = (key.clone(), Footprint::default());
        Script { key, footprint, partitions: 1, has_witness: false, hooks: Vec::new() }
    }

    /// Host, pinned and device memory in KiB.
    pub fn needs(self, [host, pinned, device]: [u64; 3]) -> Self {
        Script { footprint: Footprint::new(host * KIB, pinned * KIB, device * KIB), ..self }
    }

    pub fn parts(self, partitions: usize) -> Self {
        Script { partitions, ..self }
    }

    pub fn given(self) -> Self {
        Script { has_witness: true, ..self }
    }

    pub fn at(
        mut self,
        stage: Stage,
        hook: impl Fn(At<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.push((stage, Box::new(hook)));
        self
    }

    pub fn waits(self, stage: Stage, gate: &Gate) -> Self {
        let gate = gate.clone();
        self.at(stage, move |_| {
            gate.pass();
            Ok(())
        })
    }

    pub fn logs(self, stage: Stage, log: &Log, entry: &'static str) -> Self {
        let log = log.clone();
        self.at(stage, move |_| {
            log.add(entry);
            Ok(())
        })
    }

    pub fn submit(self, engine: &Engine) -> Handle<usize> {
        engine.submit(self, Priority::Normal).unwrap()
    }

    pub fn refusal(self, engine: &Engine) -> Error {
        engine.submit(self, Priority::Normal).unwrap_err()
    }

    pub fn run(self, engine: &Engine) -> Result<Vec<usize>> {
        self.submit(engine).wait().result
    }

    fn call(
        &self,
        stage: Stage,
        partition: usize,
        context: Option<&Context>,
        queue: Option<&Queue>,
    ) -> Result<usize> {
        let mut hooks = self.hooks.iter().filter(|hook| hook.0 == stage);
        hooks.try_for_each(|hook| hook.1(At { partition, context, queue })).map(|()| partition)
    }
}

impl Job for Script {
    type Key = Ballast;
    type Witness = usize;
    type Computed = usize;
    type Output = usize;

    fn key(&self) -> &Registered<Ballast> {
        &self.key
    }

    fn footprint(&self) -> Footprint {
        self.footprint
    }

    fn partitions(&self) -> usize {
        self.partitions
    }

    fn has_witness(&self) -> bool {
        self.has_witness
    }

    fn synthesize(&self, context: &Context) -> Result<usize> {
        self.call(Stage::Synthesis, context.partition(), Some(context), None)
    }

    fn upload(&self, &partition: &usize, queue: &Queue) -> Result<Vec<Buffer>> {
        let buffer = allocate(queue, self.footprint.device)?;
        self.call(Stage::Upload, partition, None, Some(queue)).map(|_| vec![buffer])
    }

    fn compute(
        &self,
        _: &SharedBuffer,
        &partition: &usize,
        _uploaded: Vec<Buffer>,
        queue: &Queue,
    ) -> Result<usize> {
        self.call(Stage::Compute, partition, None, Some(queue))
    }

    fn finish(&self, _: &usize, partition: usize) -> Result<usize> {
        self.call(Stage::Finish, partition, None, None)
    }
}

#[track_caller]
pub fn all_succeed(handles: impl IntoIterator<Item = Handle<usize>>) {
    for handle in handles {
        let outputs = handle.wait().result.unwrap();
        assert!(outputs.iter().copied().eq(0..outputs.len().max(1)), "{outputs:?}");
    }
}
