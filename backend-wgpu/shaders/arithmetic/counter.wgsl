// Plain words in the place of a field, for the scan of a sort's counts.
alias Fp = u32;

struct Ext {
    c0: Fp,
}

const DEGREE = 1u;

fn ext_select(otherwise: Ext, chosen: Ext, condition: bool) -> Ext {
    return Ext(select(otherwise.c0, chosen.c0, condition));
}

fn ext_add(a: Ext, b: Ext) -> Ext {
    return Ext(a.c0 + b.c0);
}
