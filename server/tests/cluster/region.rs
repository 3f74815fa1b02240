//! Starting an installation whose only region is a namespace.

use std::net::TcpListener;

use crate::support::*;

pub struct Region {
    pub namespace: Namespace,
    pub link_port: u16,
}

impl Region {
    pub async fn new() -> Self {
        let free = TcpListener::bind("0.0.0.0:0").unwrap().local_addr().unwrap();
        Self { namespace: Namespace::create().await, link_port: free.port() }
    }

    /// They end inside the `kubernetes` table.
    pub fn settings(&self) -> String {
        let link = format!("{}:{}", Namespace::HOSTS[0], self.link_port);
        format!(
            "link_listen = '{link}'\n[[regions]]\nid = 'cluster'\n[regions.kubernetes]\n\
             namespace = '{}'\nimage = '{}'\nkubeconfig = {}\nlink_address = '{link}'\n",
            self.namespace.name,
            Namespace::IMAGE,
            json!(Namespace::kubeconfig()),
        )
    }

    /// The name and the UID of the thread's pod.
    pub async fn pod_of(&self, chat: &Chat) -> Option<(String, String)> {
        let pod = self.namespace.pods(&format!("ongoing.thread={}", chat.id)).await.pop()?;
        Some((text(&pod["metadata"]["name"]).into(), text(&pod["metadata"]["uid"]).into()))
    }
}

pub async fn health(client: &Client) -> Value {
    client.list("agents/regions").await.remove(0)
}

pub async fn until_healthy(client: &Client) {
    eventually("the region's health", async || health(client).await["health"] == "healthy").await;
}
