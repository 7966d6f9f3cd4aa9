//! Scattered rows of many matrices.

use lockstep_backend_api::{Element, Encoding, Field, Operation, Pick, Work};

use crate::Level;
use crate::call::{Argument, Call};
use crate::case::List;
use crate::sample::Rng;

/// A matrix's element and shape, and the number of rows to pick from it.
type Source = (Element, (usize, usize), usize);

pub(super) fn add(list: &mut List, elements: &[Element]) {
    for &element in elements {
        for (shape @ (rows, columns), count) in [
            ((1, 1), 1),
            ((1, 3), 40),
            ((257, 5), 67),
            ((9, 2633), 3),
            ((3, 70_001), 2),
            ((5001, 2), 70_001),
        ] {
            let level = Level::admitting(columns * count, [1000, 20_000, usize::MAX]);
            let name = format!("gather/{element}/{count}-of-{rows}x{columns}");
            list.matrix_call(level, name, move |rng| gather(rng, &[(element, shape, count)]));
        }
    }
    for (level, picks) in [(Level::Tiny, 30), (Level::Quick, 300), (Level::Default, 3000)] {
        let elements = elements.to_vec();
        list.matrix_call(level, format!("gather/mixed/{picks}-picks"), move |rng| {
            let source = |index: usize| {
                (elements[index % elements.len()], (1 + rng.below(20), rng.below(4)), rng.below(6))
            };
            let sources: Vec<_> = (0..picks).map(source).collect();
            gather(rng, &sources)
        });
    }
    list.call(Level::Tiny, "gather/mixed/no-picks".into(), |rng| gather(rng, &[]));
    list.call(Level::Tiny, "gather/mixed/empty-picks".into(), |rng| {
        let word = Element::U32;
        gather(rng, &[(word, (0, 2), 0), (word, (4, 0), 3), (word, (4, 1), 1), (word, (4, 2), 0)])
    });
}

pub(super) fn typical(rng: &mut Rng, field: Field, rows: usize) -> Call {
    // An odd number of words comes first, so that wider cells are packed without alignment.
    let few = (Element::U32, (5, 1), 3);
    gather(rng, &[few, (field.into(), (rows, 3), rows / 2), (Element::Digest, (rows, 1), 9)])
}

fn gather(rng: &mut Rng, sources: &[Source]) -> Call {
    let (mut arguments, mut picked, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    for (index, &(element, shape @ (rows, columns), count)) in sources.iter().enumerate() {
        let (size, cells) = (element.bytes(), rng.bytes(rows * columns * element.bytes()));
        let row = |turn| {
            if turn == 0 {
                rows - 1
            } else if turn == 1 {
                0
            } else {
                rng.below(rows)
            }
        };
        let chosen: Vec<_> = (0..count).map(row).collect();
        for row in &chosen {
            (0..columns)
                .for_each(|column| expected.extend(&cells[(column * rows + row) * size..][..size]));
        }
        picked.push(chosen.into_iter().map(|row| row as u32).collect::<Vec<_>>());
        arguments.push(Argument::input(format!("matrix {index}"), element, shape, cells));
    }
    let words = expected.len() / 4;
    arguments.push(Argument::output("the gathered words", Element::U32, (words, 1), expected));
    let work = vec![Work::new(Operation::Gather, Element::U32, words, 1)];
    let call = Call::new(work, arguments, move |queue, views| {
        let picks: Vec<_> =
            views.iter().zip(&picked).map(|(&view, rows)| Pick::new(view, rows)).collect();
        let bytes = queue.gather(&picks)?;
        queue.upload(views[picked.len()], &bytes, Encoding::Stored)
    });
    call.allocating(Element::U32, words)
}
