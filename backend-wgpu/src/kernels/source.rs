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
    "algebra/mat_mul",
    "algebra/recurrence",
    "algebra/terms",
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

    /// Whether the arguments hold an array, which immediates cannot. A large field's `Ext` does.
    pub(super) fn has_array_args(self) -> bool {
        match self {
            Kernel::Powers(algebra) => !algebra.base().is_small(),
            Kernel::HashLeaves(_) | Kernel::HashPairs(_) | Kernel::Grind(_) => true,
            Kernel::Combine(_) | Kernel::Deep(_) | Kernel::Terms { .. } => true,
            _ => false,
        }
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
            Kernel::MatMul(of) => ("algebra/mat_mul", field(of)),
            Kernel::Terms { field: of, slots } => {
                ("algebra/terms", context! { slots, ..field(of) })
            }
            Kernel::Recurrence(of) => ("algebra/recurrence", field(of)),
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

#[cfg(test)]
mod tests {
    use lockstep_backend_api::{Extension, Field, Group};
    use wgpu::naga::front::wgsl;
    use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};

    use super::*;
    use crate::algebra::combine::{MAX_SLOTS, MIN_SLOTS};
    use crate::hash::Sponge;
    use crate::kernels::Algebra;

    fn all_kernels() -> Vec<Kernel> {
        use Kernel::*;
        let mut all = vec![Gather, FindNonzero, WidenBounds, Scan(None, false)];
        all.extend([4, 8, 16].map(|unit_bytes| Copy { unit_bytes }));
        for &field in Field::ALL {
            all.extend(
                [Scale, SparseTerms, SparseRows, Rows, NttPass, NttTwist].map(|of| of(field)),
            );
            all.extend([MatMul(field), Recurrence(field)]);
            all.extend([MIN_SLOTS, MAX_SLOTS].map(|slots| Terms { field, slots }));
            let sponges = match field.bytes() {
                4 => [16, 24].map(|width| Sponge::Poseidon2 { field, width }).to_vec(),
                _ => Vec::new(),
            };
            for sponge in
                sponges.into_iter().chain(field.is_small().then_some(Sponge::Keccak(field)))
            {
                all.extend([HashLeaves, HashPairs, Grind].map(|of| of(sponge)));
            }
        }
        let extensions = || Extension::ALL.iter().copied().map(Algebra::Extension);
        all.extend(extensions().flat_map(|of| [Fold(of), DotColumns(of), Deep(of)]));
        for of in Field::ALL.iter().copied().map(Algebra::Field).chain(extensions()) {
            all.extend([Powers(of), Inverse(of), Scan(Some(of), false), Scan(Some(of), true)]);
        }
        for &group in Group::ALL {
            let field = group.curve().scalar_field();
            all.extend([Combine, Project, Normalize].map(|of| of(group)));
            for flag in [false, true] {
                all.extend([
                    Accumulate { group, merges: flag },
                    Digits { field, fixed_base: flag },
                ]);
            }
        }
        all
    }

    /// A software adapter runs only the rolled forms, and only short arguments as immediates.
    #[test]
    fn every_shader_is_valid_for_a_gpu_with_all_features_and_with_none() {
        for rich in [true, false] {
            let limits = Limits {
                int64: rich,
                subgroups: rich,
                software: false,
                immediate_bytes: 0,
                bindings: if rich { 64 } else { 8 },
                binding_bytes: 128 << 20,
                buffer_bytes: 256 << 20,
                shared_bytes: if rich { 48 << 10 } else { 16 << 10 },
                group_threads: if rich { 1024 } else { 256 },
                workgroups: 65535,
                submission_cost: 1 << 30,
            };
            let capabilities = if rich { Capabilities::all() } else { Capabilities::empty() };
            for kernel in all_kernels() {
                let source = kernel.source(&limits, rich && !kernel.has_array_args()).unwrap();
                let module = wgsl::parse_str(&source).unwrap_or_else(|error| {
                    panic!("{kernel:?}: {}", error.emit_to_string(&source))
                });
                if let Err(error) =
                    Validator::new(ValidationFlags::all(), capabilities).validate(&module)
                {
                    panic!("{kernel:?}: {}", error.emit_to_string(&source));
                }
            }
        }
    }
}
