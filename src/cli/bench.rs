//! `lockstep bench`.

mod pipeline;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use lockstep::Curve;
use lockstep::backend::{Direction, Extension, Field, Order};
use lockstep_benches::{
    AirKind, Bench, HashKind, Scalars, Setting, Shape, Tables, WitnessKind, Workload,
};

use super::Context;

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true, args_conflicts_with_subcommands = true)]
#[command(disable_help_subcommand = true)]
#[command(
    after_help = "Options take lists, such as --scalars uniform,bits; every combination runs."
)]
pub struct Args {
    /// msm, ntt, lde, inverse, groth16, stark, kzg, merkle, fold, scan, barycentric, deep, grind,
    /// rows or upload
    #[arg(value_name = "WORKLOAD", value_delimiter = ',', required = true)]
    workloads: Vec<Workload>,
    /// The size is 2^N, or N bits for grind; a range such as 16-20 includes both ends [default
    /// with --shape: 20 for tokamak, or else 16]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = range)]
    #[arg(required_unless_present = "shape")]
    log_size: Vec<RangeInclusive<u8>>,
    /// msm, ntt, lde, inverse, groth16, kzg: bn254 or bls12-381 [default: bn254, but bls12-381 for
    /// kzg]
    #[arg(long, value_delimiter = ',')]
    curve: Vec<Curve>,
    /// goldilocks, babybear, koalabear, bn254-fr or bls12-381-fr [default: the extension's base, or
    /// the curve's scalars, or goldilocks]
    #[arg(long, value_delimiter = ',')]
    field: Vec<Field>,
    /// inverse, scan: work in this extension. fold, barycentric, deep, rows: that of the challenges
    /// [default: goldilocks3, babybear4 or koalabear4]
    #[arg(long, value_delimiter = ',', value_parser = extension())]
    extension: Vec<Extension>,
    /// merkle, grind: keccak256, keccak256-big-endian, keccak-sponge, poseidon2-16 or poseidon2-24
    /// [default: keccak256]
    #[arg(long, value_delimiter = ',')]
    hash: Vec<HashKind>,
    /// msm: the group [default: g1]
    #[arg(long, value_delimiter = ',', value_parser = named(&[("g1", false), ("g2", true)]))]
    group: Vec<bool>,
    /// msm: uniform, bits (90% are 0 or 1), equal, few, small, zeros, ones, minus-ones, signs,
    /// edges, carries or powers [default: uniform]
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    scalars: Vec<Scalars>,
    /// msm, groth16, kzg: precomputed multiples of the bases: on, off or a size such as 2GiB
    /// [default: on]
    #[arg(long, value_delimiter = ',')]
    tables: Vec<Tables>,
    /// The number of columns, of MSMs over the same bases, or of proofs of work [default: 1]
    #[arg(long, visible_alias = "columns", value_name = "COUNT", value_delimiter = ',')]
    batch: Vec<usize>,
    /// ntt: which way it goes [default: forward]
    #[arg(long, value_delimiter = ',', value_parser = named(DIRECTIONS))]
    direction: Vec<Direction>,
    /// ntt, lde, merkle: the order of the input and the output, natural or bit-reversed [default: nn]
    #[arg(long, value_delimiter = ',', value_parser = named(ORDERS))]
    order: Vec<(Order, Order)>,
    /// ntt: on a coset
    #[arg(long)]
    coset: bool,
    /// lde, stark: output rows for each input row; 1 is in place. barycentric: rows for each that is
    /// read [default: 2]
    #[arg(long, value_name = "FACTOR", value_delimiter = ',')]
    blowup: Vec<usize>,
    /// ntt, lde: from and to ordinary host memory
    #[arg(long)]
    transfers: bool,
    /// fold: input rows for each output row [default: 2]
    #[arg(long, value_name = "FACTOR", value_delimiter = ',')]
    arity: Vec<usize>,
    /// merkle: the rows in a leaf [default: 1]
    #[arg(long, value_name = "COUNT", value_delimiter = ',')]
    rows_per_leaf: Vec<usize>,
    /// merkle: open this many random leaves of a resident tree; 0 builds the tree [default: 0]
    #[arg(long, value_name = "COUNT", value_delimiter = ',')]
    queries: Vec<usize>,
    /// scan: multiply instead of adding
    #[arg(long)]
    product: bool,
    /// upload: the host holds the matrix row after row
    #[arg(long)]
    by_rows: bool,
    /// groth16: dense or bits [default: dense]
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    witness: Vec<WitnessKind>,
    /// stark: fibonacci, keccak, poseidon2 or lookup [default: fibonacci]
    #[arg(long, value_delimiter = ',')]
    air: Vec<AirKind>,
    /// kzg: vanishing (the example), tokamak (its prover's 19 commitments) or commit (six from host
    /// coefficients, against cropping and uploading for each) [default: vanishing]
    #[arg(long, value_delimiter = ',')]
    shape: Vec<Shape>,
    /// Timed runs after the first [default: 3 to 101, as fit in half a second]
    #[arg(long, value_name = "COUNT")]
    runs: Option<NonZeroUsize>,
    /// Repeat the work for this long before each timed run, to keep the device's clocks up
    #[arg(long, value_name = "MS", default_value_t = 0)]
    warm_up: u32,
    /// Print one line of JSON for each setting
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Put the engine or a server under the load of many clients
    Pipeline(pipeline::Args),
}

const DIRECTIONS: &[(&str, Direction)] =
    &[("forward", Direction::Forward), ("inverse", Direction::Inverse)];

const ORDERS: &[(&str, (Order, Order))] = &[
    ("nn", (Order::Natural, Order::Natural)),
    ("nr", (Order::Natural, Order::BitReversed)),
    ("rn", (Order::BitReversed, Order::Natural)),
    ("rr", (Order::BitReversed, Order::BitReversed)),
];

fn named<T: Copy + Send + Sync>(choices: &'static [(&str, T)]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).try_map(move |name| {
        choices
            .iter()
            .find(|choice| choice.0 == name)
            .map(|choice| choice.1)
            .ok_or("no such choice")
    })
}

fn extension() -> impl TypedValueParser<Value = Extension> {
    let all = || Extension::ALL.iter().copied();
    PossibleValuesParser::new(all().map(Extension::name)).try_map(move |name| {
        all().find(|extension| extension.name() == name).ok_or("no such choice")
    })
}

fn range(text: &str) -> Result<RangeInclusive<u8>> {
    let ends = ["..=", "..", "-"].into_iter().find_map(|separator| text.split_once(separator));
    let (first, last) = ends.unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => bail!("expected a logarithm such as 20, or a rising range such as 16-20"),
    }
}

/// Settings that grow by one parameter at a time. Later parameters vary faster.
struct Sweep(Vec<Setting>);

impl Sweep {
    /// Multiplies the settings that read a parameter by its values, if any were given.
    fn vary<T: Copy>(self, option: &str, values: &[T], set: fn(&mut Setting, T)) -> Result<Self> {
        if values.is_empty() {
            return Ok(self);
        }
        let parameter = option.replace('-', "_");
        let reads = |setting: &Setting| setting.workload.parameters().contains(&parameter.as_str());
        ensure!(self.0.iter().any(reads), "--{option} does not apply to {}", self.0[0].workload);
        let mut settings = Vec::new();
        for mut setting in self.0 {
            if !reads(&setting) {
                settings.push(setting);
                continue;
            }
            for &value in values {
                set(&mut setting, value);
                settings.push(setting);
            }
        }
        Ok(Sweep(settings))
    }

    fn flag(self, option: &str, given: bool, set: fn(&mut Setting, bool)) -> Result<Self> {
        self.vary(option, given.then_some(true).as_slice(), set)
    }
}

impl Args {
    /// Whatever needs other bases or another key varies slowest.
    fn settings(&self) -> Result<Vec<Setting>> {
        // With no size, each setting gets its shape's below.
        let usual = self.log_size.is_empty();
        let sized = |&workload| {
            let sizes = self.log_size.iter().cloned().flatten().chain(usual.then_some(0));
            sizes.map(move |log_size| Setting::new(workload, log_size.into()))
        };
        let Sweep(mut settings) = Sweep(self.workloads.iter().flat_map(sized).collect())
            .vary("curve", &self.curve, |setting, curve| setting.curve = curve)?
            .vary("field", &self.field, |setting, field| setting.field = Some(field))?
            .vary("extension", &self.extension, |setting, of| setting.extension = Some(of))?
            .vary("hash", &self.hash, |setting, hash| setting.hash = hash)?
            .vary("group", &self.group, |setting, g2| setting.g2 = g2)?
            .vary("witness", &self.witness, |setting, witness| setting.witness = witness)?
            .vary("air", &self.air, |setting, air| setting.air = air)?
            .vary("shape", &self.shape, |setting, shape| setting.shape = shape)?
            .vary("tables", &self.tables, |setting, tables| setting.tables = tables)?
            .vary("batch", &self.batch, |setting, batch| setting.batch = batch)?
            .vary("scalars", &self.scalars, |setting, scalars| setting.scalars = scalars)?
            .vary("blowup", &self.blowup, |setting, blowup| setting.blowup = blowup)?
            .vary("direction", &self.direction, |setting, way| setting.direction = way)?
            .vary("order", &self.order, |setting, order| setting.order = order)?
            .vary("arity", &self.arity, |setting, arity| setting.arity = arity)?
            .vary("rows-per-leaf", &self.rows_per_leaf, |setting, rows| {
                setting.rows_per_leaf = rows
            })?
            .vary("queries", &self.queries, |setting, queries| setting.queries = queries)?
            .flag("coset", self.coset, |setting, on| setting.coset = on)?
            .flag("transfers", self.transfers, |setting, on| setting.transfers = on)?
            .flag("product", self.product, |setting, on| setting.product = on)?
            .flag("by-rows", self.by_rows, |setting, on| setting.by_rows = on)?;
        // A field takes the place of every curve.
        let mut seen = HashSet::new();
        settings.retain(|setting| self.field.is_empty() || seen.insert(setting.to_string()));
        for setting in &mut settings {
            if usual {
                ensure!(setting.workload == Workload::Kzg, "{} needs --log-size", setting.workload);
                setting.log_size = setting.shape.usual_log_size();
            }
            setting.check().with_context(|| setting.to_string())?;
        }
        Ok(settings)
    }
}

/// A setting that fails does not stop the ones after it.
pub fn run(args: Args, context: &Context) -> Result<()> {
    if let Some(Command::Pipeline(args)) = args.command {
        return pipeline::run(args, context);
    }
    let (settings, device) = (args.settings()?, context.device()?);
    if !args.json {
        context.print(format_args!(
            "device: {} ({})",
            device.info().id,
            device.info().description
        ))?;
    }
    let warm_up = Duration::from_millis(args.warm_up.into());
    let (mut bench, mut failures) = (Bench::new(&device).warm_up(warm_up), 0);
    for (done, setting) in settings.iter().enumerate() {
        context.progress().set(&setting.to_string(), done, settings.len());
        let error = match bench.measure(setting, args.runs.map(NonZeroUsize::get)) {
            Ok(measurement) => {
                context.print(if args.json {
                    measurement.to_json()
                } else {
                    measurement.to_string()
                })?;
                if measurement.checked() {
                    continue;
                }
                anyhow!("{setting}: {} gave a wrong result", device.info().id)
            }
            Err(error) => anyhow!("{setting}: {error}"),
        };
        if settings.len() == 1 {
            return Err(error);
        }
        context.note(format_args!("Error: {error}"));
        failures += 1;
    }
    ensure!(failures == 0, "{failures} of {} settings failed", settings.len());
    Ok(())
}
