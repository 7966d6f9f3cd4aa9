pragma circom 2.2.0;

bus Point() {
    signal x;
    signal y;
}

bus Path() {
    Point() points[2];
    signal weights[2];
}

template Product() {
    signal input a;
    signal input b;
    signal output c <== a * b;
    assert(a != 13131313);
}

// Inputs of every shape, a log, and an assertion in a subcomponent.
template Buses() {
    signal input scale;
    signal input grid[2][2];
    input Point() origin;
    input Path() paths[2];
    signal output out <== Product()(scale, origin.x + paths[1].points[0].y + grid[1][0]);
    log("scale is", scale);
}

component main = Buses();
