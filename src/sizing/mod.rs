//! The largest pod with which every instance type of a pool holds its count.
