//! Files that the benchmarks make for themselves, kept beside the program in Cargo's target folder.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

/// The path of a scratch file, in a folder that exists.
pub fn path(name: &str) -> Result<PathBuf> {
    let folder = env::current_exe()?.with_file_name("benchmark-files");
    fs::create_dir_all(&folder)?;
    Ok(folder.join(name))
}

/// The PEM files of a self-signed certificate for 127.0.0.1 and of its key, made on first use.
pub fn certificate_and_key() -> Result<(PathBuf, PathBuf)> {
    let (certificate, key) = (path("certificate.pem")?, path("key.pem")?);
    if !certificate.exists() {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        fs::write(&key, made.signing_key.serialize_pem())?;
        fs::write(&certificate, made.cert.pem())?;
    }
    Ok((certificate, key))
}

/// A file or folder among the sources of the `benchmarks` package.
pub(crate) fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name)
}
