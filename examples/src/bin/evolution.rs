//! Two versions of a service, each calling the other.

use avro_ipc::Channel;
use avro_ipc::schema::compatibility::{Mode, check_protocols};

mod old {
    #[derive(avro_ipc::Avro, Debug)]
    pub(crate) struct Item {
        pub(crate) name: String,
    }

    #[avro_ipc::service(namespace = "com.example")]
    pub(crate) trait Stock {
        async fn find(&self, id: i32) -> Item;
    }

    impl Stock for () {
        async fn find(&self, id: i32) -> Item {
            Item { name: format!("item {id}") }
        }
    }
}

mod new {
    #[derive(avro_ipc::Avro, Debug)]
    pub(crate) struct Item {
        #[avro(default = 1)]
        pub(crate) count: i64,
        pub(crate) name: String,
    }

    #[avro_ipc::service(namespace = "com.example")]
    pub(crate) trait Stock {
        async fn find(&self, #[avro(default = "main")] store: String, id: i32) -> Item;
    }

    impl Stock for () {
        async fn find(&self, store: String, id: i32) -> Item {
            Item { count: 5, name: format!("item {id} in {store}") }
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let report = check_protocols(
        &new::StockServer::protocol(),
        &[old::StockServer::protocol().clone()],
        Mode::Full,
    );
    println!("compatible both ways: {}", report.is_compatible());

    let old_client = old::StockClient::new(Channel::in_memory(new::StockServer::new(())));
    println!("old client, new server: {:?}", old_client.find(7).await?);
    let new_client = new::StockClient::new(Channel::in_memory(old::StockServer::new(())));
    println!("new client, old server: {:?}", new_client.find("north", 7).await?);
    Ok(())
}
