//! The case list, in one file for each family of operations.
//!
//! A name is `family/element/kind/parameters`. Each family also has a `typical` call at any size,
//! which [`memory`] and [`queues`] put through the checks that hold for all operations.

mod copy;
mod fixed_base;
mod inverse;
mod lde;
mod memory;
mod msm;
mod msm_batch;
mod ntt;
mod powers;
mod queues;
mod rows;
mod sparse;
mod transfer;

use std::sync::Arc;

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Curve, Element, Field, Group};

use crate::call::Call;
use crate::case::{Case, List};
use crate::sample::Rng;

const GIB: u64 = 1 << 30;

pub(crate) fn all() -> Vec<Case> {
    let mut list = List::default();
    let fields = Field::ALL.iter().map(|&field| Element::from(field));
    let points = Group::ALL.iter().map(|&group| Element::from(group));
    for element in fields.chain(points).chain([Element::U32]) {
        transfer::add(&mut list, element);
        copy::add(&mut list, element);
    }
    let typical = [
        add_curve::<ark_bn254::Fr>(&mut list, Curve::Bn254),
        add_curve::<ark_bls12_381::Fr>(&mut list, Curve::Bls12381),
    ];
    msm::add_mixed_curves(&mut list);
    memory::add(&mut list, &typical.concat());
    queues::add(&mut list, &typical.concat());
    list.0
}

/// A family's typical call for one element.
#[derive(Clone)]
struct Typical {
    /// `family/element`.
    name: String,
    element: Element,
    make: Arc<Make>,
}

/// Makes a call whose size is a given power of two.
type Make = dyn Fn(&mut Rng, usize) -> Call;

impl Typical {
    fn new(
        family: &str,
        element: impl Into<Element>,
        make: impl Fn(&mut Rng, usize) -> Call + 'static,
    ) -> Self {
        let element = element.into();
        Typical { name: format!("{family}/{element}"), element, make: Arc::new(make) }
    }

    /// Whether the call is cheap enough to be made many times in an emulator or a sanitizer.
    fn is_cheap(&self) -> bool {
        matches!(
            self.element,
            Element::Field(Field::Bn254Fr) | Element::Point(Group::G1(Curve::Bn254))
        )
    }
}

fn add_field<F: ArkField>(list: &mut List) -> Vec<Typical> {
    transfer::add_canonical::<F>(list);
    powers::add::<F>(list);
    inverse::add::<F>(list);
    ntt::add::<F>(list);
    lde::add::<F>(list);
    sparse::add::<F>(list);
    rows::add::<F>(list);
    queues::add_chain::<F>(list);
    let field = F::FIELD;
    vec![
        Typical::new("transfer", field, transfer::typical::<F>),
        Typical::new("clear", field, move |rng, rows| copy::clear(rng, field.into(), (rows, 3))),
        Typical::new("copy", field, move |rng, rows| copy::copy(rng, field.into(), (rows, 3))),
        Typical::new("powers", field, powers::typical::<F>),
        Typical::new("inverse", field, inverse::typical::<F>),
        Typical::new("ntt", field, ntt::typical::<F>),
        Typical::new("lde", field, lde::typical::<F>),
        Typical::new("sparse_mul", field, sparse::typical::<F>),
        Typical::new("map_rows", field, rows::typical::<F>),
    ]
}

fn add_curve<F: ArkField>(list: &mut List, curve: Curve) -> Vec<Typical> {
    let mut typical = add_field::<F>(list);
    msm::add_both_groups::<F>(list, curve);
    for group in [Group::G1(curve), Group::G2(curve)] {
        fixed_base::add::<F>(list, group);
        msm::add::<F>(list, group);
        typical.extend([
            Typical::new("fixed_base", group, move |rng, len| {
                fixed_base::typical::<F>(rng, group, len)
            }),
            Typical::new("msm", group, move |rng, len| msm::typical::<F>(rng, group, len, 0)),
            Typical::new("msm-tables", group, move |rng, len| {
                msm::typical::<F>(rng, group, len, msm::FULL_TABLES)
            }),
        ]);
    }
    typical
}
