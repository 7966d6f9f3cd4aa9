pragma circom 2.1.0;

// Runs for as long as `steps` says.
template Slow() {
    signal input steps;
    signal output out;
    var sum = 0;
    for (var i = 0; i < steps; i++) {
        sum += i;
    }
    out <-- sum;
}

component main = Slow();
