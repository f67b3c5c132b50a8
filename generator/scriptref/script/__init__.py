"""TorchScript as data: types, schemas, overload matching and the compiler's errors. Imports no torch."""
