//! Container files of orders, with avro-ipc-data's default settings.

use anyhow::Result;
use avro_ipc::{Avro, codec};
use avro_ipc_data::container::{self, Reader, WriteOptions};
use benchmark_harness::{Codec, Rounds, file_rounds};

use crate::generated::Order;

pub(crate) fn rounds(codec: Codec, writes: bool) -> Result<Rounds> {
    let codec = match codec {
        Codec::Null => container::Codec::Null,
        Codec::Snappy => container::Codec::Snappy,
    };
    let write = move |orders: &[Order], file: &mut Vec<u8>| {
        let mut writer = WriteOptions::new().codec(codec).typed(file)?;
        orders.iter().try_for_each(|order| writer.write(order))?;
        Ok(writer.finish().map(drop)?)
    };
    let orders = benchmark_rivals::encoded_file_orders(&Vec::<Order>::schema().to_string())?;
    file_rounds(codec::from_slice(&orders)?, writes, write, |file, each| {
        Ok(Reader::new(file)?.records().try_for_each(|order| order.map(&mut *each))?)
    })
}
