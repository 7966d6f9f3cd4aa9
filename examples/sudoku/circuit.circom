pragma circom 2.1.0;

// "I know a solution of this 4 x 4 sudoku." The puzzle is public, with 0 for a blank, and the
// solution stays private.
template Sudoku() {
    signal input puzzle[4][4];
    signal input solution[4][4];

    // holds[row][column][d] is 1 where the cell holds the digit d + 1, and 0 elsewhere.
    signal holds[4][4][4];
    for (var row = 0; row < 4; row++) {
        for (var column = 0; column < 4; column++) {
            var digits = 0;
            var value = 0;
            for (var d = 0; d < 4; d++) {
                holds[row][column][d] <-- solution[row][column] == d + 1;
                holds[row][column][d] * (holds[row][column][d] - 1) === 0;
                digits += holds[row][column][d];
                value += (d + 1) * holds[row][column][d];
            }
            digits === 1;
            value === solution[row][column];
            puzzle[row][column] * (puzzle[row][column] - solution[row][column]) === 0;
        }
    }

    // Each digit occurs once in each row, each column and each box.
    for (var d = 0; d < 4; d++) {
        for (var i = 0; i < 4; i++) {
            var inRow = 0;
            var inColumn = 0;
            var inBox = 0;
            for (var j = 0; j < 4; j++) {
                inRow += holds[i][j][d];
                inColumn += holds[j][i][d];
                inBox += holds[i \ 2 * 2 + j \ 2][i % 2 * 2 + j % 2][d];
            }
            inRow === 1;
            inColumn === 1;
            inBox === 1;
        }
    }
}

component main {public [puzzle]} = Sudoku();
