// Makes circuits of awkward shapes on both curves, with keys and proofs by snarkjs.
//
// Usage: node shapes.cjs PATH_OF_THE_SNARKJS_COMMAND FOLDER
// Each FOLDER/SHAPE_CURVE gets circuit.zkey, witness.wtns, verification_key.json, proof.json and
// public.json.

const fs = require("node:fs");
const path = require("node:path");
const [command, folder] = process.argv.slice(2);
const snarkjs = require("node:module").createRequire(fs.realpathSync(command))("snarkjs");

// A shape gives its number of public signals, the values of its wires from 1 on, and its
// constraints [A, B, C], each a list of [wire, coefficient].
const range = (length) => Array.from({ length }, (_, index) => index);
const product = (a, b, c) => [[[a, 1n]], [[b, 1n]], [[c, 1n]]];

// Repeated squaring. With one public signal, snarkjs adds two rows to the constraints.
function squares(count, prime) {
    const values = [3n];
    range(count).forEach(() => values.push(values.at(-1) ** 2n % prime));
    return { signals: 1, values, constraints: range(count).map((i) => product(i + 1, i + 1, i + 2)) };
}

const shapes = {
    no_public: () => ({ signals: 0, values: [3n, 11n, 33n], constraints: [product(1, 2, 3)] }),
    no_private: () => ({ signals: 3, values: [3n, 11n, 33n], constraints: [product(1, 2, 3)] }),
    no_constraints: () => ({ signals: 1, values: [5n, 7n], constraints: [] }),
    no_wires: () => ({ signals: 0, values: [], constraints: [] }),
    all_zero: () => ({ signals: 1, values: [0n, 0n, 0n], constraints: [product(2, 3, 1)] }),
    domain_full: (prime) => squares(14, prime),
    domain_one_past: (prime) => squares(15, prime),
    few_wires: () => ({
        signals: 1,
        values: [33n, 3n, 11n],
        constraints: range(30).map(() => product(2, 3, 1)),
    }),
    long_row: (prime) => {
        const terms = range(2500).map((i) => ({ value: prime - BigInt(i + 1), weight: BigInt(i % 3 + 1) }));
        const sum = terms.reduce((total, { value, weight }) => total + value * weight, 0n);
        const row = terms.map(({ weight }, i) => [i + 2, weight]);
        const values = [sum ** 2n % prime, ...terms.map(({ value }) => value)];
        return { signals: 1, values, constraints: [[row, row, [[1, 1n]]]] };
    },
};

const integer = (value, bytes) =>
    Buffer.from(BigInt(value).toString(16).padStart(2 * bytes, "0"), "hex").reverse();
const u32 = (value) => integer(value, 4);

function container(magic, version, sections) {
    const bodies = sections.map((parts) => Buffer.concat(parts));
    const framed = bodies.flatMap((body, index) => [u32(index + 1), integer(body.length, 8), body]);
    return Buffer.concat([Buffer.from(magic), u32(version), u32(sections.length), ...framed]);
}

function r1cs({ signals, values, constraints }, prime) {
    const wires = values.length + 1;
    const counts = [wires, 0, signals, values.length - signals].map(u32);
    const combination = (terms) =>
        [u32(terms.length), ...terms.flatMap(([wire, value]) => [u32(wire), integer(value, 32)])];
    return container("r1cs", 1, [
        [u32(32), integer(prime, 32), ...counts, integer(wires, 8), u32(constraints.length)],
        constraints.flat().flatMap(combination),
        range(wires).map((wire) => integer(wire, 8)),
    ]);
}

function wtns({ values }, prime) {
    const header = [u32(32), integer(prime, 32), u32(values.length + 1)];
    return container("wtns", 2, [header, [1n, ...values].map((value) => integer(value, 32))]);
}

async function main() {
    const memory = () => ({ type: "mem" });
    for (const curveName of ["bn128", "bls12381"]) {
        const curve = await snarkjs.curves.getCurveFromName(curveName);
        const [fresh, contributed, powers] = [memory(), memory(), memory()];
        await snarkjs.powersOfTau.newAccumulator(curve, 5, fresh);
        await snarkjs.powersOfTau.contribute(fresh, contributed, "test", "entropy");
        await snarkjs.powersOfTau.preparePhase2(contributed, powers);

        for (const [name, make] of Object.entries(shapes)) {
            const file = (base) => path.join(folder, `${name}_${curveName}`, base);
            const writeJson = (base, value) => fs.writeFileSync(file(base), JSON.stringify(value, null, 1));
            const [shape, initial] = [make(curve.r), memory()];
            fs.mkdirSync(file(""), { recursive: true });
            fs.writeFileSync(file("witness.wtns"), wtns(shape, curve.r));
            await snarkjs.zKey.newZKey(new Uint8Array(r1cs(shape, curve.r)), powers, initial);
            await snarkjs.zKey.contribute(initial, file("circuit.zkey"), "test", "entropy");
            writeJson("verification_key.json", await snarkjs.zKey.exportVerificationKey(file("circuit.zkey")));
            const { proof, publicSignals } = await snarkjs.groth16.prove(file("circuit.zkey"), file("witness.wtns"));
            writeJson("proof.json", proof);
            writeJson("public.json", publicSignals);
        }
        await curve.terminate();
    }
}

main().catch((error) => {
    console.error(error);
    process.exit(1);
});
