//! What a module can reach: its imports, and memory up to a limit.

use wasmtime::{Caller, Engine, Linker, ResourceLimiter, TypedFunc, WasmParams};
use zeroize::{Zeroize, Zeroizing};

use crate::Error;
use crate::number::{Element, write_decimal};
use crate::options::Watch;

/// The most text kept of a message or of a line of the log.
const MAX_TEXT_BYTES: usize = 1 << 16;

/// What an instance's imports work on.
pub(super) struct Host {
    pub watch: Watch<'static>,
    /// Where a failure happened, from the innermost template outwards.
    failure: Vec<String>,
    /// The unfinished line of the log.
    line: Option<Zeroizing<String>>,
}

impl Host {
    pub fn new(watch: Watch<'static>) -> Self {
        Host { watch, failure: Vec::new(), line: None }
    }

    fn log(&mut self, mut item: String) {
        let line = self.line.get_or_insert_default();
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(&item);
        item.zeroize();
        if line.len() > MAX_TEXT_BYTES {
            self.end_line();
        }
    }

    pub fn end_line(&mut self) {
        if let (Some(line), Some(log)) = (self.line.take(), self.watch.options.log) {
            log(&line);
        }
    }

    fn exception(&self, code: u32) -> Error {
        let unsatisfied = |what: &str| {
            let places = self
                .failure
                .iter()
                .map(|place| place.trim_start_matches("Error ").replace(" line: ", " at line "));
            let places = places.collect::<Vec<_>>().join(", ");
            Error::Unsatisfied(format!("{what} {places}").trim_end().to_owned())
        };
        match code {
            1..=3 | 6 => Error::foreign_input(),
            4 => unsatisfied("an assertion failed"),
            5 => Error::MemoryLimit(self.watch.options.memory_limit.min(1 << 32)),
            7 => unsatisfied("an index is out of bounds"),
            other => unsatisfied(&format!("the generator raised error {other}")),
        }
    }
}

impl ResourceLimiter for Host {
    fn memory_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let limit = self.watch.options.memory_limit;
        if desired as u64 > limit { Err(Error::MemoryLimit(limit).into()) } else { Ok(true) }
    }

    /// circom's one table has an entry for each instance of a template.
    fn table_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= 1 << 22)
    }

    fn memories(&self) -> usize {
        1
    }

    fn tables(&self) -> usize {
        1
    }
}

/// Defines the imports, which are all that a module can reach.
pub(super) fn link(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    const MAX_PLACES: usize = 16;
    let mut linker = Linker::new(engine);
    linker.func_wrap("runtime", "printDebug", |_: u32| {})?;
    linker.func_wrap("runtime", "exceptionHandler", |caller: Caller<'_, Host>, code: u32| {
        wasmtime::Result::<()>::Err(caller.data().exception(code).into())
    })?;
    linker.func_wrap("runtime", "printErrorMessage", |mut caller: Caller<'_, Host>| {
        if caller.data().failure.len() < MAX_PLACES {
            let place = message(&mut caller)?;
            caller.data_mut().failure.push(place);
        }
        Ok(())
    })?;
    linker.func_wrap("runtime", "writeBufferMessage", |mut caller: Caller<'_, Host>| {
        if caller.data().watch.options.log.is_some() {
            match message(&mut caller)? {
                end if end == "\n" => caller.data_mut().end_line(),
                text => caller.data_mut().log(text),
            }
        }
        Ok(())
    })?;
    linker.func_wrap("runtime", "showSharedRWMemory", |mut caller: Caller<'_, Host>| {
        if caller.data().watch.options.log.is_some() {
            let read = export::<u32>(&mut caller, "readSharedRWMemory")?;
            let (mut element, mut text) = (Element::default(), String::new());
            for (index, word) in (0..).zip(element.as_chunks_mut().0) {
                *word = read.call(&mut caller, index)?.to_le_bytes();
            }
            write_decimal(&element, &mut text);
            caller.data_mut().log(text);
        }
        Ok(())
    })?;
    Ok(linker)
}

fn export<P: WasmParams>(
    caller: &mut Caller<'_, Host>,
    name: &str,
) -> wasmtime::Result<TypedFunc<P, u32>> {
    let function = caller.get_export(name).and_then(|export| export.into_func());
    function.ok_or_else(|| wasmtime::Error::msg(format!("it lacks `{name}`")))?.typed(caller)
}

/// Reads the module's pending message, which is text of the circuit's source.
fn message(caller: &mut Caller<'_, Host>) -> wasmtime::Result<String> {
    let (next, mut bytes) = (export::<()>(caller, "getMessageChar")?, Vec::new());
    while bytes.len() < MAX_TEXT_BYTES {
        match next.call(&mut *caller, ())? {
            0 => break,
            byte => bytes.push(byte as u8),
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
