// For kernels that serve a field and its extensions alike: here a value is one cell.
#include "grid.cuh"

typedef Fr Value;

FN Value load_value(const Matrix<const Fr>& from, u64 row, u64 column) { return Fr::load(from.at(row, column)); }
FN void store_value(const Matrix<Fr>& to, u64 row, u64 column, const Value& value) { value.store(to.at(row, column)); }
