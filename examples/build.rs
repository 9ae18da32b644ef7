//! Generates the code of the `idl-build` example.

fn main() -> Result<(), avro_ipc_build::Error> {
    avro_ipc_build::Generator::new().file("protocols/mail.avdl").write("mail.rs")
}
