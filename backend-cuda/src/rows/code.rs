//! From a [`Program`] to the interpreter's code. See `rows.cu`.
//!
//! Constants and uniforms become operands. The other values get their registers anew: shared
//! memory holds few, so those go to the values that live shortest, and the rest are spilled.

use lockstep_backend_api::Program;
use lockstep_backend_api::raw::Instruction;

/// The loads that run in the background at once.
pub(crate) const LOADS_AHEAD: usize = 4;

#[derive(Clone, Copy)]
enum Opcode {
    Mul,
    Add,
    Sub,
    Load,
    LastLoad,
    Accumulate,
    Bits,
    Sum,
    Store,
}

#[derive(Clone, Copy)]
enum Place {
    Shared,
    Spilled,
    Constant,
    Uniform,
}

#[derive(Clone, Copy)]
enum Operand {
    /// The result of that step.
    Result(usize),
    /// A word of the instruction as it is.
    Word(u32),
}

fn operand(place: Place, index: u32) -> Option<u32> {
    Some(index.checked_mul(4)? | place as u32)
}

#[derive(Clone, Copy)]
struct Step {
    opcode: Opcode,
    view: u32,
    operands: [Operand; 2],
    /// The last step that reads the result, if any does.
    last_use: Option<usize>,
}

fn steps(program: &Program) -> Option<Vec<Step>> {
    use Operand::Word;
    let (mut steps, mut registers) = (Vec::<Step>::new(), vec![Word(0); program.registers()]);
    for &instruction in program.instructions() {
        let of = |register: u32| registers[register as usize];
        let (opcode, view, to, operands) = match instruction {
            Instruction::Constant { to, index } => {
                registers[to as usize] = Word(operand(Place::Constant, index)?);
                continue;
            }
            Instruction::Uniform { to, index } => {
                registers[to as usize] = Word(operand(Place::Uniform, index)?);
                continue;
            }
            Instruction::Load { to, input, column, rotation } => {
                (Opcode::Load, input, Some(to), [Word(column), Word(rotation)])
            }
            Instruction::Add { to, left, right } => {
                (Opcode::Add, 0, Some(to), [left, right].map(of))
            }
            Instruction::Sub { to, left, right } => {
                (Opcode::Sub, 0, Some(to), [left, right].map(of))
            }
            Instruction::Mul { to, left, right } => {
                (Opcode::Mul, 0, Some(to), [left, right].map(of))
            }
            Instruction::Bits { to, from, shift, width } => {
                (Opcode::Bits, 0, Some(to), [of(from), Word(shift << 8 | width)])
            }
            Instruction::Accumulate { from, weight } => {
                (Opcode::Accumulate, 0, None, [of(from), Word(weight)])
            }
            Instruction::Sum { to, index } => (Opcode::Sum, 0, Some(to), [Word(index), Word(0)]),
            Instruction::Store { from, output, column } => {
                (Opcode::Store, output, None, [of(from), Word(column)])
            }
            _ => return None,
        };
        let at = steps.len();
        for operand in operands {
            if let Operand::Result(step) = operand {
                steps[step].last_use = Some(at);
            }
        }
        to.inspect(|&to| registers[to as usize] = Operand::Result(at));
        steps.push(Step { opcode, view, operands, last_use: to.map(|_| at + 1) });
    }
    Some(steps)
}

/// Puts each load where the one [`LOADS_AHEAD`] before it stood, so that it is done where it stood
/// itself. No load follows a store to its cell, so none reads another value for being early. Every
/// load is used, so none gives up its slot before it is done.
fn hoist_loads(steps: &[Step]) -> Vec<Step> {
    let is_load = |at: &usize| matches!(steps[*at].opcode, Opcode::Load);
    let (mut loads, mut begun) = ((0..steps.len()).filter(is_load), 0);
    let (mut order, mut moved) = (Vec::with_capacity(steps.len()), vec![0; steps.len() + 1]);
    // For each step, the last that has begun by the time of its old place.
    let mut reached = Vec::with_capacity(steps.len() + 1);
    for at in 0..steps.len() {
        if is_load(&at) {
            order.extend(loads.by_ref().take(if begun == 0 { LOADS_AHEAD + 1 } else { 1 }));
            begun += 1;
        } else {
            order.push(at);
        }
        reached.push(order.len() - 1);
    }
    reached.push(steps.len());
    order.iter().enumerate().for_each(|(new, &old)| moved[old] = new);
    let renumber = |operand| match operand {
        Operand::Result(step) => Operand::Result(moved[step]),
        word => word,
    };
    let mut hoisted: Vec<_> = (order.iter().enumerate())
        .map(|(at, &old)| {
            let Step { operands, last_use, .. } = steps[old];
            let last_use = last_use.map(|step| reached[step].max(at + 1));
            Step { operands: operands.map(renumber), last_use, ..steps[old] }
        })
        .collect();
    if let Some(last) = (0..steps.len()).rfind(is_load) {
        hoisted[moved[last]].opcode = Opcode::LastLoad;
    }
    hoisted
}

/// The place of each step's result, by linear scan: when shared memory is full, the value that
/// lives longest among those in it and the new one is spilled, for all its life.
fn places(steps: &[Step], shared: usize) -> Vec<Place> {
    let (mut places, mut live) = (vec![Place::Shared; steps.len()], Vec::new());
    for (at, step) in steps.iter().enumerate() {
        live.retain(|&(last_use, _)| last_use > at);
        live.extend(step.last_use.map(|last_use| (last_use, at)));
        if live.len() > shared {
            live.sort_unstable();
            live.pop().inspect(|&(_, longest)| places[longest] = Place::Spilled);
        }
    }
    places
}

pub(super) struct Code {
    pub words: Vec<[u32; 4]>,
    /// The slots that it needs in shared memory, and in scratch memory.
    pub slots: [u32; 2],
}

/// The code for at most `shared` slots of shared memory; `None` for an unknown instruction.
pub(super) fn compile(program: &Program, shared: usize) -> Option<Code> {
    let steps = hoist_loads(&steps(program)?);
    // The first shared slot is the kernel's own, for the instructions.
    let places = places(&steps, shared - 1);
    let (mut words, mut slots) = (Vec::<[u32; 4]>::new(), [1, 0]);
    let (mut free, mut ending) = ([Vec::new(), Vec::new()], vec![Vec::new(); steps.len() + 1]);
    for (at, step) in steps.iter().enumerate() {
        for (place, slot) in std::mem::take(&mut ending[at]) {
            Vec::push(&mut free[place as usize], slot);
        }
        let (place, mut target) = (places[at], 0);
        if let Some(last_use) = step.last_use {
            let slot = free[place as usize].pop().unwrap_or(slots[place as usize]);
            slots[place as usize] = slots[place as usize].max(slot + 1);
            ending[last_use].push((place as u8, slot));
            target = operand(place, slot)?;
        }
        let [first, second] = step.operands.map(|operand| match operand {
            Operand::Result(step) => words[step][1],
            Operand::Word(word) => word,
        });
        words.push([step.opcode as u32 | step.view << 8, target, first, second]);
    }
    Some(Code { words, slots })
}
