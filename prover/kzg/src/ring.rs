//! The queue that polynomials share.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use lockstep_backend_api::{
    Buffer, Device, Field, Operation, Program, Queue, RowProgram, Scalar, Work,
};

use crate::error::require;
use crate::{ArkField, Result};

/// The most row programs that stay resident. Each shape of expression has one.
const MAX_PROGRAMS: usize = 64;

/// The polynomials in `X` and `Y` over `F`, on one queue of a device. Clones share the queue.
///
/// A ring and what is made in it stay on one thread, and only polynomials of one ring combine.
/// Jobs that run at once have a ring each, and share a [`CommitKey`](crate::CommitKey).
#[derive(Clone)]
pub struct Ring<F> {
    pub(crate) context: Rc<Context>,
    field: PhantomData<F>,
}

/// A ring without its type, so that most of the crate is compiled once.
pub(crate) struct Context {
    /// The most recently used first.
    programs: RefCell<VecDeque<(Program, RowProgram)>>,
    /// One cell that holds 1.
    pub unit: Buffer,
    pub queue: Queue,
    pub field: Field,
    pub one: Scalar,
    /// A root of unity of the greatest order that is a power of two.
    root: Scalar,
}

impl<F: ArkField> Ring<F> {
    /// Takes a new queue, and checks that the device has every operation on polynomials.
    pub fn new(device: &Device) -> Result<Self> {
        let context = Context::new(device, F::TWO_ADIC_ROOT_OF_UNITY.into())?;
        Ok(Ring { context: Rc::new(context), field: PhantomData })
    }

    /// The queue, for waiting and for operations of the caller's own.
    pub fn queue(&self) -> &Queue {
        &self.context.queue
    }

    pub(crate) fn expect_same(&self, other: &Ring<F>) -> Result<()> {
        require!(
            Rc::ptr_eq(&self.context, &other.context),
            "the operands belong to different rings; make them all from one `Ring`"
        );
        Ok(())
    }
}

impl<F> fmt::Debug for Ring<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ring").field(&self.context.field).field(&self.context.queue).finish()
    }
}

impl Context {
    fn new(device: &Device, root: Scalar) -> Result<Self> {
        use Operation::*;
        let (field, one) = (root.field(), Scalar::from_u64(root.field(), 1));
        let all =
            [Clear, Powers, Ntt, MapRows, FindNonzero, Transpose, MatMul, Combine, Recurrence];
        device.plan(&all.map(|operation| Work::new(operation, field, 1, 1)))?;
        let queue = device.queue()?;
        let unit = queue.upload_scalars(field, &[one], "a constant")?;
        Ok(Context { programs: RefCell::default(), unit, queue, field, one, root })
    }

    /// The least power of two that is at least `len`, and a root of unity of that order.
    pub fn transform_for(&self, len: usize) -> Result<(usize, Scalar)> {
        let (field, most) = (self.field, self.field.two_adicity());
        let log_len = len.checked_next_power_of_two().map_or(u32::MAX, usize::ilog2);
        require!(log_len <= most, "a product over {field} has at most 2^{most} coefficients");
        Ok((1 << log_len, self.root.pow(1 << (most - log_len))))
    }

    /// A column of the first `len` powers of `base`.
    pub fn powers(&self, base: Scalar, len: usize) -> Result<Buffer> {
        let powers = self.queue.alloc(self.field, len, 1, "the powers of a scalar")?;
        self.queue.powers(self.one, base, powers.view())?;
        Ok(powers)
    }

    /// Making a program resident waits for the queue, so it is done once.
    pub fn resident(&self, program: Program) -> Result<RowProgram> {
        let mut programs = self.programs.borrow_mut();
        let known = programs.iter().position(|entry| entry.0 == program);
        let resident = match known.and_then(|index| programs.remove(index)) {
            Some((_, resident)) => resident,
            None => self.queue.row_program(program.clone())?,
        };
        programs.push_front((program, resident.clone()));
        programs.truncate(MAX_PROGRAMS);
        Ok(resident)
    }
}
