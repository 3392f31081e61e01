"""Support vector regression with an ℓ^r penalty, solved through tensor kernels."""
