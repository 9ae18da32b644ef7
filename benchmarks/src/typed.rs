//! What the generated and the derived shop share. Their types have the same names, but no trait.

/// Defines `Caller` on the `ShopClient` and `Order` in scope, with any further methods of `Client`.
macro_rules! caller {
    ($($methods:item)*) => {
        pub(crate) struct Caller(ShopClient);

        impl benchmark_harness::Client for Caller {
            type Order = Order;

            async fn connect(rpc: benchmark_harness::Rpc, url: &str) -> anyhow::Result<Self> {
                Ok(Self(ShopClient::new(crate::network::connect(rpc, url).await?)))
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
                Ok(avro_ipc::codec::from_slice(&crate::codecs::encoded_order()?)?)
            }

            fn user_id(&mut self) -> &mut i64 {
                &mut self.user_id
            }
        }
    };
}
pub(crate) use caller;
