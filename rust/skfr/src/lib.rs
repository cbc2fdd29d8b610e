//! The steps of sparse K-means with feature ranking (SKFR), and the plain K-means that seeds it.

pub mod kmeans;
pub mod ranking;
