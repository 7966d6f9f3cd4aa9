//! The case list, in one file for each family of operations.
//!
//! A name is `family/element/kind/parameters`. Each family also has a `typical` call at any size,
//! which [`memory`], [`queues`] and [`strands`] put through the checks that hold for all operations.

mod combine;
mod constraints;
mod copy;
mod find_nonzero;
mod fixed_base;
mod fold;
mod gather;
mod graph;
mod grind;
mod inverse;
mod lde;
mod matrix;
mod memory;
mod merkle;
mod msm;
mod msm_batch;
mod ntt;
mod opening;
mod powers;
mod queues;
mod recurrence;
mod rows;
mod scan;
mod sparse;
mod strands;
mod timestamps;
mod transfer;
mod upload_rows;

use std::sync::Arc;

use lockstep_backend_api::ark::{ArkField, BabyBear, Goldilocks, KoalaBear};
use lockstep_backend_api::{Curve, Element, Extension, Field, Group, ScanOptions};

use crate::call::Call;
use crate::case::List;
use crate::sample::Rng;

const GIB: u64 = 1 << 30;

pub(crate) fn all() -> List {
    let mut list = List::default();
    let fields = Field::ALL.iter().map(|&field| Element::from(field));
    let points = Group::ALL.iter().map(|&group| Element::from(group));
    let elements: Vec<_> = fields.chain(points).chain([Element::U32, Element::Digest]).collect();
    for &element in &elements {
        transfer::add(&mut list, element);
        copy::add(&mut list, element);
    }
    gather::add(&mut list, &elements);
    let typical = [
        add_curve::<ark_bn254::Fr>(&mut list, Curve::Bn254),
        add_curve::<ark_bls12_381::Fr>(&mut list, Curve::Bls12381),
        add_small_field::<Goldilocks>(&mut list),
        add_small_field::<BabyBear>(&mut list),
        add_small_field::<KoalaBear>(&mut list),
    ]
    .concat();
    msm::add_mixed_curves(&mut list);
    memory::add(&mut list, &typical);
    queues::add(&mut list, &typical);
    strands::add(&mut list, &typical);
    timestamps::add(&mut list, &typical);
    list
}

/// How often that many cells must repeat to pass 4 GiB. Goldilocks stands for the small fields.
fn repeats_beyond_4_gib(field: Field, cells: usize) -> Option<usize> {
    (field.bytes() >= 8).then(|| (4_400_000_000 / (cells * field.bytes()) as u64) as usize)
}

/// A family's typical call for one element.
#[derive(Clone)]
struct Typical {
    /// `family/element`.
    name: String,
    element: Element,
    /// Whether the call is made many times in an emulator or a sanitizer too.
    cheap: bool,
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
        let cheap = matches!(
            element,
            Element::Field(Field::Bn254Fr | Field::Goldilocks)
                | Element::Point(Group::G1(Curve::Bn254))
        );
        Typical { name: format!("{family}/{element}"), element, cheap, make: Arc::new(make) }
    }

    fn is_on_points(&self) -> bool {
        matches!(self.element, Element::Point(_))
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
    constraints::add::<F>(list);
    upload_rows::add::<F>(list);
    scan::add::<F>(list);
    find_nonzero::add(list, F::FIELD);
    matrix::add::<F>(list);
    combine::add::<F>(list);
    recurrence::add::<F>(list);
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
        Typical::new("map_rows-sums", field, constraints::typical::<F>),
        Typical::new("transfer-by-rows", field, upload_rows::typical::<F>),
        Typical::new("scan", field, |rng, rows| scan::typical::<F>(rng, rows, ScanOptions::sum())),
        Typical::new("find_nonzero", field, move |rng, rows| {
            find_nonzero::typical(rng, field, rows)
        }),
        Typical::new("transpose", field, matrix::typical_transpose::<F>),
        Typical::new("mat_mul", field, matrix::typical_product::<F>),
        Typical::new("combine", field, combine::typical::<F>),
        Typical::new("recurrence", field, recurrence::typical::<F>),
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

fn add_small_field<F: ArkField>(list: &mut List) -> Vec<Typical> {
    let (field, mut typical) = (F::FIELD, add_field::<F>(list));
    merkle::add(list, field);
    grind::add(list, field);
    typical.extend([
        Typical::new("gather", field, move |rng, rows| gather::typical(rng, field, rows)),
        Typical::new("grind", field, move |rng, tries| grind::typical(rng, field, tries)),
    ]);
    for scheme in merkle::Scheme::all(field) {
        typical.push(Typical {
            name: format!("merkle/{field}/{}", scheme.name),
            cheap: (field, scheme.name) == (Field::Goldilocks, "keccak256"),
            ..Typical::new("merkle", field, move |rng, rows| merkle::typical(rng, scheme, rows))
        });
    }
    for &extension in Extension::ALL.iter().filter(|extension| extension.base() == field) {
        inverse::add_extension::<F>(list, extension);
        scan::add_extension::<F>(list, extension);
        constraints::add_extension::<F>(list, extension);
        fold::add::<F>(list, extension);
        opening::add::<F>(list, extension);
        let over = |family: &str, make: fn(&mut Rng, Extension, usize) -> Call| Typical {
            name: format!("{family}/{extension}"),
            cheap: extension == Extension::Goldilocks3,
            ..Typical::new(family, field, move |rng, rows| make(rng, extension, rows))
        };
        typical.extend([
            over("inverse_extension", inverse::typical_extension::<F>),
            over("scan", |rng, of, rows| {
                scan::typical::<F>(rng, rows, ScanOptions::product_in(of))
            }),
            over("fold", fold::typical::<F>),
            over("barycentric", opening::typical_barycentric::<F>),
            over("deep", opening::typical_deep::<F>),
        ]);
    }
    typical
}
