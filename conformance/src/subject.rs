//! What a case tests, as its name tells.

use lockstep_backend_api::Operation;

/// The families whose cases run many operations, none of which is mere set-up.
const COMPOSITE: [&str; 7] =
    ["memory", "queues", "side_by_side", "timestamps", "groth16", "stark", "kzg"];
/// The families whose third part names a hash.
const HASHED: [&str; 2] = ["merkle", "grind"];

/// The first part of a name: an operation, or a property of all of them.
pub(crate) fn family(name: &str) -> &str {
    name.split_once('/').map_or(name, |(family, _)| family)
}

/// The operation, and the field, group, extension or hash, of a case that tests just one.
pub(crate) fn cell(name: &str) -> Option<(&str, &str)> {
    let (family, rest) = name.split_once('/').filter(|(family, _)| !COMPOSITE.contains(family))?;
    let end = rest.match_indices('/').nth(usize::from(HASHED.contains(&family)));
    Some((family, end.map_or(rest, |(end, _)| &rest[..end])))
}

/// Whether a case is about the operation with this name, which would otherwise only set it up or
/// fetch its results.
pub(crate) fn tests(name: &str, operation: &str) -> bool {
    match family(name) {
        "merkle" => operation == Operation::Merkle.name(),
        "upload_rows" => operation == Operation::Transfer.name(),
        // An empty sum reaches the backend as a clear.
        "mat_mul" | "combine" if operation == Operation::Clear.name() => true,
        family => family == operation || COMPOSITE.contains(&family),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_operation_and_what_it_is_on() {
        assert_eq!(cell("msm/bn254-g1/size/513"), Some(("msm", "bn254-g1")));
        assert_eq!(cell("grind/babybear/keccak256/bits/3"), Some(("grind", "babybear/keccak256")));
        assert_eq!(cell("memory/plan/ntt/bn254-fr/256"), None);
        assert!(tests("merkle/babybear/keccak256/width/1", "merkle_commit"));
        assert!(!tests("merkle/babybear/keccak256/width/1", "gather"));
        assert!(tests("combine/babybear/no-terms", "clear"));
        assert!(tests("groth16/bn254/dense/2^6", "sparse_mul"));
    }
}
