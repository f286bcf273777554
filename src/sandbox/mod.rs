//! A throwaway local control plane, for `bylaw dev` and the tests.
