//! The logical types of the specification.
