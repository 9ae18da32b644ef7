//! Generates the code of the `shop` example. Files that are generated together share their types.

fn main() -> Result<(), avro_ipc_build::Error> {
    avro_ipc_build::Generator::new()
        .file("protocols/shop/catalog.avdl")
        .file("protocols/shop/inventory.avdl")
        .file("protocols/shop/orders.avdl")
        .write("shop.rs")
}
