//! The WebAssembly generators of circom 2, in wasmtime.
//!
//! A module is compiled once. Each run has an instance of its own, whose memory goes back to the
//! system afterwards. Elements cross in a 32-byte window of that memory, and setting the last
//! input value runs the circuit.

mod host;
mod runtime;

use lockstep_backend_api::Curve;
use lockstep_groth16::Witness;
use wasmtime::{
    Instance, InstancePre, Memory, Module, Store, Trap, TypedFunc, UpdateDeadline, WasmParams,
    WasmResults,
};
use zeroize::Zeroizing;

use self::host::{Host, link};
use self::runtime::{Runtime, Ticking};
use crate::input::{hash, prime};
use crate::number::Element;
use crate::options::Watch;
use crate::{Error, Input, Options, Result};

pub(crate) struct Wasm {
    name: String,
    curve: Curve,
    module: InstancePre<Host>,
    pub wires: usize,
    input_values: usize,
    initial_bytes: usize,
}

impl Wasm {
    pub fn compile(name: &str, bytes: &[u8], curve: Curve) -> Result<Self> {
        let fail = |cause: String| Error::generator(name, cause);
        let runtime = Runtime::get().map_err(|why| fail(format!("cannot run it: {why}")))?;
        let module = Module::new(&runtime.engine, bytes)
            .map_err(|error| fail(format!("cannot compile it: {}", error.root_cause())))?;
        if module.get_export("getFrLen").is_some() {
            return Err(fail("it comes from circom 1: compile the circuit with circom 2".into()));
        }
        let module = link(&runtime.engine)
            .and_then(|linker| linker.instantiate_pre(&module))
            .map_err(|error| fail(format!("not a witness generator of circom 2: {error}")))?;

        let name = name.to_owned();
        let wasm = Wasm { name, curve, module, wires: 0, input_values: 0, initial_bytes: 0 };
        let (wires, input_values, initial_bytes) = wasm.with_instance(Options::new(), |run| {
            run.call::<(), ()>("getRawPrime", ())?;
            let words = run.call::<(), u32>("getFieldNumLen32", ())?;
            if words != 8 || *run.window()? != prime(curve) {
                let cause = format!("it is not over the field of {curve}: see circom's --prime");
                return Err(fail(cause).into());
            }
            let wires = run.call::<(), u32>("getWitnessSize", ())? as usize;
            let input_values = run.call::<(), u32>("getInputSize", ())? as usize;
            let initial_bytes = run.memory.data_size(&run.store);
            if wires.max(input_values) > initial_bytes / size_of::<Element>() {
                return Err(fail("damaged: it claims more signals than it holds".into()).into());
            }
            Ok((wires, input_values, initial_bytes))
        })?;
        Ok(Wasm { wires, input_values, initial_bytes, ..wasm })
    }

    /// The instance, and the witness as it is read out and copied.
    pub fn memory_bytes(&self) -> u64 {
        (self.initial_bytes + 2 * self.wires * size_of::<Element>()) as u64
    }

    pub fn parse(&self, json: &[u8]) -> Result<Input> {
        self.with_instance(Options::new(), |run| {
            let size_of = run.function::<(u32, u32), i32>("getInputSignalSize")?;
            Ok(Input::parse(json, self.curve, self.input_values, &mut |hash| {
                let size = size_of.call(&mut run.store, halves(hash));
                Ok(size.map_err(|error| self.explain(error))?.max(0) as usize)
            })?)
        })
    }

    pub fn run(&self, input: &Input, options: Options<'_>) -> Result<Witness> {
        let values = self.with_instance(options, |run| {
            let set = run.function::<(u32, u32, u32), ()>("setInputSignal")?;
            let get = run.function::<u32, ()>("getWitness")?;
            if input.signals().map(|(_, values)| values.len()).sum::<usize>() != self.input_values {
                return Err(Error::foreign_input().into());
            }
            run.call::<u32, ()>("init", 0)?;
            for (name, values) in input.signals() {
                let (high, low) = halves(hash(name));
                for (index, value) in (0..).zip(values) {
                    *run.window()? = *value;
                    set.call(&mut run.store, (high, low, index))?;
                }
            }
            let mut values = Zeroizing::new(Vec::with_capacity(self.wires));
            for wire in 0..self.wires as u32 {
                get.call(&mut run.store, wire)?;
                values.push(*run.window()?);
            }
            Ok(values)
        })?;
        Witness::from_values(self.curve, &values)
            .map_err(|error| Error::generator(&self.name, error))
    }

    fn with_instance<T>(
        &self,
        options: Options<'_>,
        work: impl FnOnce(&mut Run<'_>) -> wasmtime::Result<T>,
    ) -> Result<T> {
        // SAFETY: only the lifetime changes, as wasmtime wants its host state to be `'static`. The
        // hooks live in the store alone, which is dropped before this function returns.
        let options = unsafe { std::mem::transmute::<Options<'_>, Options<'static>>(options) };
        let host = Host::new(Watch::start(options)?);
        let mut store = Store::new(self.module.module().engine(), host);
        store.limiter(|host| host);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            store.data_mut().watch.tick()?;
            Ok(UpdateDeadline::Continue(1))
        });

        let _ticking = Runtime::get().map(Ticking::start);
        let outcome = self.module.instantiate(&mut store).and_then(|instance| {
            let memory = instance.get_memory(&mut store, "memory");
            let memory = memory.ok_or_else(|| lacks(&self.name, "memory"))?;
            let mut run = Run { name: &self.name, store, instance, memory, window: 0 };
            run.window = run.call::<(), u32>("getSharedRWMemoryStart", ())? as usize;
            let outcome = work(&mut run);
            run.store.data_mut().end_line();
            outcome
        });
        outcome.map_err(|error| self.explain(error))
    }

    /// Of a trap it keeps the kind alone: the address of a fault may be a value of the witness.
    fn explain(&self, error: wasmtime::Error) -> Error {
        match (error.downcast_ref::<Error>(), error.downcast_ref::<Trap>()) {
            (Some(ours), _) => ours.clone(),
            (_, Some(trap)) => Error::generator(&self.name, format_args!("it crashed: {trap}")),
            _ => Error::generator(&self.name, error.root_cause()),
        }
    }
}

fn halves(hash: u64) -> (u32, u32) {
    ((hash >> 32) as u32, hash as u32)
}

fn lacks(name: &str, export: &str) -> Error {
    let cause = format_args!("not a witness generator of a recent circom 2: it lacks `{export}`");
    Error::generator(name, cause)
}

/// A live instance.
struct Run<'a> {
    name: &'a str,
    store: Store<Host>,
    instance: Instance,
    memory: Memory,
    window: usize,
}

impl Run<'_> {
    fn function<P: WasmParams, R: WasmResults>(&mut self, name: &str) -> Result<TypedFunc<P, R>> {
        self.instance.get_typed_func(&mut self.store, name).map_err(|_| lacks(self.name, name))
    }

    fn call<P: WasmParams, R: WasmResults>(&mut self, name: &str, with: P) -> wasmtime::Result<R> {
        self.function(name)?.call(&mut self.store, with)
    }

    fn window(&mut self) -> Result<&mut Element, Trap> {
        let rest = self.memory.data_mut(&mut self.store).get_mut(self.window..);
        rest.and_then(|rest| rest.first_chunk_mut()).ok_or(Trap::MemoryOutOfBounds)
    }
}
