//! Bivariate polynomials that live on a device, and KZG commitments to them.
