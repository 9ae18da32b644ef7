//! Parsing Canonical Form, and the fingerprints that are taken of it.

use crate::Schema;

/// The specification's polynomial, which is also the fingerprint of no bytes.
const EMPTY: u64 = 0xc15d_213a_a4d7_a795;

impl Schema {
    /// The Parsing Canonical Form: the schema without all that does not change how data is encoded.
    ///
    /// That includes logical types, defaults and aliases, so two schemas with one canonical form
    /// may still resolve differently.
    pub fn canonical_form(&self) -> String {
        crate::print::canonical(self.root())
    }

    /// The CRC-64-AVRO of the canonical form, as single-object encoding uses it.
    pub fn fingerprint(&self) -> u64 {
        self.canonical_form().bytes().fold(EMPTY, |state, byte| {
            (0..8).fold(state ^ u64::from(byte), |bits, _| (bits >> 1) ^ (EMPTY * (bits & 1)))
        })
    }

    /// The MD5 of the canonical form. For SHA-256, hash [`canonical_form`](Self::canonical_form).
    pub fn fingerprint_md5(&self) -> [u8; 16] {
        crate::md5(self.canonical_form().as_bytes())
    }
}
