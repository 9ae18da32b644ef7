//! What the generated and the derived shop share. Their types have the same names, but no trait.

/// The sample order, as a rival writes it with the schema of `T`.
pub(crate) fn encoded_order<T: avro_ipc::Avro>() -> anyhow::Result<Vec<u8>> {
    benchmark_rivals::encoded_order(&T::schema().to_string())
}

/// Defines `Caller` on the `ShopClient`, `Order` and `service` in scope, with any further methods
/// of `Client`.
macro_rules! caller {
    ($($methods:item)*) => {
        pub(crate) struct Caller(ShopClient);

        impl benchmark_harness::Client for Caller {
            type Order = Order;

            async fn connect(rpc: benchmark_harness::Rpc, url: &str) -> anyhow::Result<Self> {
                let channel = crate::network::connect(rpc, url, || service(rpc.handler)).await?;
                Ok(Self(ShopClient::new(channel)))
            }

            fn share(&self) -> Option<Self> {
                Some(Self(self.0.clone()))
            }

            async fn get(&mut self, id: i64) -> anyhow::Result<()> {
                let user = self.0.get(id).await?;
                benchmark_harness::sample::check_user(id, user.id, &user.name, user.email.as_deref())
            }

            async fn order(&mut self, order: Order) -> anyhow::Result<Order> {
                Ok(self.0.order(order).await?)
            }

            $($methods)*
        }

        impl benchmark_harness::Echoed for Order {
            fn sample() -> anyhow::Result<Self> {
                Ok(avro_ipc::codec::from_slice(&crate::typed::encoded_order::<Self>()?)?)
            }

            fn user_id(&mut self) -> &mut i64 {
                &mut self.user_id
            }
        }
    };
}
pub(crate) use caller;
