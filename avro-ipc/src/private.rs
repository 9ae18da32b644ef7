//! Support for generated code. Not a public interface.
