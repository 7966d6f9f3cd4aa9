//! The arguments of the operations of dense linear algebra.

use lockstep_backend_api::{RecurrenceOptions, Result, Scalar, Term};

use crate::{FIELD, G1, OTHER_FIELD, queue, refused, scalar, zeros};

#[test]
fn transposes_check_shapes_and_overlaps() -> Result<()> {
    let queue = queue();
    let buffers =
        [zeros(&queue, FIELD, 3, 3), zeros(&queue, OTHER_FIELD, 3, 3), zeros(&queue, G1, 3, 3)];
    let [square, foreign, points] = buffers.each_ref().map(|buffer| buffer.view());
    let (first, last) = (square.column(0)?, square.column(2)?);
    refused(queue.transpose(points, square), "the input of a transpose");
    refused(queue.transpose(square, foreign), "the output of a transpose");
    refused(queue.transpose(first, last), "the output of a transpose");
    refused(queue.transpose(square, square), "overlaps");
    refused(queue.transpose(first, square.rows(2..)?), "overlaps");
    queue.transpose(first.rows(..2)?, square.rows(2..)?.columns(..2)?)
}

#[test]
fn products_check_shapes_and_overlaps() -> Result<()> {
    let queue = queue();
    let buffers = [FIELD, FIELD, OTHER_FIELD].map(|field| zeros(&queue, field, 2, 2));
    let ([a, b, foreign], points) =
        (buffers.each_ref().map(|it| it.view()), zeros(&queue, G1, 2, 2));
    refused(queue.mat_mul(points.view(), a, b), "the left factor of a matrix product");
    refused(queue.mat_mul(a, foreign, b), "the right factor of a matrix product");
    refused(queue.mat_mul(a, a.rows(..1)?, b), "the right factor of a matrix product");
    refused(queue.mat_mul(a, a, foreign), "the output of a matrix product");
    refused(queue.mat_mul(a, a, b.column(0)?), "the output of a matrix product");
    refused(queue.mat_mul(a, b, a), "overlaps");
    refused(queue.mat_mul(a, b, b), "overlaps");
    let shared = queue.share(zeros(&queue, FIELD, 2, 2))?;
    refused(queue.mat_mul(a, b, shared.view()), "read-only");
    queue.mat_mul(shared.view(), shared.view(), b)
}

#[test]
fn terms_lie_inside_the_output_and_only_one_is_it() -> Result<()> {
    let queue = queue();
    let buffers =
        [zeros(&queue, FIELD, 4, 3), zeros(&queue, FIELD, 2, 3), zeros(&queue, OTHER_FIELD, 2, 3)];
    let [output, input, foreign] = buffers.each_ref().map(|buffer| buffer.view());
    let (term, own) = (Term::new(input), Term::new(output));
    let sum = |term| queue.combine(&[term], output);
    refused(queue.combine(&[], zeros(&queue, G1, 1, 1).view()), "the output of a combination");
    refused(sum(Term::new(foreign)), "a term of a combination");
    refused(sum(term.at(3, 0)), "2 x 3 at (3, 0) leaves an output of 4 x 3");
    refused(sum(term.at(0, 1)), "leaves an output");
    refused(sum(term.at(usize::MAX, usize::MAX)), "leaves an output");
    refused(sum(own.at(1, 0)), "leaves an output");
    refused(sum(term.times(Scalar::from_u64(OTHER_FIELD, 2))), "must be in bn254-fr");
    refused(sum(term.row_factors(input)), "the factors of a term");
    refused(sum(term.row_factors(foreign.column(0)?)), "the factors of a term");
    refused(sum(term.column_factors(input.column(0)?)), "the factors of a term");
    refused(sum(own.row_factors(output.column(0)?)), "overlaps");
    refused(sum(Term::new(output.rows(..2)?)), "overlaps");
    refused(queue.combine(&[own, term, own], output), "two terms of a combination are its output");
    queue.combine(&[term.at(2, 0).row_factors(input.column(1)?), own], output)
}

#[test]
fn recurrences_check_their_factor_step_and_overlaps() -> Result<()> {
    let (queue, options) = (queue(), RecurrenceOptions::along_columns(scalar(2)));
    let (buffer, points) = (zeros(&queue, FIELD, 4, 2), zeros(&queue, G1, 4, 2));
    let (data, foreign) =
        (buffer.view(), RecurrenceOptions::along_rows(Scalar::from_u64(OTHER_FIELD, 2)));
    refused(queue.recurrence(points.view(), points.view(), options), "the input of a recurrence");
    refused(queue.recurrence(data, data, foreign), "must be in bn254-fr");
    refused(queue.recurrence(data, data, options.step(0)), "the step of a recurrence is 0");
    refused(queue.recurrence(data, data.column(0)?, options), "the output of a recurrence");
    refused(queue.recurrence(data.rows(..3)?, data.rows(1..)?, options), "overlaps");
    queue.recurrence(data.rows(..2)?, data.rows(2..)?, options.step(usize::MAX))
}
