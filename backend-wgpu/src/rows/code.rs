//! From a [`Program`] to the interpreter's code. See `rows.wgsl`.
//!
//! Loads, constants and uniforms become operands, since they are in the frame before the code runs.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use lockstep_backend_api::raw::Instruction;
use lockstep_backend_api::{Program, Scalar};

/// The most instructions in a launch.
pub(super) const LAUNCH_LEN: usize = 1024;
/// Columns that are at most this far apart are loaded together, with those between.
const MAX_GAP: usize = 8;

const ADD: u32 = 0;
const SUB: u32 = 1;
const MUL: u32 = 2;
const MUL_ADD: u32 = 3;
const BITS: u32 = 4;
const SHARED: u32 = 1 << 31;
const PREVIOUS: u32 = u32::MAX;

/// Columns of an input at one rotation, and the frame's column for the first of them.
pub(super) struct Load {
    pub input: usize,
    pub rotation: usize,
    pub columns: Range<usize>,
    pub slot: usize,
}

/// The frame holds the constants and then the uniforms; and then columns for the loads, the
/// outputs, the sums and the registers.
pub(super) struct Code {
    /// Each is an opcode, a target and two operands.
    pub words: Vec<[u32; 4]>,
    pub constants: Vec<Scalar>,
    pub uniforms: usize,
    pub loads: Vec<Load>,
    pub outputs: Vec<Range<usize>>,
    pub slots: usize,
}

fn loads(program: &Program) -> Vec<Load> {
    let wanted = program.instructions().iter().filter_map(|instruction| match *instruction {
        Instruction::Load { input, column, rotation, .. } => {
            Some([input, rotation, column].map(|n| n as usize))
        }
        _ => None,
    });
    let mut loads = Vec::<Load>::new();
    for [input, rotation, column] in wanted.collect::<BTreeSet<_>>() {
        match loads.last_mut() {
            Some(last)
                if (last.input, last.rotation) == (input, rotation)
                    && column - last.columns.end <= MAX_GAP =>
            {
                last.columns.end = column + 1;
            }
            last => {
                let slot = last.map_or(0, |last| last.slot + last.columns.len());
                loads.push(Load { input, rotation, columns: column..column + 1, slot });
            }
        }
    }
    loads
}

/// The frame's columns for each output, from `first` on.
fn outputs(program: &Program, mut first: usize) -> Vec<Range<usize>> {
    let mut widths = Vec::new();
    for instruction in program.instructions() {
        if let Instruction::Store { output, column, .. } = *instruction {
            widths.resize(widths.len().max(output as usize + 1), 0);
            widths[output as usize] = widths[output as usize].max(column as usize + 1);
        }
    }
    let place = |width: usize| {
        first += width;
        first - width..first
    };
    widths.into_iter().map(place).collect()
}

/// Passes each result straight to the next instruction, and stores no register that only that reads.
fn forward(words: &mut [[u32; 4]], registers: Range<u32>) {
    let mut needed = HashMap::new();
    for index in (0..words.len()).rev() {
        let previous = (index % LAUNCH_LEN > 0).then(|| words[index - 1][1]);
        let [opcode, target, operands @ ..] = &mut words[index];
        if registers.contains(target)
            && *opcode != MUL_ADD
            && needed.insert(*target, false) != Some(true)
        {
            *target = PREVIOUS;
        }
        for operand in operands {
            if previous == Some(*operand) {
                *operand = PREVIOUS;
            } else {
                needed.insert(*operand, true);
            }
        }
    }
}

/// `None` for an unknown instruction, or an operand beyond 31 bits.
pub(super) fn compile(program: &Program) -> Option<Code> {
    let (field, loads) = (program.field(), loads(program));
    let outputs = outputs(program, loads.last().map_or(0, |last| last.slot + last.columns.len()));
    let first_sum = outputs.last()?.end;
    let first_register = first_sum + program.sums();
    let slots = first_register + program.registers();
    let word = |index: usize| u32::try_from(index).ok().filter(|&word| word < SHARED - 1);
    word(slots)?;

    let mut constants = vec![Scalar::from_u64(field, 0), field.radix().inverse(), field.radix()];
    let [zero, to_integer, from_integer, first_constant] = [0, 1, 2, 3].map(|index| SHARED + index);
    constants.extend(program.constants());
    let mut uniforms = 0;
    let mut uniform = |index: usize| {
        uniforms = uniforms.max(index + 1);
        word(constants.len() + index).map(|word| SHARED + word)
    };
    let sum = |index: usize| (first_sum + index) as u32;
    let own = |register: u32| first_register as u32 + register;

    let mut words: Vec<_> =
        (0..program.sums()).map(|index| [ADD, sum(index), zero, zero]).collect();
    let mut places = vec![zero; program.registers()];
    for &instruction in program.instructions() {
        let of = |register: u32| places[register as usize];
        let mut compute = |opcode, to, left, right| {
            words.push([opcode, own(to), left, right]);
            (to, own(to))
        };
        let (register, place) = match instruction {
            Instruction::Load { to, input, column, rotation } => {
                let key = (input as usize, rotation as usize, column as usize);
                let load = &loads
                    [loads.partition_point(|l| (l.input, l.rotation, l.columns.start) <= key) - 1];
                (to, (load.slot + key.2 - load.columns.start) as u32)
            }
            Instruction::Constant { to, index } => (to, first_constant + index),
            Instruction::Uniform { to, index } => (to, uniform(index as usize)?),
            Instruction::Sum { to, index } => (to, sum(index as usize)),
            Instruction::Add { to, left, right } => compute(ADD, to, of(left), of(right)),
            Instruction::Sub { to, left, right } => compute(SUB, to, of(left), of(right)),
            Instruction::Mul { to, left, right } => compute(MUL, to, of(left), of(right)),
            Instruction::Bits { to, from, shift, width } => {
                compute(MUL, to, of(from), to_integer);
                compute(BITS | width << 8 | shift << 16, to, own(to), zero);
                compute(MUL, to, own(to), from_integer)
            }
            Instruction::Accumulate { from, weight } => {
                for index in 0..program.sums() {
                    words.push([MUL_ADD, sum(index), of(from), uniform(weight as usize + index)?]);
                }
                continue;
            }
            Instruction::Store { from, output, column } => {
                words.push([ADD, outputs[output as usize].start as u32 + column, of(from), zero]);
                continue;
            }
            _ => return None,
        };
        places[register as usize] = place;
    }
    forward(&mut words, first_register as u32..slots as u32);
    Some(Code { words, constants, uniforms, loads, outputs, slots })
}
