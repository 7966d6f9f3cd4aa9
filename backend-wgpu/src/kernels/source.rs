//! The WGSL of each kernel, from the templates in `shaders`.

use lockstep_backend_api::MAX_POINTS;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::{Kernel, descriptor};
use crate::adapter::Limits;
use crate::ntt::Shape;
use crate::points::MAX_STEPS;
use crate::vector::BATCH;

macro_rules! templates {
    ($($name:literal),* $(,)?) => {
        [$((concat!($name, ".wgsl"), include_str!(concat!("../../shaders/", $name, ".wgsl")))),*]
    };
}

const TEMPLATES: &[(&str, &str)] = &templates![
    "arithmetic/counter",
    "arithmetic/curve",
    "arithmetic/extension",
    "arithmetic/field",
    "arithmetic/goldilocks",
    "arithmetic/montgomery",
    "arithmetic/monty31",
    "arithmetic/values",
    "arithmetic/word",
    "copy",
    "deep",
    "dot_columns",
    "find_nonzero",
    "fold",
    "gather",
    "hash/grind",
    "hash/keccak",
    "hash/leaves",
    "hash/pairs",
    "hash/poseidon2",
    "inverse",
    "launch",
    "msm/accumulate",
    "msm/combine",
    "msm/digits",
    "msm/entry",
    "msm/normalize",
    "msm/project",
    "ntt_pass",
    "ntt_twist",
    "powers",
    "rows",
    "scale",
    "scan",
    "sparse_rows",
    "sparse_terms",
    "widen_bounds",
];

impl Kernel {
    /// The threads in a workgroup.
    pub(super) fn group_threads(self, limits: &Limits) -> usize {
        match self {
            Kernel::NttPass(field) => Shape::of(limits, field).group_threads,
            // An emulator runs a whole workgroup on one core, idle threads too.
            _ if limits.software => 16,
            Kernel::Accumulate { .. } | Kernel::Combine(_) | Kernel::Normalize(_) => 64,
            _ => 128,
        }
    }

    /// Whether products of many words stay loops. Written out, they make a transform a quarter faster.
    /// But a curve's kernels gain little and then take half a minute to compile, as all do on an
    /// emulator.
    fn is_rolled(self, limits: &Limits) -> bool {
        let on_points =
            matches!(self, Kernel::Accumulate { .. } | Kernel::Combine(_) | Kernel::Normalize(_));
        on_points || limits.software || !limits.int64
    }

    /// The template, and what it is filled in with.
    fn template(self, limits: &Limits) -> Option<(&'static str, Value)> {
        use descriptor::{algebra, field, group, sponge};
        Some(match self {
            Kernel::Copy { unit_bytes: 4 } => ("copy", context! { unit => "u32" }),
            Kernel::Copy { unit_bytes } => {
                ("copy", context! { unit => format!("vec{}<u32>", unit_bytes / 4) })
            }
            Kernel::Gather => ("gather", context! {}),
            Kernel::FindNonzero => ("find_nonzero", context! {}),
            Kernel::WidenBounds => ("widen_bounds", context! {}),
            Kernel::Scale(of) => ("scale", field(of)),
            Kernel::SparseTerms(of) => ("sparse_terms", field(of)),
            Kernel::SparseRows(of) => ("sparse_rows", field(of)),
            Kernel::Rows(of) => ("rows", field(of)),
            Kernel::NttTwist(of) => ("ntt_twist", field(of)),
            Kernel::NttPass(of) => {
                let tile_len = Shape::of(limits, of).tile_len;
                ("ntt_pass", context! { tile_len, cooperates => true, ..field(of) })
            }
            Kernel::Powers(of) => ("powers", algebra(of)),
            Kernel::Inverse(of) => ("inverse", context! { batch => BATCH, ..algebra(of) }),
            Kernel::Scan(Some(of), multiplies) => ("scan", context! { multiplies, ..algebra(of) }),
            Kernel::Scan(None, multiplies) => {
                ("scan", context! { multiplies, extension => context! { degree => 1 } })
            }
            Kernel::Fold(of) => ("fold", algebra(of)),
            Kernel::DotColumns(of) => ("dot_columns", algebra(of)),
            Kernel::Deep(of) => ("deep", context! { max_points => MAX_POINTS, ..algebra(of) }),
            Kernel::HashLeaves(of) => ("hash/leaves", sponge(of)?),
            Kernel::HashPairs(of) => ("hash/pairs", sponge(of)?),
            Kernel::Grind(of) => ("hash/grind", sponge(of)?),
            Kernel::Digits { field: of, fixed_base } => {
                ("msm/digits", context! { fixed_base, cooperates => true, ..field(of) })
            }
            Kernel::Accumulate { group: of, merges } => {
                ("msm/accumulate", context! { merges, ..group(of)? })
            }
            Kernel::Combine(of) => {
                ("msm/combine", context! { max_steps => MAX_STEPS, ..group(of)? })
            }
            Kernel::Project(of) => ("msm/project", group(of)?),
            Kernel::Normalize(of) => ("msm/normalize", group(of)?),
        })
    }

    pub(super) fn source(self, limits: &Limits, immediate: bool) -> Result<String, String> {
        let (name, own) = self.template(limits).ok_or("there is no shader for it")?;
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment
            .set_loader(|name| Ok(TEMPLATES.iter().find(|t| t.0 == name).map(|t| t.1.to_owned())));
        let values = context! {
            int64 => limits.int64,
            immediate,
            subgroups => limits.subgroups,
            software => limits.software,
            rolled => self.is_rolled(limits),
            group_threads => self.group_threads(limits),
            ..own
        };
        let whole = format!("{{% include 'launch.wgsl' %}}\n{{% include '{name}.wgsl' %}}");
        environment.render_str(&whole, values).map_err(|error| format!("{error:#}"))
    }
}
